"""Zarr, PNG, CZI and LIF."""

import struct

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import zarr

from napari_hush import HushError, io
from napari_hush.io.lazy import ABSENT
from napari_hush.io.readers.gaps import recorded_part


def describe(group, **metadata):
    group.attrs.update({"ome": metadata} if group.metadata.zarr_format == 3 else metadata)


def add_pyramid(group, pixels):
    axes = [{"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    datasets = []
    for factor in (1, 2):
        group.create_array(f"s{factor}", data=pixels[:, ::factor, ::factor])
        scale = {"type": "scale", "scale": [1, 50 * factor, 60 * factor]}
        datasets.append({"path": f"s{factor}", "coordinateTransformations": [scale]})
    overall = [{"type": "scale", "scale": [1, 2, 2]}]
    describe(
        group,
        multiscales=[{"axes": axes, "datasets": datasets, "coordinateTransformations": overall}],
        omero={"channels": [{"label": "GFP"}, {"label": "DAPI"}]},
    )
    group.create_group("labels").create_array("cells", data=pixels)


@pytest.mark.parametrize("version", [2, 3])
def test_a_plate_has_a_series_for_each_field(tmp_path, noise, version):
    plate = zarr.create_group(tmp_path / "plate.zarr", zarr_format=version)
    describe(plate, plate={"wells": [{"path": "A/1"}, {"path": "B/2"}]})
    for number, name in enumerate(["A/1", "B/2"]):
        well = plate.create_group(name)
        describe(well, well={"images": [{"path": "0"}, {"path": "1"}]})
        for field in (0, 1):
            add_pyramid(well.create_group(str(field)), noise(2, 8, 10) + 2 * number + field)
    images = io.read_all(tmp_path / "plate.zarr")
    assert [i.name for i in images] == ["plate_A_1_0", "plate_A_1_1", "plate_B_2_0", "plate_B_2_1"]
    for number, image in enumerate(images):
        np.testing.assert_array_equal(image.data, noise(2, 8, 10) + number)
        assert (image.axes, image.scale, image.units) == ("CYX", (1, 100, 120), (None, "nm", "nm"))
        assert image.channel_names == ("GFP", "DAPI")
    with pytest.raises(HushError, match="inside an input"):
        io.write(tmp_path / "plate.zarr/out.tif", io.read(tmp_path / "plate.zarr/A/1/0"))


def test_plain_zarr(tmp_path, noise):
    zarr.create_array(tmp_path / "unnamed", data=noise(6, 8, 9))
    image = io.read(tmp_path / "unnamed")
    assert (image.axes, image.axes_guessed) == ("TYX", True)
    group = zarr.create_group(tmp_path / "xarray.zarr")
    group.create_array("cells", data=noise(6, 8, 9), dimension_names=["z", "y", "x"])
    group.create_array("z", data=noise(6))
    image = io.read(tmp_path / "xarray.zarr")
    assert (image.axes, image.axes_guessed) == ("ZYX", False)


@pytest.mark.parametrize("shape", [(8, 9), (8, 9, 2), (8, 9, 3), (8, 9, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_png_keeps_every_bit(tmp_path, noise, shape, dtype):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(noise(*shape, dtype=dtype)))
    image = io.read(tmp_path / "a.png")
    assert image.axes == "YXC"[: len(shape)]
    np.testing.assert_array_equal(np.asarray(image.data), noise(*shape, dtype=dtype), strict=True)


def test_png_palette_and_animation(tmp_path, noise):
    pixels = noise(3, 8, 9, dtype=np.uint8)
    first, *rest = map(PIL.Image.fromarray, pixels)
    first.save(tmp_path / "movie.png", save_all=True, append_images=rest)
    np.testing.assert_array_equal(io.read(tmp_path / "movie.png").data, pixels)
    first.putpalette([value for i in range(256) for value in (0, i, 0)])
    first.save(tmp_path / "green.png")
    np.testing.assert_array_equal(io.read(tmp_path / "green.png").data, pixels[0])


def write_czi(path, tiles):
    """A CZI of 16-bit tiles, each given with its position, packed as ZEN does by default."""

    def segment(name, body):
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    body, directory = b"", b""
    for position, pixels in tiles:
        sizes = dict(zip("YX", pixels.shape, strict=True))
        entry = struct.pack("<2siqii6xi", b"DV", 1, 544 + len(body), 0, 6, 5)
        for axis in "XYZSM":
            size = sizes.get(axis, 1)
            entry += struct.pack("<4siifi", axis.encode(), position.get(axis, 0), size, 0, size)
        low_then_high = pixels.view(np.uint8).reshape(-1, 2).T.tobytes()
        data = b"\3\1\1" + imagecodecs.zstd_encode(low_then_high)
        head = struct.pack("<iiq", 0, 0, len(data)) + entry
        body += segment(b"ZISRAWSUBBLOCK", head.ljust(256, b"\0") + data)
        directory += entry
    xml = b"<ImageDocument><Scaling><Items><Distance Id='X'><Value>2e-7</Value></Distance></Items>"
    xml += b"</Scaling></ImageDocument>"
    metadata_at = 544 + len(body)
    body += segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    header = struct.pack("<ii44xqq", 1, 0, 544 + len(body), metadata_at).ljust(512, b"\0")
    body += segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(tiles)) + directory)
    path.write_bytes(segment(b"ZISRAWFILE", header) + body)


def test_czi_scenes_are_series_and_mosaics_are_stitched(tmp_path, noise):
    wide = noise(8, 20) * 300
    mosaic = [({"X": x - 50, "M": x // 10}, wide[:, x : x + 10].copy()) for x in (0, 10)]
    stack = [({"S": 1, "Z": z, "Y": 900}, wide + z) for z in range(3)]
    write_czi(tmp_path / "a.czi", mosaic + stack)
    first, second = io.read_all(tmp_path / "a.czi")
    np.testing.assert_array_equal(first.data[2:, 7:13], wide[2:, 7:13])
    np.testing.assert_array_equal(second.data, [wide, wide + 1, wide + 2])
    assert (second.axes, second.scale[2], second.units[2]) == ("ZYX", pytest.approx(0.2), "µm")


def test_a_czi_without_one_of_its_planes_is_refused(tmp_path, noise):
    write_czi(tmp_path / "a.czi", [({"Z": z}, noise(8, 8)) for z in (0, 2)])
    with pytest.raises(HushError, match="2 of 3 planes"):
        io.read(tmp_path / "a.czi")


def test_a_stack_that_was_stopped_within_a_slice():
    table = np.array([[0, 1], [2, 3], [4, ABSENT], [ABSENT, ABSENT]])
    part = recorded_part(table, "ZC")
    assert part.table.tolist() == [[0, 1], [2, 3]] and "2 of 4 slices" in part.notes[0]


def write_lif(path, stored, height, width):
    """A LIF of one colour image, stored as blue, green and red in padded rows."""
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="{3 - i}" Resolution="8" BytesInc="{i}" '
        f'LUTName="{name}" NameOfMeasuredQuantity="" Min="0" Max="255" Unit="" IsLUTInverted="0" '
        'BitInc="0"/>'
        for i, name in enumerate(["Blue", "Green", "Red"])
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{i}" NumberOfElements="{size}" BytesInc="{stride}" '
        f'Length="{(size - 1) * 2e-6}" Unit="m" Origin="0" BitInc="0"/>'
        for i, size, stride in [(1, width, 3), (2, height, stored.strides[0])]
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="cell">'
        f"<Data><Image><ImageDescription><Channels>{channels}</Channels>"
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{stored.size}" MemoryBlockID="M"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, stored.size, 0x2A, 1) + b"M\0"
    path.write_bytes(head + block + stored.tobytes())


def test_lif_colour_with_padded_rows(tmp_path, noise):
    stored = noise(8, 12, 3, dtype=np.uint8)
    write_lif(tmp_path / "a.lif", stored, 8, 11)
    image = io.read(tmp_path / "a.lif")
    np.testing.assert_array_equal(image.data, stored[:, :11, ::-1])
    assert (image.axes, image.channel_names) == ("YXC", ("Red", "Green", "Blue"))
    assert image.scale == pytest.approx((2, 2, 1))
    write_lif(tmp_path / "a.lif", stored, 80_000, 11)
    with pytest.raises(HushError, match="header claims"):
        io.read(tmp_path / "a.lif")
