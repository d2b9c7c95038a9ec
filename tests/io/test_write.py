import errno
import json
import os
import subprocess
import sys
import tracemalloc
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import h5py
import mrcfile
import numpy as np
import ome_types
import PIL.Image
import pytest
import tifffile
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from napari_hush import HushError, io
from napari_hush.data.image import Image, Objective
from napari_hush.io.writers import tiff as tiff_output

each_format = pytest.mark.parametrize(
    "suffix", [".tif", ".ome.tif", ".ome.zarr", ".h5", ".suite2p.h5"]
)
SIZES = {"F": 2, "R": 3, "T": 2, "Z": 3, "C": 2, "Y": 5, "X": 4}
STEPS = {"T": (250.0, "ms"), "Z": (2.0, "µm"), "Y": (0.3, "µm"), "X": (120.0, "nm")}
NAMES = ('β-actin <a & "b">', "images=9\nÅ\x01")
CHANNELS = {
    "channel_names": NAMES,
    "channel_colors": ("#FF7E00", None),
    "excitation_nm": (None, 561.0),
    "emission_nm": (510.0, 610.5),
}
LENS = Objective("Plan Apo λ 60x", 60.0, 1.3, "GLYC")
PROVENANCE = {"method": "blind-spot", "input": "C:\\é\n<&>{}.tif", "steps": [1, 2]}


def specimen(axes="TZCYX"):
    shape = [SIZES[axis] for axis in axes]
    scale, units = zip(*(STEPS.get(axis, (1.0, None)) for axis in axes), strict=True)
    pixels = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    image = Image(pixels, axes, scale, units, name="é", objective=LENS)
    return (
        replace(image, **CHANNELS) if "C" in axes else replace(image, channel_colors=("#00FFC8",))
    )


@each_format
@settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(["YX", "RYX", "TCZX", "TX", "ZY", "FRTZCYX"]).flatmap(st.permutations))
def test_any_axes_come_back(tmp_path, suffix, axes):
    image, path = specimen("".join(axes)), tmp_path / f"résultat 1{suffix}"
    io.write(path, image, provenance=PROVENANCE, overwrite=True)
    back = io.read(path)
    np.testing.assert_array_equal(np.asarray(back.data), image.data, strict=True)
    index = (slice(1, None, 2),) * len(axes)
    np.testing.assert_array_equal(back.data[index], image.data[index])
    for field in ("axes", "scale", "units", "objective", *CHANNELS):
        assert getattr(back, field) == getattr(image, field)
    assert io.read_provenance(path) == PROVENANCE
    assert list(tmp_path.iterdir()) == [path]


def test_other_programs_read_the_imagej_tiff(tmp_path):
    image = specimen()
    io.write(tmp_path / "a.tif", image, provenance=PROVENANCE)
    with PIL.Image.open(tmp_path / "a.tif") as pillow:
        header = dict(line.split("=") for line in pillow.tag_v2[270].splitlines())
        assert [float(pillow.tag_v2[tag]) for tag in (282, 283)] == pytest.approx(
            [1 / 0.12, 1 / 0.3]
        )
        pillow.seek(11)
        np.testing.assert_array_equal(pillow, image.data[-1, -1, -1])
    wanted = {"channels": "2", "slices": "3", "frames": "2", "unit": "micron"}
    assert header.items() >= (wanted | {"spacing": "2.0", "finterval": "0.25"}).items()
    with tifffile.TiffFile(tmp_path / "a.tif") as tif:
        np.testing.assert_array_equal(tif.asarray(), image.data)
        assert tuple(tif.imagej_metadata["Labels"][:2]) == NAMES
        assert json.loads(tif.imagej_metadata["Info"]) == PROVENANCE


