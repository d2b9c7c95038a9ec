"""An `Image`'s pixels in the forms that napari displays. No Qt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_hush.data import Image, stack
from napari_hush.io import resolve, slices

_LARGEST_WHOLE_SIDE = 4096
"""A longer plane gets a pyramid, because graphics cards limit the size of a texture."""
_TILE = 1024
_SAMPLED_SIDE = 512
_DISPLAYED_PERCENTILES = 0.1, 99.95
_HEADROOM = 1.5
"""Lone pixels may raise the upper limit by this factor over the brightest that have company."""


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
    names = "channel_names", "channel_colors", "excitation_nm", "emission_nm"
    known = {name: values for name in names if (values := getattr(image, name))}
    return {name: tuple(values[at] for at in channels) for name, values in known.items()}


def cropped(image: Image, spans: dict[str, tuple[int, int]]) -> Image:
    """From a first to a last position but one, along each axis that is named."""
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
        start = max(image.size(axis) - side, 0) // 2
        region[axis] = slice(start, start + side)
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
    if brightest > low:  # Scattered photons have no company at all.
        high = min(high, low + _HEADROOM * (brightest - low))
    return low, high if high > low else low + max(abs(low), 1)
