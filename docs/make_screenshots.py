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
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication, QWidget

from napari_hush.simulate import samples

IMAGES = Path(__file__).resolve().with_name("images")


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

    def open_sample(key: str) -> None:
        viewer.layers.clear()
        viewer.open_sample("napari-hush", key)
        wait(lambda: panel.findings.method.isVisible())

    def press(text: str) -> None:
        panel.buttons[text].click()
        wait(lambda: panel.worker.is_idle)
        assert not panel.status.error.text(), panel.status.error.text()

    open_sample("cells")
    panel.findings.noise_fold.unfold()
    shoot(window, "tutorial-checks")
    panel.findings.noise_fold.unfold(False)
    press("Denoise")
    # Cropping the result uncovers the input on the left, to show both in one picture.
    result = viewer.layers[-1]
    result.data, result.translate = result.data[:, 256:], (0, 256)
    shoot(window, "panel")
    panel.settings.steps.setValue(150)

    press("Compare")
    panel.comparison.move(0, 0)
    for view in panel.comparison.views:
        view.setRange(xRange=(60, 220), yRange=(30, 190), padding=0)
    shoot(panel.comparison, "tutorial-compare")
    panel.comparison.close()

    open_sample("repeats")
    press("Denoise")
    press("Merge repeats")
    panel.verdict.fold.unfold()
    shoot(window, "tutorial-repeats")
    panel.verdict.fold.unfold(False)

    open_sample("stack")
    panel.buttons["Denoise"].click()
    wait(lambda: panel.status.bar.value() > 30 or panel.worker.is_idle)
    shoot(window, "tutorial-stack")
    wait(lambda: panel.worker.is_idle)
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
        shoot(dock, "batch", 520)
    viewer.close()


if __name__ == "__main__":
    main()
