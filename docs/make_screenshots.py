"""Remake the pictures of the panel, from the simulated samples.

xvfb-run -a -s "-screen 0 1366x768x24" python docs/make_screenshots.py
"""

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np
import tifffile
from PIL import Image
from qtpy.QtCore import QEventLoop, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QPushButton, QWidget

from napari_hush.gui import samples
from napari_hush.gui.view import camera

IMAGES = Path(__file__).resolve().with_name("images")
FAINT_SPOT = 226, 338
SPOTS = [[[211.5, 364], [3, 3]], [[207, 371.5], [3, 3]]]
CELL = [[84, 70], [94, 80]]


def wait(until: Callable[[], object] = lambda: True) -> None:
    while True:
        loop = QEventLoop()
        QTimer.singleShot(400, loop.quit)
        loop.exec()
        if until():
            return


def shoot(widget: QWidget, name: str, height: int = -1) -> None:
    wait()
    path = IMAGES / f"{name}.png"
    corner, screen = widget.mapToGlobal(widget.rect().topLeft()), QApplication.primaryScreen()
    height = widget.height() if height < 0 else height
    screen.grabWindow(0, corner.x(), corner.y(), widget.width(), height).save(str(path))
    Image.open(path).convert("RGB").save(path, optimize=True)


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    viewer = napari.Viewer()
    viewer.theme = "dark"
    dock, panel = viewer.window.add_plugin_dock_widget("napari-hush", "Denoise")
    window = dock.window()
    window.setGeometry(0, 0, 1366, 768)

    results, measure = panel.results, panel.results.measure

    def settle() -> None:
        wait(lambda: panel.is_idle)
        assert not panel.status.error.text(), panel.status.error.text()

    def open_sample(key: str) -> None:
        while viewer.layers:  # Removing shapes and images at once crashes napari 0.10 on Mesa.
            viewer.layers.pop()
            wait()
        viewer.open_sample("napari-hush", key)
        settle()

    def press(button: QPushButton) -> None:
        button.click()
        settle()

    open_sample("cells")
    panel.denoise_button.click()
    wait(lambda: panel.is_idle or panel.status.bar.value() > 60)
    shoot(window, "tutorial-training")
    settle()
    press(results.wipe)
    shoot(window, "panel")
    press(results.wipe)

    results.measure_fold.unfold()
    press(measure.region)
    viewer.layers[-1].add_ellipses(SPOTS, edge_color="yellow", face_color="transparent")
    camera(viewer).center, camera(viewer).zoom = FAINT_SPOT, 6
    press(measure.probe)
    canvas = viewer.window._qt_viewer.canvas.native
    QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=canvas.rect().center())
    settle()
    shoot(window, "tutorial-measure")
    results.measure_fold.unfold(False)
    viewer.reset_view()

    press(panel.light)
    panel.light_window.move(0, 0)
    shoot(panel.light_window, "tutorial-light")
    panel.light_window.close()

    open_sample("repeats")
    press(panel.denoise_button)
    press(results.wipe)
    shoot(window, "tutorial-repeats")

    open_sample("movie")
    press(panel.denoise_button)
    results.measure_fold.unfold()
    press(measure.region)
    viewer.layers[-1].add_rectangles(CELL, edge_color="yellow", face_color="transparent")
    settle()
    shoot(window, "tutorial-movie")
    results.measure_fold.unfold(False)

    viewer.theme = "light"
    open_sample("stack")
    press(panel.denoise_button)
    viewer.dims.ndisplay = 3
    press(results.wipe)
    shoot(window, "tutorial-stack")
    viewer.dims.ndisplay, viewer.theme = 2, "dark"
    dock.hide()

    dock, batch = viewer.window.add_plugin_dock_widget("napari-hush", "Denoise a folder")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        plate, rng = Path("plate 1"), np.random.default_rng(0)
        plate.mkdir()
        for well in "A1", "A2", "B1", "B2":
            photons = 10 * samples.specimen(rng, 256).sum(0)[0]
            tifffile.imwrite(plate / f"well {well}.tif", samples.expose(rng, photons))
        batch.folder.path = plate
        batch.start_button.click()
        wait(lambda: batch.worker.is_idle)
        batch.table.choose(0)
        shoot(dock, "batch", 700)
    viewer.close()


if __name__ == "__main__":
    main()
