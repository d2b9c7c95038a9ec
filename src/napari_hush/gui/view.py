"""What the viewer shows, in the terms of one layer's axes. No Qt."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer


def camera(viewer: ViewerModel) -> Any:
    return getattr(viewer, "scene", viewer).camera  # It moved in napari 0.9.


def is_grid(viewer: ViewerModel) -> bool:
    return bool(getattr(viewer, "canvas", viewer).grid.enabled)  # It moved in napari 0.9.


def screen_size(viewer: ViewerModel) -> np.ndarray:
    """The canvas's height and width, in the world's units."""
    pixels = viewer.canvas.size if hasattr(viewer, "canvas") else viewer._canvas_size  # As above.
    return np.array(pixels) / camera(viewer).zoom


def centre(viewer: ViewerModel) -> np.ndarray:
    """The world position of the middle of the screen, and of each slider."""
    point, displayed = np.array(viewer.dims.point, float), list(viewer.dims.displayed)
    point[displayed] = camera(viewer).center[-len(displayed) :]
    return point


def position(viewer: ViewerModel, layer: Layer, axes: str, point: Any = None) -> dict[str, int]:
    """The layer's pixel nearest to a world position, by default to the middle of the screen."""
    at = np.round(layer.world_to_data(centre(viewer) if point is None else point))
    return {
        axis: int(np.clip(index, 0, size - 1))
        for axis, index, size in zip(axes, at, layer.data.shape, strict=False)
    }


def turn_to_plane(viewer: ViewerModel, layer: Layer, axes: str) -> None:
    """Put height and width on the screen, and depth behind them."""
    named = dict(zip(range(viewer.dims.ndim - layer.ndim, viewer.dims.ndim), axes, strict=False))
    order = range(viewer.dims.ndim)
    viewer.dims.order = tuple(sorted(order, key=lambda it: "TZYX".find(named.get(it, "?"))))


def shown_axes(viewer: ViewerModel, layer: Layer, axes: str) -> str:
    """Those that are drawn whole: on screen, projected in a thick slice, or as RGB."""
    dims = viewer.dims
    return "".join(
        axis
        for dimension, axis in enumerate(axes, dims.ndim - layer.ndim)
        if dimension in dims.displayed or dimension >= dims.ndim or dims.thickness[dimension] > 0
    )
