"""Bad files get a message with their name and the cause, fast and in little memory."""

import errno
import json
import re
import struct
import time
import tracemalloc
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import Mock

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from napari_hush import HushError, io
from napari_hush.data.image import Image
from napari_hush.io.calibration import SPELLINGS, step
from napari_hush.io.readers.numbering import numbering

fuzz = settings(
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
ODD_TEXT = st.sampled_from(["", "0", "-1", "nan", "inf", "1e400", "2000000000", "3", "x", "1.5"])
ODD_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", "x", "..", "/", ".", "0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("name"), inner),
    max_leaves=4,
)
FLAVOURS = {
    "shaped": {},
    "pages": {"metadata": None},
    "compressed": {"compression": "zlib"},
    "imagej": {"imagej": True, "metadata": {"axes": "TYX", "unit": "um", "finterval": 2}},
    "ome": {"ome": True, "metadata": {"axes": "TYX", "PhysicalSizeX": 0.1}},
}


@contextmanager
def cheaply():
    start = time.perf_counter()
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    assert time.perf_counter() - start < 5


def assert_refused(path, cause):
    with cheaply(), pytest.raises(HushError, match=f"{re.escape(path.name)}.*({cause})"):
        np.asarray(io.read(path).data)


def assert_sound_or_refused(path):
    with cheaply():
        try:
            for image in io.read_all(path):
                assert all(0 < size < np.inf for size in image.scale)
                assert len(image.scale) == len(image.units) == len(image.axes)
                assert np.isfinite(image.data[(-1,) * len(image.axes)])
        except HushError as error:
            assert not isinstance(error.__cause__, MemoryError)


@pytest.mark.parametrize(
    "suffix", [".tif", ".nd2", ".czi", ".lif", ".png", ".zarr", ".h5", ".avi", ".dv"]
)
def test_missing_empty_and_foreign_files(tmp_path, suffix):
    path = tmp_path / f"é a{suffix}"
    assert_refused(path, "does not exist")
    path.touch()
    assert_refused(path, "empty")
    path.write_text("This is a letter.")
    assert_refused(path, "not in a supported format")


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("kept", [0.001, 0.02, 0.5, 0.9, 0.99])
def test_truncated_tiff(tmp_path, noise, flavour, kept):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(10, 32, 32), **FLAVOURS[flavour])
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert_refused(path, "truncated")


@pytest.mark.parametrize("plane", [(32, 32), (32, 32, 3)])
def test_truncated_imagej_stack_with_one_page_header(tmp_path, noise, plane):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(10, *plane, dtype=np.uint8), truncate=True, imagej=True)
    assert io.read(path).data.size == 10 * np.prod(plane)
    path.write_bytes(path.read_bytes()[:-100])
    assert_refused(path, "10 planes; it has 9")


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("side", [30_000, 2**31 - 1])
def test_tiff_with_an_absurd_plane(tmp_path, noise, flavour, side):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(1, 32, 32), **FLAVOURS[flavour])
    with tifffile.TiffFile(path, mode="r+") as tif:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tif.pages.first.tags[tag].overwrite(side)
    assert_refused(path, "claims")


@pytest.mark.parametrize(
    ("flavour", "key"), [("imagej", "frames="), ("ome", 'SizeT="'), ("ome", 'PlaneCount="')]
)
def test_tiff_with_an_absurd_number_of_planes(tmp_path, noise, flavour, key):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(10, 32, 32), **FLAVOURS[flavour])
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(f"{key}10", f"{key}2000000000"))
    assert_refused(path, "claims")


def test_ome_header_with_a_plane_larger_than_its_pages(tmp_path, noise):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(10, 32, 32), **FLAVOURS["ome"])
    header = tifffile.tiffcomment(path).replace('SizeX="32"', 'SizeX="200000000"')
    tifffile.tiffcomment(path, header)
    assert_refused(path, "claims")


def test_tiff_whose_pages_run_in_a_circle(tmp_path, noise):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(150, 8, 8), metadata=None)
    with tifffile.TiffFile(path) as tif:
        last_link = tif.pages.next_page_offset
    with path.open("r+b") as file:
        file.seek(last_link)
        file.write(struct.pack("<I", 8))
    assert_refused(path, "page 151")


