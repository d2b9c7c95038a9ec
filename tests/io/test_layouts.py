"""Files whose pages or names mean something other than they seem to."""

import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

from napari_hush import HushError, io
from napari_hush.data import as_images

FAST = "SI.hFastZ.enable = true\nSI.hStackManager.numSlices = 3\n"
SLOW = "SI.hStackManager.numSlices = 3\nSI.hStackManager.framesPerSlice = 2\n"


def numbered_pages(path, count, **options):
    """Each page is filled with its number."""
    with tifffile.TiffWriter(path) as tif:
        for number in range(count):
            tif.write(np.full((8, 8), number, np.int16), metadata=None, **options)


@pytest.mark.parametrize(
    ("settings", "count", "axes", "pages", "note"),
    [
        (FAST, 8, "TZ", [[0, 1, 2], [3, 4, 5]], "2 frame"),
        (FAST + "SI.hFastZ.numFramesPerVolume = 4", 7, "TZ", [[0, 1, 2], [4, 5, 6]], "flyback"),
        (FAST + "frameNumberAcquisition = 3", 7, "TZ", [[1, 2, 3], [4, 5, 6]], "first 1 frame"),
        (SLOW, 12, "TZ", [[0, 2, 4], [1, 3, 5], [6, 8, 10], [7, 9, 11]], "2 volumes"),
        (SLOW, 5, "ZT", [[0, 1], [2, 3]], "2 of 3 slices"),
        ("SI.hChannels.channelSave = [1;3]", 5, "TC", [[0, 1], [2, 3]], "last 1 page"),
    ],
)
def test_scanimage_volumes(tmp_path, settings, count, axes, pages, note):
    numbered_pages(tmp_path / "a.tif", count, software=settings)
    image = io.read(tmp_path / "a.tif")
    assert image.axes == axes + "YX" and image.data[..., 0, 0].tolist() == pages
    assert note in image.notes[0]


@pytest.mark.parametrize(
    "description",
    [
        "state.acq.numberOfChannelsSave=2\rstate.acq.numberOfZSlices=1",
        "frameNumbers = 1\nscanimage.SI.hChannels.channelSave = [1;2]\n" + "other = 1\n" * 50,
        "Frame Tag = 1\nscanimage.SI4.channelsSave = [1;2]",
    ],
)
def test_older_scanimage_keeps_its_channels_and_its_last_page(tmp_path, description):
    numbered_pages(tmp_path / "a.tif", 12, description=description)
    image = io.read(tmp_path / "a.tif")
    assert image.axes == "TCYX" and image.data[..., 0, 0].ravel().tolist() == list(range(12))


@pytest.mark.parametrize(
    ("function", "values"),
    [
        ({"c0": -32768.0, "c1": 1.0}, np.int16([-3, 2])),
        ({"c0": 1, "c1": 0.5}, np.float32([16383.5, 16386])),
    ],
)
def test_imagej_gives_the_values_that_fiji_shows(tmp_path, function, values):
    stored = np.tile(np.uint16([32765, 32770]), (8, 4))
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, metadata={"cf": 0, **function})
    np.testing.assert_array_equal(io.read(tmp_path / "a.tif").data[0, :2], values, strict=True)


@pytest.mark.parametrize(("written", "unit"), [(r"\u00C5", "Å"), ("inch", "inch")])
def test_rare_units_are_kept(tmp_path, noise, written, unit):
    options = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": written}}
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), **options)
    io.write(tmp_path / "b.ome.tif", io.read(tmp_path / "a.tif"))
    image = io.read(tmp_path / "b.ome.tif")
    assert (image.scale, image.units) == ((0.5, 0.5), (unit, unit))


def test_a_pixel_size_in_the_makers_own_tag(tmp_path, noise):
    fei = (34682, "s", 0, "[Scan]\r\nPixelWidth=2e-009\r\nPixelHeight=4e-009\r\n", True)
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), extratags=[fei])
    assert io.read(tmp_path / "a.tif").scale == pytest.approx((0.004, 0.002))


