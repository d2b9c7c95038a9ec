"""How little light would do: the simulated exposures, and under each its denoised picture."""

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDoubleSpinBox, QGridLayout, QVBoxLayout, QWidget

from napari_hush.data import Image
from napari_hush.gui import arrays
from napari_hush.gui.parts import Combo, Text, button, row
from napari_hush.gui.plots import Picture, zoom_together
from napari_hush.gui.updates import Budgeted

_SHOWN_SIDE = 160
"""Pixels at first, so that each is about one of the screen."""


class LightWindow(QWidget):
    def __init__(self, parent: QWidget, update: Budgeted, again: Callable[[float], None]) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("How little light would do?")
        self._channels = channels = update.channels
        self.advice, self.offset, channel = Text(), QDoubleSpinBox(), Combo()
        self.advice.setStyleSheet("font-weight: bold")
        self.offset.setPrefix("Camera offset: ")
        self.offset.setRange(-1e9, 1e9)
        self.again = button("Simulate again", lambda: again(self.offset.value()))
        self.again.clicked.connect(self.close)
        channel.addItems([it.name for it in channels])
        channel.setHidden(len(channels) == 1)
        channel.activated.connect(self._show)
        self.captions = [Text() for _ in channels[0].pictures]
        self._screens = [(Picture(), Picture()) for _ in self.captions]
        grid = QGridLayout()
        for column, (caption, pair) in enumerate(zip(self.captions, self._screens, strict=True)):
            grid.setColumnStretch(column, 1)
            grid.addWidget(caption, 0, column)
            for line, screen in enumerate(pair, 1):
                grid.addWidget(screen, line, column)
                grid.setRowStretch(line, 1)
        zoom_together([it.view for pair in self._screens for it in pair])
        note = Text("Raw is above, and denoised below. Scroll to zoom, and drag to move.")
        layout = QVBoxLayout(self)
        layout.addWidget(self.advice)
        layout.addLayout(grid, 1)
        layout.addWidget(row(note, channel, self.offset, self.again))
        self.resize(1260, 560)
        self._show(0)

    def _show(self, index: int) -> None:
        channel = self._channels[index]
        self.advice.say(channel.advice)
        self.offset.setValue(channel.detector.offset)
        good = Image(channel.pictures[0][0], "YX")
        limits, middle = arrays.contrast(good), arrays.middle(good, _SHOWN_SIDE)
        spans = {f"{axis.lower()}Range": at for axis, at in middle.items() if isinstance(at, slice)}
        for caption, text in zip(self.captions, channel.captions, strict=True):
            caption.say(text.replace(": ", ":\n"))
        for screens, planes in zip(self._screens, channel.pictures, strict=True):
            for screen, plane in zip(screens, planes, strict=True):
                screen.item.setImage(plane, levels=limits)
                screen.view.setRange(**{k: (at.start, at.stop) for k, at in spans.items()})
