"""From a drawing, points or labels to a table."""

import csv

import numpy as np
import pytest

import napari_hush as hush


@pytest.fixture
def movie(quick, noisy):
    """The raw and the denoised frames, with Measure unfolded."""
    place = {"scale": (0.5, 2, 2), "translate": (0, 10, 20), "units": ("s", "um", "um")}
    raw = quick.viewer.add_image(noisy(3), name="=1+1", axis_labels=("time", "y", "x"), **place)
    (layer,) = quick.denoise()
    quick.panel.results.measure_fold.unfold()
    return raw.data, layer.data


def test_a_drawn_region_gives_a_trace_and_a_table(quick, movie, answer, tmp_path):
    raw, denoised = movie
    box = quick.panel.results.measure
    (drawing,) = quick.press(box.region)
    drawing.add_rectangles([[9.5, 19.5], [29.5, 24.5]])
    quick.finish()
    labels = np.zeros((80, 96), int)
    labels[10:30, 20:25] = 1
    image = hush.Image(raw, "TYX", (0.5, 2, 2), ("s", "µm", "µm"))
    expected = hush.measure(image, labels, background="surroundings")
    shown = [float(it) for it in box.table.item(0, 1).text().split(" ± ")]
    frame = quick.viewer.dims.current_step[0]
    assert shown == pytest.approx(
        [expected[it][frame] for it in ("net_mean", "net_error")], abs=0.06
    )
    answer(tmp_path / "net.csv")
    quick.press(box.export)
    rows = list(csv.DictReader((tmp_path / "net.csv").read_text("utf-8-sig").splitlines()))
    for heading, name in ("net mean", "net_mean"), ("size (µm²)", "size"), ("x (µm)", "x"):
        np.testing.assert_allclose([float(row[heading]) for row in rows], expected[name], rtol=1e-6)

    box.background.choose("none")
    quick.finish()
    np.testing.assert_allclose(box.plot.raw.xData, [0, 0.5, 1])
    np.testing.assert_allclose(box.plot.raw.yData, expected["mean"])
    np.testing.assert_allclose(box.plot.denoised.yData, denoised[:, labels > 0].mean(1), rtol=1e-5)
    quick.viewer.dims.set_current_step(0, 2)
    shown = [float(it) for it in box.table.item(0, 1).text().split(" ± ")]
    assert shown == pytest.approx([expected["mean"][2], expected["error"][2]], abs=0.06)

    answer(tmp_path / "table.csv")
    quick.press(box.export)
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["image"], row["time (s)"]) for row in rows[1:]] == [
        ("'=1+1", "0.5"),
        ("'=1+1", "1"),
    ]
    errors = [float(row["raw mean standard error"]) for row in rows]
    np.testing.assert_allclose(errors, expected["error"], rtol=1e-3)


def test_a_line_gives_the_profile_of_the_frame_in_view(quick, movie):
    box = quick.panel.results.measure
    (drawing,) = quick.press(box.line)
    drawing.add_lines([[40, 90], [40, 120]], edge_width=3)
    for frame in 0, 2:
        quick.viewer.dims.set_current_step(0, frame)
        quick.finish()
        np.testing.assert_allclose(box.plot.raw.yData, movie[0][frame, 39:42, 90:].mean(0))
    np.testing.assert_allclose(box.plot.raw.xData, 2 * np.arange(6))


def test_points_and_labels_are_measured_when_selected(quick, movie):
    box, raw = quick.panel.results.measure, movie[0]
    units = {"units": ("s", "um", "um")}
    quick.viewer.add_points([[0, 30, 60], [1, 50, 40]], size=1, **units)
    quick.finish()
    np.testing.assert_array_equal(box.measured.table["mean"], [raw[0, 10, 20], raw[2, 20, 10]])

    labels = np.zeros(raw.shape, np.uint8)
    labels[1, :4, :4] = 5  # Painted in one frame, it is followed through all.
    painted = quick.viewer.add_labels(labels, **units)
    quick.finish()
    np.testing.assert_allclose(box.measured.table["mean"], raw[:, :4, :4].mean((1, 2)))
    painted.data = labels[:, :50]
    quick.finish()
    assert box.measured is None and "(3, 50, 96)" in box.note.text()


def test_a_region_follows_a_shaking_movie_which_can_be_stabilised(quick, lab, answer, tmp_path):
    scene = lab.scene(64, width=2) + 200 * lab.blob(32, 32, 2, 64)
    steps = lab.rng.integers(-3, 4, (40, 2))
    movie = lab.expose(np.stack([np.roll(scene, step, (0, 1)) for step in steps]))
    quick.viewer.add_image(movie, axis_labels=("time", "y", "x"))
    (layer,), results, box = quick.denoise(), quick.panel.results, quick.panel.results.measure
    results.measure_fold.unfold()
    quick.viewer.dims.set_current_step(0, 5)
    (drawing,) = quick.press(box.region)
    drawing.add_rectangles(steps[5] + [[29.5, 29.5], [34.5, 34.5]])
    quick.finish()
    expected = [
        np.roll(it, -at, (0, 1))[30:35, 30:35].mean() for it, at in zip(movie, steps, strict=True)
    ]
    np.testing.assert_allclose(box.measured.table["mean"], expected, rtol=1e-5)
    quick.viewer.dims.set_current_step(0, 9)
    np.testing.assert_array_equal(drawing.translate, steps[9] - steps[5])

    shaking = layer.data[:, 24:40, 24:40].std(0).mean()
    quick.press(results.purpose.stabilise)
    results.strength.setValue(50)
    assert np.asarray(layer.data)[:, 24:40, 24:40].std(0).mean() < shaking / 3
    assert not drawing.translate.any()
    answer(tmp_path / "report.html")
    quick.press(results.report)
    assert "shift (pixels)" in (tmp_path / "report.html").read_text("utf-8")
