"""The main jobs, and the ways of leaving them, in a real viewer."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QScrollArea

import napari_hush as hush
from napari_hush import io
from napari_hush.data.description import spacing
from napari_hush.gui import view
from napari_hush.gui.parts import Fold


def is_working():
    return any(thread.name.startswith("napari-hush") for thread in threading.enumerate())


def test_one_button_denoises_a_single_image(in_napari, noisy, error):
    user, panel = in_napari, in_napari.panel
    look = {"colormap": "green", "gamma": 0.8, "contrast_limits": (100, 150)}
    source = user.viewer.add_image(noisy(), name="a", scale=(0.3, 0.3), units="um", **look)
    raw = source.data.copy()
    (result,) = user.denoise()

    assert user.names == ["a", "a denoised"]
    assert result.data.dtype == np.float32
    assert error(result.data) < error(raw) / 2
    np.testing.assert_array_equal(source.data, raw)
    np.testing.assert_array_equal(result.extent.world, source.extent.world)
    for name in "colormap", "gamma", "contrast_limits", "units", "blending":
        assert getattr(result, name) == getattr(source, name)
    assert panel.findings.method.text().startswith("Blind spot")
    assert "CPU" in panel.status.device.text()
    assert panel.results.summary.isVisible()
    assert all(len(line.xData) for line in panel.results.curves.lines.values())

    (removed,) = user.press(user.panel.results.removed)
    np.testing.assert_allclose(np.asarray(removed.data), raw - result.data, atol=1e-4)
    (noise,), (uncertainty,) = (
        user.press(user.panel.results.noise_level),
        user.press(user.panel.results.uncertainty),
    )
    assert noise.data.mean() == pytest.approx(error(raw) ** 0.5, rel=0.3)
    assert 0 < uncertainty.data.mean() < 2 * noise.data.mean()
    assert panel.data.image.layer is source


def test_a_still_stack_is_offered_as_repeats_and_merged(in_napari, noisy, error):
    user, panel = in_napari, in_napari.panel
    source = user.viewer.add_image(noisy(4), name="a", scale=(1, 2, 2), translate=(0, 5, 7))
    user.see_checks()
    assert "guess" in panel.data.axes_note.text()
    assert panel.offer.button.isVisible()
    panel.offer.button.click()
    assert panel.data.axes[0].currentText() == "repeats 4"

    (merged,), (result,) = user.denoise(), user.press(panel.results.other_form)
    assert panel.result.model.method == "noise2noise"
    assert error(merged.data) < error(result.data) < error(source.data)
    np.testing.assert_array_equal(merged.extent.world, source.extent.world[:, 1:])


@pytest.mark.parametrize(("theme", "ndisplay"), [("dark", 2), ("light", 3)])
def test_the_mouse_drags_the_wipe_and_a_key_flips(in_napari, noisy, qtbot, theme, ndisplay):
    user, viewer = in_napari, in_napari.viewer
    viewer.theme = theme
    window = user.panel.window()
    window.resize(1366, 768)
    user.panel.method.method.choose("pretrained")
    source = viewer.add_image(noisy(2), blending="additive", axis_labels=("z", "y", "x"))
    user.denoise()
    viewer.dims.ndisplay = ndisplay
    viewer.reset_view()
    canvas, camera = viewer.window._qt_viewer.canvas.native, view.camera(viewer)

    def roughness():
        """Of the screen a little to the left of its middle, and to the right."""
        screen = viewer.screenshot(flash=False)[..., 0].astype(float)
        middle = screen.shape[1] // 2
        parts = screen[:, middle - 90 : middle - 20], screen[:, middle + 20 : middle + 90]
        return np.array([np.abs(np.diff(part)).mean() for part in parts])

    smooth = roughness()
    qtbot.keyClick(canvas, Qt.Key.Key_H)
    rough = roughness()
    assert all(rough > 1.5 * smooth)
    user.click(user.panel.results.wipe)
    np.testing.assert_allclose(roughness(), [rough[0], smooth[1]], rtol=0.02)

    centre, start = camera.center, canvas.rect().center()
    qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
    qtbot.mouseMove(canvas, start + QPoint(120, 0))
    user.wait(lambda: user.panel.canvas.wipe.position > source.data.shape[-1] / 2 + 5)
    qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=start + QPoint(120, 0))
    assert camera.center == centre
    np.testing.assert_allclose(roughness(), rough, rtol=0.02)


def test_a_click_says_whether_a_structure_is_real(in_napari, lab, qtbot):
    user, box = in_napari, in_napari.panel.results.measure
    user.panel.method.method.choose("pretrained")
    user.viewer.add_image(lab.expose(20 + 15 * lab.blob(48, 48, 2, 97)))
    user.denoise()
    user.panel.results.measure_fold.unfold()
    user.click(box.probe)
    canvas = user.viewer.window._qt_viewer.canvas.native
    for offset, is_real in (0, True), (round(35 * view.camera(user.viewer).zoom), False):
        where = canvas.rect().center() + QPoint(offset, 0)
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=where)
        user.finish()
        assert "pixels differ" in box.answer.text()
        assert ("strongly support" in box.answer.text()) == is_real
        drawn = user.viewer.layers["is it real"].data[:, 0].mean(0)
        assert drawn == pytest.approx([48, 48 if is_real else 83], abs=1 if is_real else 15)


def test_from_a_dropped_nd2_to_a_calibrated_file(in_napari, shared_folder, answer, tmp_path):
    user = in_napari
    user.panel.method.method.choose("pretrained")
    paths = sorted((shared_folder / "formats/nd2").glob("*.nd2"), key=lambda it: it.stat().st_size)
    raw = next(it for path in paths for it in io.read_all(path)[:1] if it.size("C") == 2)
    user.viewer.window._qt_viewer._qt_open([str(raw.sources[0])], stack=False)
    answer(tmp_path / "saved.ome.tif")
    user.denoise()
    user.press(user.panel.results.save)
    saved = hush.read(tmp_path / "saved.ome.tif")
    for axis in raw.axes:
        assert saved.size(axis) == raw.size(axis)
        assert spacing(saved, axis) == pytest.approx(spacing(raw, axis))
    for name in "channel_names", "channel_colors", "emission_nm", "objective":
        assert getattr(saved, name) == getattr(raw, name)


def test_the_two_panels_become_tabs(in_napari):
    dock, _ = in_napari.viewer.window.add_plugin_dock_widget("napari-hush", "Denoise a folder")
    in_napari.wait(lambda: dock.parent().tabifiedDockWidgets(dock) == [in_napari.panel.parent()])


def test_closing_the_dock_stops_the_run(in_napari, noisy):
    in_napari.viewer.add_image(noisy(), name="a")
    in_napari.start_long_run()
    in_napari.wait(lambda: "a preview" in in_napari.names)
    in_napari.panel.parent().destroyOnClose()
    in_napari.wait(lambda: in_napari.panel.worker.is_idle)
    assert in_napari.names == ["a"]


def test_closing_napari_stops_the_run(in_napari, noisy):
    in_napari.viewer.add_image(noisy())
    in_napari.start_long_run()
    in_napari.viewer.close()
    in_napari.wait(lambda: not is_working())


def test_long_names_do_not_widen_the_panel(in_napari, noisy):
    panel = in_napari.panel
    in_napari.viewer.add_image(
        noisy(2, 2, 2), name="<b>" + "x" * 300, scale=[0.1234] * 5, units="um"
    )
    in_napari.denoise()
    panel.method.method.choose("synthetic")
    panel.status.show_error("<b>" + "x" * 300)
    for fold in panel.findChildren(Fold):
        fold.unfold()
    in_napari.see_checks()
    area = panel.findChild(QScrollArea)
    assert area.widget().minimumSizeHint().width() <= area.viewport().width()


def test_leaving_during_a_verdict_is_silent():
    code = """