def test_damage_inside_one_plane_shows_when_it_is_read(tmp_path, noise):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(6, 32, 32), compression="zlib")
    with tifffile.TiffFile(path) as tif, path.open("r+b") as file:
        file.seek(tif.pages[5].dataoffsets[0])
        file.write(bytes(64))
    np.testing.assert_array_equal(io.read(path).data[:5], noise(6, 32, 32)[:5])
    assert_refused(path, "damaged")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.EIO, "Input/output error"), "disk or network drive"),
        (ImportError("DLL load failed"), "library"),
        (ValueError("<COMPRESSION.JBIG: 34661> not supported"), "feature that is not read"),
    ],
)
def test_only_damage_is_called_damage(tmp_path, noise, monkeypatch, error, cause):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8))
    monkeypatch.setattr(tifffile, "TiffFile", Mock(side_effect=error))
    with pytest.raises(HushError, match=cause) as raised:
        io.read(tmp_path / "a.tif")
    assert "damaged" not in str(raised.value).rpartition("a.tif")[2]


def test_a_store_that_vanishes_is_not_read_as_zeros(tmp_path, noise):
    zarr.create_array(tmp_path / "a.zarr", data=noise(8, 8))
    image = io.read(tmp_path / "a.zarr")
    (tmp_path / "a.zarr").rename(tmp_path / "gone")
    with pytest.raises(HushError, match="drive is connected"):
        image.data[0]


def test_png(tmp_path, noise):
    path, content = tmp_path / "a.png", bytes(imagecodecs.png_encode(noise(32, 32)))
    path.write_bytes(content[:-200])
    assert_refused(path, "truncated")
    for height, cause in [(64, "damaged"), (2**30, "too large")]:
        header = b"IHDR" + struct.pack(">II", 32, height) + content[24:29]
        path.write_bytes(
            content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
        )
        assert_refused(path, cause)


def test_zarr(tmp_path, noise):
    (tmp_path / "bare.zarr").mkdir()
    assert_refused(tmp_path / "bare.zarr", "metadata .* is missing")
    zarr.create_array(tmp_path / "vast.zarr", shape=(10**9, 10**9), chunks=(64, 64), dtype="u1")
    assert_refused(tmp_path / "vast.zarr", "too large")
    io.write(ours := tmp_path / "ours.zarr", Image(noise(8, 600), "YX"))
    (ours / "0/0/1").write_bytes(b"torn")
    assert_refused(ours, "damaged")
    (ours / "0/0/1").unlink()
    assert_refused(ours, "1 of 2 chunks")


@fuzz
@given(st.sampled_from(["imagej", "ome"]), st.data())
def test_fuzzed_tiff_descriptions(tmp_path, noise, flavour, data):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(5, 8, 8), **FLAVOURS[flavour])
    text = tifffile.tiffcomment(path)
    match = data.draw(st.sampled_from(list(re.finditer(r'="?([^"\n]*)', text))))
    tifffile.tiffcomment(path, text[: match.start(1)] + data.draw(ODD_TEXT) + text[match.end(1) :])
    assert_sound_or_refused(path)


@fuzz
@given(st.sampled_from(list(FLAVOURS)), st.dictionaries(st.integers(0, 400), st.integers(0, 255)))
def test_fuzzed_tiff_bytes(tmp_path, noise, flavour, changes):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(5, 8, 8), **FLAVOURS[flavour])
    content = np.fromfile(path, np.uint8)
    content[list(changes)] = list(changes.values())
    content.tofile(path)
    assert_sound_or_refused(path)


@fuzz
@given(st.booleans(), ODD_JSON, st.data())
def test_fuzzed_zarr_metadata(tmp_path, noise, with_record, value, data):
    path = tmp_path / "a.zarr"
    image = Image(noise(2, 8, 8), "CYX", (1, 2, 2), (None, "µm", "µm"), ("a", "b"))
    io.write(path, image, overwrite=True)
    node = attributes = json.loads((path / ".zattrs").read_text())
    if not with_record:
        del attributes["napari-hush"]
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = value
    (path / ".zattrs").write_text(json.dumps(attributes))
    assert_sound_or_refused(path)


@fuzz
@given(ODD_JSON | ODD_TEXT, st.text() | st.none() | st.sampled_from(list(SPELLINGS)))
def test_fuzzed_calibration(size, unit):
    found = step(size, unit)
    assert 0 < found.size < np.inf
    assert found.unit is None or found.unit in SPELLINGS


@fuzz
@given(st.sets(st.from_regex(r"z[0-2]{1,2}(_[ct][01])?", fullmatch=True), min_size=2))
def test_fuzzed_plane_names(names):
    files = [Path(f"{name}.tif") for name in sorted(names)]
    with suppress(HushError):
        numbered = numbering(files)
        assert sorted(numbered.files) == sorted(files)
        assert numbered.table.size == len(files) or numbered.notes
