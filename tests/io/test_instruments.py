"""Files laid out as instruments write them, and folders whose files may belong together."""

import json
import struct

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile

from napari_hush import HushError, io
from napari_hush.data import spacing


def deltavision(path, order, sequence, panels, stage=500, count=120):
    """Three positions of T4 Z5 C2. A pixel's digits are its position, channel, time and slice."""
    sizes, header = {"F": 3, "T": 4, "C": 2, "Z": 5}, bytearray(1024)
    struct.pack_into("<4i24x3f", header, 0, 8, 8, count, 6, 0.25, 0.25, 2)
    struct.pack_into("<iH30x2h28xh", header, 92, count * 160, 0xC0A0, 8, 32, 100 * bool(panels))
    struct.pack_into("<2h12xh", header, 180, count // 10 // (panels or 1), sequence, 2)
    struct.pack_into("<i", header, 880, panels)
    records = planes = b""
    for index in list(np.ndindex(*map(sizes.get, order)))[:count]:
        f, c, t, z = map(dict(zip(order, index, strict=True)).get, "FCTZ")
        records += struct.pack("<32x4x2f28xf84x", 60 * t + f, stage * f + t / 10, 488 + 70 * c)
        planes += np.full((8, 8), 1000 * f + 100 * c + 10 * t + z, "<u2").tobytes()
    path.write_bytes(header + records + planes)
    return io.read(path)


@pytest.mark.parametrize(
    ("order", "sequence", "panels", "count"),
    [
        ("TFZC", 5, 3, 120),
        ("TCFZ", 3, 3, 120),
        ("FCTZ", 0, 3, 120),
        ("ZCFT", 14, 3, 120),
        ("TFZC", 1, 0, 120),
        ("CTFZ", 0, 0, 120),
        ("TFCZ", 2, 0, 110),
    ],
)
def test_deltavision_positions(tmp_path, order, sequence, panels, count):
    image = deltavision(tmp_path / "a.dv", order, sequence, panels, count=count)
    digits = np.indices((3, 2, count // 30, 5))
    np.testing.assert_array_equal(
        image.read({"Y": 0, "X": 0}, "FCTZ"), np.tensordot([1000, 100, 10, 1], digits, 1)
    )
    assert (spacing(image, "T"), image.excitation_nm) == ((60, "s"), (488, 558))
    assert bool(image.notes) == (count < 120)


def test_a_deltavision_stage_that_holds_still_has_one_position(tmp_path):
    assert deltavision(tmp_path / "a.dv", "TFZC", 1, 0, stage=0).shape == (12, 5, 2, 8, 8)


def save_planes(folder, pattern, *values):
    for index in np.ndindex(*map(len, values)):
        name = pattern.format(*(column[i] for column, i in zip(values, index, strict=True)))
        tifffile.imwrite(folder / name, np.ones((8, 8), np.uint16), metadata=None)


@pytest.mark.parametrize(
    "pattern",
    [
        "r02c0{}f0{}p0{}-ch0{}t01.tiff",
        "r02c0{}f0{}p0{}-ch{}sk1fk1fl1.tiff",
        "run 2_r002c00{}f0{}p0{}-ch{}.tif",
        "R2C{}_f{}_z{}_ch{}.tif",
    ],
)
def test_rows_and_columns_are_wells(tmp_path, pattern):
    save_planes(tmp_path, pattern, "345", "12", "123", "12")
    assert [(it.axes, it.shape[:2]) for it in io.read_fields(tmp_path)] == [("ZCYX", (3, 2))] * 6


def test_a_plate_in_the_making_has_its_wells_under_their_final_names(tmp_path):
    save_planes(tmp_path, "r02c03f01p0{}-ch0{}t01.tiff", "123", "12")
    (first,) = io.read_fields(tmp_path)
    save_planes(tmp_path, "r02c04f01p0{}-ch0{}t01.tiff", "1", "1")
    assert [it.axes for it in io.read_fields(tmp_path)] == ["ZCYX", "YX"]
    save_planes(tmp_path, "r02c04f01p0{}-ch0{}t01.tiff", "12", "12")
    (tmp_path / "r02c04f01p02-ch02t01.tiff").unlink()
    whole, *planes = io.read_fields(tmp_path)
    assert io.is_plane_folder(tmp_path, for_certain=True)
    assert (whole.name, whole.shape) == (first.name, first.shape) and "r02c03" in first.name
    assert [it.axes for it in planes] == ["YX"] * 3 and "missing" in planes[0].notes[0]


def test_fields_whose_names_share_the_same_words_are_all_kept(tmp_path):
    save_planes(tmp_path, "Chan{}_00{}_001_001_001.tif", "AB", "12")
    assert len(io.read_fields(tmp_path)) == 2


def test_two_numbers_that_both_claim_to_be_channels_are_refused(tmp_path):
    save_planes(tmp_path, "c{}_z{}_ch{}.tif", "12", "12", "12")
    with pytest.raises(HushError, match="not one run"):
        io.read(tmp_path)


PRAIRIE = """<PVStateValue key="micronsPerPixel"><IndexedValue index="XAxis" value="0,3" />
<IndexedValue index="YAxis" value="0.3" /></PVStateValue>"""
OPERA = """<ImageResolutionX Unit="m">3E-07</ImageResolutionX><PositionZ Unit="m">-2E-06</PositionZ>
<ImageResolutionY Unit="m">3E-07</ImageResolutionY><PositionZ Unit="m">0</PositionZ>"""
CELLVOYAGER = '<a bts:HorizontalPixelDimension="0.3" bts:VerticalPixelDimension="0.3" />'
THORIMAGE = '<LSM pixelX="8" widthUM="2.4" pixelSizeUM="3" /><ZStage steps="2" stepSizeUM="-2" />'


@pytest.mark.parametrize(
    ("pattern", "sidecar", "text", "scale"),
    [
        ("a_Cycle00001_Ch{}_000001.tif", "a.xml", PRAIRIE, (1, 0.3, 0.3)),
        ("a_Cycle00001_Ch{}_000001.tif", "a.xml", PRAIRIE + 'type="Linescan"', (1, 1, 1)),
        ("r02c03f01p0{}-ch1sk1fk1fl1.tiff", "Index.idx.xml", OPERA, (2, 0.3, 0.3)),
        ("a_B02_T1F1L1A1Z0{}C1.tif", "MeasurementDetail.mrf", CELLVOYAGER, (1, 0.3, 0.3)),
        ("ChanA_001_001_00{}_001.tif", "Experiment.xml", THORIMAGE, (2, 0.3, 0.3)),
    ],
)
def test_calibration_from_a_file_beside_the_planes(tmp_path, pattern, sidecar, text, scale):
    save_planes(tmp_path, pattern, "12")
    (tmp_path / sidecar).write_text(text)
    assert io.read(tmp_path).scale == pytest.approx(scale)
    assert io.read(tmp_path / pattern.format(1)).scale == pytest.approx(scale[1:])


def test_cellvoyagers_correction_images_are_no_specimen(tmp_path):
    save_planes(tmp_path, "a_{}_T0001F001L01A01Z01C0{}.tif", ("B02", "B03"), "12")
    save_planes(tmp_path, "{}.tif", ("DC_DCAM#1_CAM3", "SC_BP445-45_20x v2_M01_CH01"))
    assert io.read(tmp_path).shape == (2, 2, 8, 8)


def zeiss_tag(text):
    return {"extratags": [(34118, "s", 0, text.encode("cp1252"), True)]}


@pytest.mark.parametrize(
    "options",
    [
        {"description": "Aperio Image Library v10\n8x8|AppMag = 40|MPP = 0,2500|Left = 2"},
        zeiss_tag("0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 250,0 nm\r\n"),
        zeiss_tag("AP_PIXEL_SIZE\r\nPixel Size = 2 nm\r\nAP_WIDTH\r\nWidth = 2.000 µm\r\n"),
        zeiss_tag("0\r\n0\r\n0\r\n1.953125e-009\r\nAP_MAG\r\nMag = 5 X\r\n"),
        zeiss_tag("AP_PIXEL_SIZE\r\nPixel Size = 250 nm\r\n"),
    ],
)
def test_pixel_sizes_of_slide_scanners_and_electron_microscopes(tmp_path, noise, options):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), metadata=None, **options)
    size, unit = spacing(io.read(tmp_path / "a.tif"), "X")
    assert size * {"µm": 1, "nm": 1e-3}[unit] == pytest.approx(0.25)


def test_prairies_placeholder_is_no_pixel_size(tmp_path, noise):
    options = {"software": "Prairie View 5.4.64.50", "resolution": (99_000, 99_000)}
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), **options)
    assert io.read(tmp_path / "a.tif").units == (None, None)


