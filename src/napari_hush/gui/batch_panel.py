"""The batch panel: one model for a whole folder."""

from collections.abc import Iterator
from pathlib import Path
from threading import Event
from typing import Any

from qtpy.QtWidgets import QCheckBox, QLineEdit, QPlainTextEdit, QWidget

from napari_hush.errors import HushError
from napari_hush.gui.actions import MODEL_FILTER
from napari_hush.gui.loading import load_engine
from napari_hush.gui.parts import (
    MUTED,
    Combo,
    Fold,
    StatusBox,
    Text,
    column,
    fill_scrolling,
    form,
    main_buttons,
    row,
)
from napari_hush.gui.saving import IMAGE_KINDS
from napari_hush.gui.session import with_advice
from napari_hush.gui.settings_box import PathEdit, SettingsBox
from napari_hush.gui.updates import Device, StatusLine
from napari_hush.gui.worker import Worker
from napari_hush.method_names import METHODS


class BatchPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.worker = Worker(self, self._show)
        self.folder = PathEdit("d", "the folder to denoise")
        self.output = PathEdit("d", "its subfolder 'denoised'")
        self.model = PathEdit("r", "train on the folder", MODEL_FILTER)
        self.method = Combo({name: it for name, it in METHODS.items() if name != "supervised"})
        self.format, self.axes = Combo(IMAGE_KINDS), QLineEdit()
        self.axes.setPlaceholderText("from each file")
        self.axes.setToolTip("A letter for each axis, such as TYX; R for repeats.")
        self.merge = QCheckBox("Merge repeats into one image")
        self.overwrite = QCheckBox("Replace earlier results")
        self.settings = SettingsBox({"Method": self.method, "Axes": self.axes})
        buttons = main_buttons("Denoise folder", self.denoise, self.worker.stop)
        self.start_button, self.stop_button = buttons
        self.status, self.log = StatusBox(), QPlainTextEdit()
        self.log.setReadOnly(True)
        self.log.hide()
        paths = {"Images": self.folder, "Results": self.output, "Model": self.model}
        self._inputs = form({**paths, "Format": self.format})
        self._expert = Fold("Expert settings", column(self.settings, self.merge, self.overwrite))
        note = Text("One model denoises every file, so their brightness stays comparable.", MUTED)
        fill_scrolling(self, note, self._inputs, row(*buttons), self.status, self.log, self._expert)
        self.worker.changed.connect(self._enable)
        self.worker.failed.connect(self.status.show_error)
        self._enable()

    def denoise(self) -> None:
        paths = self.folder.path, self.output.path, self.model.path
        options = {
            **self.settings.options(),
            "method": self.method.currentData(),
            "axes": self.axes.text().strip() or None,
            "suffix": self.format.currentData(),
            "merge": self.merge.isChecked(),
            "source_type": self.settings.source_type.isChecked(),
            "overwrite": self.overwrite.isChecked(),
        }
        self.status.show_status(StatusLine("Looking at the files", 0))
        self._show("")
        self.worker.start(lambda stop: denoise_folder(*paths, options, stop))

    def _show(self, update: StatusLine | Device | str) -> None:
        match update:
            case StatusLine():
                self.status.show_status(update)
            case Device():
                self.status.show_device(update)
            case str():
                self.log.setPlainText(update)
                self.log.setVisible(bool(update))

    def _enable(self) -> None:
        for widget in self._inputs, self._expert, self.start_button:
            widget.setEnabled(not self.worker.is_busy)
        self.stop_button.setEnabled(self.worker.is_busy)


def denoise_folder(
    folder: Path | None,
    output: Path | None,
    model: Path | None,
    options: dict[str, Any],
    stop: Event,
) -> Iterator[StatusLine | Device | str]:
    """Yields progress, the device, and the log so far."""
    if folder is None:
        raise HushError("Choose the folder that holds your images.")
    load_engine()
    from napari_hush.batch import BatchRun
    from napari_hush.model import load
    from napari_hush.runtime.device import describe
    from napari_hush.training.self_test import choose_device

    yield with_advice(describe(choose_device(options["device"])))
    output = output or folder / "denoised"
    loaded = load(model, options["device"]) if model else None
    run = BatchRun([folder], output, model=loaded, **options)
    logged = -1
    for status in run.run(stop):
        yield StatusLine(status.stage, status.fraction, METHODS.get(status.name, status.name))
        if logged != len(run.outcomes) + len(run.trainings):
            logged = len(run.outcomes) + len(run.trainings)
            yield _log(run)
    yield _log(run)
    done, failed = len(run.outcomes) - len(run.failures), len(run.failures)
    summary = f"{done} denoised" + (f", {failed} failed" if failed else "")
    ending = "Stopped" if stop.is_set() else "Done"
    resume = "\nPress Denoise folder to go on." if stop.is_set() else ""
    yield StatusLine(
        f"{ending}: {summary}." + f" The results are in\n{output}" * bool(done) + resume
    )


def _log(run: Any) -> str:
    """Failures come first, so that a long list cannot bury them."""
    lines = [f"⚠ {outcome.name}: {outcome.detail}" for outcome in run.failures]
    guesses = dict.fromkeys(job.image.axes for job in run.jobs if job.image.axes_guessed)
    lines += [
        f"⚠ Some files do not name their axes, so {axes} was guessed. Expert settings can set them."
        for axes in guesses
        if len(axes) > 2
    ]
    for report in (training.report for training in run.trainings):
        lines += [f"{METHODS[report.method]}: {report.reason}"]
        lines += [f"• {finding.message}" for finding in report.findings]
    lines += [f"✓ {it.name}: {it.state}" for it in run.outcomes if it.state != "failed"]
    return "\n".join(lines)
