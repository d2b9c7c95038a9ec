from functools import partial

import numpy as np
import pytest
import tifffile

import napari_hush as hush
from napari_hush import batch
from napari_hush.gui.batch_panel import BatchPanel


@pytest.fixture
def panel(qtbot, quick, noisy, tmp_path):
    panel = BatchPanel(quick.viewer)
    qtbot.addWidget(panel, before_close_func=lambda _: panel.worker.abandon())
    for name in "a.tif", "b.tif":
        tifffile.imwrite(tmp_path / name, noisy())
    panel.folder.path = tmp_path
    panel.method.choose("pretrained")
    return panel


def press(user, panel, control=None):
    user.click(control or panel.start_button)
    user.wait(lambda: panel.worker.is_idle)
    return {outcome.name: outcome.state for outcome in panel.table.rows.outcomes}


def test_a_folder_is_denoised_past_a_bad_file_and_a_row_opens(quick, panel, noisy, error, tmp_path):
    (tmp_path / "bad.tif").write_text("not an image")
    assert press(quick, panel) == {"bad.tif": "failed", "a": "written", "b": "written"}
    assert "2 denoised" in panel.status.text.text() and "1 failed" in panel.status.text.text()
    panel.table.choose(0)
    assert "not in a supported format" in panel.table.details.text()
    for row in 1, 2:
        panel.table.choose(row)
        quick.click(panel.table.open_button)
        quick.wait(lambda: panel.opener.is_idle)
    name = panel.table.chosen.name
    quick.finish()
    assert quick.names == [name, f"{name} denoised"]
    assert panel.table.chosen.verdict in quick.panel.results.summary.text()
    assert "served all 2 images" in panel.methods
    assert panel.methods[:40] in next(tmp_path.rglob("*.html")).read_text("utf-8")
    raw, denoised = quick.viewer.layers
    assert error(denoised.data) < error(raw.data) / 2
    assert press(quick, panel)["a"] == "already done"


def test_the_question_about_earlier_results_comes_before_any_work(quick, panel, noisy, tmp_path):
    (earlier := tmp_path / "denoised" / "a_denoised.ome.tif").parent.mkdir()
    earlier.write_bytes(b"precious")
    assert press(quick, panel) == {} and earlier.name in panel.question.text()
    assert list(earlier.parent.iterdir()) == [earlier]
    assert press(quick, panel, panel.keep_button) == {"a": "failed", "b": "written"}
    assert earlier.read_bytes() == b"precious"
    press(quick, panel)
    assert press(quick, panel, panel.replace_button) == {"a": "written", "b": "written"}


def test_the_model_that_was_just_trained_is_used(quick, panel, noisy, tmp_path):
    assert panel.reuse.isHidden()
    quick.panel.method.method.choose("classical")
    quick.viewer.add_image(noisy())
    quick.denoise()
    quick.panel.results.strength.setValue(60)
    panel.show()
    quick.click(panel.reuse)
    assert panel.strength.value() == 60
    press(quick, panel)
    expected = quick.panel.result.model.predict(tifffile.imread(tmp_path / "a.tif"), strength=0.6)
    assert np.array_equal(hush.read(tmp_path / "denoised" / "a_denoised.ome.tif").data, expected)
    (kept,) = (tmp_path / "denoised").glob("*.safetensors")
    assert hush.load(kept).method == "classical" and kept.name in panel.remarks.text()

    quick.click(panel.reuse)
    panel.model.path, panel.output.path = kept, tmp_path / "again"
    press(quick, panel)  # At once, before the fields show the file's settings.
    assert np.array_equal(hush.read(tmp_path / "again" / "a_denoised.ome.tif").data, expected)
    quick.wait(lambda: panel.strength.value() == 60)


def test_a_folder_is_finished_with_the_model_and_settings_that_began_it(quick, panel, tmp_path):
    panel.strength.setValue(50)
    press(quick, panel)
    treated = tmp_path / "denoised" / "b_denoised.ome.tif"
    expected = np.array(hush.read(treated).data)
    treated.unlink()
    panel.method.choose("classical")
    panel.strength.setValue(100)
    assert press(quick, panel) == {} and not treated.exists()
    assert press(quick, panel, panel.keep_button) == {"a": "already done", "b": "written"}
    assert np.array_equal(hush.read(treated).data, expected)


def test_watching_goes_on_until_it_is_stopped(quick, panel, noisy, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "BatchRun", partial(batch.BatchRun, quiet_seconds=0.1))
    quick.click(panel.watch)
    quick.click(panel.start_button)
    quick.wait(lambda: "Watching for new files: 2 denoised" in panel.status.text.text())
    tifffile.imwrite(tmp_path / "c.tif", noisy())
    quick.wait(lambda: "3 denoised" in panel.status.text.text())
    assert press(quick, panel, panel.stop_button) == dict.fromkeys("abc", "written")
