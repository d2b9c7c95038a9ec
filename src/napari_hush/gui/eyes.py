"""Which of a raw layer and its results is visible. No Qt.

An opaque result simply covers its source. With additive blending, or in 3D, napari would show the
sum of both, so there they take turns: opening one's eye closes the others', and closing a result's
eye, or deleting it, brings back what it replaced.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as Layer

from napari_hush.gui import view


class Eyes:
    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._beneath: WeakKeyDictionary[Layer, list[Layer]] = WeakKeyDictionary()
        self._is_switching = False
        viewer.dims.events.ndisplay.connect(self._on_display)
        viewer.layers.events.removed.connect(self._on_removed)

    def insert(self, layer: Layer, beneath: list[Layer]) -> None:
        """Just above its raw layers and their results, so it hides no other channel or drawing."""
        self._beneath[layer], layers = beneath, self._viewer.layers
        rivals = self._rivals(layer)
        layers.insert(max(map(layers.index, rivals), default=len(layers) - 1) + 1, layer)
        for member in layer, *beneath:
            member.events.visible.connect(self._on_visible)
        layer.events.blending.connect(self._on_display)
        # A covered layer would still read each frame from its file, and slow the scrolling.
        is_lazy = not isinstance(beneath[0].data, np.ndarray)
        if self._shows_through(layer) or layer.opacity < 1 or is_lazy:
            self._set_visible(rivals, False)

    def _rivals(self, layer: Layer) -> list[Layer]:
        """The other layers that show the same pixels, from the bottom up."""
        raw = set(self._beneath.get(layer, [layer]))
        others = (it for it in self._viewer.layers if it is not layer)
        return [it for it in others if raw & set(self._beneath.get(it, [it]))]

    def _shows_through(self, layer: Layer) -> bool:
        return layer.blending in ("additive", "minimum") or self._viewer.dims.ndisplay == 3

    def _on_visible(self, event: Any) -> None:
        layer, layers = event.source, self._viewer.layers
        if self._is_switching or layer not in layers or view.is_grid(self._viewer):
            return
        rivals = self._rivals(layer)
        if layer.visible and self._shows_through(layer):
            self._set_visible(rivals, False)
        elif not layer.visible and not any(it.visible for it in rivals):
            below = [it for it in rivals if layers.index(it) < layers.index(layer)]
            self._set_visible(below[-1:], True)

    def _on_removed(self, event: Any) -> None:
        rivals = self._rivals(event.value)
        if event.value.visible and not any(it.visible for it in rivals):
            self._set_visible(rivals[-1:], True)

    def _on_display(self, event: Any) -> None:
        for layer in reversed(self._viewer.layers):
            if layer in self._beneath and layer.visible and self._shows_through(layer):
                self._set_visible(self._rivals(layer), False)

    def _set_visible(self, layers: list[Layer], is_visible: bool) -> None:
        self._is_switching = True
        try:
            for layer in layers:
                if layer.visible != is_visible:
                    layer.visible = is_visible
        finally:
            self._is_switching = False
