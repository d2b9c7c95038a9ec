"""The main panel: it hands the user's choices to a `Session`, and shows what comes back."""

from functools import partial
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QMenu, QPushButton, QWidget

from napari_hush.data.image import Image
from napari_hush.gui import opening
from napari_hush.gui.actions import FileActions
from napari_hush.gui.canvas import RESULTS, Canvas
from napari_hush.gui.compare_window import CompareWindow
from napari_hush.gui.data_box import DataBox
from napari_hush.gui.findings_box import FindingsBox, VerdictBox
from napari_hush.gui.parts import (
    WARNING,
    Combo,
    Fold,
    StatusBox,
    button,
    column,
    fill_scrolling,
    main_buttons,
    row,
)
from napari_hush.gui.plots import CurvesBox
from napari_hush.gui.results import Finished
from napari_hush.gui.session import Request, Session, warm_up
from napari_hush.gui.settings_box import MethodBox, PathEdit, SettingsBox
from napari_hush.gui.sources import LayerImage
from napari_hush.gui.updates import Checked, Compared, Curves, Device, Preview, StatusLine
from napari_hush.gui.worker import Task, Worker

_CHECK_DELAY_MS = 250
_WELCOME = "Open an image, or try File > Open Sample > Hush. Then press Denoise."
_LAYERS = {
    "Removed noise": ("removed noise", "Input minus result. It should show no specimen."),
    "Uncertainty": ("uncertainty", "The truth lies this close to the result 9 times in 10."),
    "Noise map": ("noise map", "The estimated size of each pixel's noise."),
    "Merge repeats": ("merged", "One denoised image that uses all the repeats."),
}


