"""The main panel: it hands the user's choices to a `Session`, and shows what comes back."""

from collections.abc import Callable, Iterable
from functools import partial
from threading import Event
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from napari_hush.errors import HushError
from napari_hush.gui import offers, opening, view
from napari_hush.gui.actions import FileActions
from napari_hush.gui.canvas import Canvas
from napari_hush.gui.compare_window import CompareWindow
from napari_hush.gui.data_box import DataBox
from napari_hush.gui.findings_box import FindingsBox, ReadingsOffer, RepeatsOffer
from napari_hush.gui.part_box import PartBox
from napari_hush.gui.parts import (
    MUTED,
    WARNING,
    Fold,
    Menu,
    StatusBox,
    Text,
    button,
    column,
    fill_scrolling,
    main_buttons,
    row,
)
from napari_hush.gui.result_box import ResultBox
from napari_hush.gui.results import DENOISED, MERGED, RESULTS, Result
from napari_hush.gui.session import Request, Session, assess, warm_up
from napari_hush.gui.settings_box import MethodBox, SettingsBox
from napari_hush.gui.sources import LayerImage, Origin
from napari_hush.gui.updates import (
    Assessed,
    Checked,
    Compared,
    Curves,
    Device,
    Readings,
    SameScene,
    Shown,
    StatusLine,
)
from napari_hush.gui.worker import Task, Worker, in_words

_CHECK_DELAY_MS = 250
"""After the last change of a choice, so that each keystroke does not start the checks."""
_WELCOME = "Drop an image on napari, or try File > Open Sample > Hush. Then press Denoise."


