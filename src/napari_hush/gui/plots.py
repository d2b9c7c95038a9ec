"""The live curves, and the noise's two plots."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QRectF, Qt
from qtpy.QtWidgets import QGraphicsRectItem, QWidget

from napari_hush.gui.parts import GOOD, MUTED, WARNING, Combo, Text, fill, row
from napari_hush.gui.updates import Curves

if TYPE_CHECKING:
    from napari_hush.checks import Report

_COLOURS = "#3d94d1", WARNING, GOOD, "#b35fc4", MUTED
_BAND_POINTS = 500
"""Qt takes seconds to fill an outline with many more."""
_FULL_CORRELATION = 0.5
"""Is drawn white, so that the faint correlations of real cameras show."""


class _Plot(pg.PlotWidget):
    def __init__(self, height: int) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setFixedHeight(height)
        self.setMinimumWidth(100)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in "left", "bottom":
            axis = self.getAxis(side)
            axis.setPen(MUTED)
            axis.setTextPen(MUTED)
            axis.setStyle(maxTextLevel=0, maxTickLevel=0)
            axis.enableAutoSIPrefix(False)

    def wheelEvent(self, event: object) -> None:
        event.ignore()  # type: ignore[attr-defined]


class Picture(pg.GraphicsView):
    """A plane in grey, which fills the widget."""

    def __init__(self) -> None:
        super().__init__(background="black")
        self.view = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
        self.item = pg.ImageItem(axisOrder="row-major")
        self.view.addItem(self.item)
        self.setCentralItem(self.view)


def zoom_together(views: Sequence[pg.ViewBox]) -> None:
    """pyqtgraph's own links align views by their place on the screen."""

    def follow(leader: pg.ViewBox) -> None:
        for view in views:
            view.setRange(leader.viewRect(), padding=0)

    for leader in views:
        leader.sigRangeChangedManually.connect(lambda _, leader=leader: follow(leader))


