"""HDF5, NWB, Imaris, video, MRC, DeltaVision, JPEG, .npy and MetaMorph."""

import json
import pickle
import struct

import av
import h5py
import hdf5plugin
import mrcfile
import numpy as np
import PIL.Image
import psutil
import pytest
import tifffile

from napari_hush import HushError, io


def assert_reads(path, pixels, axes):
    """Whole, in a window and after pickling, and without keeping the file open."""
    image = io.read(path)
    assert image.axes == axes
    np.testing.assert_array_equal(np.asarray(image.data), pixels, strict=True)
    index = tuple(slice(length // 3, None, 2) for length in pixels.shape)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(image)).data[index], pixels[index])
    assert not [file for file in psutil.Process().open_files() if path.name in file.path]
    return image


def test_hdf5_gives_the_movie_and_names_what_is_beside_it(tmp_path, noise):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("run/mov", data=noise(6, 9, 10), chunks=(2, 4, 4), **hdf5plugin.LZ4())
        file["mean"], file["shifts"], file["note"] = noise(9, 10), noise(600, 2), "text"
    image = assert_reads(path, noise(6, 9, 10), "TYX")
    assert image.axes_guessed and "/mean" in image.notes[0]


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"DIMENSION_LABELS": ["z", "y", "x"]},
        {"axistags": json.dumps({"axes": [{"key": key} for key in "zyx"]})},
    ],
)
def test_hdf5_axes_and_calibration(tmp_path, noise, attributes):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["data"] = noise(6, 9, 10)
        file["data"].attrs.update(attributes | {"element_size_um": [2, 0.5, 0.25]})
    assert assert_reads(path, noise(6, 9, 10), "ZYX").scale == (2, 0.5, 0.25)


def test_nwb(tmp_path, noise):
    with h5py.File(path := tmp_path / "a.nwb", "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        plane = file.create_group("general/optophysiology/plane")
        plane["grid_spacing"], plane["excitation_lambda"] = [2e-6, 1e-6], 920.0
        plane["grid_spacing"].attrs["unit"] = "meters"
        plane["green/emission_lambda"] = 510.0
        movie = file.create_group("acquisition/movie")
        movie.attrs["neurodata_type"] = "TwoPhotonSeries"
        movie["data"], movie["starting_time"] = noise(6, 9, 10), 0.0
        movie["starting_time"].attrs["rate"] = 20.0
        movie["imaging_plane"] = h5py.SoftLink(plane.name)
        file["processing/ophys/masks"] = noise(4, 9, 10)
    image = assert_reads(path, noise(6, 9, 10), "TYX")
    assert image.scale == pytest.approx((0.05, 2, 1)) and image.units == ("s", "µm", "µm")
    assert (image.channel_names, image.excitation_nm, image.emission_nm) == (
        ("green",),
        (920,),
        (510,),
    )


def test_imaris(tmp_path, noise):
    def describe(group, **values):
        for key, value in values.items():
            group.attrs[key] = np.frombuffer(str(value).encode(), "S1")

    pixels = noise(2, 2, 3, 9, 10)
    with h5py.File(path := tmp_path / "a.ims", "w") as file:
        for t, c in np.ndindex(2, 2):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {t}/Channel {c}")
            group["Data"] = np.pad(pixels[t, c], [(0, 1), (0, 7), (0, 6)])
            describe(group, ImageSizeX=10, ImageSizeY=9, ImageSizeZ=3)
        info = file.create_group("DataSetInfo")
        ends = {"ExtMin0": 5, "ExtMax0": 10, "ExtMax1": 9, "ExtMax2": 6}
        describe(info.create_group("Image"), Unit="um", NumericalAperture=1.4, **ends)
        describe(info.create_group("Channel 0"), Name="β", Color="1.000 0.000 1.000")
        describe(info.create_group("Channel 1"), Name="b", LSMEmissionWavelength="610 nm")
        times = {f"TimePoint{t + 1}": f"2024-05-01 12:00:0{3 * t}.000" for t in range(2)}
        describe(info.create_group("TimeInfo"), **times)
    image = assert_reads(path, pixels, "TCZYX")
    assert image.scale == (3, 1, 2, 1, 0.5) and image.objective.numerical_aperture == 1.4
    assert (image.channel_names, image.channel_colors) == (("β", "b"), ("#FF00FF", None))
    assert image.emission_nm == (None, 610)


def write_video(path, frames, codec, pixel_format, options=None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=20, options=options)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames.shape[1:3], pixel_format
        form = "rgb24" if frames.ndim == 4 else "gray" if frames.itemsize == 1 else "gray16le"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, form)))
        container.mux(stream.encode())


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "dtype", "samples"),
    [
        ("a.avi", "ffv1", "gray", np.uint8, ()),
        ("a.avi", "rawvideo", "gray", np.uint8, ()),
        ("a.mkv", "ffv1", "gray16le", np.uint16, ()),
        ("a.avi", "ffv1", "bgr0", np.uint8, (3,)),
    ],
)
def test_lossless_video(tmp_path, noise, name, codec, pixel_format, dtype, samples):
    pixels = noise(30, 16, 24, *samples, dtype=dtype)
    write_video(tmp_path / name, pixels, codec, pixel_format)
    image = assert_reads(tmp_path / name, pixels, "TYXC"[: pixels.ndim])
    assert (image.scale[0], image.units[0], image.notes) == (0.05, "s", ())


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("mpeg4", {"g": "7", "bf": "2"}),
        ("libx264", {"g": "7", "bf": "2"}),
        ("libx264", {"x264-params": "keyint=7:open-gop=1:b-adapt=0:scenecut=0"}),
    ],
)
def test_frames_that_depend_on_others_come_in_any_order(tmp_path, suffix, codec, options):
    levels = np.arange(30, 230, 5, dtype=np.uint8)
    frames = np.broadcast_to(levels[:, None, None], (40, 32, 48)).copy()
    write_video(path := tmp_path / f"a{suffix}", frames, codec, "yuv420p", options)
    image = io.read(path)
    assert image.shape == frames.shape and "lossy" in image.notes[0]
    with av.open(str(path)) as container:
        in_order = [frame.to_ndarray(format="rgb24")[..., 1] for frame in container.decode()]
    for t in np.random.default_rng(0).permutation(40):
        np.testing.assert_array_equal(image.data[t], in_order[t])