def test_ome_zarr_0_6(tmp_path, noise):
    group = zarr.create_group(tmp_path / "a.zarr")
    group.create_array("s0", data=noise(5, 8, 9))
    axes = [{"name": "c"}, *({"name": name, "unit": "micrometer"} for name in "yx")]
    steps = [{"type": "scale", "scale": [1, 0.1, 0.2]}, {"type": "translation"}]
    mapping = {"type": "sequence", "output": {"name": "world"}, "transformations": steps}
    pyramid = {
        "coordinateSystems": [{"name": "other", "axes": []}, {"name": "world", "axes": axes}],
        "datasets": [{"path": "s0", "coordinateTransformations": [mapping]}],
    }
    group.attrs["ome"] = {"version": "0.6", "multiscales": [pyramid]}
    image = io.read(tmp_path / "a.zarr")
    assert (image.axes, image.scale) == ("CYX", (1, 0.1, 0.2))


@pytest.mark.parametrize("kind", ["ome", "imagej", "folder"])
def test_a_recording_that_was_stopped_gives_its_complete_part(tmp_path, noise, kind):
    planes, path = noise(7, 8, 9), tmp_path / "a.tif"
    if kind == "folder":
        path = tmp_path
        for number, plane in enumerate(planes):
            tifffile.imwrite(path / f"a_t{number // 2}_c{number % 2}.tif", plane)
    else:
        tifffile.imwrite(path, noise(4, 2, 8, 9), metadata={"axes": "TCYX"}, **{kind: True})
        header = tifffile.tiffcomment(path).replace('PlaneCount="8"', 'PlaneCount="7"')
        tifffile.imwrite(path, planes, description=header, metadata=None)
    image = io.read(path)
    np.testing.assert_array_equal(image.data, planes[:6].reshape(3, 2, 8, 9))
    assert "3 of 4 time points" in image.notes[0] and "1 plane(s)" in image.notes[0]


def test_a_plane_that_was_saved_with_its_stacks_header(tmp_path, noise):
    header = "ImageJ=1.49i\nimages=3500\nslices=3500\n"
    tifffile.imwrite(tmp_path / "a.tif", noise(32, 32), description=header, metadata=None)
    np.testing.assert_array_equal(io.read(tmp_path / "a.tif").data, noise(32, 32))


@pytest.mark.parametrize("count", [2, 3, 4])
def test_alternating_channels_are_found_and_can_be_undone(lab, tmp_path, count):
    channels = lab.expose(np.stack([lab.scene(48, peak=8) for _ in range(count)]), 15)
    options = {"imagej": True, "metadata": {"axes": "TYX", "finterval": 0.25}}
    tifffile.imwrite(tmp_path / "a.tif", channels.reshape(-1, 48, 48), **options)
    image = io.read(tmp_path / "a.tif")
    assert (image.scale[0], image.with_axes("TYX").scale[0]) == (0.25 * count, 0.25)
    (repeats,) = as_images([image, image], "RTYX")
    assert repeats.shape == (2, 15 * count, 48, 48) and not repeats.notes
    assert image.axes == "TCYX" and "alternate" in image.notes[0]
    np.testing.assert_array_equal(image.data, channels)
    io.write(tmp_path / "b.tif", image.with_axes("TYX"))
    np.testing.assert_array_equal(io.read(tmp_path / "b.tif").data, channels.reshape(-1, 48, 48))


@pytest.mark.parametrize("kind", ["noise", "flicker", "drift", "beat of 6", "beat of 8", "flash"])
def test_ordinary_movies_are_not_taken_for_alternating_channels(lab, tmp_path, kind):
    scene, other, time = lab.scene(48, 500), lab.scene(48, 500), np.arange(48)[:, None, None]
    light = {
        "noise": np.full((48, 48, 48), 5),
        "flicker": scene * (1 + 0.1 * (time % 2)),
        "drift": np.stack([np.roll(scene, t, 0) for t in range(48)]),
        "beat of 6": scene + other * (time % 6 == 0),
        "beat of 8": scene + other * (time % 8 == 0),
        "flash": scene + 20 * other * (time == 24),
    }[kind]
    tifffile.imwrite(tmp_path / "a.tif", lab.expose(light))
    assert io.read(tmp_path / "a.tif").axes == "TYX"


