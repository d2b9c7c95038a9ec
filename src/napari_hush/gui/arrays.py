"""An `Image`'s pixels in the forms that napari displays. No Qt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_hush.data import CHANNEL_FIELDS, Image, resolve, slices, stack, window

_LARGEST_WHOLE_SIDE = 4096
"""A longer plane gets a pyramid, because graphics cards limit the size of a texture."""
_TILE = 1024
_SAMPLED_SIDE = 512
_DISPLAYED_PERCENTILES = 0.1, 99.95
_HEADROOM = 1.5
"""Lone bright pixels may raise the upper limit to this many times that of all others."""


class _Window:
    """Part of an array. It reads only what is asked for, without dask's graph of every chunk."""

    def __init__(self, data: Any, index: tuple[int | slice, ...]) -> None:
        self._data, self.dtype = data, data.dtype
        self._spans = [range(size)[at] for size, at in zip(data.shape, index, strict=True)]
        self.shape = tuple(len(span) for span in self._spans if isinstance(span, range))
        self.ndim = len(self.shape)

    def __getitem__(self, index: Any) -> np.ndarray:
        box, finish = resolve(index, self.shape)
        wanted = iter(slices(box))
        inner = [
            slices((span[next(wanted)],))[0] if isinstance(span, range) else span
            for span in self._spans
        ]
        return np.asarray(self._data[tuple(inner)])[finish]


def part(image: Image, axis: str, position: int) -> Image:
    """One position along an axis, without reading or copying it."""
    return image.without_axis(axis, _Window(image.data, image.index({axis: position})))


def chosen(image: Image, axis: str, positions: Sequence[int]) -> Image:
    """Some positions along the first axis."""
    data = stack([part(image, axis, at) for at in positions], axis).data
    return replace(image, data=data, **(channel_facts(image, positions) if axis == "C" else {}))


def channel_facts(image: Image, channels: Sequence[int]) -> dict[str, Any]:
    """The fields of `Image` that describe these channels, where they are known."""
    known = {name: values for name in CHANNEL_FIELDS if (values := getattr(image, name))}
    return {name: tuple(values[at] for at in channels) for name, values in known.items()}


def cropped(image: Image, spans: dict[str, tuple[int, int]]) -> Image:
    """`spans` has a start and a stop, as a slice does, for each axis that is cut."""
    index = image.index({axis: slice(*span) for axis, span in spans.items()})
    return replace(image, data=_Window(image.data, index)) if spans else image


def levels(image: Image) -> list[Any]:
    """The pixels as a dask array and, for a huge plane, ever coarser views of them."""
    import dask.array as da

    longest = max(map(image.size, image.plane_axes))
    side = _TILE if longest > _LARGEST_WHOLE_SIDE else -1
    chunks = tuple(side if axis in image.plane_axes else 1 for axis in image.axes)
    meta = np.empty((0,) * len(chunks), image.data.dtype)
    found = [da.from_array(image.data, chunks, name=False, fancy=False, meta=meta)]
    halved = image.index(dict.fromkeys(image.plane_axes, slice(None, None, 2)))
    while longest > _LARGEST_WHOLE_SIDE and longest >> len(found) >= _TILE:
        found.append(found[-1][halved])
    return found


def middle(image: Image, side: int) -> dict[str, int | slice]:
    """A window in the middle of the image, in all its channels."""
    region: dict[str, int | slice] = {a: image.size(a) // 2 for a in image.axes if a != "C"}
    for axis in image.plane_axes:
        region[axis] = window(image.size(axis) // 2, side, image.size(axis))
    return region


def contrast(image: Image) -> tuple[float, float]:
    """Display limits that suit the middle of the image, however bright its hot pixels are."""
    pixels = image.read(middle(image, _SAMPLED_SIDE), "C" + image.plane_axes).astype(np.float32)
    is_known = np.isfinite(pixels)
    if not is_known.any():
        return 0, 1
    low, high = np.percentile(pixels[is_known], _DISPLAYED_PERCENTILES).tolist()
    # A hot pixel, row or column has dark neighbours in at least one direction.
    padded = np.pad(np.where(is_known, pixels, low), ((0, 0), (1, 1), (1, 1)), constant_values=low)
    beside = np.maximum(padded[:, 1:-1, :-2], padded[:, 1:-1, 2:])
    above = np.maximum(padded[:, :-2, 1:-1], padded[:, 2:, 1:-1])
    in_company = np.minimum(padded[:, 1:-1, 1:-1], np.minimum(beside, above))
    brightest = float(np.percentile(in_company, _DISPLAYED_PERCENTILES[1]))
    if brightest > low:  # Among scattered photons, every bright pixel is lone.
        high = min(high, low + _HEADROOM * (brightest - low))
    return low, high if high > low else low + max(abs(low), 1)
