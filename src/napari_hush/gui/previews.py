"""Previews of the plane on screen, at a small share of the training time. No Qt."""

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_hush.data.image import Image
from napari_hush.gui.sources import LayerImage
from napari_hush.gui.updates import Preview

if TYPE_CHECKING:
    from napari_hush.model import Model

View = Mapping[str, int]
"""The position along each axis of the layer: of its slider, or of the middle of the screen."""

_SIDE = 640
_GRID = 32
_REST = 8
"""After a preview, training runs this many times as long before the next."""


def region_around(image: Image, view: View) -> dict[str, int | slice]:
    """The plane in view, or a window of it if it is large."""
    region: dict[str, int | slice] = {
        axis: min(view.get(axis, 0), image.size(axis) - 1) for axis in image.axes
    }
    for axis in image.plane_axes:
        size = image.size(axis)
        start = min(view.get(axis, size // 2) - _SIDE // 2, size - _SIDE + _GRID - 1)
        start = max(start, 0) // _GRID * _GRID
        region[axis] = slice(start, start + _SIDE)
    return region


class Previewer:
    def __init__(self, model: "Model", source: LayerImage) -> None:
        self._model, self._source = model, source
        self._planes: dict[int, tuple[Any, np.ndarray]] = {}
        self._view: View | None = None
        self._finished = self._cost = 0.0

    def refresh(self, view: View | None, at_once: bool = False) -> Iterator[Preview]:
        """A preview, if the view or the model has changed and the last one is paid for."""
        started = time.perf_counter()
        rest = 0 if at_once else _REST if view == self._view else 1
        if view is None or started < self._finished + rest * self._cost:
            return
        source, image = self._source, self._source.image
        # Colours are on screen together; of repeats, only the top layer is.
        together = "C" if source.joined == "C" else image.axes[-1] * source.layers[0].rgb
        top = len(source.layers) - 1
        region = region_around(image, {source.joined: top, **view})
        regions = [region]
        if together:
            regions = [{**region, together: at} for at in range(image.size(together))]
        if not sum(self._update(place, wanted) for place, wanted in enumerate(regions)):
            return
        planes = [self._planes[place][1] for place in range(len(regions))]
        if source.joined == "C":
            pixels = {place: self._shaped(plane[..., None]) for place, plane in enumerate(planes)}
        else:
            pixels = {top: self._shaped(np.stack(planes, -1), together)}
        corner = {a: at.start if isinstance(at, slice) else at for a, at in region.items()}
        self._view, self._finished = view, time.perf_counter()
        self._cost = self._finished - started
        yield Preview(source, corner, pixels)

    def _update(self, place: int, region: dict[str, Any]) -> bool:
        """Whether the plane had to be denoised anew."""
        channels = self._model.channels
        channel = channels[region.get("C", 0) % len(channels)]
        state = region, channel.history.kept_step, id(channel.denoiser.network)
        if place in self._planes and self._planes[place][0] == state:
            return False
        self._planes[place] = state, self._model.preview(self._source.image, region)
        return True

    def _shaped(self, planes: np.ndarray, last_axis: str = "") -> np.ndarray:
        """From the plane's axes and one more, to the layer's."""
        axes = self._source.layer_axes
        order = self._source.image.plane_axes + last_axis
        planes = planes if last_axis else planes[..., 0]
        return Image(planes, order).read({}, axes)