class Panel(QWidget):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari's proxy wraps each layer anew, and layers are told apart by identity here.
        self._viewer = viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.session, self._canvas = Session(), Canvas(viewer)
        self.worker = Worker(self, self._show)
        self._source: LayerImage | None = None
        self._requested: Request | None = None
        self._other_series: list[Image] = []
        self._check_timer = QTimer(self)
        self._check_timer.setSingleShot(True)
        self._build()

        self._check_timer.timeout.connect(self._check)
        for box in self.data, self.method, self.settings:
            box.changed.connect(self._on_choice)
        self.data.wants_files.connect(self.files.open_repeats)
        self.series.activated.connect(self._open_series)
        self.worker.changed.connect(self._on_worker)
        self.worker.failed.connect(self._on_failure)
        self.worker.closed.connect(self._canvas.remove_previews)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.layers.selection.events.active.connect(self._enable)
        for event in "point", "order", "ndisplay":
            getattr(viewer.dims.events, event).connect(self._note_view)
        self._on_choice()

    def _build(self) -> None:
        session, start = self.session, self._start
        self.large_results = PathEdit("d", "beside the image")
        self.settings = SettingsBox({"Large results": self.large_results})
        self.files = files = FileActions(self, self._viewer, session, self.settings, start)
        opener, menu = QPushButton("Open"), QMenu(self)
        menu.addAction("Files…", files.open_files)
        menu.addAction("OME-Zarr or folder of planes…", files.open_folder)
        opener.setMenu(menu)
        opener.setMinimumWidth(60)
        self.data, self.method = DataBox(self._viewer, opener), MethodBox(self._viewer)
        self.series = Combo()
        self.status, self.curves, self.verdict = StatusBox(), CurvesBox(), VerdictBox()
        self.findings = FindingsBox(self.data.name_repeats)
        denoise, stop = main_buttons("Denoise", self.denoise, self.worker.stop)
        more = row(
            button("Train more", self._train_more, "Goes on training the same model."),
            button("Apply model", self._apply, "Denoises the chosen image, without training."),
            button("Compare", self._compare, "Runs each method that suits the data."),
        )
        *maps, merge = (
            button(text, partial(start, partial(session.derive, kind)), tip)
            for text, (kind, tip) in _LAYERS.items()
        )
        saving = (
            button("Save result…", files.save_result, "Saves the selected result, calibrated."),
            button("Save report…", files.save_report, "A web page with a methods paragraph."),
        )
        self._inputs = column(self.data, self.series, self.method)
        self._outputs = column(row(*maps), row(merge, *saving))
        self.aftermath = column(self.verdict, self._outputs, self.curves)
        self.model_fold = Fold(
            "Model file",
            row(button("Save model…", files.save_model), button("Load model…", files.load_model)),
            button("Export to bioimage.io…", files.export_model),
        )
        self.settings_fold = Fold("Expert settings", self.settings)
        fill_scrolling(
            self,
            *(self._inputs, column(row(denoise, stop), more), self.status),
            *(self.aftermath, self.findings),
            column(self.model_fold, self.settings_fold),
        )
        self.buttons = {it.text(): it for it in self.findChildren(QPushButton)}
        self.series.hide()

    def denoise(self) -> None:
        request = self._request()
        self._start(partial(self.session.denoise, request))
        self._requested = request

    def _train_more(self) -> None:
        self._source = self.session.trained_on
        self._start(partial(self.session.train_more, self.settings.options()["steps"]))

    def _apply(self) -> None:
        self._start(partial(self.session.apply, self.data.choice()))

    def _compare(self) -> None:
        self._start(partial(self.session.compare, self._request()))

    def _use(self, layer: Layer, method: str) -> None:
        if layer in self.data.image.layers and not self.worker.is_busy:
            self.data.image.select(layer)
            self.method.method.choose(method)
            self.denoise()

    def _open_series(self, index: int) -> None:
        image, others = self._other_series[index], self._other_series
        self._start(lambda _: opening.open_series(image, others))

    def _request(self) -> Request:
        return Request(self.data.choice(), {**self.method.options(), **self.settings.options()})

    def _start(self, task: Task) -> None:
        if self.worker.is_busy:
            return
        if not self.worker.is_idle:
            self._requested = None  # Its check is cut short.
        self.session.folder = self.large_results.path
        self._note_view()
        self.status.show_status(StatusLine("Starting", 0))
        self.worker.start(task)

    def _on_choice(self) -> None:
        self._enable()
        request = self._request()
        if not self.worker.is_busy and request != self._requested:
            self.worker.abandon()
            self._requested = None
            self.findings.say("Checking the data…" if request.choice.layers else _WELCOME)
            self._check_timer.start(_CHECK_DELAY_MS)

    def _check(self) -> None:
        request = self._request()
        if self.worker.is_busy or self.worker.is_closed or request == self._requested:
            return
        self._requested = request
        check = partial(self.session.check, request)
        self.worker.start(check if request.choice.layers else lambda _: warm_up(), gives_way=True)

    def _show(self, update: Any) -> None:
        match update:
            case StatusLine():
                self.status.show_status(update)
                self._note_view()  # She may have zoomed or moved.
            case Device():
                self.status.show_device(update)
            case LayerImage():
                self._source = update
                self._note_view()
                self.data.show_source(update)
                if self.session.result and self.aftermath.isHidden():
                    self.status.text.say("")
            case Checked():
                self.findings.show_checked(update)
            case Curves():
                self.curves.show_curves(update)
            case Preview():
                self._canvas.show_preview(update)
            case Finished():
                self._canvas.show_result(update)
            case Compared():
                self.comparison = CompareWindow(self, update, partial(self._use, update.layer))
                self.comparison.show()
            case opening.Opened():
                self._show_opened(update)

    def _show_opened(self, opened: opening.Opened) -> None:
        self.status.show_status(StatusLine(""))
        opened.add_to(self._viewer)
        self._other_series = others = opened.other_series
        self.series.clear()
        self.series.setPlaceholderText(f"{len(others)} more series: choose one to open")
        self.series.addItems([f"{it.name} ({' x '.join(map(str, it.shape))})" for it in others])
        self.series.setVisible(bool(others))

    def _note_view(self, event: Any = None) -> None:
        source = self._source
        is_there = source and self._is_in_viewer(source)
        self.session.view = self._canvas.view(source) if source and is_there else None

    def _is_in_viewer(self, source: LayerImage | None) -> bool:
        return source is not None and all(it in self._viewer.layers for it in source.layers)

    def _on_worker(self) -> None:
        if self.worker.is_idle:
            self._on_choice()
        else:
            self._enable()

    def _on_failure(self, message: str) -> None:
        if not self.worker.is_busy:  # A check that ran by itself.
            self.findings.say(message, WARNING)
            return
        if self.findings.method.isHidden():
            self.findings.say("")
        self._canvas.remove_previews()
        self.status.show_error(message)

    def _on_removed(self, event: Any) -> None:
        if self._source and event.value in self._source.layers:
            if self.worker.is_busy:
                self.status.show_status(
                    StatusLine("Stopped, because the image's layer was removed.")
                )
            self.worker.abandon()
            self._source = None
            # Not now: napari may be in the midst of removing other layers.
            QTimer.singleShot(0, self._canvas.remove_previews)
        self._enable()

    def _enable(self, event: Any = None) -> None:
        session, is_free = self.session, not self.worker.is_busy
        has_image = self.data.image.layer is not None
        result, trained_on = session.result, session.trained_on
        has_result = result and self._is_in_viewer(result.source)
        is_possible = {
            "Denoise": has_image,
            "Compare": has_image,
            "Apply model": has_image and session.model,
            "Train more": session.can_train_more and self._is_in_viewer(trained_on),
            **dict.fromkeys(_LAYERS, has_result),
            "Merge repeats": has_result and session.can_merge,
            "Save result…": self.files.result_to_save(),
            "Save report…": session.training,
            "Save model…": session.model,
            "Export to bioimage.io…": session.model,
            "Load model…": True,
        }
        for text, needed in is_possible.items():
            self.buttons[text].setEnabled(is_free and bool(needed))
        self.buttons["Stop"].setEnabled(not is_free)
        for box in self._inputs, self.settings, self.findings.offer:
            box.setEnabled(is_free)
        self._outputs.setVisible(bool(is_possible["Save result…"] or (is_free and trained_on)))
        is_chosen = trained_on is None or self.data.image.layer in trained_on.layers
        other = None if is_chosen or trained_on is None else trained_on.image.name
        self.verdict.show_verdict(session.verdict, other)
        # The last run must not push the findings about a new image off the screen.
        is_shown = result and self.data.image.layer in result.source.layers
        is_selected = self._viewer.layers.selection.active in set(RESULTS)
        self.aftermath.setVisible(bool(is_chosen or is_shown or is_selected or not is_free))
