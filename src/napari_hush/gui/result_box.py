"""The selected result: its verdict, the ways to look at it, and what can be made of it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from qtpy.QtCore import QSignalBlocker, Qt, QTimer
from qtpy.QtWidgets import QLabel, QSlider, QWidget

from napari_hush.gui.canvas import Canvas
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
from napari_hush.gui.results import MERGED, NOISE_LEVEL, REMOVED, UNCERTAINTY, Result
from napari_hush.gui.session import add_map, curves, other_form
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
    ) -> None:
        super().__init__()
        self._canvas, self._start = Canvas.of(viewer), start
        self.result: Result | None = None
        self._shown: Any = None
        self.summary, self.evidence, self.filling = Text(), Text(), Text(colour=MUTED)
        self.curves = CurvesBox()
        self._build_looking()
        self.save = button("Save…", files.save_result, "All its channels, calibrated.")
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
        self.report = button("Report…", files.save_report, "A web page, with a methods paragraph.")
        self.measure = MeasureBox(viewer, files.export_table)
        self.measure_fold = Fold("Measure", self.measure)
        self.evidence_fold = Fold("Evidence", self.curves, self.evidence)
        self._outputs = row(self.save, self.report, self.more)
        self._finished = column(self._outputs, self.measure_fold)
        strength = field("Strength", self.strength, self.percent)
        fill(
            self,
            *(self.summary, row(self.wipe, self.flip), strength, self.filling),
            *(self._finished, self.evidence_fold),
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

    def show_result(self, result: Result | None, is_free: bool) -> None:
        """`result` may be a map. All but Save then act on the picture that it describes."""
        self.result = result
        self.setVisible(result is not None)
        self._inform_measure()
        if result is None:
            return
        picture = result.picture
        with QSignalBlocker(self.strength):
            self.strength.setValue(round(100 * picture.strength))
        self.percent.setText(f"{picture.strength:.0%}")
        self._finished.setVisible(picture.is_final)
        self._outputs.setEnabled(is_free)
        self.other_form.setVisible(picture.source.image.size("R") > 1)
        is_merged = picture.kind == MERGED
        self.other_form.setText(
            "Denoise each repeat on its own" if is_merged else "Merge the repeats"
        )
        methods = (
            {it.denoiser.plan.method for it in picture.model.channels} if picture.model else ()
        )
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
        verdict, model = picture.verdict, picture.fitted
        self.evidence.say("")
        self.curves.hide()
        if model and picture.is_final:
            self.curves.show_curves(curves(model, 0))
        if verdict is None and picture.failure:
            self.summary.say(f"⚠ This result could not be checked. {picture.failure}", WARNING)
            return
        if verdict is None:
            self.summary.say("Checking the result…" * picture.is_final, MUTED)
            return
        from napari_hush.review import evidence_lines

        mark, colour = ("✓", GOOD) if verdict.is_trusted else ("⚠", WARNING)
        self.summary.say(f"{mark} {verdict.summary}", colour)
        lines = evidence_lines(verdict.evidence, picture.noisy.size("C"))
        marked = [f"⚠ {it}" for it in lines[False]] + [f"✓ {it}" for it in lines[True]]
        self.evidence.say("\n".join(marked))

    def _inform_measure(self) -> None:
        picture = self.result.picture if self.result and self.result.is_final else None
        self.measure.follow(picture, self.measure_fold.isExpanded())

    def _add_map(self, kind: str) -> None:
        assert self.result
        self._start(partial(add_map, self.result.picture, kind))

    def _add_other_form(self) -> None:
        assert self.result
        self._start(partial(other_form, self.result.picture))

    def _on_strength(self, percent: int) -> None:
        if self.result:
            self._canvas.set_strength(self.result.picture, percent / 100)
            self.percent.setText(f"{percent}%")
            self._settling.start(_SETTLE_MS)

    def _on_settled(self) -> None:
        if self.result:
            self._canvas.show(self.result.picture)
            self.measure.refresh()

    def _on_wipe(self, event: Any = None) -> None:
        wipe = self._canvas.wipe
        self.wipe.setChecked(wipe.position is not None)
        self.flip.setChecked(wipe.is_flipped)

    def _on_progress(self, event: Any = None) -> None:
        pixels = self.result.pixels if self.result and self.result.is_final else None
        if pixels is None or pixels.fraction == 1:
            self.filling.say("")
        elif pixels.fits:
            self.filling.say(f"{pixels.fraction:.0%} is worked out. What you look at comes first.")
        else:
            self.filling.say("Each part is denoised when you look at it. Saving does them all.")
