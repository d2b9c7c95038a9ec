"""The panel's buttons that need a file dialog."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_hush import io
from napari_hush.gui import opening, saving, session
from napari_hush.gui.figure import Figure
from napari_hush.gui.parts import ask_where_to_save
from napari_hush.gui.results import Result
from napari_hush.gui.saving import IMAGE_KINDS
from napari_hush.gui.settings_box import SettingsBox
from napari_hush.gui.updates import StatusLine
from napari_hush.gui.worker import Task

if TYPE_CHECKING:
    from napari_hush.gui.measurement import Measured

MODEL_FILTER = "Models (*.safetensors)"


class FileActions:
    def __init__(
        self,
        parent: QWidget,
        settings: SettingsBox,
        start: Callable[[Task], None],
        selected: Callable[[], Result | None],
    ) -> None:
        self._parent, self._selected = parent, selected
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
            self._start(
                lambda _: opening.open_repeats([it for path in paths for it in io.read_all(path)])
            )

    def load_model(self) -> None:
        start, device = str(self._folder or ""), self._settings.device.currentData()
        if path := QFileDialog.getOpenFileName(self._parent, "Load", start, MODEL_FILTER)[0]:
            self._start(lambda _: session.load_model(Path(path), device))

    def save_result(self) -> None:
        result, source_type = self._selected(), self._settings.source_type.isChecked()
        if result and (answer := self._ask_where(result.name, IMAGE_KINDS)):
            self._start(lambda stop: saving.save(result, *answer, source_type, stop))

    def save_report(self) -> None:
        result = self._selected()
        if result and (answer := self._ask_where(f"{result.name} report", {".html": "Web page"})):
            self._start(lambda _: session.save_report(result, *answer))

    def save_figure(self, figure: Figure) -> None:
        if answer := self._ask_where(f"{figure.result.name} figure", {".png": "Picture"}):
            self._start(lambda _: figure.save(*answer))

    def export_table(self, measured: "Measured") -> None:
        image = measured.result.source.image

        def export(path: Path, overwrite: bool) -> Iterator[StatusLine]:
            io.check_output(path, overwrite, protect=image.sources)
            io.write_text(path, measured.as_csv(), overwrite)
            yield StatusLine(f"Saved {path}")

        name = f"{image.name} {'profile' if measured.is_profile else 'measurements'}"
        if answer := self._ask_where(name, {".csv": "Table"}):
            self._start(lambda _: export(*answer))

    def save_model(self) -> None:
        result, kinds = self._selected(), {".safetensors": "Model and settings"}
        if result and (model := result.model) and (answer := self._ask_where("model", kinds)):
            preset = replace(result.preset, source_type=self._settings.source_type.isChecked())
            self._start(lambda _: session.save_model(model, preset, *answer))

    def export_model(self) -> None:
        result, kinds = self._selected(), {".zip": "bioimage.io package"}
        if result and (model := result.model) and (answer := self._ask_where("model", kinds)):
            self._start(lambda _: session.export_model(model, *answer))

    def _ask_for_files(self, title: str) -> list[Path]:
        names, _ = QFileDialog.getOpenFileNames(self._parent, title, str(self._folder or ""))
        self._folder = Path(names[0]).parent if names else self._folder
        return [Path(name) for name in names]

    def _ask_where(self, name: str, kinds: dict[str, str]) -> tuple[Path, bool] | None:
        result = self._selected()
        folder = self._folder or (saving.home_of(result.noisy) if result else Path.home())
        start = saving.free_path(folder, name, next(iter(kinds)))
        if answer := ask_where_to_save(self._parent, start, kinds):
            self._folder = answer[0].parent
        return answer