def test_other_programs_read_the_ome_tiff(tmp_path):
    image = specimen("FTZCYX")
    io.write(tmp_path / "a.ome.tif", image, provenance=PROVENANCE)
    header = ome_types.from_tiff(tmp_path / "a.ome.tif", validate=True)
    fields = header.images
    assert header.instruments[0].objectives[0].model == LENS.name
    assert "&#" not in tifffile.tiffcomment(tmp_path / "a.ome.tif")  # Bio-Formats would drop it.
    for number, field in enumerate(fields):
        pixels = field.pixels
        assert (pixels.physical_size_x, pixels.physical_size_z) == (0.12, 2)
        assert (pixels.physical_size_x_unit.value, pixels.time_increment) == ("µm", 0.25)
        assert pixels.channels[0].name == NAMES[0]
        assert pixels.channels[0].color.as_rgb_tuple() == (255, 126, 0)
        assert pixels.channels[1].emission_wavelength == 610.5
        assert json.loads(field.description) == PROVENANCE
        back = tifffile.imread(tmp_path / "a.ome.tif", series=number)
        np.testing.assert_array_equal(back, image.data[number])
    assert len(fields) == 2


@pytest.mark.parametrize(("unknown", "unit"), [("Z", "micron"), ("YX", "pixel"), ("ZYX", "pixel")])
def test_the_last_unit_in_an_imagej_header_is_that_of_x(tmp_path, unknown, unit):
    """Bio-Formats takes it for the unit of X and Y, and without any it assumes micrometres."""
    units = [None if axis in unknown else "µm" for axis in "ZYX"]
    io.write(tmp_path / "a.tif", replace(specimen("ZYX"), units=units))
    lines = tifffile.tiffcomment(tmp_path / "a.tif").splitlines()
    assert [line for line in lines if "unit=" in line][-1] == f"unit={unit}"


def test_caiman_finds_the_movie_in_the_hdf5(tmp_path):
    io.write(tmp_path / "a.h5", specimen("YXT"))
    with h5py.File(tmp_path / "a.h5") as file:
        assert list(file) == ["data"]
        np.testing.assert_array_equal(file["data"], specimen("YXT").data.transpose(2, 0, 1))


@each_format
def test_a_calibration_that_was_corrected_later_wins_over_our_record(tmp_path, suffix):
    io.write(path := tmp_path / f"a{suffix}", specimen())
    if suffix.endswith(".h5"):
        with h5py.File(path, "r+") as file:
            file["data"].attrs["element_size_um"] = [7, 0.3, 0.12]
    elif suffix == ".ome.zarr":
        attributes = json.loads((path / ".zattrs").read_text())
        attributes["multiscales"][0]["datasets"][0]["coordinateTransformations"][0]["scale"][2] = 7
        (path / ".zattrs").write_text(json.dumps(attributes))
    else:
        header = tifffile.tiffcomment(path).replace('Z="2.0"', 'Z="7"').replace("g=2.0", "g=7")
        tifffile.tiffcomment(path, header.encode())
    image = io.read(path)
    assert (image.scale, image.units) == ((250, 7, 1, 0.3, 120), specimen().units)


def test_axes_that_were_corrected_later_win_too(tmp_path):
    io.write(path := tmp_path / "a.tif", specimen("TYX"))
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace("frames=", "slices="))
    assert io.read(path).axes == "ZYX"


def test_an_array_is_written_like_its_source(tmp_path):
    io.write(source := tmp_path / "in.tif", specimen("RZYX"))
    image, merged = io.read(source), np.ones((3, 5, 4))
    io.write(tmp_path / "a.tif", 2 * specimen("RZYX").data, like=image)
    io.write(tmp_path / "b.tif", merged, like=source)
    io.write(tmp_path / "c.tif", merged[0])
    assert io.read(tmp_path / "a.tif").scale == image.scale
    np.testing.assert_array_equal(io.read(tmp_path / "a.tif").data, 2 * specimen("RZYX").data)
    assert [io.read(tmp_path / name).axes for name in ("b.tif", "c.tif")] == ["ZYX", "YX"]
    for pixels, like, cause in [
        (merged, None, "like=image"),
        (merged[0], image, "must match"),
        ([merged], image, "one array"),
        (merged, image, "an input"),
    ]:
        with pytest.raises(HushError, match=cause):
            io.write(source, pixels, like=like, overwrite=True)


def test_other_programs_read_the_ome_zarr(tmp_path):
    image = specimen()
    io.write(tmp_path / "a.zarr", image)
    group = zarr.open_group(tmp_path / "a.zarr")
    np.testing.assert_array_equal(group["0"][:], image.data.swapaxes(1, 2))
    (pyramid,) = group.attrs["multiscales"]
    assert [(axis["name"], axis.get("unit")) for axis in pyramid["axes"]] == list(
        zip("tczyx", ["millisecond", None, "micrometer", "micrometer", "nanometer"], strict=True)
    )
    assert pyramid["datasets"][0]["coordinateTransformations"][0]["scale"] == [250, 1, 2, 0.3, 120]