import os, threading
os.environ["OMP_NUM_THREADS"] = "2"  # With one, the verdict would ask for no threads.
from napari.components import ViewerModel
from qtpy.QtWidgets import QApplication
from napari_hush.gui import samples
from napari_hush.gui.panel import Panel
from napari_hush.model import Run
assess, began = Run.assess, threading.Event()
def late(*arguments, **options):
    began.set()
    threading.main_thread().join()
    return assess(*arguments, **options)
Run.assess = late
QApplication.setDesktopSettingsAware(False)
application, viewer = QApplication([]), ViewerModel()
viewer.add_image(samples.cells()[0][0])
panel = Panel(viewer)
panel.method.choose("pretrained")
panel.denoise()
while not began.wait(0.01):
    application.processEvents()
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, timeout=120)
    assert b"Traceback" not in run.stderr


def test_the_panels_open_without_torch():
    code = """
import sys
from napari.components import ViewerModel
from qtpy.QtWidgets import QApplication
from napari_hush.gui import samples
from napari_hush.gui.batch_panel import BatchPanel
from napari_hush.gui.panel import Panel
QApplication.setDesktopSettingsAware(False)  # Qt crashes when it asks Wine for a theme.
application, viewer = QApplication([]), ViewerModel()
viewer.add_image(samples.cells()[0][0])
panels = Panel(viewer), BatchPanel(viewer)
assert "torch" not in sys.modules
panels[0].settings.steps.setValue(1_000_000)
panels[0].denoise()  # Python must still be able to exit.
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