def test_a_matroska_file_that_was_cut_short_says_so(tmp_path, noise):
    write_video(path := tmp_path / "a.mkv", noise(40, 32, 32, dtype=np.uint8), "ffv1", "gray")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    image = io.read(path)
    assert f"{image.shape[0]} of the 40 frames" in image.notes[0]


def test_a_miniscopes_time_stamps_win_over_its_nominal_rate(tmp_path, noise):
    write_video(tmp_path / "0.avi", noise(3, 16, 24, dtype=np.uint8), "ffv1", "gray")
    rows = "Frame Number,Time Stamp (ms),Buffer Index\n0,-9,0\n1,24,0\n2,57,0\n"
    (tmp_path / "timeStamps.csv").write_text(rows)
    image = io.read(tmp_path / "0.avi")
    assert (image.scale[0], image.units[0]) == (33, "ms")
    (tmp_path / "timeStamps.csv").write_text(rows.replace(",", ";"))
    image = io.read(tmp_path / "0.avi")
    assert image.units[0] is None and "timeStamps.csv" in image.notes[0]


# mrcfile's writer does what NumPy 2.5 deprecates.
writes_mrc = pytest.mark.filterwarnings("ignore:Setting the dtype:DeprecationWarning")


@writes_mrc
@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_mrc_lies_as_fiji_shows_it(tmp_path, noise, dtype):
    mrcfile.write(tmp_path / "a.mrc", noise(6, 9, 10, dtype=dtype), voxel_size=(1.5, 2.5, 4))
    image = assert_reads(tmp_path / "a.mrc", noise(6, 9, 10)[:, ::-1], "ZYX")
    assert (image.scale, image.units) == ((4, 2.5, 1.5), ("Å",) * 3)


