"""Stopping, failing, retrying, and each method."""

from zipfile import ZipFile

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QPushButton
from scipy import ndimage

import napari_hush as hush
from napari_hush.gui.panel import Panel
from napari_hush.model import Model


def test_stop_keeps_a_model_that_trains_on(user, noisy, error):
    source = user.viewer.add_image(noisy(), name="a")
    user.start_long_run()
    user.press(user.panel.stop_button)
    assert user.names == ["a", "a denoised"]
    assert error(user.viewer.layers[1].data) < error(source.data)

    first = user.panel.result
    stopped_at, before = first.model.channels[0].history.steps, user.viewer.layers[1].data.copy()
    user.panel.settings.steps.setValue(3)
    user.press(user.panel.results.train_more)
    assert user.panel.result.model.channels[0].history.steps == stopped_at + 3
    assert len(set(user.names)) == 3
    np.testing.assert_allclose(first.model.predict(source.data), before, atol=1e-3)


def test_removing_the_layer_stops_the_run(user, noisy):
    source = user.viewer.add_image(noisy(), name="a")
    user.start_long_run()
    user.viewer.layers.remove(source)
    user.finish()
    user.wait(lambda: not user.names)
    assert "removed" in user.panel.status.text.text()
    assert user.panel.results.isHidden()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (RuntimeError("CUDA out of memory"), "ran out of memory"),
        (NotImplementedError("<b>odd</b>"), "<b>odd</b>"),
    ],
)
def test_an_error_is_shown_and_a_retry_works(user, noisy, monkeypatch, fault, words):
    def fail(*_):
        raise fault

    user.viewer.add_image(noisy(), name="a")
    with monkeypatch.context() as patch:
        patch.setattr("napari_hush.pipeline.training.adapt", fail)
        assert user.denoise(may_fail=True) == []
    assert words in user.panel.status.error.text()
    assert user.panel.status.error.textFormat() == Qt.TextFormat.PlainText
    user.denoise()
    assert user.names == ["a", "a denoised"]


def test_an_unsuitable_method_is_explained_before_any_click(user, noisy):
    user.viewer.add_image(noisy())
    user.panel.method.method.choose("supervised")
    user.wait(lambda: "needs a clean image" in user.panel.findings.note.text())


def test_findings_follow_the_data(user, noisy):
    layer = user.viewer.add_image(noisy())
    user.see_checks()
    assert "NaN" not in user.panel.findings.findings.text()
    assert user.panel.findings.noise.outline.rect().width() == 1
    layer.data = np.where(np.eye(*layer.data.shape), np.nan, layer.data)
    user.see_checks()
    assert "NaN" in user.panel.findings.findings.text()


def test_a_result_makes_room_for_a_new_file_but_not_for_a_derived_layer(quick, noisy, tmp_path):
    quick.viewer.add_image(noisy(2), name="a")
    (result,), box = quick.denoise(), quick.panel.results
    quick.viewer.add_image(result.data.max(0))
    quick.see_checks()
    assert not box.isHidden() and box.name.text() == "a denoised"
    hush.write(tmp_path / "b.tif", noisy())
    quick.viewer.open(tmp_path / "b.tif", plugin="napari-hush")
    quick.see_checks()
    assert box.isHidden() and not quick.panel.status.text.text()
    quick.viewer.layers.selection.active = result
    assert not box.isHidden()


def test_everything_follows_the_selected_result(quick, noisy, answer, tmp_path):
    damaged = np.where(np.eye(80, 96), np.nan, noisy())
    source = quick.viewer.add_image(damaged, name="damaged")
    (first,) = quick.denoise()
    quick.viewer.add_image(noisy(), name="sound")
    quick.denoise()
    assert "NaN" not in quick.panel.findings.findings.text()

    quick.select(first)
    assert quick.panel.data.image.layer is source
    assert "NaN" in quick.panel.findings.findings.text()
    (removed,) = quick.press(quick.panel.results.removed)
    np.testing.assert_allclose(removed.data, np.nan_to_num(damaged - first.data), atol=1e-4)
    answer(tmp_path / "report.html")
    quick.press(quick.panel.results.report)
    assert "damaged: 96 x 80" in (tmp_path / "report.html").read_text("utf-8")

    answer(tmp_path / "saved.tif")
    quick.press(quick.panel.results.save)  # The map is selected, but Save means the result.
    np.testing.assert_array_equal(hush.read(tmp_path / "saved.tif").data, first.data)

    quick.click(quick.panel.results.hold)
    quick.viewer.add_image(noisy(), name="third")
    (applied,) = quick.denoise()
    assert first.metadata["napari-hush"]["findings"] == ["non-finite"]
    record = applied.metadata["napari-hush"]
    assert record["findings"] == [] and record["verdict"] in quick.panel.results.summary.text()
    assert "No fault" in quick.panel.findings.fold.text()
    answer(tmp_path / "applied.html")
    quick.press(quick.panel.results.report)
    assert "non finite" not in (tmp_path / "applied.html").read_text("utf-8")


def test_undecided_grain_is_kept_and_the_other_reading_is_one_click_away(quick, lab):
    def grainy():
        return 100 + 20 * ndimage.gaussian_filter(lab.rng.normal(size=(96, 96)), 0.8)

    raw, offer = quick.viewer.add_image(grainy()).data, quick.panel.readings
    (kept,) = quick.denoise()
    assert not offer.isHidden() and offer.removed.item.image.std() < offer.kept.item.image.std() / 2
    (removed,) = quick.press(offer.remove)
    assert removed.data.std() < raw.std() / 2 < kept.data.std()
    assert removed.metadata["napari-hush"]["grain"] == "noise"

    quick.viewer.add_image(grainy())
    (other,) = quick.denoise()
    assert other.data.std() > raw.std() / 2


