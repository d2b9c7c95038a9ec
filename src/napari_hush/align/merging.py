"""One image from all repeats, worked out as it is read."""

import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from napari_hush.align.change import CHANGE_REACH
from napari_hush.align.matching import Match, match_all
from napari_hush.align.mending import mend
from napari_hush.data import Image, Plan, binned, known, read_stack, resolve, window

_MATCHED_SIDE = 768
"""Repeats are matched on one window of this size, so that larger planes take no longer."""
_TILE = 2048
"""Planes are merged in tiles of this size, which bounds the memory."""
_REMEMBERED_PLANES = 256
"""The matches of so many planes are kept, so that their tiles do not each measure them again."""

Place = tuple[tuple[str, int], ...]
"""A plane's position along every axis but the repeats'."""


def merged(image: Image, repeat_axis: str, plans: Sequence[Plan]) -> Image:
    """The mean of the distinct repeats, lying on the first, at their mean brightness.

    Where the scene changed, only the repeats that agree with the first count.
    """
    return image.without_axis(repeat_axis, _Merged(image, repeat_axis, plans))


class _Merged:
    dtype = np.dtype(np.float32)

    def __init__(self, image: Image, repeat_axis: str, plans: Sequence[Plan]) -> None:
        self._image, self._repeat_axis, self._plans = image, repeat_axis, plans
        self._axes = image.axes.replace(repeat_axis, "")
        self._plane_shape = tuple(image.size(axis) for axis in image.plane_axes)
        self.shape = tuple(image.size(axis) for axis in self._axes)
        self.ndim = len(self.shape)
        self._matches = lru_cache(maxsize=_REMEMBERED_PLANES)(self._match)

    def __reduce__(self) -> tuple[type, tuple]:
        """A cluster's workers get it without the cache, which cannot be pickled."""
        return _Merged, (self._image, self._repeat_axis, self._plans)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        ranges, finish = resolve(key, self.shape)
        wanted = dict(zip(self._axes, ranges, strict=True))
        plane = self._image.plane_axes
        leading = [axis for axis in self._axes if axis not in plane]
        order = [*leading, *plane]
        result = np.empty([len(wanted[axis]) for axis in order], self.dtype)
        for at in np.ndindex(result.shape[:-2]):
            place = tuple((axis, wanted[axis][i]) for axis, i in zip(leading, at, strict=True))
            self._fill(result[at], place, *(np.array(wanted[axis]) for axis in plane))
        return result.transpose([order.index(axis) for axis in self._axes])[finish]

    def _fill(self, out: np.ndarray, place: Place, rows: np.ndarray, columns: np.ndarray) -> None:
        tiles = (
            [np.flatnonzero(wanted // _TILE == tile) for tile in np.unique(wanted // _TILE)]
            for wanted in (rows, columns)
        )
        for down, across in itertools.product(*tiles):
            # Changes are judged on 2 x 2 blocks, so every tile starts on the same grid.
            spans = [
                slice(max(at.min() - CHANGE_REACH, 0) // 2 * 2, min(at.max() + CHANGE_REACH, size))
                for at, size in zip((rows[down], columns[across]), self._plane_shape, strict=True)
            ]
            inside = np.ix_(rows[down] - spans[0].start, columns[across] - spans[1].start)
            out[np.ix_(down, across)] = self._merge(place, spans)[inside]

    def _merge(self, place: Place, spans: list[slice]) -> np.ndarray:
        matches = self._matches(place)
        first = self._read(place, 0, spans)
        total, weight = np.zeros(first.shape), np.zeros(first.shape, np.float32)
        usable = {repeat: match for repeat, match in enumerate(matches) if match.is_usable}
        for repeat, match in usable.items():
            aligned = self._read(place, repeat, spans, match.shift) if repeat else first
            mended = match.mended(first, aligned)
            total += match.gain * known(mended)
            weight += np.float32(match.gain) * ~np.isnan(mended)
        gain, offset = np.mean([(match.gain, match.offset) for match in usable.values()], 0)
        result = total / np.where(weight > 0, weight, np.nan) * gain + offset
        # Pixels that no agreeing repeat covers are taken from the first repeat that has them.
        for repeat in range(len(matches)):
            if (gaps := np.isnan(result)).any():
                result[gaps] = self._read(place, repeat, spans, is_mended=False)[gaps]
        return result

    def _match(self, place: Place) -> list[Match]:
        """Measured on one window of the plane, whichever tile is asked for, so tiles agree."""

        def content(spans: Sequence[slice]) -> float:
            return float(binned(known(self._read(place, 0, spans)), 4).std())

        # The window with most structure, among those at the middle and the quarters of each side.
        choices = (
            [window(size * part // 4, _MATCHED_SIDE, size) for part in (2, 1, 3)][
                : 3 if size > _MATCHED_SIDE else 1
            ]
            for size in self._plane_shape
        )
        spans = max(itertools.product(*choices), key=content)
        repeats = range(self._image.size(self._repeat_axis))
        planes = (self._read(place, repeat, spans) for repeat in repeats)
        return list(match_all(planes, self._plan(place).hole))

    def _plan(self, place: Place) -> Plan:
        return self._plans[dict(place).get("C", 0)]

    def _read(
        self,
        place: Place,
        repeat: int,
        spans: Sequence[slice],
        shift: tuple[int, int] = (0, 0),
        is_mended: bool = True,
    ) -> np.ndarray:
        """A shifted window of one repeat, with NaN beyond the plane."""
        region: dict[str, int | slice] = {**dict(place), self._repeat_axis: repeat}
        result = np.full([span.stop - span.start for span in spans], np.nan, self.dtype)
        covered = []
        for axis, span, by in zip(self._image.plane_axes, spans, shift, strict=True):
            start, stop = max(span.start + by, 0), min(span.stop + by, self._image.size(axis))
            if start >= stop:
                return result
            region[axis] = slice(int(start), int(stop))
            covered.append(slice(start - by - span.start, stop - by - span.start))
        stack = read_stack(self._image, 0, region, None, None)
        if is_mended:
            stack = mend(stack, self._plan(place))
        result[tuple(covered)] = stack.pixels[0, 0]
        return result