@pytest.mark.parametrize("axes", ["FRTZCYX", "TCZX", "TX", "YXC"])
def test_the_ome_zarr_is_valid(tmp_path, axes):
    yaozarrs = pytest.importorskip("yaozarrs")
    io.write(tmp_path / "a.zarr", specimen(axes))
    assert yaozarrs.validate_zarr_store(tmp_path / "a.zarr")


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif"])
def test_past_the_limit_of_classic_tiff(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(tiff_output, "CLASSIC_TIFF_BYTES", 100)
    io.write(path := tmp_path / f"a{suffix}", specimen())
    with tifffile.TiffFile(path) as tif:
        assert (tif.is_bigtiff, len(tif.pages)) == ((False, 1) if suffix == ".tif" else (True, 12))
        np.testing.assert_array_equal(tif.asarray(), specimen().data)
    np.testing.assert_array_equal(io.read(path).data, specimen().data)


@each_format
def test_tiles_in_any_order(tmp_path, noise, suffix):
    pixels = noise(600, 530, 2, dtype=np.float32)
    with io.create(tmp_path / f"a{suffix}", Image(pixels, "YXC")) as sink:
        for x, channel, y in product([512, 0, 256], [1, 0], [256, 512, 0]):
            index = (slice(y, y + 256), slice(x, x + 256), channel)
            sink[index] = pixels[index]
    np.testing.assert_array_equal(io.read(tmp_path / f"a{suffix}").data, pixels)


@each_format
def test_memory_does_not_follow_the_image(tmp_path, suffix):
    image = Image(np.broadcast_to(np.float32(1), (32, 512, 512)), "TYX")
    io.write(tmp_path / f"imports{suffix}", specimen())
    tracemalloc.start()
    io.write(tmp_path / f"a{suffix}", image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.data.nbytes / 4


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int32", "uint32", "int64"])
def test_integers_are_clipped(tmp_path, dtype):
    pixels = np.float32([[np.nan, 1, 2], [-np.inf, 1e30, 0]])
    io.write(tmp_path / "a.zarr", Image(pixels, "YX"), dtype=dtype)
    back, limits = np.asarray(io.read(tmp_path / "a.zarr").data), np.iinfo(dtype)
    assert back.dtype == dtype
    assert back.ravel().tolist() == [0, 1, 2, limits.min, pytest.approx(limits.max, rel=1e-15), 0]


@pytest.mark.parametrize("level", [0.03, 0.36, 100.5, 40000.75])
def test_integers_keep_the_mean_of_a_region_and_of_a_trace(tmp_path, level):
    image = Image(np.full((400, 16, 16), level, np.float32), "TYX")
    io.write(tmp_path / "a.tif", image, dtype="uint16")
    errors = io.read(tmp_path / "a.tif").data[...] - level
    assert np.abs(errors).max() < 1 and abs(errors.mean()) < 0.002
    assert errors.mean((1, 2)).std() < 0.015  # Half of what random thresholds would leave.
    assert np.abs(errors.mean(0)).max() < 0.1
    with io.create(tmp_path / "tiles.tif", image, dtype="uint16") as sink:
        sink[:, 5:], sink[:, :5] = image.data[:, 5:], image.data[:, :5]
    np.testing.assert_array_equal(io.read(tmp_path / "tiles.tif").data[...] - level, errors)


@pytest.mark.parametrize("peak", [0.8, 65535])
def test_the_file_for_suite2p_is_a_run_of_int16_planes_that_lose_nothing(tmp_path, peak):
    image = Image(peak * np.random.default_rng(0).random((4, 2, 3, 8, 9)), "TCZYX")
    io.write(path := tmp_path / "a.suite2p.h5", image)
    with h5py.File(path) as file:
        stored, gain = file["data"][...], file["data"].attrs["gain"]
    assert stored.dtype == np.int16 and stored.max() > 4000
    wanted = image.read({}, "TZCYX").reshape(-1, 8, 9)
    np.testing.assert_allclose(stored, gain * wanted, atol=1)
    np.testing.assert_allclose(io.read(path).data, image.data, atol=1 / gain)
    with pytest.raises(HushError, match="too bright"):
        io.write(tmp_path / "b.suite2p.h5", image, gain=16 * gain)


@pytest.mark.filterwarnings("ignore:Setting the dtype:DeprecationWarning")  # mrcfile's
@pytest.mark.parametrize("dtype", ["float32", "uint16", "uint8"])
@pytest.mark.parametrize("axes", ["YX", "TYX", "ZYX", "TZYX"])
def test_other_programs_read_the_mrc(tmp_path, axes, dtype):
    image, path = specimen(axes), tmp_path / "a.mrc"
    image = replace(image, data=2 * image.data)
    io.write(path, image, dtype=dtype, provenance=PROVENANCE)
    assert mrcfile.validate(path)
    with mrcfile.open(path) as file:
        np.testing.assert_array_equal(file.data[..., ::-1, :], image.data)
        assert file.voxel_size.item() == (1200, 3000, 20000 if "Z" in axes else 1)
    back = io.read(path)
    np.testing.assert_array_equal(back.data, image.data)
    assert (back.axes, back.scale, back.units) == (axes, image.scale, image.units)
    assert io.read_provenance(path) == PROVENANCE


@each_format
def test_inputs_are_never_overwritten(tmp_path, suffix):
    source, other = tmp_path / f"in{suffix}", tmp_path / f"other{suffix}"
    io.write(source, specimen())
    io.write(other, specimen())
    targets = [source, other, tmp_path / "x" / ".." / source.name]
    if os.name == "posix":
        (link := tmp_path / f"link{suffix}").symlink_to(source)
        targets.append(link)
    if source.is_file():
        (twin := tmp_path / f"twin{suffix}").hardlink_to(source)
    targets.append(twin if source.is_file() else source / "0" / "new.tif")
    for target in targets:
        with pytest.raises(HushError, match="an input"):
            io.write(target, io.read(source), overwrite=True, protect=[other])
    io.write(tmp_path / f"new{suffix}", io.read(source), protect=[tmp_path])


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("there.tif", {}, "already exists"),
        ("folder.zarr", {"overwrite": True}, "folder with other files"),
        ("a.jpg", {}, r"End it in \.ome\.tif"),
        ("a.tif", {"format": "jpeg"}, "no format 'jpeg'"),
        ("a.tif", {"dtype": np.int32}, "cannot hold int32"),
        ("a.mrc", {}, "cannot hold channels"),
        ("there.tif/a.tif", {}, "Choose another place"),
        (f"new/{'long' * 70}.tif", {}, "Cannot write"),
    ],
)
def test_refusals_come_before_any_work(tmp_path, name, options, cause):
    (tmp_path / "there.tif").write_text("mine")
    (tmp_path / "folder.zarr" / "thesis").mkdir(parents=True)
    with pytest.raises(HushError, match=cause), io.create(tmp_path / name, specimen(), **options):
        pytest.fail("the work began")
    assert {path.name for path in tmp_path.rglob("*")} == {"there.tif", "folder.zarr", "thesis"}


