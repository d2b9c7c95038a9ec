import os
import sys

import napari
import numpy as np
import pytest
from napari.components import ViewerModel
from napari.settings import get_settings
from npe2 import PluginManager
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QFileDialog

from napari_hush.gui import samples
from napari_hush.gui.panel import Panel

HAS_DISPLAY = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ))
if not HAS_DISPLAY:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


class User:
    """Works a panel through its widgets."""

    def __init__(self, qtbot, viewer, panel):
        self.viewer, self.panel, self._qtbot = viewer, panel, qtbot
        panel.settings.steps.setValue(4)
        panel.settings.device.choose("cpu")

    def wait(self, condition):
        self._qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    def finish(self, may_fail=False):
        """Wait for the task, and for the filling in and the verdict that follow it."""
        self.wait(lambda: self.panel.is_idle)
        assert may_fail or not self.panel.status.error.text()

    def click(self, control):
        assert control.isEnabled()
        control.trigger() if isinstance(control, QAction) else control.click()

    def press(self, control, may_fail=False):
        """Click, wait for the end, and return the layers that it added."""
        before = list(self.viewer.layers)
        self.click(control)
        self.finish(may_fail)
        return [layer for layer in self.viewer.layers if layer not in before]

    def denoise(self, may_fail=False):
        return self.press(self.panel.denoise_button, may_fail)

    def start_long_run(self):
        self.panel.settings.steps.setValue(600)
        self.click(self.panel.denoise_button)
        self.wait(lambda: self.panel.results.curves.lines)

    def see_checks(self):
        self.wait(lambda: self.panel.is_idle and not self.panel.findings.method.isHidden())

    def select(self, layer):
        self.viewer.layers.selection.active = layer
        self.finish()

    def drawn(self, layer):
        """The pixels that napari has for the screen."""
        return np.array(layer._slice.image.raw)

    @property
    def names(self):
        return [layer.name for layer in self.viewer.layers]

    def leave(self):
        self.panel.worker.abandon()
        self.viewer.layers.clear()
        self.wait(lambda: self.panel.is_idle)


@pytest.fixture
def user(qtbot, monkeypatch):
    """At a panel on a viewer without a canvas, which is quick to make."""
    PluginManager.instance().discover()
    monkeypatch.setattr("napari_hush.gui.advisor._CHECK_DELAY_MS", 20)
    viewer = ViewerModel()
    panel = Panel(viewer)
    qtbot.addWidget(panel, before_close_func=lambda _: user.leave())
    user = User(qtbot, viewer, panel)
    return user


@pytest.fixture
def quick(user):
    user.panel.method.method.choose("pretrained")
    return user


@pytest.fixture
def in_napari(qtbot, monkeypatch):
    """At the panel that the manifest gives, docked in a real viewer."""
    if not HAS_DISPLAY:
        pytest.skip("a real viewer needs a display: run under xvfb-run")
    # Leave the user's settings alone.
    monkeypatch.setattr(type(get_settings()), "save", lambda *_, **__: None)
    viewer = napari.Viewer()
    user = User(qtbot, viewer, viewer.window.add_plugin_dock_widget("napari-hush", "Denoise")[1])
    yield user
    if viewer in napari.Viewer._instances:
        user.leave()
        viewer.close()


@pytest.fixture(scope="session")
def clean():
    return 10 * samples.specimen(np.random.default_rng(0), 128).sum(0)[0, 24:104, 16:112]


@pytest.fixture
def noisy(clean):
    rng = np.random.default_rng(1)
    return lambda *leading: samples.expose(rng, np.broadcast_to(clean, (*leading, *clean.shape)))


@pytest.fixture
def error(clean):
    """The mean squared error of an image of `clean`."""
    rng = np.random.default_rng(2)
    truth = samples.expose(rng, np.broadcast_to(clean, (200, *clean.shape))).mean(0)
    return lambda pixels: float(np.mean((np.asarray(pixels) - truth) ** 2))


@pytest.fixture
def answer(monkeypatch):
    """Makes the file dialogs return these paths."""

    def give(*paths, kind=""):
        names = [str(path) for path in paths]
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (names, ""))
        for dialog in "getOpenFileName", "getSaveFileName":
            monkeypatch.setattr(QFileDialog, dialog, lambda *_: (names[0], kind))

    return give
