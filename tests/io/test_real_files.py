"""Files written by instruments, against what their makers' libraries read."""

import hashlib
import json
import shutil

import numpy as np
import pint
import psutil
import pytest

from napari_hush import HushError, io

COMPANION = "ome_tiff/multifile_companion/multifile-Z1.ome.tiff"
COLOUR_CZI = "czi/RGB-multichannel.czi"
AS_OURS = str.maketrans("RSI", "FCT")


def expected(formats):
    return json.loads((formats / "expected.json").read_text(encoding="utf-8"))


def test_every_file_has_its_pixels_axes_and_calibration(formats):
    units = pint.get_application_registry()
    for name, entry in expected(formats).items():
        if name in (COMPANION, COLOUR_CZI):
            continue
        wanted = entry["series"][:1] if name.endswith(".lsm") else entry["series"]
        for image, series in zip(io.read_all(formats / name), wanted, strict=True):
            long = [(a, n) for a, n in zip(series["axes"], series["shape"], strict=True) if n > 1]
            assert image.axes == "".join(axis for axis, _ in long).translate(AS_OURS), name
            assert image.shape == tuple(length for _, length in long), name
            assert image.data.dtype == series["dtype"], name
            digest = hashlib.sha256(np.asarray(image.data).tobytes()).hexdigest()
            assert digest == series["sha256"], name
            for axis, size, unit in zip(image.axes, image.scale, image.units, strict=True):
                if (step := (series["pixel_size"] or {}).get(axis)) and step["unit"]:
                    ours = units.Quantity(size, unit).m_as(step["unit"])
                    assert ours == pytest.approx(step["value"]), (name, axis)
                elif axis != "T":
                    assert (size, unit) == (1.0, None), (name, axis)


def test_colour_channels_of_a_czi_become_three_channels_each(formats):
    image = io.read(formats / COLOUR_CZI)
    as_zen_stores_it = np.asarray(image.data).reshape(7, 3, 81, 147)[:, ::-1].transpose(0, 2, 3, 1)
    digest = hashlib.sha256(as_zen_stores_it.tobytes()).hexdigest()
    assert digest == expected(formats)[COLOUR_CZI]["series"][0]["sha256"]
    assert image.channel_names[:2] == ("Bright R", "Bright G")


@pytest.mark.parametrize("folder", ["multifile_companion", "multifile_master"])
def test_any_member_or_the_folder_opens_the_whole_set(formats, folder):
    folder = formats / "ome_tiff" / folder
    whole = np.asarray(io.read(formats / "ome_tiff/multifile_master/multifile-Z1.ome.tiff").data)
    for path in [folder, *folder.iterdir()]:
        image = io.read(path)
        assert (image.axes, set(image.sources)) == ("ZYX", set(folder.iterdir()))
        np.testing.assert_array_equal(image.data, whole)
    assert len(io.find_images(folder)) == 1


@pytest.mark.parametrize("lost", ["multifile-Z4.ome.tiff", "multifile.companion.ome"])
def test_a_missing_member_is_named(formats, tmp_path, lost):
    for path in (formats / COMPANION).parent.iterdir():
        if path.name != lost:
            shutil.copyfile(path, tmp_path / path.name)
    with pytest.raises(HushError, match=f"{lost} is missing"):
        io.read(tmp_path / "multifile-Z1.ome.tiff")


def test_time_steps_and_channel_names(formats):
    movie = io.read(formats / "nd2/timelapse.nd2")
    assert (movie.scale[0], movie.units[0]) == (pytest.approx(0.5, rel=0.01), "s")
    assert io.read(formats / "nd2/multichannel.nd2").channel_names[1] == "DAPI"
    assert io.read(formats / "czi/tiles.czi").channel_names == ("Ch1", "T PMT")


def test_windows_equal_the_whole_and_leave_no_file_open(formats):
    for name in expected(formats):
        image = io.read(formats / name, series=0)
        index = tuple(slice(length // 3, None, 2) for length in image.shape)
        np.testing.assert_array_equal(image.data[index], np.asarray(image.data)[index], name)
        assert not [file for file in psutil.Process().open_files() if str(formats) in file.path]


@pytest.mark.parametrize("kept", [0.001, 0.3, 0.8])
def test_a_truncated_file_never_reads_as_other_pixels(formats, tmp_path, kept):
    for name in expected(formats):
        source = formats / name
        if source.is_file() and source.parent.parent == formats:
            content = source.read_bytes()
            (cut := tmp_path / source.name).write_bytes(content[: int(len(content) * kept)])
            try:
                pixels = [np.asarray(image.data) for image in io.read_all(cut)]
            except HushError as error:
                assert source.name in str(error)
            else:  # Only trailing metadata was lost.
                for ours, whole in zip(pixels, io.read_all(source), strict=True):
                    np.testing.assert_array_equal(ours, whole.data, name)


def test_an_nd2_frame_that_is_not_in_the_file_is_not_read_as_zeros(formats, tmp_path):
    content = (formats / "nd2/timelapse.nd2").read_bytes()
    (tmp_path / "a.nd2").write_bytes(content.replace(b"ImageDataSeq|7!", b"ImageDataSeX|7!"))
    with pytest.raises(HushError, match="frame 7 is missing"):
        io.read(tmp_path / "a.nd2").data[7]