@each_format
def test_an_interrupted_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path, suffix):
    io.write(path := tmp_path / f"a{suffix}", specimen("YX"))
    with pytest.raises(KeyboardInterrupt), io.create(path, specimen(), overwrite=True) as sink:
        sink[0] = 1
        raise KeyboardInterrupt
    with (
        pytest.raises(HushError, match="only 120 of 240 pixels"),
        io.create(path, specimen(), overwrite=True) as sink,
    ):
        sink[0] = 1
    assert list(tmp_path.iterdir()) == [path]
    assert io.read(path).axes == "YX"


@pytest.mark.parametrize("suffix", [".tif", ".zarr"])
def test_what_a_killed_run_leaves_is_no_image_and_is_replaced(tmp_path, suffix):
    script = (
        "import os, sys, numpy; from napari_hush import io, Image\n"
        "with io.create(sys.argv[1], Image(numpy.ones((8, 8)), 'YX')): os._exit(9)"
    )
    path = tmp_path / f"a [1]{suffix}"
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    (leftover,) = tmp_path.iterdir()
    assert io.find_images(tmp_path) == []
    with pytest.raises(HushError, match="interrupted run"):
        io.read(leftover)
    io.write(path, specimen())
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".tif", ".zarr"])
def test_two_runs_with_one_output_both_keep_their_result(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    with pytest.raises(HushError, match=r"kept as .*a \(2\)"), io.create(path, specimen()) as slow:
        slow[0] = 1
        io.write(path, specimen())
        slow[1] = 1
    np.testing.assert_array_equal(io.read(path).data, specimen().data)
    assert np.all(io.read(tmp_path / f"a (2){suffix}").data[...] == 1)


@pytest.mark.parametrize(("refusals", "name"), [(2, "a.tif"), (99, "a (2).tif")])
def test_a_lock_on_the_finished_file_does_not_lose_it(tmp_path, monkeypatch, refusals, name):
    attempts, rename = iter(range(refusals)), Path.rename

    def locked(path, target):
        if next(attempts, None) is not None:
            raise PermissionError(errno.EACCES, "in use")
        return rename(path, target)

    monkeypatch.setattr("time.sleep", lambda seconds: None)
    for method in "rename", "replace":
        monkeypatch.setattr(Path, method, locked)
    with nullcontext() if name == "a.tif" else pytest.raises(HushError, match="is kept as"):
        io.write(tmp_path / "a.tif", specimen())
    assert [path.name for path in tmp_path.iterdir()] == [name]
    np.testing.assert_array_equal(io.read(tmp_path / name).data, specimen().data)


@pytest.mark.skipif(os.name != "nt", reason="elsewhere a file that is open can be replaced")
def test_a_file_that_another_program_has_open_is_refused_at_the_start(tmp_path):
    io.write(path := tmp_path / "a.tif", specimen())
    with path.open("rb"), pytest.raises(HushError, match="in use"):
        io.check_output(path, overwrite=True)


def test_a_disk_that_is_too_small_is_seen_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=100))
    with pytest.raises(HushError, match="disk is too full"):
        io.write(tmp_path / "a.tif", specimen())


