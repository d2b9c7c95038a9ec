"""From shapes, points and labels layers to regions of an image's pixels. No Qt."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points, Shapes, Vectors
from skimage.draw import polygon

from napari_hush.data import Image
from napari_hush.errors import HushError
from napari_hush.gui.sources import LayerImage, pixels_of
from napari_hush.measuring import Region, labelled, planes

Place = tuple[tuple[str, int], ...]
"""The position along each axis, outside the plane, to which a region is tied."""

_TURN = np.linspace(0, 2 * np.pi, 64, endpoint=False)[:, None]
_LINES = "line", "path"


@dataclass(frozen=True)
class Outlines:
    """A copy of what a layer holds, in the coordinates of the image's layer, for a worker."""

    source: LayerImage
    axes: str
    """Those of the image along which the layer has a position."""
    areas: list[tuple[int, np.ndarray]]
    """Each one's index in its layer, and its corners."""
    line: tuple[np.ndarray, float] | None = None
    """The selected or latest shape's corners and width, if it is a line."""
    labels: Any = None

    @classmethod
    def of(cls, layer: Layer, source: LayerImage) -> "Outlines":
        under = source.layers[0]
        axes = source.layer_axes[: under.ndim][-layer.ndim :]
        if not set(source.image.plane_axes) <= set(axes):
            raise HushError("This layer has too few dimensions to lie on the image.")
        if isinstance(layer, Labels):
            return cls(source, axes, [], labels=pixels_of(layer))
        origin, *units = (
            under.world_to_data(layer.data_to_world(point))
            for point in np.eye(layer.ndim + 1, layer.ndim, -1)
        )
        matrix = np.array(units) - origin
        if isinstance(layer, Points):
            return cls(source, axes, list(_discs(layer, matrix, origin)))
        kinds, corners = layer.shape_type, [it @ matrix + origin for it in layer.data]
        areas = [
            (number, _ellipse(it) if kind == "ellipse" else it)
            for number, (kind, it) in enumerate(zip(kinds, corners, strict=True))
            if kind not in _LINES
        ]
        last = max(layer.selected_data, default=len(kinds) - 1)
        if not kinds or kinds[last] not in _LINES:
            return cls(source, axes, areas)
        width = layer.edge_width[last] * float(np.linalg.norm(matrix[-1]))
        return cls(source, axes, areas, (corners[last], width))

    def regions(self) -> tuple[dict[Place, list[Region]], int | None]:
        """Regions that all lie in one frame, repeat or channel are followed through every one.

        With them comes that frame, if there is one.
        """
        found: dict[Place, list[Region]] = {}
        for place, region in self._labelled() if self.labels is not None else self._drawn():
            found.setdefault(place, []).append(region)
        free = {axis for axis in "TRC" if len({dict(it).get(axis) for it in found}) == 1}
        merged: dict[Place, list[Region]] = {}
        for place, regions in found.items():
            merged.setdefault(tuple(it for it in place if it[0] not in free), []).extend(regions)
        return merged, dict(next(iter(found))).get("T") if "T" in free else None

    def profile(self) -> tuple[list[Region], np.ndarray]:
        """A region across the line at each pixel along it, and where each lies in the plane."""
        assert self.line
        corners, width = self._in_plane(self.line[0]), max(round(self.line[1]), 1)
        ends = np.cumsum([0, *np.linalg.norm(np.diff(corners, axis=0), axis=1)])
        along = np.arange(math.floor(ends[-1] + 1e-6) + 1)
        if len(along) < 2:
            return [], np.empty((0, 2))
        points = np.stack([np.interp(along, ends, it) for it in corners.T], 1)
        normals = np.gradient(points, axis=0)[:, ::-1] * (1, -1)
        across = (np.arange(width) - (width - 1) / 2)[:, None]
        regions = (
            self._region(at, np.unique(np.floor(point + across * normal + 0.5), axis=0).T)
            for at, (point, normal) in enumerate(zip(points, normals, strict=True))
        )
        return list(filter(None, regions)), points

    def bounds(self) -> dict[str, tuple[int, int]]:
        """The spans of the plane that hold every area. Empty if none lies on the image."""
        if not self.areas:
            return {}
        image, corners = self.source.image, np.concatenate([it for _, it in self.areas])
        spans = {}
        for axis, along in zip(image.plane_axes, self._in_plane(corners).T, strict=True):
            first = max(math.ceil(along.min()), 0)
            spans[axis] = first, min(math.floor(along.max()) + 1, image.size(axis))
        return spans if all(first < end for first, end in spans.values()) else {}

    def _drawn(self) -> Iterator[tuple[Place, Region]]:
        image, layer_axes = self.source.image, self.source.layer_axes
        stacked = [axis for axis in self.axes if axis not in image.plane_axes]
        for number, corners in self.areas:
            place = {axis: round(corners[:, layer_axes.index(axis)].mean()) for axis in stacked}
            flat = self._in_plane(corners)
            pixels = np.array(
                polygon(flat[:, 0], flat[:, 1], tuple(map(image.size, image.plane_axes)))
            )
            # A shape that covers no pixel's centre still means the pixel under it.
            region = self._region(number, pixels if pixels.size else flat.mean(0).round()[:, None])
            if region and all(0 <= at < image.size(axis) for axis, at in place.items()):
                yield tuple(place.items()), region

    def _labelled(self) -> Iterator[tuple[Place, Region]]:
        image, shape = self.source.image, tuple(self.labels.shape)
        expected = tuple(map(image.size, self.axes))
        if shape != expected:
            raise HushError(f"The labels have shape {shape}, but this image needs {expected}.")
        labels = Image(self.labels, self.axes)
        for place in planes(labels, {}):
            for region in labelled(labels.read(place, image.plane_axes)):
                yield tuple(place.items()), region

    def _in_plane(self, corners: np.ndarray) -> np.ndarray:
        return corners[:, [self.source.layer_axes.index(it) for it in self.source.image.plane_axes]]

    def _region(self, number: int, pixels: np.ndarray) -> Region | None:
        """Of those pixels that lie in the image."""
        image = self.source.image
        sizes = np.array([[image.size(axis)] for axis in image.plane_axes])
        inside = pixels[:, ((pixels >= 0) & (pixels < sizes)).all(0)].astype(int)
        return Region(number, *inside) if inside.size else None


