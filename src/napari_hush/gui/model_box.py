"""The model that is at hand: apply it to another image, load, save or export it."""

from collections.abc import Callable

from qtpy.QtWidgets import QWidget

from napari_hush.gui.actions import FileActions
from napari_hush.gui.parts import MUTED, Text, button, fill, row


class ModelBox(QWidget):
    def __init__(self, files: FileActions, apply: Callable[[], None]) -> None:
        super().__init__()
        self.name = Text(colour=MUTED)
        self.apply = button("Apply model", apply, "Denoises the chosen image, without training.")
        self.load = button("Load…", files.load_model)
        self.save = button("Save…", files.save_model)
        self.export = button("Export to bioimage.io…", files.export_model)
        fill(self, self.name, row(self.apply, self.load, self.save), self.export)

    def show_model(self, name: str | None, has_image: bool) -> None:
        """`name` is None if there is no model."""
        has_model = name is not None
        self.apply.setEnabled(has_model and has_image)
        self.save.setEnabled(has_model)
        self.export.setEnabled(has_model)
        self.name.say(f"The model of {name}" if has_model else "")
