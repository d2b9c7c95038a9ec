"""Files that are easily misread, against what Bio-Formats and their makers' libraries read."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_hush import HushError, io
from napari_hush.io.calibration import MICROMETRES


@pytest.fixture
def cases(shared_folder):
    return shared_folder / "cases" / "files"


def test_files_of_instruments(cases):
    for name, entry in json.loads((cases / "expected.json").read_text("utf-8")).items():
        if not entry.get("shape"):
            continue
        wanted = filter(None, [entry, entry.get("second_series")])
        for image, series in zip(io.read_all(cases / name), wanted, strict=True):
            pixels, axes = np.asarray(image.data), series["axes"].replace("(planes)", "F")
            if "inferred" in axes:
                assert image.axes_guessed and list(image.shape) == series["shape"], name
            else:
                assert sorted(image.axes) == sorted(axes), name
                assert list(map(image.size, axes)) == series["shape"], name
            assert pixels.dtype == series["dtype"], name
            if "min" in series:
                assert (pixels.min(), pixels.max()) == (series["min"], series["max"]), name
            steps = zip(image.axes, image.scale, image.units, strict=True)
            sizes = {axis: size * MICROMETRES[unit] for axis, size, unit in steps if unit}
            assert sizes == pytest.approx(series["pixel_size_um"] or {}), name


@pytest.mark.parametrize(
    ("name", "axes", "shape", "note"),
    [
        ("fiji-signed.tif", "ZYX", (8, 64, 64), ""),
        ("interleaved.tif", "TCYX", (60, 2, 64, 64), "alternate"),
        ("scanimage-repeated-stack.tif", "TZYX", (8, 3, 32, 32), "4 volumes with 2 frames"),
        ("scanimage-partial-volume.tif", "TZYX", (6, 3, 32, 32), "2 frame(s)"),
        ("scanimage-flyback.tif", "TZYX", (4, 3, 32, 32), "flyback"),
        ("scanimage-2015.tif", "TZCYX", (4, 3, 2, 32, 32), ""),
        ("scanimage-last-frame.tif", "TCYX", (10, 2, 32, 32), ""),
        ("stopped-early.ome.tif", "TCYX", (6, 2, 32, 32), "6 of 10 time points"),
        ("thorimage", "CTYX", (2, 6, 32, 32), ""),
        ("one-slice-channel.czi", "CZYX", (2, 5, 40, 50), "1 of 5"),
        ("version-0.6.ome.zarr", "CYX", (2, 40, 50), ""),
        ("metamorph_nd", "FCZYX", (2, 3, 5, 3, 2), "Channel 1"),
    ],
)
def test_axes_and_notes(cases, name, axes, shape, note):
    image = io.read(cases / name)
    assert (image.axes, image.shape, bool(image.notes)) == (axes, shape, bool(note))
    assert note in " ".join(image.notes)


def test_a_cellvoyager_plate_has_its_wells_and_pixel_size(cases):
    fields = io.read_fields(cases / "cellvoyager")
    assert [(it.axes, it.shape[:2], it.scale[2:]) for it in fields] == [
        ("ZCYX", (4, 2), (0.325, 0.325))
    ] * 12


def test_values(cases):
    def means(name, order):
        image = io.read(cases / name)
        return image.read({}, order).reshape(image.size(order[0]), -1).mean(axis=1)

    assert means("fiji-signed.tif", "ZYX").mean() == pytest.approx(60.11, abs=0.01)
    for kind in "repeated-stack", "partial-volume", "flyback":
        assert means(f"scanimage-{kind}.tif", "ZTYX") == pytest.approx([20, 120, 220], abs=1)
    assert io.read(cases / "scanimage-repeated-stack.tif").scale[1] == 5
    assert io.read(cases / "version-0.6.ome.zarr").scale == (1, 0.1, 0.1)
    filled = io.read(cases / "one-slice-channel.czi").data[1].any(axis=(1, 2))
    assert filled.tolist() == [False, False, True, False, False]
    assert np.array_equal(io.read(cases / "jpeg.tif").data, tifffile.imread(cases / "jpeg.tif"))


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9])
def test_a_truncated_file_never_reads_as_other_pixels(cases, tmp_path, kept):
    for source in filter(Path.is_file, cases.iterdir()):
        content = source.read_bytes()
        # Cut exactly between two pages, a ScanImage file is a shorter recording.
        (cut := tmp_path / source.name).write_bytes(content[: int(len(content) * kept) + 1])
        with suppress(HushError):
            pixels = [np.asarray(image.data) for image in io.read_all(cut)]
            np.testing.assert_equal(
                pixels, [it.data[...] for it in io.read_all(source)], source.name
            )


def test_colours_wavelengths_and_objective(formats):
    for name, color, emission, aperture in [
        ("nd2/cluster.nd2", "#78E90F", 525, 0.95),
        ("czi/CD_s_1_t_3_c_2_z_5.czi", "#FF7E00", 568, 1.2),
    ]:
        image = io.read(formats / name, series=0)
        assert (image.channel_colors[0], image.emission_nm[0]) == (color, emission)
        assert image.objective.numerical_aperture == aperture