def test_a_shaking_movie_has_one_channel(lab, tmp_path):
    scene = lab.scene((66, 70), 30, 1, 1.5)
    for _ in range(30):
        frames = [np.roll(scene, shift, (0, 1)) for shift in lab.rng.integers(-3, 4, (48, 2))]
        np.save(tmp_path / "a.npy", lab.expose(np.stack(frames)))
        assert io.read(tmp_path / "a.npy").axes == "TYX"


@pytest.mark.parametrize(("beat", "channels"), [(2, 1), (3, 1), (4, 1), (6, 1), (4, 2)])
@pytest.mark.parametrize("pixels", [1, 3.5])
def test_a_heartbeat_makes_no_channels(lab, tmp_path, beat, channels, pixels):
    scenes = [lab.scene(64, 60, 1, 1.5) for _ in range(channels)]
    shifts = pixels * np.sin(2 * np.pi * np.arange(beat) / beat + 0.4)[:, None] * [1, 0.5]
    cycle = [ndimage.shift(scenes[t % channels], shifts[t], mode="reflect") for t in range(beat)]
    np.save(tmp_path / "a.npy", lab.expose(np.abs(cycle * (48 // beat))))
    assert io.read(tmp_path / "a.npy").size("C") == channels


def test_one_picture_at_two_brightnesses_is_two_channels(lab, tmp_path):
    np.save(tmp_path / "a.npy", lab.expose(lab.scene(48) * np.tile([1, 1.6], 12)[:, None, None]))
    assert io.read(tmp_path / "a.npy").axes == "TCYX"


@pytest.mark.parametrize(
    ("pattern", "values", "axes", "names"),
    [
        ("Chan{}_001_001_001_00{}", ("AB", "123"), "CTYX", ["in"]),
        ("p_{}_s{}_w{}", (("B02", "C02"), "12", "12"), "FCYX", ["p_B02_s1", "p_B02_s2"]),
        ("p_{}_t{}", (("A01", "A02", "B01"), "12"), "FTYX", ["p_A01", "p_A02"]),
        ("p_{}_T0001F001L01A01Z0{}C0{}", (("A01", "B01"), "12", "12"), "FZCYX", []),
        ("r02c0{}f01p0{}-ch{}sk1fk1fl1", ("34", "12", "12"), "FZCYX", ["r02c03f01sk1fk1fl1"]),
    ],
)
def test_instruments_names(tmp_path, noise, pattern, values, axes, names):
    (folder := tmp_path / "in").mkdir()
    pixels = noise(*map(len, values), 8, 9)
    for at in np.ndindex(pixels.shape[:-2]):
        name = pattern.format(*(column[i] for column, i in zip(values, at, strict=True)))
        tifffile.imwrite(folder / f"{name}.tif", pixels[at])
    tifffile.imwrite(folder / "ChanA_Preview.tif", noise(4, 4))
    image = io.read(folder)
    assert (image.axes, image.axes_guessed) == (axes, False)
    np.testing.assert_array_equal(np.ravel(image.data), pixels.ravel())
    assert io.is_plane_folder(folder, for_certain=True)
    fields = io.read_fields(folder)
    assert [field.name for field in fields][: len(names)] == names
    np.testing.assert_array_equal(np.ravel([field.data[...] for field in fields]), pixels.ravel())


def test_a_gap_in_the_middle_is_no_early_stop(tmp_path, noise):
    for t, c in (0, 0), (0, 1), (1, 0), (2, 0), (2, 1):
        tifffile.imwrite(tmp_path / f"t{t}_c{c}.tif", noise(8, 8))
    with pytest.raises(HushError, match="planes are missing"):
        io.read(tmp_path)
