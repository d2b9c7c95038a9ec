"""The array behind a result's layer: napari draws it at once, and all others get the result.

napari slices layers on the GUI thread, so drawing must never wait for the network. It gets the
chunks that are known, raw pixels in place of the rest, and the wipe. Another plugin, a writer or
the console gets the finished result, and waits for it if need be. No Qt.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy as shallow_copy
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image as Layer

from napari_hush.data import Box, lengths, resolve, slices
from napari_hush.gui.results import Result, mixed
from napari_hush.gui.sources import pixels_of

_thread = threading.local()


def is_drawing() -> bool:
    return getattr(_thread, "is_drawing", False)


@contextmanager
def drawing() -> Iterator[None]:
    """Inside, this thread's reads are for the screen."""
    before, _thread.is_drawing = is_drawing(), True
    try:
        yield
    finally:
        _thread.is_drawing = before


def live_layer(levels: list["LivePixels"], **keywords: Any) -> Layer:
    with drawing():
        layer = Layer(levels if len(levels) > 1 else levels[0], **keywords)
    # napari enters this around each slice that it draws. Later versions keep it in a helper.
    getattr(layer, "_slicing_state", layer).dask_optimized_slicing = drawing
    return layer


class Cut(NamedTuple):
    """Along a dimension of the layer, raw pixels are drawn up to `position`, and then a line."""

    dimension: int
    position: float
    line_width: float = 0
    line_value: float = 0


class LivePixels:
    """One layer's share of a result, at the resolution of `raw`, the level that it lies on."""

    dtype = np.dtype(np.float32)

    def __init__(self, result: Result, place: dict[str, int], raw: Any, steps: list[int]) -> None:
        """`place` says which channel or repeat the layer is. `steps` are those of a pyramid."""
        self.result, self.place, self._raw = result, place, raw
        self._raw_axes = self.axes = axes = result.source.layer_axes
        # napari aligns layers by their last axes, so merging can take away only a first one.
        if axes[0] not in result.noisy.axes:
            self.axes = axes[1:]
        self.shape = tuple(raw.shape[-len(self.axes) :])
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self._steps = dict(zip(axes, steps, strict=True))
        self.cut: Cut | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __deepcopy__(self, memo: Any) -> Any:
        """Duplicating a layer copies its data. The copy is of the result as it is now."""
        twin = shallow_copy(self)
        twin.result, twin.cut = shallow_copy(self.result), None
        return twin

    def __getitem__(self, index: Any) -> np.ndarray:
        box, finish = resolve(index, self.shape)
        if not all(box):
            return np.empty(lengths(box), self.dtype)[finish]
        if is_drawing():
            return self._drawn(box)[finish]
        return self._shaped(self.result[slices(self._in_result(box))], box)[finish]

    def part_of(self, whole: np.ndarray) -> np.ndarray:
        """This layer's view of the finished result."""
        box = tuple(map(range, self.shape))
        return self._shaped(whole[slices(self._in_result(box))], box)

    def _drawn(self, box: Box) -> np.ndarray:
        result, inner = self.result, self._in_result(box)
        raw = cache(lambda: self._read_raw(box).reshape(lengths(inner)))
        if not result.is_picture:
            assert result.pixels
            return self._shaped(result.pixels.draw(inner, lambda: np.zeros(())), box)
        beneath = partial(result.draft.draw, inner, raw) if result.draft else raw
        pixels = result.pixels.draw(inner, beneath) if result.pixels else raw()
        if result.strength != 1:
            noisy = result.undenoised.draw(inner, raw) if result.undenoised else raw()
            pixels = mixed(noisy, pixels, result.strength)
        pixels = self._shaped(pixels, box)
        if cut := self.cut:
            step = self._steps[self.axes[cut.dimension]]
            along = step * np.array(box[cut.dimension]) - cut.position
            along = along.reshape(-1, *[1] * (self.ndim - cut.dimension - 1))
            pixels = np.where(along < 0, self._shaped(raw(), box), pixels)
            if cut.line_width:
                is_line = (along >= 0) & (along < max(cut.line_width, step))
                np.copyto(pixels, cut.line_value, where=is_line)
        return pixels

    def _read_raw(self, box: Box) -> np.ndarray:
        """Beneath a merged image lies its first repeat."""
        spans, kept = dict(zip(self.axes, box, strict=True)), self.result.noisy.axes
        wanted = tuple(spans[axis] if axis in kept else range(1) for axis in self._raw_axes)
        return np.array(self._raw[slices(wanted)], self.dtype)

    def _in_result(self, box: Box) -> Box:
        spans = {axis: range(at, at + 1) for axis, at in self.place.items()}
        for axis, span in zip(self.axes, box, strict=True):
            step = self._steps[axis]
            spans[axis] = range(span[0] * step, span[-1] * step + 1, span.step * step)
        return tuple(spans[axis] for axis in self.result.noisy.axes)

    def _shaped(self, pixels: np.ndarray, box: Box) -> np.ndarray:
        """From the result's axes to the layer's. It repeats along an axis that was merged away."""
        kept, shape = self.result.noisy.axes, lengths(box)
        sizes = [size if axis in kept else 1 for axis, size in zip(self.axes, shape, strict=True)]
        pixels = pixels.reshape(sizes)
        return pixels if pixels.shape == tuple(shape) else np.broadcast_to(pixels, shape)


def live_levels(result: Result, place: dict[str, int], under: Layer) -> list[LivePixels]:
    """One for each level of the layer beneath that takes every nth pixel."""
    raws = list(under.data) if under.multiscale else [pixels_of(under)]
    levels = []
    for raw in raws:
        sizes = list(zip(raws[0].shape, raw.shape, strict=True))
        steps = [round(full / size) for full, size in sizes]
        if all(
            abs(size * step - full) < step for (full, size), step in zip(sizes, steps, strict=True)
        ):
            levels.append(LivePixels(result, place, raw, steps))
    return levels
