"""The selected result: its verdict, the ways to look at it, and what can be made of it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from qtpy.QtCore import QSignalBlocker, Qt, QTimer
from qtpy.QtWidgets import QLabel, QSlider, QWidget

from napari_hush.data import has_run
from napari_hush.gui.canvas import Canvas
from napari_hush.gui.figure import Figure
from napari_hush.gui.measure_box import MeasureBox
from napari_hush.gui.parts import (
    GOOD,
    MUTED,
    WARNING,
    Fold,
    Menu,
    Text,
    button,
    column,
    field,
    fill,
    row,
)
from napari_hush.gui.plots import CurvesBox
from napari_hush.gui.reopening import SavedResult
from napari_hush.gui.results import MERGED, NOISE_LEVEL, REMOVED, UNCERTAINTY, Result
from napari_hush.gui.session import add_map, curves, other_form, remake
from napari_hush.gui.settings_box import PurposeBox
from napari_hush.gui.updates import Curves
from napari_hush.gui.wipe import FLIP_KEY
from napari_hush.gui.worker import Task
from napari_hush.methods import METHODS

if TYPE_CHECKING:
    from napari_hush.gui.actions import FileActions

_SETTLE_MS = 400
"""Once the slider has rested this long, the layers and the table take on its strength for good."""


class ResultBox(QWidget):
    def __init__(
        self,
        viewer: ViewerModel,
        files: "FileActions",
        start: Callable[[Task], None],
        train_more: Callable[[], None],
        hold: Callable[[], None],
    ) -> None:
        super().__init__()
        self._canvas, self._start = Canvas.of(viewer), start
        self.result: Result | None = None
        self._shown: Any = None
        self.summary, self.evidence, self.filling = Text(), Text(), Text(colour=MUTED)
        self.name, self.curves = Text(), CurvesBox()
        self.name.setStyleSheet("font-weight: bold")
        self.training_fold = Fold("Training", self.curves)
        self._build_looking()
        self.save = button(
            "Save…", files.save_result, "The result, with all its channels and its record."
        )
        self.more = more = Menu("More")
        self.removed = more.add("Show what was removed", lambda: self._add_map(REMOVED))
        self.uncertainty = more.add(
            "Show the result's uncertainty", lambda: self._add_map(UNCERTAINTY)
        )
        self.noise_level = more.add(
            "Show the raw image's noise level", lambda: self._add_map(NOISE_LEVEL)
        )
        self.other_form = more.add("", self._add_other_form)
        self.train_more = more.add("Train more", train_more)
        self.hold = more.add("Use its model for other images", hold)
        self.save_model = more.add("Save its model and settings…", files.save_model)
        self.report = button("Report…", files.save_report, "A web page, with a methods paragraph.")
        tip = "Raw beside result, as they are on screen, with a scale bar."
        self.figure = button("Figure…", lambda: files.save_figure(self._figure(viewer)), tip)
        self.measure = MeasureBox(viewer, files.export_table)
        self.measure_fold = Fold("Measure", self.measure)
        self.evidence_fold = Fold("Evidence", self.evidence)
        self._outputs = row(self.save, self.figure, self.report, self.more)
        self.purpose = PurposeBox()
        self.purpose.changed.connect(self._on_purpose)
        self._finished = column(self.purpose, self._outputs, self.measure_fold, self.evidence_fold)
        strength = field("Strength", self.strength, self.percent)
        fill(
            self,
            *(self.name, self.summary, row(self.wipe, self.flip), strength, self.filling),
            *(self._finished, self.training_fold),
        )
        self.measure_fold.toggled.connect(self._inform_measure)
        self._canvas.events.progress.connect(self._on_progress)
        self.hide()

    def _build_looking(self) -> None:
        wipe = self._canvas.wipe
        tip = "Raw on the left, denoised on the right. Drag the line across the image."
        self.wipe = button("Wipe", lambda: wipe.enable(self.wipe.isChecked()), tip)
        tip = f"The key {FLIP_KEY} flips between raw and denoised."
        self.flip = button(f"Show raw ({FLIP_KEY})", lambda: wipe.flip(self.flip.isChecked()), tip)
        for switch in self.wipe, self.flip:
            switch.setCheckable(True)
        self.strength, self.percent = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.strength.setRange(0, 100)
        self.strength.setToolTip(
            "Less gives back some of the raw image. It is saved as you set it."
        )
        self.percent.setFixedWidth(self.fontMetrics().horizontalAdvance("100%nn"))
        self._settling = QTimer(self)
        self._settling.setSingleShot(True)
        self._settling.timeout.connect(self._on_settled)
        self.strength.valueChanged.connect(self._on_strength)
        wipe.events.changed.connect(self._on_wipe)
        self._on_wipe()

    def show_curves(self, curves: Curves, unfold: bool = False) -> None:
        """They unfold when they first appear in a run, and then stay as the user leaves them."""
        has_lines = any(it.lines for it in curves.channels)
        if unfold and has_lines and self.training_fold.isHidden():
            self.training_fold.unfold()
        self.training_fold.setVisible(has_lines)
        self.curves.show_curves(curves)

    def show_result(self, picture: Result | None, is_free: bool) -> None:
        self.result = picture
        self.setVisible(picture is not None)
        self._inform_measure()
        if picture is None:
            return
        self.name.say(picture.name)
        with QSignalBlocker(self.strength):
            self.strength.setValue(round(100 * picture.preset.strength))
        self.percent.setText(f"{picture.preset.strength:.0%}")
        # A result that was opened from its file has its pixels, but not its model.
        has_model = not isinstance(picture, SavedResult)
        self.strength.setEnabled(has_model)
        self.purpose.setEnabled(has_model and is_free)
        self.purpose.stabilise.setVisible(has_run(picture.noisy, "T"))
        if is_free:
            self.purpose.show_preset(picture.preset)
        for action in self.uncertainty, self.noise_level, self.hold, self.save_model:
            action.setVisible(has_model)
        self._finished.setVisible(picture.is_final)
        self._outputs.setEnabled(is_free)
        self.other_form.setVisible(has_model and picture.source.image.size("R") > 1)
        is_merged = picture.kind == MERGED
        self.other_form.setText(
            "Denoise each repeat on its own" if is_merged else "Merge the repeats"
        )
        methods = {it.method for it in picture.model.channels} if picture.model else ()
        self.train_more.setVisible(
            bool(picture.training and any(METHODS[it].trainer for it in methods))
        )
        if (
            state := (picture, picture.is_final, picture.verdict is None, picture.failure)
        ) != self._shown:
            self._shown = state
            self._show_verdict(picture)
        self._on_progress()

    def _show_verdict(self, picture: Result) -> None:
        record = picture.record
        self.training_fold.hide()
        if picture.fitted and picture.is_final:
            self.show_curves(curves(picture.fitted, 0))
            if not picture.trained_on:
                self.training_fold.unfold(False)
        if "verdict" in record:
            mark, colour = ("✓", GOOD) if record["is_trusted"] else ("⚠", WARNING)
            self.summary.say(f"{mark} {record['verdict']}", colour)
        elif picture.failure:
            self.summary.say(f"⚠ This result could not be checked. {picture.failure}", WARNING)
        else:
            self.summary.say("Checking the result…" * picture.is_final, MUTED)
        marks = {"warnings": "⚠", "evidence": "✓"}
        lines = (f"{mark} {it}" for kind, mark in marks.items() for it in record.get(kind, ()))
        self.evidence.say("\n".join(lines))

    def _inform_measure(self) -> None:
        picture = self.result if self.result and self.result.is_final else None
        self.measure.follow(picture, self.measure_fold.isExpanded())

    def _figure(self, viewer: ViewerModel) -> Figure:
        assert self.result
        self._canvas.uncover(self.result)
        return Figure.of(viewer, self.result, self._canvas.layers(self.result))

    def _add_map(self, kind: str) -> None:
        assert self.result
        self._start(partial(add_map, self.result, kind))

    def _add_other_form(self) -> None:
        assert self.result
        self._start(partial(other_form, self.result))

    def _on_purpose(self) -> None:
        chosen = self.purpose.purpose, self.purpose.stabilise.isChecked()
        if self.result and chosen != (self.result.purpose, self.result.stabilise):
            self._start(partial(remake, self.result, *chosen))

    def _on_strength(self, percent: int) -> None:
        if self.result:
            self._canvas.set_strength(self.result, percent / 100)
            self.percent.setText(f"{percent}%")
            self._settling.start(_SETTLE_MS)

    def _on_settled(self) -> None:
        if self.result:
            self._canvas.show(self.result)
            self.measure.refresh()

    def _on_wipe(self, event: Any = None) -> None:
        wipe = self._canvas.wipe
        self.wipe.setChecked(wipe.position is not None)
        self.flip.setChecked(wipe.is_flipped)
        if self.result and (wipe.is_flipped or wipe.position is not None):
            self._canvas.uncover(self.result)

    def _on_progress(self, event: Any = None) -> None:
        pixels = self.result.pixels if self.result and self.result.is_final else None
        if pixels is None or pixels.fraction == 1:
            self.filling.say("")
        elif pixels.fits:
            self.filling.say(f"{pixels.fraction:.0%} is worked out. What you look at comes first.")
        else:
            self.filling.say("Each part is denoised when you look at it. Saving does them all.")
