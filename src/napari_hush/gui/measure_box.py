"""Measuring: the tools that mark regions, and the plot and table that follow."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Points, Shapes
from qtpy.QtCore import QSignalBlocker, QTimer
from qtpy.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QHeaderView,
    QSpinBox,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from napari_hush.data import channel_name, has_run
from napari_hush.errors import HushError
from napari_hush.gui import measurement, view
from napari_hush.gui.canvas import Canvas
from napari_hush.gui.data_box import LayerCombo
from napari_hush.gui.following import Follower
from napari_hush.gui.measurement import Judged, Measured
from napari_hush.gui.outlines import Outlines, add_drawing, add_edges
from napari_hush.gui.parts import (
    MUTED,
    WARNING,
    Combo,
    Text,
    button,
    column,
    fill,
    form,
    row,
    scroll_to,
)
from napari_hush.gui.plots import TracePlot
from napari_hush.gui.results import PLACES, Result
from napari_hush.gui.updates import StatusLine
from napari_hush.gui.worker import Worker
from napari_hush.measuring import Background, By, Shifts

_DELAY_MS = 200
"""After the last change to a drawing, so that each stroke does not start a measurement."""
_PROFILE_WIDTH = 3
"""In pixels. The user can change it, as the line's edge width."""
_MOST_ROWS = 1000
_TABLE_HEIGHT = 96
_CLICK_SLACK = 3
"""In pixels of the screen. A mouse that moves further is panning."""
_BACKGROUNDS = {"surroundings": "Its surroundings", "label": "Region no.", "none": "None"}
_ADVICE = "Publish the net value ± its standard error."
_WITH_OFFSET = "Raw values include the camera's offset and any background."


