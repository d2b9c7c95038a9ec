"""Sliding a flat layer of regions with the tissue, so that it shows what is measured. No Qt."""

from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Labels, Layer

from napari_hush.gui.sources import LayerImage
from napari_hush.measuring import Shifts


class Follower:
    def __init__(self) -> None:
        self._frames: WeakKeyDictionary[Layer, int] = WeakKeyDictionary()
        self._moved: tuple[Layer, np.ndarray] | None = None

    def slide(
        self, layer: Layer, source: LayerImage, shifts: Shifts, place: dict[str, int]
    ) -> None:
        """Labels belong to the still picture, and a drawing to the frame where it was begun."""
        under = source.layers[0]
        axes = source.layer_axes[: under.ndim][-layer.ndim :]
        if "T" in axes:
            return
        since = None if isinstance(layer, Labels) else self._frames.setdefault(layer, place["T"])
        pixels = dict(zip(source.image.plane_axes, shifts.at(place, since), strict=True))
        offset = np.array([pixels.get(axis, 0) for axis in axes]) * under.scale[-len(axes) :]
        if self._moved is None or self._moved[0] is not layer:
            self.rest()
            self._moved = layer, np.array(layer.translate)
        if not np.array_equal(layer.translate, translate := self._moved[1] + offset):
            layer.translate = translate

    def rest(self) -> None:
        """Put the layer back where the user had it."""
        moved, self._moved = self._moved, None
        if moved and not np.array_equal(moved[0].translate, moved[1]):
            moved[0].translate = moved[1]