class Panel(QWidget):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari's proxy wraps each layer anew, and layers are told apart by identity here.
        self._viewer = viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.session, self.canvas = Session(), Canvas.of(viewer)
        self.worker = Worker(self, self._show)
        self.result: Result | None = None
        """The one that the panel shows, and that its buttons act on."""
        self._preview: Result | None = None
        self._chosen: Layer | None = None
        self._explained: Request | None = None
        """What the findings on show, or those being sought, are about."""
        self._asked: set[str] = set()
        """What the checks could not decide about the chosen image, and she has been shown."""
        self._idle_timer = QTimer(self)
        self._idle_timer.setSingleShot(True)
        self._build()

        self._idle_timer.timeout.connect(self._when_idle)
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

    def _build(self) -> None:
        viewer, self.settings = self._viewer, SettingsBox({})
        self.files = files = FileActions(
            self, self.session, self.settings, self._start, lambda: self.result
        )
        opener = Menu("Open")
        opener.add("Files…", files.open_files)
        opener.add("OME-Zarr or folder of planes…", files.open_folder)
        self.data, self.method, self.part = (
            DataBox(viewer, opener),
            MethodBox(viewer),
            PartBox(viewer),
        )
        self.offer, self.status, self.findings = RepeatsOffer(), StatusBox(), FindingsBox()
        self.denoise_button, self.stop_button = main_buttons(
            "Denoise", self.denoise, self.worker.stop
        )
        self.readings = ReadingsOffer(self._read_as)
        self.results = ResultBox(viewer, files, self._start, self._train_more)
        self.compare = button("Compare methods", self._compare, "Runs each that suits the data.")
        self.model_name = Text(colour=MUTED)
        self.apply_model = button(
            "Apply model", self._apply, "Denoises the chosen image, without training."
        )
        self.load_model = button("Load…", files.load_model)
        self.save_model = button("Save…", files.save_model)
        self.export_model = button("Export to bioimage.io…", files.export_model)
        self._options = column(self.method, self.compare, self.part, self.settings)
        self._models = column(
            self.model_name,
            row(self.apply_model, self.load_model, self.save_model),
            self.export_model,
        )
        self.options_fold = Fold("Method and settings", self._options, self.status.device)
        self.model_fold = Fold("Use a model again", self._models)
        fill_scrolling(
            self,
            *(self.data, self.offer, row(self.denoise_button, self.stop_button), self.status),
            *(
                self.results,
                self.readings,
                column(self.findings, self.options_fold, self.model_fold),
            ),
        )

    @property
    def is_idle(self) -> bool:
        """Whether all that follows by itself has happened too."""
        is_waiting = self._idle_timer.isActive() or not self.results.measure.is_idle
        return self.worker.is_idle and self.canvas.is_idle and not is_waiting

    def denoise(self) -> None:
        request = self._request()
        self._run(partial(self.session.denoise, request))
        self._explained = request

    def _apply(self) -> None:
        self._run(self.session.apply)

    def _train_more(self) -> None:
        assert self.result
        earlier, steps = self.result.picture, self.settings.options()["steps"]
        result = Result.awaited(earlier.source, earlier.kind == MERGED)
        self._start(partial(self.session.train_more, earlier, result, steps), result)

    def _run(self, task: Callable[[Result, Event], Iterable[Any]]) -> None:
        """Start a task that makes a result of the chosen image. Repeats are merged."""
        try:
            source = self.session.open(self.data.choice())
        except HushError as error:
            self.status.show_error(str(error))
        else:
            result = Result.awaited(source, merge=source.image.size("R") > 1)
            self._start(partial(task, result), result)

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

    def _use(self, layer: Layer, method: str) -> None:
        if layer in self.data.image.layers and not self.worker.is_busy:
            self.data.image.select(layer)
            self.method.method.choose(method)
            self.denoise()

    def _read_as(self, topic: str, reading: str) -> None:
        self.method.readings[topic].choose(reading)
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
        if not self.worker.is_idle and self.result is None:
            self._explained = None  # Its check is cut short.
        if self.readings.isHidden():
            self._asked.clear()  # So may its pictures be.
        self.status.show_status(StatusLine("Starting", 0))
        self.worker.start(task)
        if result:
            self.offer.hide()
            self._show(Shown(result))

    def _show(self, update: Any) -> None:
        match update:
            case StatusLine():
                self.status.show_status(update)
            case Device():
                self.status.show_device(update)
            case LayerImage():
                self._show_source(update)
            case Checked() | Curves() if self._preview and self._preview is not self.result:
                pass  # She has turned to something else meanwhile.
            case Checked():
                self.findings.show_report(update.report)
                if (axis := update.report.offered_repeat_axis) and not self.worker.is_busy:
                    self.offer.for_axis(axis, partial(self.data.name_repeats, axis))
            case SameScene(sources):
                self.offer.for_files(len(sources), partial(self._open_as_repeats, sources))
            case Readings():
                self.readings.show_readings(update)
            case Curves():
                self.results.curves.show_curves(update)
            case Shown():
                self._show_result(update)
            case Assessed(result):
                self.canvas.show(result)
                if (
                    self.result
                    and self.result.picture is result
                    and self._explained == self._request()
                ):
                    self._show_findings(result)
                self._enable()
            case Compared():
                self.comparison = CompareWindow(self, update, partial(self._use, update.layer))
                self.comparison.show()
            case opening.Opened():
                self.status.show_status(StatusLine(""))
                update.add_to(self._viewer)

    def _show_result(self, shown: Shown) -> None:
        result = shown.result
        if self._preview is not result:
            self._drop_preview()
        self._preview = None if result.is_final else result
        self.canvas.show(result, shown.contrasts)
        if result.is_final and result.is_picture and result.trained_on:
            self.session.model, self.session.model_name = result.model, result.name
        if self.result is result:
            self._select(result)

    def _show_source(self, source: LayerImage) -> None:
        if self.data.image.layer in source.layers:
            self.data.show_source(source)
            self.part.show_source(source)

    def _on_selection(self, event: Any) -> None:
        """The panel follows the layer list. A drawing or labels leave it as it is."""
        layer = self._viewer.layers.selection.active
        if not isinstance(layer, Layer):
            return
        if result := RESULTS.get(layer):
            there = [it for it in result.source.layers if it in self.data.image.layers]
            if there and self.data.image.layer not in there:
                self.data.image.select(there[0])
            self._select(result)
        elif not self.data.is_picking_repeats:
            self.data.image.select(layer)

    def _select(self, result: Result | None) -> None:
        self.result = result
        picture = result and result.picture
        if picture and picture.is_final:
            self._show_source(picture.source)
            self._explained = self._request()
            self._show_findings(picture)
            # Choosing an image to apply a model to must not change that model.
            if picture.trained_on and self._viewer.layers.selection.active in self.canvas.layers(
                result
            ):
                self.session.model, self.session.model_name = picture.model, picture.name
            self._idle_timer.start(0)
        self._enable()

    def _show_findings(self, picture: Result) -> None:
        if picture.trained_on and not picture.part:
            self.findings.show_report(picture.trained_on)
        elif picture.verdict:
            how = "part of this image" if picture.trained_on else "another image"
            self.findings.show_report(picture.verdict.report, f"The model was trained on {how}.")
        else:
            self.findings.say("")

    def _on_choice(self) -> None:
        layer = self.data.layer
        if layer is not self._chosen:
            self._chosen = layer
            self._on_image(layer)
        self._enable()
        request = self._request()
        if not self.worker.is_busy and request != self._explained:
            self.worker.abandon()
            self._explained = None
            self.offer.hide()
            self.findings.say("Checking the data…" if request.choice.layers else _WELCOME)
            self._idle_timer.start(_CHECK_DELAY_MS)

    def _on_image(self, layer: Layer | None) -> None:
        """The latest result of that image comes with it."""
        if self.result and layer in self.result.source.layers:
            self._select(self.result)
            return
        if not self.worker.is_busy and not self.status.error.text():
            self.status.show_status(StatusLine(""))
        self.part.show_source(None)
        self.method.forget_readings()
        self.readings.hide()
        self._asked.clear()
        self.findings.say("")
        self.offer.hide()
        results = (RESULTS[it] for it in reversed(self.canvas.layers()))
        own = (it for it in results if it.kind in (DENOISED, MERGED) and layer in it.source.layers)
        self._select(next(own, None))

    def _when_idle(self) -> None:
        """The verdict on the result, or the checks of the chosen image. Any button cuts in."""
        if not self.worker.is_idle or self.worker.is_closed:
            return
        picture, request = self.result and self.result.picture, self._request()
        if picture and picture.is_final and not (picture.verdict or picture.failure):
            self.worker.start(partial(assess, picture), gives_way=True)
        elif request != self._explained:
            self._explained = request
            check = partial(self.session.look_around, request, self.data.other_files())
            self.worker.start(
                check if request.choice.layers else lambda _: warm_up(), gives_way=True
            )

        elif (report := self.findings.report) and set(report.undecided[:1]) - self._asked:
            self._asked.add(report.undecided[0])
            source = self.session.open(request.choice)
            self.worker.start(
                partial(offers.readings, source, report, request.options), gives_way=True
            )

    def _on_worker(self) -> None:
        if not self.worker.is_busy:
            self._drop_preview()  # Its run failed, or was stopped before there was a model.
        if self.worker.is_idle:
            self._on_choice()
            if not self._idle_timer.isActive():
                self._idle_timer.start(0)
        self._enable()

    def _on_failure(self, message: str) -> None:
        if self.worker.is_busy:
            self.status.show_error(message)
            if self.findings.method.isHidden():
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
            self.result, self._explained = None, self._explained if self.worker.is_busy else None
            self._on_image(self.data.image.layer)
            self._on_choice()

    def _enable(self) -> None:
        is_free, model = not self.worker.is_busy, self.session.model
        has_image = self.data.image.layer is not None
        for box in self.data, self.offer, self.readings, self._options, self._models:
            box.setEnabled(is_free)
        self.denoise_button.setEnabled(is_free and has_image)
        self.stop_button.setVisible(not is_free)
        self.compare.setEnabled(has_image)
        self.apply_model.setEnabled(has_image and model is not None)
        self.save_model.setEnabled(model is not None)
        self.export_model.setEnabled(model is not None)
        self.model_name.say(f"The model of {self.session.model_name}" if model else "")
        self.results.show_result(self.result, is_free)
