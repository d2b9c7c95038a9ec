"""Limiting training to a drawn region, or to a range of frames."""

from contextlib import suppress
from typing import Any

from napari.components import ViewerModel
from napari.layers import Shapes
from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtWidgets import QLabel, QSpinBox, QWidget

from napari_hush.errors import HushError
from napari_hush.gui.data_box import LayerCombo
from napari_hush.gui.outlines import Outlines, add_drawing
from napari_hush.gui.parts import button, field, fill
from napari_hush.gui.sources import LayerImage


class PartBox(QWidget):
    """The whole image is denoised, whatever part the model learns from."""

    changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self._source: LayerImage | None = None
        self._axis = ""
        self.region = LayerCombo(viewer, "The whole image", (Shapes,))
        self.draw = button("Draw", self._draw, "Draw a rectangle around the part to learn from.")
        self.first, self.last = QSpinBox(), QSpinBox()
        self._range = field("From", self.first, QLabel("to"), self.last)
        fill(self, field("Train on", self.region, self.draw), self._range)
        self.region.currentIndexChanged.connect(self._on_region)
        for box in self.first, self.last:
            box.setKeyboardTracking(False)
            box.valueChanged.connect(lambda: self.changed.emit())
        self.show_source(None)

    def show_source(self, source: LayerImage | None) -> None:
        """Another image starts out whole."""
        before, self._source = self._source, source
        self.draw.setEnabled(source is not None)
        if (
            source
            and before
            and (source.layers, source.image.axes, source.image.shape)
            == (before.layers, before.image.axes, before.image.shape)
        ):
            return
        image = source and source.image
        stacked = [it for it in "TZ" if image and image.size(it) > 1 and it not in image.plane_axes]
        self._axis = stacked[0] if stacked else ""
        self._range.setVisible(bool(stacked))
        for box in self.first, self.last:
            box.setPrefix("slice " if self._axis == "Z" else "frame ")
        last = image.size(self._axis) - 1 if image and stacked else 0
        for box, value in (self.first, 0), (self.last, last):
            with QSignalBlocker(box):
                box.setRange(0, last)
                box.setValue(value)
        with QSignalBlocker(self.region):
            self.region.setCurrentIndex(0)

    def spans(self) -> dict[str, tuple[int, int]]:
        layer, source = self.region.layer, self._source
        spans = {}
        with suppress(HushError):  # Shapes that cannot lie on the image limit nothing.
            spans = Outlines.of(layer, source).bounds() if layer and source else {}
        first, last = sorted([self.first.value(), self.last.value()])
        if (first, last) != (0, self.last.maximum()):
            spans[self._axis] = first, last + 1
        return spans

    def _draw(self) -> None:
        assert self._source
        layer = self.region.layer or add_drawing(self._viewer, self._source, "train here", "cyan")
        self.region.select(layer)
        self._viewer.layers.selection.active = layer
        layer.mode = "add_rectangle"

    def _on_region(self) -> None:
        if layer := self.region.layer:
            layer.events.data.connect(self._on_edit)
        self.changed.emit()

    def _on_edit(self, event: Any) -> None:
        self.changed.emit()
