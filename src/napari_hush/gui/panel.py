"""The main panel: it hands the user's choices to a `Session`, and shows what comes back."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from napari_hush.data import Preset
from napari_hush.errors import HushError
from napari_hush.gui import offers, opening, view
from napari_hush.gui.actions import FileActions
from napari_hush.gui.advisor import Advisor
from napari_hush.gui.canvas import Canvas
from napari_hush.gui.compare_window import CompareWindow
from napari_hush.gui.data_box import DataBox
from napari_hush.gui.light_window import LightWindow
from napari_hush.gui.part_box import PartBox
from napari_hush.gui.parts import (
    WARNING,
    Fold,
    Menu,
    StatusBox,
    button,
    column,
    fill_scrolling,
    main_buttons,
    row,
)
from napari_hush.gui.reopening import Reopened
from napari_hush.gui.result_box import ResultBox
from napari_hush.gui.results import RESULTS, Result
from napari_hush.gui.session import Request, Session, apply
from napari_hush.gui.settings_box import MethodBox, SettingsBox
from napari_hush.gui.sources import LayerImage, Origin, is_opened
from napari_hush.gui.updates import (
    Assessed,
    Budgeted,
    Checked,
    Compared,
    Curves,
    Device,
    Held,
    Readings,
    SameScene,
    Shown,
    StatusLine,
)
from napari_hush.gui.worker import Task, Worker, in_words


class Panel(QWidget):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari's proxy wraps each layer anew, and layers are told apart by identity here.
        self._viewer = viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.session, self.canvas = Session(), Canvas.of(viewer)
        self.worker = Worker(self, self._show)
        self.result: Result | None = None
        """The one that the panel shows, and that its buttons act on. It is never a map."""
        self._preview: Result | None = None
        self._chosen: Layer | None = None
        self._build()

        for box in self.data, self.method, self.part, self.settings:
            box.changed.connect(self._on_choice)
        self.data.wants_files.connect(self.files.open_repeats)
        self.data.wants_series.connect(self._open_series)
        self.worker.changed.connect(self._on_worker)
        self.worker.failed.connect(self._on_failure)
        self.worker.closed.connect(self._on_closed)
        self.canvas.events.failed.connect(self._on_filling_failure)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.layers.selection.events.active.connect(self._on_selection)
        self._on_choice()
        self._on_selection()

    def _build(self) -> None:
        viewer, self.settings = self._viewer, SettingsBox({})
        self.files = files = FileActions(self, self.settings, self._start, lambda: self.result)
        opener = Menu("Open")
        opener.add("Files…", files.open_files)
        opener.add("OME-Zarr or folder of planes…", files.open_folder)
        self.load_model = opener.add("A model and its settings…", files.load_model)
        self.data, self.method, self.part = (
            DataBox(viewer, opener),
            MethodBox(viewer),
            PartBox(viewer),
        )
        self._advisor = advisor = Advisor(
            self.worker,
            self.session,
            self.data,
            request=self._request,
            selected=lambda: self.result,
            read_as=self._read_as,
            open_as_repeats=self._open_as_repeats,
        )
        self.findings, self.offer, self.readings = advisor.findings, advisor.offer, advisor.readings
        self.status = StatusBox()
        self.denoise_button, self.stop_button = main_buttons(
            "Denoise", self.denoise, self.worker.stop
        )
        self.results = ResultBox(viewer, files, self._start, self._train_more, self._hold_result)
        self.compare = button("Compare methods", self._compare, "Runs each that suits the data.")
        self.export = button("Export to bioimage.io…", files.export_model, "The result's model.")
        self._options = column(
            self.method.expert, self.compare, self.part, self.settings, self.export
        )
        self.expert_fold = Fold("Expert", self._options, self.status.device)
        buttons = column(self.method, row(self.denoise_button, self.stop_button))
        self.light = button("How little light would do?", self._budget, "From one good exposure.")
        details = column(self.findings, self.light, self.expert_fold)
        fill_scrolling(
            self, self.data, self.offer, buttons, self.status, self.results, self.readings, details
        )

    @property
    def is_idle(self) -> bool:
        """Whether all that follows by itself has happened too."""
        parts = self.worker, self.canvas, self._advisor, self.results.measure
        return all(part.is_idle for part in parts)

    def denoise(self) -> None:
        held = self.method.held
        try:
            if held:
                self.data.correct_like(held.preset)
            source = self.session.open(self.data.choice())
        except HushError as error:
            self.status.show_error(str(error))
            return
        request = self._request()
        result = Result.awaited(source, held.preset if held else Preset(merge=True))
        task = partial(apply, held.model) if held else partial(self.session.denoise, request)
        self._start(partial(task, result), result)
        self._advisor.explained = request

    def _hold_result(self) -> None:
        assert self.result and self.result.model
        preset = replace(self.result.preset, source_type=self.settings.source_type.isChecked())
        self._show(Held(self.result.name, self.result.model, preset))

    def _train_more(self) -> None:
        assert self.result
        earlier, steps = self.result, self.settings.options()["steps"]
        result = Result.awaited(earlier.source, earlier.preset)
        self._start(partial(self.session.train_more, earlier, result, steps), result)

    def _compare(self) -> None:
        request = self._request()
        layer = self.data.image.layer
        centre = view.centre(self._viewer)

        def compare(stop: Event) -> Iterable[Any]:
            source = self.session.open(request.choice)
            position = view.position(self._viewer, layer, source.layer_axes, centre)
            position[source.joined] = source.layers.index(layer) if layer in source.layers else 0
            return offers.compare(
                source, position, Request(request.choice, request.options).training_options(), stop
            )

        self._start(compare)

    def _budget(self) -> None:
        choice, device = self.data.choice(), self.settings.device.currentData()
        self._start(lambda stop: offers.less_light(self.session.open(choice), None, device, stop))

    def _budget_again(self, source: LayerImage, offset: float) -> None:
        self._start(partial(offers.less_light, source, offset, self.settings.device.currentData()))

    def _use(self, layer: Layer, method: str) -> None:
        if layer in self.data.image.layers and not self.worker.is_busy:
            self.data.image.select(layer)
            self.method.choose(method)
            self.denoise()

    def _read_as(self, topic: str, reading: str) -> None:
        self.method.choose(self.method.method.currentData())  # A held model has its own reading.
        self.settings.readings[topic].choose(reading)
        self.denoise()

    def _open_series(self, origin: Origin, index: int) -> None:
        self._start(lambda _: opening.open_series(origin, index))

    def _open_as_repeats(self, sources: list[LayerImage]) -> None:
        for layer in (layer for source in sources for layer in source.layers):
            layer.visible = False
        self._start(lambda _: opening.open_repeats([source.image for source in sources]))

    def _request(self) -> Request:
        options = {**self.method.options(), **self.settings.options()}
        return Request(self.data.choice(), options, self.part.spans())

    def _start(self, task: Task, result: Result | None = None) -> None:
        """A result's layers appear at once, though the worker may still be loading torch."""
        if self.worker.is_busy:
            return
        self._advisor.give_way()
        self.status.show_status(StatusLine("Starting", 0))
        self.worker.start(task)
        if result:
            self.offer.hide()
            self._show(Shown(result))

    def _show(self, update: Any) -> None:
        match update:
            case StatusLine(text) if self._is_in_view(text):
                self.status.show_status(StatusLine(""))  # The result's own heading follows.
            case StatusLine():
                self.status.show_status(update)
            case Device():
                self.status.show_device(update)
            case LayerImage():
                self._show_source(update)
            case Checked() | Curves() if self._preview and self._preview is not self.result:
                pass  # The user has turned to something else meanwhile.
            case Checked() | SameScene() | Readings():
                if isinstance(update, Readings):  # The question needs the room.
                    self.results.training_fold.unfold(False)
                self._advisor.show(update)
            case Curves():
                self.results.show_curves(update, unfold=True)
            case Shown():
                self._show_result(update)
            case Assessed(result):
                self.canvas.show(result)
                if self.result is result and self._advisor.explained == self._request():
                    self._advisor.show_findings(result)
                self._enable()
            case Held():
                self.settings.show_readings(update.model.settings)
                self.settings.source_type.setChecked(update.preset.source_type)
                self.method.hold(update)
            case Reopened():
                self.canvas.reopen(update)
            case Compared():
                self.comparison = CompareWindow(self, update, partial(self._use, update.layer))
                self.comparison.show()
            case Budgeted(source):
                self.light_window = LightWindow(self, update, partial(self._budget_again, source))
                self.light_window.show()
            case opening.Opened():
                self.status.show_status(StatusLine(""))
                update.add_to(self._viewer)

    def _is_in_view(self, status: str) -> bool:
        """Whether a status only names the chosen image's result."""
        result = self.result
        is_own = result and self.data.image.layer in result.source.layers
        return bool(result and is_own and status == f"Done: {result.name}.")

    def _show_result(self, shown: Shown) -> None:
        result = shown.result
        if shown.replaces:
            self.result = result if self.result is shown.replaces else self.result
            self.canvas.hand_over(shown.replaces, result)
        if self._preview is not result:
            self._drop_preview()
        self._preview = None if result.is_final else result
        self.canvas.show(result, shown.contrasts)
        if self.result is result:
            self._select(result)

    def _show_source(self, source: LayerImage) -> None:
        if self.data.image.layer in source.layers:
            self.data.show_source(source)
            self.part.show_source(source)

    def _on_selection(self, event: Any = None) -> None:
        """The panel follows the layer list. A drawing or labels leave it as it is."""
        layer = self._viewer.layers.selection.active
        if not isinstance(layer, Layer):
            return
        if result := RESULTS.get(layer):
            there = [it for it in result.source.layers if it in self.data.image.layers]
            if there and self.data.image.layer not in there:
                self.data.image.select(there[0])
            self._select(result.picture)
        elif not self.data.is_picking_repeats:
            self.data.image.select(layer)

    def _select(self, result: Result | None) -> None:
        self.result = result
        if result and result.is_final:
            self._show_source(result.source)
            self._advisor.explained = self._request()
            self._advisor.show_findings(result)
            self._advisor.wake()
        self._enable()

    def _on_choice(self) -> None:
        layer = self.data.layer
        if layer is not self._chosen:
            self._chosen = layer
            self._on_image(layer)
        self._enable()
        self._advisor.follow_choice()

    def _on_image(self, layer: Layer | None) -> None:
        """Its latest result comes with it. A layer that may be derived leaves ours in view."""
        if self.result and layer in self.result.source.layers:
            self._select(self.result)
            return
        if not self.worker.is_busy and not self.status.error.text():
            self.status.show_status(StatusLine(""))
        self.part.show_source(None)
        if not self.method.held:  # What is noise in one image may be the specimen of the next.
            self.settings.show_readings({})
        self._advisor.forget_image()
        results = (RESULTS[it] for it in reversed(self.canvas.layers()))
        own = next((it for it in results if it.is_picture and layer in it.source.layers), None)
        if own or layer is None or is_opened(layer):
            self._select(own)

    def _on_worker(self) -> None:
        if not self.worker.is_busy:
            self._drop_preview()  # Its run failed, or was stopped before there was a model.
        if self.worker.is_idle:
            self._on_choice()
            if self._advisor.is_idle:
                self._advisor.wake()
        self._enable()

    def _on_failure(self, message: str) -> None:
        if self.worker.is_busy:
            self.status.show_error(message)
            if self.findings.fold.isHidden():
                self.findings.say("")
        else:  # A check that ran by itself.
            self.findings.say(message, WARNING)

    def _on_filling_failure(self, event: Any) -> None:
        self.status.show_error(in_words(event.error))

    def _on_closed(self) -> None:
        """Results stay, but nothing that only the panel could switch off."""
        self._drop_preview()
        self._select(None)
        self.canvas.wipe.enable(False)

    def _drop_preview(self) -> None:
        preview, self._preview = self._preview, None
        if preview and not preview.is_final:
            self.canvas.remove(preview)
        elif preview:  # It was finished, but its task was abandoned before it could say so.
            self.canvas.show(preview)

    def _on_removed(self, event: Any) -> None:
        layer, preview = event.value, self._preview
        is_gone = preview and not self.canvas.layers(preview)
        if preview and (layer in preview.source.layers or is_gone):
            self.status.show_status(StatusLine("Stopped, because the layer was removed."))
            self.worker.abandon()
            self._preview = None
            # Not now: napari may be in the midst of removing other layers.
            QTimer.singleShot(0, partial(self.canvas.remove, preview))
        if (
            self.result
            and RESULTS.get(layer) is self.result
            and not self.canvas.layers(self.result)
        ):
            self.result = None
            if not self.worker.is_busy:
                self._advisor.explained = None
            self._on_image(self.data.image.layer)
            self._on_choice()

    def _enable(self) -> None:
        is_free, has_image = not self.worker.is_busy, self.data.image.layer is not None
        for box in self.data, self.offer, self.readings, self._options, self.method:
            box.setEnabled(is_free)
        for starter in self.denoise_button, self.light:
            starter.setEnabled(is_free and has_image)
        self.stop_button.setVisible(not is_free)
        self.compare.setEnabled(has_image)
        self.settings.training.setEnabled(self.method.held is None)
        self.export.setEnabled(bool(self.result and self.result.is_final and self.result.model))
        self.results.show_result(self.result, is_free)