@writes_mrc
def test_unsigned_bytes_in_mrc(tmp_path, noise):
    pixels = 2 * noise(9, 10, dtype=np.uint8)
    with mrcfile.new(tmp_path / "a.mrc", pixels.view(np.int8)) as file:
        file.header.dmax = pixels.max()
    assert_reads(tmp_path / "a.mrc", pixels[::-1], "YX")


def test_deltavision(tmp_path, noise):
    pixels = noise(3, 2, 9, 10)
    header = bytearray(1024)
    struct.pack_into("<4i24x3f", header, 0, 10, 9, 6, 6, 0.25, 0.25, 2)
    struct.pack_into("<H", header, 96, 0xC0A0)
    struct.pack_into("<2h12x3h", header, 180, 1, 1, 2, 525, 632)
    (tmp_path / "a.dv").write_bytes(header + pixels.tobytes())
    image = assert_reads(tmp_path / "a.dv", pixels[..., ::-1, :], "ZCYX")
    assert (image.scale, image.emission_nm) == ((2, 1, 0.25, 0.25), (525, 632))


@pytest.mark.parametrize("shape", [(16, 24), (16, 24, 3)])
def test_jpeg_on_its_own_and_in_tiff(tmp_path, noise, shape):
    pixels, axes = noise(*shape, dtype=np.uint8), "YXC"[: len(shape)]
    PIL.Image.fromarray(pixels).save(tmp_path / "a.jpg")
    with PIL.Image.open(tmp_path / "a.jpg") as picture:
        decoded = np.asarray(picture)
    assert "lossy" in assert_reads(tmp_path / "a.jpg", decoded, axes).notes[0]
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression="jpeg")
    image = assert_reads(tmp_path / "a.tif", tifffile.imread(tmp_path / "a.tif"), axes)
    assert "lossy" in image.notes[0]


@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, noise, order):
    np.save(tmp_path / "a.npy", noise(6, 9, 10).astype(">u2", order))
    assert_reads(tmp_path / "a.npy", noise(6, 9, 10), "TYX")


def test_pickled_objects_in_npy_are_not_loaded(tmp_path):
    np.save(tmp_path / "ops.npy", np.array([[{}, {}], [{}, {}]]))
    with pytest.raises(HushError, match="holds no images"):
        io.read(tmp_path / "ops.npy")


def test_metamorph_with_a_channel_at_one_depth_and_an_early_stop(tmp_path, noise):
    settings = {"DoTimelapse": "TRUE", "NTimePoints": 5, "DoStage": "TRUE", "NStagePositions": 2}
    settings |= {"DoWave": "TRUE", "NWavelengths": 2, "WaveName1": '"DIC"', "WaveName2": '"G_FP"'}
    lines = [f'"{key}", {value}' for key, value in (settings | {"ZStepSize": 1.5}).items()]
    (tmp_path / "a.nd").write_text("\r\n".join(['"NDInfoFile", Version 1.0', *lines]))
    pixels = noise(2, 3, 2, 5, 9, 10)
    pixels[:, :, 0, [0, 1, 3, 4]] = 0
    for s, t in np.ndindex(2, 3):
        tifffile.imwrite(tmp_path / f"a_w1DIC_s{s + 1}_t{t + 1}.TIF", pixels[s, t, 0, 2])
        tifffile.imwrite(tmp_path / f"a_w2G-FP_s{s + 1}_t{t + 1}.stk", pixels[s, t, 1])
    image = assert_reads(tmp_path / "a.nd", pixels, "FTCZYX")
    assert (image.channel_names, image.scale[3]) == (("DIC", "G_FP"), 1.5)
    assert "3 of 5 time points" in image.notes[0] and "Channel 1" in image.notes[1]
    assert io.find_images(tmp_path) == [tmp_path / "a.nd"]


def test_a_format_that_is_not_read_is_named_with_a_way_to_convert_it(tmp_path):
    (tmp_path / "a.oir").write_bytes(b"OLYMPUSRAWFORMAT")
    with pytest.raises(HushError, match=r"Olympus.*Bio-Formats"):
        io.read(tmp_path / "a.oir")