def test_a_run_that_ends_behind_another_image_says_so(quick, noisy):
    quick.viewer.add_image(noisy(), name="a")
    quick.click(quick.panel.denoise_button)
    other = quick.viewer.add_image(noisy(), name="b")
    quick.see_checks()
    assert quick.panel.status.text.text() == "Done: a denoised."
    assert quick.panel.data.image.layer is other


def test_runs_and_panels_are_independent(user, noisy, qtbot):
    pixels = noisy()
    user.viewer.add_image(pixels, name="dim")
    other = Panel(user.viewer)
    qtbot.addWidget(other)
    (dim,) = user.denoise()
    assert other.data.image.layer.name == "dim"
    assert other.method.held is None
    assert other.settings.steps.value() == 0
    other.worker.is_closed = True

    user.viewer.add_image(pixels * 100.0, name="bright")
    (bright,) = user.denoise()
    np.testing.assert_allclose(bright.data / 100, dim.data, rtol=0.02)
    user.wait(lambda: other.worker.is_idle)


@pytest.mark.parametrize(
    "method", ["blind2unblind", "supervised", "synthetic", "pretrained", "classical"]
)
def test_each_method_runs(user, noisy, error, method):
    target = user.viewer.add_image(noisy(50).mean(0))
    source = user.viewer.add_image(noisy())
    box = user.panel.method
    box.method.choose(method)
    box.target.select(target) if method == "supervised" else box.camera["Gain"].setValue(4)
    box.camera["Offset"].setValue(100)
    (result,) = user.denoise()
    assert user.panel.result.model.method == method
    assert error(result.data) < error(source.data)
    assert ("Best:" in user.panel.results.curves.title.text()) == (method == "classical")
    assert bool(user.panel.result.model.settings["noise"]) == (method == "synthetic")


def test_compare_ranks_the_methods_and_one_can_be_used(user, noisy):
    user.viewer.add_image(noisy(), name="a")
    assert user.press(user.panel.compare) == []
    window = user.panel.comparison
    captions = [caption.text() for caption in window.captions]
    assert captions[0] == "Raw"
    assert captions[1].startswith("1. ")
    window.views[0].setRange(xRange=(10, 30), yRange=(20, 40), padding=0)
    window.views[0].sigRangeChangedManually.emit([True, True])
    assert np.mean(window.views[-1].viewRange(), 1) == pytest.approx([20, 30])
    place = next(at for at, caption in enumerate(captions) if "Pretrained" in caption)
    window.findChildren(QPushButton)[place - 1].click()
    user.finish()
    assert user.panel.result.model.method == "pretrained"
    assert user.names == ["a", "a denoised"]


def test_a_saved_model_gives_what_the_screen_showed(user, noisy, answer, tmp_path):
    source = user.viewer.add_image(noisy())
    (shown,) = user.denoise()
    user.panel.results.strength.setValue(60)
    answer(tmp_path / "my model")
    user.press(user.panel.results.save_model)
    path = tmp_path / "my model.safetensors"
    assert isinstance(hush.load(path), Model)
    # The dialog did not ask about the completed name.
    user.press(user.panel.results.save_model, may_fail=True)
    assert "exists" in user.panel.status.error.text()

    answer(tmp_path / "report.html")
    user.press(user.panel.results.report)
    assert "methods section" in (tmp_path / "report.html").read_text(encoding="utf-8")
    user.press(user.panel.load_model, may_fail=True)
    assert "not a napari-hush model" in user.panel.status.error.text()

    answer(path)
    user.press(user.panel.load_model)
    user.viewer.add_image(source.data.copy(), name="other")
    user.panel.settings.seed.setValue(1)  # Training anew would give another result.
    (applied,) = user.denoise()
    assert applied.name == "other denoised"
    np.testing.assert_array_equal(applied.data, shown.data)


def test_less_light_is_shown_and_takes_an_offset(user, noisy):
    user.viewer.add_image(noisy())
    user.press(user.panel.light)
    window = user.panel.light_window
    assert window.captions[-1].text().startswith("1/32") and window.offset.value() > 90
    window.offset.setValue(500)
    user.press(window.again, may_fail=True)
    assert "cannot be 500" in user.panel.status.error.text()


def test_export_gives_a_package(user, noisy, answer, tmp_path):
    user.viewer.add_image(noisy())
    user.denoise()
    answer(tmp_path / "model.zip")
    user.press(user.panel.export)
    with ZipFile(tmp_path / "model.zip") as package:
        assert {"rdf.yaml", "weights.pt"} <= set(package.namelist())


def test_an_idle_graphics_card_is_pointed_out(user, noisy, monkeypatch):
    monkeypatch.setattr("napari_hush.runtime.idle_gpu_advice", lambda: "Your card is idle.")
    user.viewer.add_image(noisy())
    user.see_checks()
    assert user.panel.status.advice.text() == "Your card is idle."


def test_every_channel_has_its_curve(user, noisy):
    user.viewer.add_image(np.stack([noisy(), 3 * noisy(), noisy()], -1), rgb=True)
    user.denoise()
    box, channels = user.panel.results.curves, user.panel.result.model.channels
    assert box.channel.count() == 3
    for index, channel in enumerate(channels):
        box.channel.activated.emit(index)
        assert user.panel.results.training_fold.isExpanded()
        for name in "training", "validation":
            drawn = np.transpose(box.lines[name].getData())
            np.testing.assert_array_equal(drawn, channel.history.changes()[name])
