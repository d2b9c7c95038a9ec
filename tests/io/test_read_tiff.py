import pickle
import struct
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

from napari_hush import HushError, io

GREY = {"photometric": "minisblack"}


@pytest.mark.parametrize(
    "options",
    [
        GREY,
        GREY | {"byteorder": ">", "bigtiff": True},
        GREY | {"compression": "lzw", "predictor": True, "rowsperstrip": 7, "byteorder": ">"},
        GREY | {"compression": "zstd", "tile": (16, 32)},
        GREY | {"compression": "zlib", "tile": (2, 16, 16), "volumetric": True},
        {"photometric": "rgb", "planarconfig": "separate", "compression": "packbits"},
    ],
)
def test_indexing_is_numpys(tmp_path, noise, options):
    pixels = noise(5, 3, 37, 50)
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    data = io.read(tmp_path / "a.tif").data

    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(basic_indices(pixels.shape, allow_newaxis=True))
    def check(index):
        np.testing.assert_array_equal(data[index], pixels[index], strict=True)

    check()


def test_imagej_calibration_and_labels(tmp_path, noise):
    metadata = {"axes": "TZCYX", "unit": r"\u00B5m", "spacing": 2.5, "finterval": 30, "tunit": "ms"}
    metadata["Labels"] = ["GFP", "DAPI"] * 6
    path = tmp_path / "cellule é 1.tif"
    tifffile.imwrite(path, noise(2, 3, 2, 8, 9), imagej=True, resolution=(4, 2), metadata=metadata)
    image = io.read(path)
    assert (image.axes, image.name, image.axes_guessed) == ("TZCYX", "cellule é 1", False)
    assert image.scale == (30, 2.5, 1, 0.5, 0.25)
    assert image.units == ("ms", "µm", None, "µm", "µm")
    assert image.channel_names == ("GFP", "DAPI")


@pytest.mark.parametrize(
    ("shape", "named", "axes", "guessed"),
    [
        ((6, 8, 9), None, "TYX", True),
        ((8, 9, 2), None, "YXC", True),
        ((6, 2, 8, 9), None, "TCYX", True),
        ((6, 8, 9), "RYX", "FYX", False),
        ((6, 5, 8, 9), "TQYX", "TZYX", True),
        ((6, 5, 1, 9), "TZYX", "TZX", False),
    ],
)
def test_axes(tmp_path, noise, shape, named, axes, guessed):
    metadata = {"axes": named} if named else {}
    tifffile.imwrite(tmp_path / "a.tif", noise(*shape), metadata=metadata, **GREY)
    image = io.read(tmp_path / "a.tif")
    assert (image.axes, image.axes_guessed) == (axes, guessed)
    np.testing.assert_array_equal(image.data, noise(*shape).squeeze())


def test_series_are_listed_and_previews_are_not_series(tmp_path, noise):
    path = tmp_path / "plate.ome.tif"
    with tifffile.TiffWriter(path) as tif:
        tif.write(noise(32, 32), subifds=1, metadata={"Name": "A/1", "PhysicalSizeX": 0.1})
        tif.write(noise(16, 16), subfiletype=1)
        tif.write(noise(8, 8), metadata={"Name": "label image"})
        tif.write(noise(20, 24), metadata={"Name": "a:1", "PhysicalSizeX": 0.2})
    with pytest.raises(HushError, match=r"(?s)2 series.*series=N.*--series N.*1: plate_s1_a_1"):
        io.read(path)
    with pytest.raises(HushError, match="no series 2"):
        io.read(path, series=2)
    assert [image.name for image in io.read_all(path)] == ["plate_s0_A_1", "plate_s1_a_1"]
    second = io.read(path, series=1)
    assert (second.shape, second.scale[1]) == ((20, 24), 0.2)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(second)).data, noise(20, 24))


def test_frames_appended_one_by_one_are_a_stack(tmp_path, noise):
    for frame in noise(9, 8, 8):
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True)
    np.testing.assert_array_equal(io.read(tmp_path / "a.tif").data, noise(9, 8, 8))


@pytest.mark.parametrize(
    ("stack", "axes", "shape"),
    [
        ("enable = false", "TCYX", (6, 2, 8, 8)),
        ("numSlices = 3\nSI.hFastZ.enable = true", "TZCYX", (2, 3, 2, 8, 8)),
        ("numSlices = 3\nSI.hStackManager.framesPerSlice = 2", "ZTCYX", (3, 2, 2, 8, 8)),
    ],
)
def test_scanimage_interleaving(tmp_path, noise, stack, axes, shape):
    software = (
        "SI.hChannels.channelSave = [1;2]\nSI.hStackManager.framesPerSlice = 1\n"
        f"SI.hRoiManager.scanFrameRate = 20\nSI.hRoiManager.scanVolumeRate = 20\n"
        f"SI.hStackManager.{stack}\n"
    )
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path, bigtiff=True) as tif:
        # ScanImage keeps its settings between the file's header and the first page.
        tif.filehandle.write(struct.pack("<4I", 117637889, 3, len(software) + 1, 0))
        tif.filehandle.write(software.encode() + b"\0")
        for frame in noise(12, 8, 8):
            tif.write(frame, software=software, metadata=None)
    image = io.read(path)
    assert (image.axes, image.scale[axes.index("T")]) == (axes, 0.05)
    np.testing.assert_array_equal(image.data, noise(*shape))


def test_content_decides_the_format(tmp_path, noise):
    tifffile.imwrite(tmp_path / "really a tiff.czi", noise(8, 9))
    np.testing.assert_array_equal(io.read(tmp_path / "really a tiff.czi").data, noise(8, 9))


def test_a_window_of_a_huge_plane_costs_only_the_window(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", shape=(20_000, 20_000), dtype="uint16")
    data = io.read(tmp_path / "a.tif").data
    tracemalloc.start()
    window = data[9000:10_024, 9000:10_024]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * window.nbytes


def test_sparse_windows_of_wide_planes(tmp_path, noise):
    pixels = noise(3, 20, 9000)
    tifffile.imwrite(tmp_path / "a.tif", pixels, **GREY)
    for index in np.s_[:, ::3, ::16], np.s_[1, :, 700:720], np.s_[..., 5], np.s_[2, 4, ::5000]:
        np.testing.assert_array_equal(io.read(tmp_path / "a.tif").data[index], pixels[index])


def test_threads_can_share_an_image(tmp_path, noise):
    tifffile.imwrite(tmp_path / "a.tif", noise(64, 32, 32), compression="zlib")
    data = io.read(tmp_path / "a.tif").data
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            list(pool.map(data.__getitem__, range(64))), noise(64, 32, 32)
        )


def test_only_the_library_that_a_file_needs_is_loaded(tmp_path, noise):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8))
    script = "import sys; from napari_hush import io; io.read(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.tif"], text=True)
    assert not {"torch", "napari", "qtpy", "zarr", "nd2", "czifile"} & set(loaded.split())
