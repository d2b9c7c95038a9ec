"""The folder panel: one model for many files, and a verdict on each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from napari.components import ViewerModel
from qtpy.QtWidgets import QApplication, QCheckBox, QLineEdit, QSpinBox, QWidget

from napari_hush.data import Preset
from napari_hush.errors import HushError
from napari_hush.gui.actions import MODEL_FILTER
from napari_hush.gui.batch_table import BatchTable
from napari_hush.gui.batch_task import Conflicts, FolderRequest, Table, denoise_folder
from napari_hush.gui.canvas import Canvas
from napari_hush.gui.parts import (
    MUTED,
    WARNING,
    Combo,
    Fold,
    StatusBox,
    Text,
    button,
    column,
    fill_scrolling,
    form,
    main_buttons,
    row,
)
from napari_hush.gui.reopening import Reopened, reopen
from napari_hush.gui.results import RESULTS, Result
from napari_hush.gui.saving import IMAGE_KINDS
from napari_hush.gui.session import load_model
from napari_hush.gui.settings_box import PathEdit, PurposeBox, SettingsBox
from napari_hush.gui.updates import Device, Held, StatusLine
from napari_hush.gui.worker import Worker
from napari_hush.methods import METHODS

_KEEPING = "Denoises the rest, with the model and the settings that made them."


class BatchPanel(QWidget):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari's proxy wraps each layer anew, and layers are told apart by identity here.
        self._viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        # Rows can be opened while the folder is being denoised.
        self.worker, self.opener = Worker(self, self._show), Worker(self, self._show)
        self._opened: list[Any] = []
        self._reusing: Any = None
        self._build()
        self._fill(Preset())
        self.worker.changed.connect(self._enable)
        for worker in self.worker, self.opener:
            worker.failed.connect(self.status.show_error)
        self.table.wants_opening.connect(self._open)
        self._viewer.layers.events.removed.connect(self._offer_model)
        self._viewer.layers.selection.events.changed.connect(self._offer_model)
        self.reuse.toggled.connect(self._on_model)
        self.model.changed.connect(self._on_model)
        self._offer_model()

    def _build(self) -> None:
        self.folder = PathEdit("d", "the folder to denoise")
        self.output = PathEdit("d", "its subfolder 'denoised'")
        self.model = PathEdit("r", "train on the folder", MODEL_FILTER)
        self.reuse = QCheckBox("Use the model I just trained")
        self._reused = Text(colour=MUTED)
        self.subfolders = QCheckBox("Include subfolders")
        self.watch = QCheckBox("Keep watching for new files")
        self.watch.setToolTip("Denoises each file once the microscope has finished writing it.")
        self.method = Combo(
            {name: it.label for name, it in METHODS.items() if name != "supervised"}
        )
        self.format, self.axes = Combo(IMAGE_KINDS), QLineEdit()
        self.axes.setPlaceholderText("from each file")
        self.axes.setToolTip("A letter for each axis, such as TYX; R for repeats.")
        self.merge = QCheckBox("Merge repeats into one image")
        self.overwrite = QCheckBox("Replace earlier results")
        self.strength, self.purpose = QSpinBox(), PurposeBox()
        self.strength.setRange(0, 100)
        self.strength.setSuffix("%")
        self.settings = SettingsBox({"Axes": self.axes})
        self.copy_methods = button("Copy the methods paragraph", self._copy_methods)
        self._show_methods("")
        buttons = main_buttons("Denoise folder", self.denoise, self.worker.stop)
        self.start_button, self.stop_button = buttons
        self.status, self.table, self.remarks = StatusBox(), BatchTable(), Text(colour=MUTED)
        self.question = Text(colour=WARNING)
        self.replace_button = button("Replace them", partial(self._answer, True))
        self.keep_button = button("Keep them", partial(self._answer, False), _KEEPING)
        self._asking = column(self.question, row(self.replace_button, self.keep_button))
        self._asking.hide()
        fields = {"Images": self.folder, "Results": self.output, "Format": self.format}
        self._inputs = column(
            form({**fields, "Method": self.method, "Model": self.model}),
            *(self.reuse, self._reused, form({"Strength": self.strength}), self.purpose),
            *(self.subfolders, self.watch),
        )
        self._expert = Fold("Expert", column(self.settings, self.merge, self.overwrite))
        note = Text("One model denoises every file, so their brightness stays comparable.", MUTED)
        fill_scrolling(
            self,
            *(note, self._inputs, row(*buttons), self._asking, self.status),
            *(self.table, self.copy_methods, self.remarks, self._expert),
        )

    def denoise(self) -> None:
        self._start(self._request())

    def enterEvent(self, event: Any) -> None:
        self._offer_model()  # No event of the viewer says that training has ended.

    def showEvent(self, event: Any) -> None:
        self._offer_model()

    def _request(self) -> FolderRequest:
        options = {
            **self.settings.options(),
            "method": self.method.currentData(),
            "axes": self.axes.text().strip() or None,
            "suffix": self.format.currentData(),
            "overwrite": self.overwrite.isChecked(),
            "subfolders": self.subfolders.isChecked(),
            "watch": self.watch.isChecked(),
        }
        trained = self._trained() if self.reuse.isChecked() else None
        model, preset = (trained.model, trained.preset) if trained else (self.model.path, Preset())
        changes = {name: it for name, it in self._choices().items() if it != self._filled[name]}
        return FolderRequest(self.folder.path, self.output.path, model, preset, changes, options)

    def _choices(self) -> dict[str, Any]:
        return {
            "strength": self.strength.value() / 100,
            "purpose": self.purpose.purpose,
            "stabilise": self.purpose.stabilise.isChecked(),
            "merge": self.merge.isChecked(),
            "source_type": self.settings.source_type.isChecked(),
        }

    def _fill(self, preset: Preset) -> None:
        """Only what the user changes afterwards overrules a model's own settings."""
        self.strength.setValue(round(100 * preset.strength))
        self.purpose.show_preset(preset)
        self.merge.setChecked(preset.merge)
        self.settings.source_type.setChecked(preset.source_type)
        self._filled = self._choices()

    def _on_model(self) -> None:
        self.opener.abandon()
        self.settings.show_readings({})
        self._fill(Preset())
        trained, path = self._trained() if self.reuse.isChecked() else None, self.model.path
        self._reusing = trained and (trained, trained.preset)
        if trained and trained.model:
            self._show(Held(trained.name, trained.model, trained.preset))
        elif path and path.is_file():
            held = (it for it in load_model(path, "cpu") if isinstance(it, Held))
            self.opener.start(lambda _: held, gives_way=True)
        self._enable()

    def _show_methods(self, paragraph: str) -> None:
        self.methods = paragraph
        self.copy_methods.setHidden(not paragraph)

    def _copy_methods(self) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(self.methods)

    def _start(self, request: FolderRequest) -> None:
        self._asking.hide()
        self.status.show_status(StatusLine("Looking at the files", 0))
        self._show(Table([], ""))
        self._asked_about = request
        self.worker.start(partial(denoise_folder, request))

    def _answer(self, overwrite: bool) -> None:
        """The answer holds for the run that was asked about, whatever the fields say now."""
        options = self._asked_about.options | {"overwrite": overwrite, "as_before": not overwrite}
        self._start(replace(self._asked_about, options=options, may_ask=False))

    def _open(self, outcome: Any) -> None:
        def open_pair(_: object) -> Iterator[Reopened]:
            if not (found := list(reopen(outcome.output))):
                raise HushError(f"The raw image of {outcome.name} has moved or changed since.")
            yield from found

        self.opener.start(open_pair, gives_way=True)

    def _trained(self) -> Result | None:
        """The selected result, or else the newest."""
        layers = [*self._viewer.layers.selection, *reversed(self._viewer.layers)]
        results = (RESULTS[layer].picture for layer in layers if layer in RESULTS)
        return next((result for result in results if result.is_final and result.model), None)

    def _offer_model(self, event: Any = None) -> None:
        trained = self._trained()
        self.reuse.setVisible(trained is not None)
        if trained is None:
            self.reuse.setChecked(False)
        elif self.reuse.isChecked() and self._reusing != (trained, trained.preset):
            self._on_model()
        self._enable()

    def _show(self, update: Any) -> None:
        match update:
            case StatusLine():
                self.status.show_status(update)
            case Device():
                self.status.show_device(update)
            case Table():
                self.table.show_outcomes(update.outcomes)
                self.remarks.say(update.remarks)
                self._show_methods(update.methods)
            case Held():
                self.settings.show_readings(update.model.settings)
                self._fill(update.preset)
            case Conflicts([first, *others]):
                names = first.name + f" and {len(others)} more" * bool(others)
                self.question.say(f"Other settings or images have left results here: {names}.")
                self._asking.show()
            case Reopened(result):
                for layer in (it for it in self._opened if it in self._viewer.layers):
                    self._viewer.layers.remove(layer)
                canvas = Canvas.of(self._viewer)
                canvas.reopen(update)
                self._opened = [*canvas.layers(result), *result.source.layers]
                self._viewer.reset_view()
                if window := getattr(self._viewer, "window", None):
                    dock, _ = window.add_plugin_dock_widget("napari-hush", "Denoise")
                    dock.show()
                    dock.raise_()

    def _enable(self) -> None:
        for widget in self._inputs, self._expert, self.start_button, self._asking:
            widget.setEnabled(not self.worker.is_busy)
        self.stop_button.setEnabled(self.worker.is_busy)
        trained = self._trained() if self.reuse.isChecked() else None
        self.model.setEnabled(trained is None)
        for widget in self.method, self.settings.training:
            widget.setEnabled(not (trained or self.model.path))
        self._reused.say(f"It made {trained.name}." if trained else "")