def test_a_decimal_comma_in_a_metamorph_list(tmp_path, noise):
    (tmp_path / "a.nd").write_text('"NDInfoFile", Version 1.0\r\n"ZStepSize", 1,50\r\n')
    tifffile.imwrite(tmp_path / "a.stk", noise(5, 8, 8))
    assert spacing(io.read(tmp_path / "a.nd"), "Z") == (1.5, "µm")


@pytest.mark.filterwarnings("ignore:Setting the dtype:DeprecationWarning")  # mrcfile's
@pytest.mark.parametrize("pixels", [np.uint16([[9, 40000]] * 2), np.int16([[-9, 30000]] * 2)])
def test_mrc_is_unsigned_if_its_maximum_says_so(tmp_path, pixels):
    with mrcfile.new(tmp_path / "a.mrc", pixels.view(np.int16)) as file:
        file.header.dmin, file.header.dmax = pixels.min(), pixels.max()
    np.testing.assert_array_equal(io.read(tmp_path / "a.mrc").data[...], pixels, strict=True)


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("slide.vsi", "Olympus"),
        ("slide.tif", "Olympus"),
        ("a.flex", "Opera Flex"),
        ("a.dax", "DAX"),
        ("a.xml", "BigDataViewer"),
        ("a.n5", "N5"),
        ("export", "N5"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(tmp_path, noise, name, format):
    for folder in "_slide_/stack1", "a.n5", "export":
        (tmp_path / folder).mkdir(parents=True)
    for preview in "slide.vsi", "slide.tif", "a.flex":
        tifffile.imwrite(tmp_path / preview, noise(8, 8))
    (tmp_path / "_slide_/stack1/frame_t_0.ets").write_bytes(b"SIS\0")
    (tmp_path / "a.dax").write_bytes(noise(8, 8))
    (tmp_path / "a.xml").write_text('<?xml version="1.0"?><SpimData version="0.2">')
    (tmp_path / "export/attributes.json").write_text('{"n5": "2.5.1"}')
    with pytest.raises(HushError, match=f"{format}.* not read"):
        io.read(tmp_path / name)


def test_a_thumbnail_before_the_image_is_passed_over(tmp_path, noise):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(noise(7, 5), subfiletype=1, metadata=None)
        file.write(noise(30, 40), metadata=None)
    assert io.read(tmp_path / "a.tif").shape == (30, 40)


VOLUMES = "SI.hFastZ.enable = true\nSI.hStackManager.numSlices = 3\n"


def scanimage(path, pages, settings, first_frame=1, **options):
    description = f"frameNumberAcquisition = {first_frame}\n"
    with tifffile.TiffWriter(path) as file:
        for page in pages:
            file.write(page, software=settings, description=description, metadata=None, **options)
    return path


@pytest.mark.parametrize("per_file", [2, 7, 9, 39])
def test_scanimage_loses_no_volume_between_files(tmp_path, noise, per_file):
    settings = VOLUMES + "SI.hFastZ.numFramesPerVolume = 4\nSI.hChannels.channelSave = [1;2]\n"
    frames = noise(40, 2, 8, 8, dtype=np.int16)
    for part, start in enumerate(range(0, 40, per_file), 1):
        pages = frames[start : start + per_file].reshape(-1, 8, 8)
        scanimage(tmp_path / f"a_00001_{part:05}.tif", pages, settings, start + 1)
    volumes = frames.reshape(10, 4, 2, 8, 8)[:, :3]
    assert io.is_plane_folder(tmp_path)
    np.testing.assert_array_equal(io.read(tmp_path).data, volumes)
    each = [io.read(path).read({}, "TZCYX") for path in io.find_images(tmp_path)]
    np.testing.assert_array_equal(np.concatenate(each), volumes)


def test_a_volume_is_completed_from_a_file_that_is_still_being_written(tmp_path, noise):
    pages = noise(20, 32, 32)
    first = scanimage(tmp_path / "a_00001_00001.tif", pages[:7], VOLUMES)
    second = scanimage(tmp_path / "a_00001_00002.tif", pages[7:], VOLUMES, 8)
    second.write_bytes(second.read_bytes()[:-3000])
    np.testing.assert_array_equal(io.read(first).data, pages[:9].reshape(3, 3, 32, 32))


def test_scanimages_acquisitions_are_not_joined(lab, tmp_path):
    for number, movie in enumerate(np.split(lab.expose(lab.scene(32), 60), 2), 1):
        scanimage(tmp_path / f"a_{number:05}.tif", movie, "SI.hChannels.channelSave = 1")
    assert not io.is_plane_folder(tmp_path) and io.read(tmp_path).axes == "FTYX"


@pytest.mark.parametrize(("depths", "step"), [("0 10 50", (1, None)), ("9 5 1", (4, "µm"))])
def test_scanimages_depths_win_over_its_nominal_step(tmp_path, noise, depths, step):
    settings = f"{VOLUMES}SI.hStackManager.stackZStepSize = 2\nSI.hStackManager.zs = [{depths}]"
    image = io.read(scanimage(tmp_path / "a.tif", noise(6, 8, 8), settings))
    assert spacing(image, "Z") == step and ("0, 10, 50" in str(image.notes)) == (not step[1])


@pytest.mark.parametrize("heights", [(10, 10, 10), (10, 12, 8)])
def test_scanimages_regions_are_fields_or_else_noted(tmp_path, noise, heights):
    fields = [{"scanfields": {"pixelResolutionXY": [8, n], "sizeXY": [1, 2]}} for n in heights]
    regions = json.dumps({"RoiGroups": {"imagingRoiGroup": {"rois": fields}}})
    settings = "SI.hRoiManager.mroiEnable = true\nSI.objectiveResolution = 20"
    pages, tags = noise(5, 34, 8), [(315, "s", 0, regions, False)]
    image = io.read(scanimage(tmp_path / "a.tif", pages, settings, extratags=tags))
    assert "regions" in image.notes[0]
    if len(set(heights)) == 1:
        np.testing.assert_array_equal(image.data, [pages[:, y : y + 10] for y in (0, 12, 24)])
        assert (image.axes, image.scale[2:]) == ("FTYX", (4, 2.5))
    else:
        np.testing.assert_array_equal(image.data, pages)


@pytest.mark.parametrize("axes", [{"imagej": True, "metadata": {"axes": "TYX"}}, {}])
@pytest.mark.parametrize(
    ("names", "gain"),
    [
        ("cells_340 cells_380", 1),
        ("drug_1uM drug_2uM drug_3uM", 1),
        ("dose1 dose2 dose3", 1),
        ("drug_1 drug_10 drug_100", 1),
        ("part1 part2 part5 part6", 1),
        ("t1 t2 t5 t6", 1),
        ("run1 run2", 1.2),
    ],
)
def test_movies_of_one_scene_are_not_joined_without_evidence(lab, tmp_path, names, gain, axes):
    scene = lab.scene(32)
    for number, name in enumerate(names.split()):
        tifffile.imwrite(tmp_path / f"{name}.tif", lab.expose(gain**number * scene, 24), **axes)
    assert not io.is_plane_folder(tmp_path) and io.read(tmp_path).shape[:2] == (number + 1, 24)


@pytest.mark.parametrize(
    ("pattern", "places", "is_one_scene", "axes"),
    [
        ("P{}_slice{}", (7, 14), True, "FYX"),
        ("P{}_slice{}", (1, 2), False, "FYX"),
        ("P{}_slice{}", (1, 2), True, "FZYX"),
        ("brain{}_slice{}", (1,), False, "FYX"),
        ("brain{}_slice{}", (1,), True, "ZYX"),
    ],
)
def test_sections_of_tissue_are_no_z_stack(lab, tmp_path, pattern, places, is_one_scene, axes):
    scene = lab.scene(96)
    for place, number in ((place, number) for place in places for number in (1, 2, 3)):
        pixels = lab.expose(scene if is_one_scene else lab.scene(96))
        tifffile.imwrite(tmp_path / f"{pattern.format(place, number)}.tif", pixels)
    assert io.read(tmp_path).axes == axes and io.is_plane_folder(tmp_path) == ("Z" in axes)


@pytest.mark.parametrize("storage", [{"chunks": (20, 8, 8), "compression": "gzip"}, {}])
def test_hdf5_is_not_opened_for_each_plane(tmp_path, noise, monkeypatch, storage):
    pixels = noise(100, 90, 80, dtype=">u2")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=pixels, **storage).attrs["axes"] = "FYX"
    image, opened, open_file = io.read(tmp_path / "a.h5"), [], h5py.File
    monkeypatch.setattr(h5py, "File", lambda path: opened.append(path) or open_file(path))
    np.testing.assert_array_equal([image.data[t] for t in range(100)], pixels)
    np.testing.assert_array_equal(image.data[::-7, 3::5, 70:], pixels[::-7, 3::5, 70:])
    assert len(opened) <= 5