class MeasureBox(QWidget):
    def __init__(self, viewer: ViewerModel, export: Callable[[Any], None]) -> None:
        super().__init__()
        self._viewer, self._canvas = viewer, Canvas.of(viewer)
        self._result: Result | None = None
        self.measured: Measured | None = None
        self._rows = np.empty(0, int)
        self.worker, self._prober = Worker(self, self._show), Worker(self, self._show)
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self.line = button("Line", partial(self._draw, "add_line"), "Draw a line for a profile.")
        self.region = button("Region", partial(self._draw, "add_rectangle"), "Draw a rectangle.")
        self.probe = button("Is it real?", self._on_probe, "Then click a structure in the image.")
        self.probe.setCheckable(True)
        self.layer = LayerCombo(viewer, "Labels, points or shapes…", (Labels, Points, Shapes))
        self.background, self.label = Combo(_BACKGROUNDS), QSpinBox()
        self.label.setRange(0, 2**31 - 1)
        self.label.setFixedWidth(90)
        self.label.hide()
        self.whole = QCheckBox("Whole objects")
        self.whole.setToolTip("A row for each label through all its slices.")
        self.following = QCheckBox("Follow the tissue")
        self.following.setChecked(True)
        self._follower = Follower()
        self._shifts: Shifts | None = None
        self._edges: Any = None
        self.answer, self.note = Text(), Text(colour=MUTED)
        self.plot, self.table = TracePlot(), _table()
        self.export = button("Export CSV…", lambda: export(self.measured))
        tools = row(self.line, self.region, self.probe)
        footer = row(self.note, self.export)
        choices = form({"Layer": self.layer, "Background": row(self.background, self.label)})
        choices = column(choices, row(self.following, self.whole))
        fill(self, tools, self.answer, choices, self.plot, self.table, footer)
        self._display(None)

        self._timer.timeout.connect(self._measure)
        self.layer.currentIndexChanged.connect(self._on_layer)
        for signal in (
            self.background.currentIndexChanged,
            self.label.valueChanged,
            self.whole.toggled,
        ):
            signal.connect(self.refresh)
        self.following.toggled.connect(self._on_following)
        self.table.itemSelectionChanged.connect(self._plot)
        self.worker.failed.connect(self._on_failure)
        self._prober.failed.connect(self.answer.say)
        viewer.dims.events.point.connect(self._on_slider)
        viewer.layers.selection.events.active.connect(self._on_selection)

    @property
    def is_idle(self) -> bool:
        return self.worker.is_idle and self._prober.is_idle and not self._timer.isActive()

    def follow(self, result: Result | None, is_open: bool) -> None:
        """Nothing is measured while the box is folded away."""
        result = result if is_open else None
        if result is not self._result:
            self._result, self._shifts = result, None
            self._follower.rest()
            self.following.setVisible(bool(result and has_run(result.noisy, "T")))
            self._show(Judged(""))
            self._display(None)
            self._on_selection()
            self.refresh()
        if result is None and self.probe.isChecked():
            self.probe.click()

    def refresh(self, event: Any = None) -> None:
        self.label.setVisible(self.background.currentData() == "label")
        self.worker.abandon()
        self._timer.start(_DELAY_MS)

    def _draw(self, mode: str) -> None:
        assert self._result
        self._canvas.uncover(self._result)
        layer = self.layer.layer
        if not isinstance(layer, Shapes):
            layer = add_drawing(self._viewer, self._result.source, "regions", "yellow")
            layer.text = {"string": "{index}", "color": "yellow", "anchor": "upper_left"}
        self._viewer.layers.selection.active = layer
        layer.selected_data = set()
        layer.current_edge_width = _PROFILE_WIDTH if mode == "add_line" else 1
        layer.mode = mode

    def _on_selection(self, event: Any = None) -> None:
        active = self._viewer.layers.selection.active
        if self._result and isinstance(active, Labels | Points | Shapes):
            self.layer.select(active)

    def _on_following(self) -> None:
        self._shifts = None
        self._follower.rest()
        self.refresh()

    def _slide(self) -> None:
        result, layer = self._result, self.layer.layer
        if result and layer and self._shifts and not result.stabilise:
            self._follower.slide(layer, result.source, self._shifts, self._position())

    def _on_layer(self) -> None:
        self._follower.rest()
        self._slide()
        if layer := self.layer.layer:
            # Flat marks lie in every slice, and their column of pixels is no object.
            self.whole.setChecked(layer.ndim > 2)
            for name in {"data", "paint", "size", "edge_width"} & set(layer.events):
                getattr(layer.events, name).connect(self._on_edit)
        self.refresh()

    def _on_edit(self, event: Any) -> None:
        if event.source is self.layer.layer:
            self.refresh()

    def _on_slider(self, event: Any) -> None:
        self._slide()
        if self.measured and self.measured.is_profile:
            self.refresh()
        elif self.measured:
            self._display(self.measured)

    def _position(self, point: Any = None) -> dict[str, int]:
        assert self._result
        source = self._result.source
        position = view.position(self._viewer, source.layers[0], source.layer_axes, point)
        return {axis: at for axis, at in position.items() if axis in self._result.noisy.axes}

    def _measure(self) -> None:
        result, layer = self._result, self.layer.layer
        if result is None or layer is None:
            self._display(None)
            return
        try:
            outlines = Outlines.of(layer, result.source)
        except HushError as error:
            self._on_failure(str(error))
        else:
            backgrounds: dict[str, Background] = {"none": None, "label": self.label.value()}
            background = backgrounds.get(self.background.currentData(), "surroundings")
            by: By = "object" if self.whole.isChecked() else "plane"
            choices = by, background, self.following.isChecked()
            task = partial(measurement.measure, result, outlines, self._position(), *choices)
            self.worker.start(task, gives_way=True)

    def _on_failure(self, message: str) -> None:
        self._display(None)
        self.note.say(message, WARNING)

    def _show(self, update: StatusLine | Shifts | Measured | Judged) -> None:
        match update:
            case StatusLine():
                self.note.say(f"{update.text}, {update.fraction:.0%}…", MUTED)
                self.export.setEnabled(False)
            case Shifts():
                self._shifts = update
                self._slide()
            case Measured():
                if self.measured is None:
                    scroll_to(self.export)
                self._display(update)
            case Judged(message, edges):
                self.answer.say(message)
                self._draw_edges(edges)

    def _draw_edges(self, edges: list[np.ndarray]) -> None:
        earlier, self._edges = self._edges, None
        layers = self._viewer.layers
        if earlier in layers and edges:
            layers.remove(earlier)
        elif earlier:  # Not now: napari may be in the midst of removing other layers.
            QTimer.singleShot(0, lambda: earlier in layers and layers.remove(earlier))
        if edges and self._result:
            self._edges = add_edges(self._viewer, self._result.source, edges)

    def _display(self, measured: Measured | None) -> None:
        """The table lists the planes on screen. The plot and the export hold them all."""
        self.measured = measured
        for widget in self.table, self.export:
            widget.setVisible(measured is not None)
        self.export.setEnabled(True)
        self.whole.setVisible(bool(measured and "z" in measured.table and not measured.is_profile))
        is_net = measured and "net_mean" in measured.table
        self.note.say((_ADVICE if is_net else _WITH_OFFSET) if measured else "", MUTED)
        if measured is None:
            self.plot.hide()
            return
        table, image = measured.table, measured.result.noisy
        is_shown = np.ones(len(table["label"]), bool)
        for axis, at in self._position().items():
            is_shown &= table[axis] == at if axis in table and axis != "C" else True
        self._rows = np.flatnonzero(is_shown)[:_MOST_ROWS]
        rows = {name: column[self._rows] for name, column in table.items()}
        cells = {"At": [f"{it:.3g}" for it in rows["distance"]]} if measured.is_profile else {}
        cells = cells or {"No.": [str(label) for label in rows["label"]]}
        if image.size("C") > 1:
            cells["Channel"] = [channel_name(image, channel) for channel in rows["C"]]
        if measured.result.source.joined == "R" and "R" in rows:
            cells["Repeat"] = [str(repeat + 1) for repeat in rows["R"]]
        means, errors, denoised = (column[self._rows] for column in measured.net())
        digits = list(map(_decimals, errors))
        pairs = zip(means, errors, digits, strict=True)
        cells["Net mean" if is_net else "Raw mean"] = [
            f"{a:.{n}f} ± {b:.{n}f}" for a, b, n in pairs
        ]
        if "dff" in rows:
            cells["ΔF/F"] = [f"{it:.2f}" if np.isfinite(it) else "none" for it in rows["dff"]]
        elif measured.is_profile:
            cells["Denoised"] = [f"{it:.{n}f}" for it, n in zip(denoised, digits, strict=True)]
        else:
            cells[measured.size_unit] = [f"{it:.4g}" for it in rows["size"]]
        with QSignalBlocker(self.table):
            _fill_table(self.table, cells)
        self._plot()

    def _plot(self) -> None:
        """The selected row's region and channel, along the line or through the stack."""
        measured = self.measured
        across = measured and measured.across
        self.plot.setVisible(bool(across and len(self._rows)))
        if not measured or not across or not len(self._rows):
            return
        table, chosen = measured.table, self._rows[max(self.table.currentRow(), 0)]
        keys = {*"FRTZC", "" if measured.is_profile else "label"} & set(table) - {across}
        is_alike = np.ones(len(table["label"]), bool)
        for key in keys:
            is_alike &= table[key] == table[key][chosen]
        title, positions = measured.abscissa()
        rows = np.flatnonzero(is_alike)
        rows = rows[np.argsort(positions[rows])]
        raw, error, denoised = (column[rows] for column in measured.net())
        if across == "T" and "dff" in table and np.isfinite(baseline := table["baseline"][chosen]):
            raw, error, denoised = raw / baseline - 1, error / baseline, denoised / baseline - 1
            title = f"ΔF/F against {title}"
        self.plot.show_trace(title, positions[rows], raw, error, denoised)

    def _on_probe(self) -> None:
        callbacks = self._viewer.mouse_drag_callbacks
        if self.probe.isChecked():
            callbacks.append(self._on_click)
            if self._result:
                self._canvas.uncover(self._result)
            if layer := self._viewer.layers.selection.active:
                layer.mode = "pan_zoom"  # A drawing tool would draw at each click.
        else:
            callbacks.remove(self._on_click)
        self._show(Judged("Click a structure in the image." * self.probe.isChecked()))

    def _on_click(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        point, pressed = event.position, np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        if (result := self._result) is None or abs(event.pos - pressed).max() > _CLICK_SLACK:
            return
        if self._viewer.dims.ndisplay == 3:
            self.answer.say("A click cannot say how deep it means. Switch to the 2D view.")
            return
        click, source = self._position(point), result.source
        layers = self._canvas.layers(result)
        shown = [PLACES[it] for it in layers if it.visible] or [0]
        channels = [click["C"]] if "C" in click else list(range(result.noisy.size("C")))
        if source.joined == "C":
            channels = shown
        elif source.joined in set(result.noisy.axes):
            click[source.joined] = shown[-1]
        self._prober.start(lambda _: measurement.probe(result, click, channels), gives_way=True)


def _decimals(error: float) -> int:
    """Enough for two digits of the error."""
    return max(1 - int(np.floor(np.log10(error))), 0) if 0 < error < np.inf else 3


def _table() -> QTableWidget:
    table = QTableWidget()
    table.setFixedHeight(_TABLE_HEIGHT)
    table.setMinimumWidth(1)
    table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
    table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    down = table.verticalHeader()
    assert down is not None
    down.hide()
    down.setDefaultSectionSize(table.fontMetrics().height() + 4)
    return table


def _fill_table(table: QTableWidget, cells: dict[str, list[str]]) -> None:
    table.setColumnCount(len(cells))
    table.setHorizontalHeaderLabels(list(cells))
    across, modes = table.horizontalHeader(), QHeaderView.ResizeMode
    assert across is not None
    across.setSectionResizeMode(modes.ResizeToContents)
    across.setSectionResizeMode(1, modes.Stretch)  # A channel's name is cut short, not a number.
    for number, texts in enumerate(cells.values()):
        table.setRowCount(len(texts))
        for at, text in enumerate(texts):
            table.setItem(at, number, QTableWidgetItem(text))