def _ellipse(box: np.ndarray) -> np.ndarray:
    """napari gives the four corners of its bounding box."""
    radii = (box[1] - box[0]) / 2, (box[3] - box[0]) / 2
    return box.mean(0) + np.cos(_TURN) * radii[0] + np.sin(_TURN) * radii[1]


def _discs(layer: Points, matrix: np.ndarray, origin: np.ndarray) -> Iterator[tuple[int, Any]]:
    """Each point is as large as it is drawn."""
    circle = (np.cos(_TURN) * matrix[-2] + np.sin(_TURN) * matrix[-1]) / 2
    for number, (point, size) in enumerate(zip(layer.data, layer.size, strict=True)):
        yield number, point @ matrix + origin + size * circle


def add_drawing(viewer: ViewerModel, source: LayerImage, name: str, colour: str) -> Shapes:
    """An empty shapes layer in the image's pixels, whose shapes show in every frame and slice."""
    layer = viewer.add_shapes(name=name, **_on_plane(source))
    layer.current_edge_color, layer.current_face_color = colour, "transparent"
    return layer


def add_edges(viewer: ViewerModel, source: LayerImage, edges: list[np.ndarray]) -> Vectors:
    """What "Is it real?" compared. As vectors, it is not taken for a region to measure."""
    geometry, active = _on_plane(source), viewer.layers.selection.active
    axes = source.layer_axes[: source.layers[0].ndim][-geometry["ndim"] :]
    vectors = np.zeros((sum(map(len, edges)), 2, len(axes)))
    vectors[..., list(map(axes.index, source.image.plane_axes))] = np.concatenate(edges)
    colours = np.repeat(["yellow", "cyan"], list(map(len, edges))).tolist()
    look = {"edge_color": colours, "edge_width": 0.3, "vector_style": "line", "opacity": 1}
    layer = viewer.add_vectors(vectors, name="is it real", **look, **geometry)
    viewer.layers.selection.active = active
    return layer


def _on_plane(source: LayerImage) -> dict[str, Any]:
    under = source.layers[0]
    first = min(map(source.layer_axes.index, source.image.plane_axes))
    geometry = {it: getattr(under, it)[first:] for it in ("scale", "translate", "units")}
    return geometry | {"ndim": under.ndim - first}
