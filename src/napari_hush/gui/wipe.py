"""Comparing with the raw image: a line to drag across the canvas, and a key to flip. No Qt."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as Layer
from napari.utils.events import EmitterGroup

from napari_hush.gui import view
from napari_hush.gui.live import Cut

FLIP_KEY = "H"
# In pixels of the screen.
_LINE_WIDTH = 2
_GRIP = 16


class Wipe:
    """It changes only what is drawn, in every result of a viewer, and never a layer's data."""

    def __init__(self, viewer: ViewerModel, redraw: Callable[[], None]) -> None:
        self._viewer, self._redraw = viewer, redraw
        self.events = EmitterGroup(self, changed=None)
        self.is_flipped = False
        self.position: float | None = None
        """Of the line, in the world, along the axis that runs across the screen."""
        viewer.mouse_drag_callbacks.append(self._on_drag)
        view.camera(viewer).events.zoom.connect(self._on_zoom)
        viewer.dims.events.order.connect(self._on_turn)
        viewer.dims.events.ndisplay.connect(self._on_turn)
        with suppress(ValueError):  # The user has another use for the key.
            viewer.bind_key(FLIP_KEY, lambda _: self.flip(not self.is_flipped))

    def flip(self, is_flipped: bool) -> None:
        self.is_flipped = is_flipped
        self._announce()

    def show_denoised(self) -> None:
        if self.is_flipped:
            self.flip(False)

    def enable(self, is_on: bool) -> None:
        """The line starts in the middle of the screen."""
        self.position = float(view.centre(self._viewer)[self._across]) if is_on else None
        self.flip(False)

    def cut(self, layer: Layer) -> Cut | None:
        dims = self._viewer.dims
        dimension = self._across - dims.ndim + layer.ndim
        if self.is_flipped:
            return Cut(0, math.inf)
        if self.position is None or dimension < 0:
            return None
        point = view.centre(self._viewer)
        point[self._across] = self.position
        position = math.ceil(layer.world_to_data(point)[dimension])
        if dims.ndisplay == 3:  # There the line would be a wall.
            return Cut(dimension, position)
        pixel = view.camera(self._viewer).zoom * abs(layer.extent.step[dimension])
        return Cut(dimension, position, math.ceil(_LINE_WIDTH / pixel), layer.contrast_limits[1])

    @property
    def _across(self) -> int:
        return self._viewer.dims.displayed[-1]

    def _announce(self) -> None:
        self._redraw()
        self.events.changed()

    def _on_zoom(self, event: Any) -> None:
        if self.position is not None:
            self._redraw()

    def _on_turn(self, event: Any) -> None:
        if self.position is not None:
            extent = self._viewer.dims.range[self._across]
            self.position = (extent[0] + extent[1]) / 2
            self._redraw()

    def _on_drag(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        """Away from the line, and while a tool is drawing, the mouse does what it always does."""
        camera = view.camera(self._viewer)
        if self.position is None or self.is_flipped or not camera.mouse_pan:
            return
        if abs(self._under_mouse(event) - self.position) * camera.zoom > _GRIP:
            return
        camera.mouse_pan = False
        try:
            yield
            while event.type == "mouse_move":
                self.position = self._under_mouse(event)
                self._redraw()
                yield
        finally:
            camera.mouse_pan = True

    def _under_mouse(self, event: Any) -> float:
        point = np.array(event.position, float)
        if self._viewer.dims.ndisplay == 3:  # Follow the ray to the depth of the view's centre.
            ray = np.array(event.view_direction, float)
            point += ray * ((view.centre(self._viewer) - point) @ ray) / (ray @ ray)
        return float(point[self._across])
