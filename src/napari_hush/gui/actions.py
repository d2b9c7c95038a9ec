"""The panel's buttons that need a file dialog."""

from collections.abc import Callable
from pathlib import Path

from napari.components import ViewerModel
from qtpy.QtWidgets import QFileDialog, QWidget

from napari_hush.gui import opening, results
from napari_hush.gui.canvas import RESULTS
from napari_hush.gui.parts import ask_where_to_save
from napari_hush.gui.session import Session
from napari_hush.gui.settings_box import SettingsBox
from napari_hush.gui.worker import Task

IMAGE_KINDS = {".ome.tif": "OME-TIFF", ".tif": "ImageJ TIFF", ".ome.zarr": "OME-Zarr"}
MODEL_FILTER = "Models (*.safetensors)"


class FileActions:
    def __init__(
        self,
        parent: QWidget,
        viewer: ViewerModel,
        session: Session,
        settings: SettingsBox,
        start: Callable[[Task], None],
    ) -> None:
        self._parent, self._viewer, self._session = parent, viewer, session
        self._settings, self._start = settings, start
        self._folder: Path | None = None

    def open(self, paths: list[Path]) -> None:
        self._start(lambda _: opening.open_files(paths))

    def open_files(self) -> None:
        if paths := self._ask_for_files("Open images"):
            self.open(paths)

    def open_folder(self) -> None:
        title = "Open an OME-Zarr store, or a folder of numbered planes"
        if folder := QFileDialog.getExistingDirectory(self._parent, title, str(self._folder or "")):
            self.open([Path(folder)])

    def open_repeats(self) -> None:
        if paths := self._ask_for_files("Select every exposure of one scene"):
            self._start(lambda _: opening.open_repeats(paths))

    def load_model(self) -> None:
        start, device = str(self._folder or ""), self._settings.device.currentData()
        if path := QFileDialog.getOpenFileName(self._parent, "Load", start, MODEL_FILTER)[0]:
            self._start(lambda _: self._session.load_model(Path(path), device))

    def result_to_save(self) -> results.Result | None:
        """The selected layer's, or else the latest."""
        active = self._viewer.layers.selection.active
        return (active and RESULTS.get(active)) or self._session.result

    def save_result(self) -> None:
        result, source_type = self.result_to_save(), self._settings.source_type.isChecked()
        if result and (answer := self._ask_where(result.name, IMAGE_KINDS)):
            self._start(lambda stop: results.save(result, *answer, source_type, stop))

    def save_report(self) -> None:
        if answer := self._ask_where("denoising report", {".html": "Web page"}):
            self._start(lambda _: self._session.save_report(*answer))

    def save_model(self) -> None:
        if answer := self._ask_where("model", {".safetensors": "Model"}):
            self._start(lambda _: self._session.save_model(*answer))

    def export_model(self) -> None:
        if answer := self._ask_where("model", {".zip": "bioimage.io package"}):
            self._start(lambda _: self._session.export_model(*answer))

    def _ask_for_files(self, title: str) -> list[Path]:
        names, _ = QFileDialog.getOpenFileNames(self._parent, title, str(self._folder or ""))
        self._folder = Path(names[0]).parent if names else self._folder
        return [Path(name) for name in names]

    def _ask_where(self, name: str, kinds: dict[str, str]) -> tuple[Path, bool] | None:
        source = self._session.trained_on
        files = source.image.sources if source else ()
        folder = self._folder or (files[0].parent if files else Path.home())
        start = results.free_path(folder, name, next(iter(kinds)))
        if answer := ask_where_to_save(self._parent, start, kinds):
            self._folder = answer[0].parent
        return answer