@pytest.mark.parametrize(
    ("code", "cause"), [(errno.ENOSPC, "is full"), (errno.EACCES, "permission")]
)
@pytest.mark.parametrize(
    ("name", "call"),
    [("a.tif", "tifffile.imwrite"), ("a.tif", "os.fsync"), ("a.zarr", "zarr.Array.__setitem__")],
)
def test_disk_errors_are_in_plain_words(tmp_path, monkeypatch, name, call, code, cause):
    def fail(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(call, fail)
    with pytest.raises(HushError, match=f"{name}.*{cause}"):
        io.write(tmp_path / name, specimen())
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="it sets a limit on the size of files")
def test_a_write_that_the_system_refuses_ends_in_one_message(tmp_path):
    script = """
import resource, sys, numpy, napari_hush as hush
for limit in 100, 3000, 100_000, 262_500:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    for suffix in ".h5", ".mrc", ".tif":
        try:
            hush.write(sys.argv[1] + suffix, hush.Image(numpy.ones((4, 128, 128)), "TYX"))
        except hush.HushError as error:
            print(error)
"""
    run = subprocess.run([sys.executable, "-Bc", script, tmp_path / "a"], capture_output=True)
    assert (run.stderr, run.stdout.count(b"too large for this disk")) == (b"", 12)
    assert not list(tmp_path.iterdir())


def test_files_of_others_have_no_provenance(tmp_path, noise):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8))
    assert io.read_provenance(tmp_path / "a.tif") is None


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif", ".ome.zarr"])
def test_outputs_of_the_first_version_open_whole(suffix):
    """Commits 5ead809 and 0af9129 write these files alike, byte for byte."""
    path = Path(__file__).parents[1] / "data" / "outputs-v1" / f"result{suffix}"
    image = io.read(path)
    np.testing.assert_array_equal(image.data, np.arange(96).reshape(2, 2, 2, 3, 4))
    assert (image.axes, image.scale) == ("RCZYX", (1, 1, 2, 0.3, 120))
    assert (image.units[2:], image.channel_names) == (("µm", "µm", "nm"), ("β-actin", "DAPI"))
    assert io.read_provenance(path) == {"method": "blind-spot", "source": "é"}