class CurvesBox(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.plot = Text(colour=MUTED), _Plot(105)
        self.lines: dict[str, pg.PlotDataItem] = {}
        self._best = self.plot.plot()
        self._legend = Text()
        self._legend.setTextFormat(Qt.TextFormat.RichText)  # It holds only our own words.
        self.channel, self._curves = Combo(), Curves([], 0)
        self.channel.activated.connect(self._draw)
        fill(self, self.channel, self.title, self.plot, self._legend)

    def show_curves(self, curves: Curves) -> None:
        """It turns to each channel as its training begins, and otherwise stays as she set it."""
        count, before, self._curves = len(curves.channels), self._curves, curves
        if count != len(before.channels) or curves.current != before.current:
            self.channel.clear()
            self.channel.addItems([f"Channel {n + 1}" for n in range(count)])
            self.channel.setCurrentIndex(curves.current)
        self.channel.setVisible(count > 1)
        self._draw(self.channel.currentIndex())

    def _draw(self, channel: int) -> None:
        from napari_hush.review import CURVE_NAMES  # Its package loads torch.

        curves = self._curves.channels[channel]
        if list(curves.lines) != list(self.lines):
            self.plot.clear()
            colours = dict(zip(curves.lines, cycle(_COLOURS)))
            self.lines = {
                name: self.plot.plot(pen=pg.mkPen(colour, width=1.5), antialias=True)
                for name, colour in colours.items()
            }
            self._best = self.plot.plot(symbol="o", symbolSize=8, symbolBrush=GOOD, symbolPen=None)
            keys = [
                f'<font color="{c}">━&nbsp;{CURVE_NAMES.get(name, name)}</font>'
                for name, c in colours.items()
            ]
            self._legend.say(" &nbsp; ".join([*keys, f'<font color="{GOOD}">●&nbsp;kept</font>']))
        for name, points in curves.lines.items():
            self.lines[name].setData(*np.reshape(points, (-1, 2)).T)
        self._best.setData(*np.reshape(curves.best or [], (-1, 2)).T)
        self.title.say(curves.title)


class TracePlot(_Plot):
    """Raw means within their standard error, and the denoised means over them."""

    def __init__(self) -> None:
        super().__init__(125)
        edges = [pg.PlotCurveItem(), pg.PlotCurveItem()]
        self._lower, self._upper = edges
        self.addItem(pg.FillBetweenItem(*edges, brush=MUTED + "50"))
        self.raw = self.plot(pen=MUTED, antialias=True)
        self.denoised = self.plot(pen=pg.mkPen(_COLOURS[0], width=1.5), antialias=True)
        self.getPlotItem().setDownsampling(auto=True, mode="peak")

    def show_trace(
        self, title: str, x: np.ndarray, raw: np.ndarray, error: np.ndarray, denoised: np.ndarray
    ) -> None:
        # The title holds only our own words, and a unit from a fixed list.
        keys = f'━&nbsp;raw &nbsp; <font color="{_COLOURS[0]}">━&nbsp;denoised</font>'
        self.setLabel("bottom", f"{title} &nbsp; &nbsp; {keys}", color=MUTED)
        banded = np.flatnonzero(np.isfinite(raw + error))[:: len(x) // _BAND_POINTS + 1]
        self._lower.setData(x[banded], (raw - error)[banded])
        self._upper.setData(x[banded], (raw + error)[banded])
        self.raw.setData(x, raw, connect="finite")
        self.denoised.setData(x, denoised, connect="finite")


class NoiseBox(QWidget):
    """The noise against the signal, and its autocorrelation with the mask drawn on it."""

    def __init__(self) -> None:
        super().__init__()
        self.channel, self.caption = Combo(), Text(colour=MUTED)
        self.variance, self.correlation = _Plot(125), _Plot(125)
        self.variance.setLabel("bottom", "brightness", color=MUTED)
        self.variance.setLabel("left", "variance", color=MUTED)
        self.correlation.setFixedWidth(110)
        self.correlation.setAspectLocked()
        self.correlation.invertY()
        for side in "left", "bottom":
            self.correlation.hideAxis(side)
        self._report: Report | None = None
        self.channel.activated.connect(self._draw)
        fill(self, self.channel, row(self.variance, self.correlation), self.caption)

    def show_report(self, report: "Report") -> None:
        self._report = report
        self.channel.clear()
        self.channel.addItems([f"Channel {n + 1}" for n in range(len(report.noise))])
        self.channel.setVisible(len(report.noise) > 1)
        self._draw(0)

    def _draw(self, channel: int) -> None:
        assert self._report
        noise, hole = self._report.noise[channel], self._report.plans[channel].hole
        self.variance.clear()
        self.correlation.clear()
        if noise is None:
            self.caption.say("There is too little here to measure any noise.")
            return
        dots = {"symbol": "o", "symbolSize": 5, "symbolBrush": _COLOURS[0], "symbolPen": None}
        self.variance.plot(noise.levels, noise.variances, pen=None, **dots)
        self.variance.plot(noise.levels, noise.variance(noise.levels), pen=WARNING, antialias=True)
        side = len(noise.autocorrelation)
        picture = pg.ImageItem(
            noise.autocorrelation, axisOrder="row-major", levels=(0, _FULL_CORRELATION)
        )
        self.correlation.addItem(picture)
        height, width = (min(extent or side, side) for extent in hole)  # 0 is a whole line.
        self.outline = QGraphicsRectItem(
            QRectF((side - width) / 2, (side - height) / 2, width, height)
        )
        self.outline.setPen(pg.mkPen(WARNING, width=2))
        self.correlation.addItem(self.outline)
        self.caption.say(
            f"Left: how the noise grows with brightness; gain {noise.gain:.3g}, read noise "
            f"{noise.read_noise:.3g}. Right: the neighbours that share a pixel's noise (white), "
            "and those that are hidden while the network learns to predict it (orange)."
        )
