"""A result's pixels, chunk by chunk: those that are known, and which to work out next. No Qt."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from threading import Lock
from typing import Any

import numpy as np

from napari_hush.data import Box, Image, chunk_shape, lengths, paste, resolve

LARGEST_IN_MEMORY = 2**28
"""In pixels: 1 GiB of float32. Of a larger result, half as much is kept: what was seen last."""

Key = tuple[int, ...]
"""A chunk's place in the grid of chunks."""


class ChunkCache:
    """An array that works out the chunks that are read, and keeps them. Any thread may use it."""

    dtype = np.dtype(np.float32)

    def __init__(self, like: Image, compute: Callable[[tuple[slice, ...]], np.ndarray]) -> None:
        self.shape, self.ndim, self._axes = like.shape, len(like.shape), like.axes
        self._compute, self._chunk = compute, chunk_shape(like)
        self._grid = tuple(-(-size // side) for size, side in self._sizes())
        self.fits = math.prod(self.shape) <= LARGEST_IN_MEMORY
        self.capacity = math.prod(self._grid)
        if not self.fits:
            self.capacity = max(LARGEST_IN_MEMORY // 2 // math.prod(self._chunk), 1)
        self._known: dict[Key, np.ndarray] = {}
        self._outdated: dict[Key, np.ndarray] = {}
        self._whole: np.ndarray | None = None
        self._lock = Lock()

    def __contains__(self, key: Key) -> bool:
        return key in self._known

    @property
    def fraction(self) -> float:
        return len(self._known) / math.prod(self._grid)

    def succeed(self, earlier: "ChunkCache | None") -> None:
        """Draw an earlier model's chunks until ours are known, so that the screen stays calm."""
        chunks = list((earlier._outdated | earlier._known).items()) if earlier else []
        self._outdated = dict(chunks[-self.capacity :])

    def chunk(self, key: Key) -> np.ndarray:
        if (pixels := self._known.get(key)) is not None:
            return pixels
        with self._lock:
            if key not in self._known:
                pixels = np.asarray(self._compute(self._index(key)), self.dtype)
                if len(self._known) >= self.capacity:
                    del self._known[next(iter(self._known))]
                self._known[key] = pixels
                self._outdated.pop(key, None)
            return self._known[key]

    def __getitem__(self, index: Any) -> np.ndarray:
        box, finish = resolve(index, self.shape)
        pixels = np.empty(lengths(box), self.dtype)
        for key in product(*map(sorted, self._spans(box))) if pixels.size else ():
            self._paste(pixels, box, key, self.chunk(key))
        return pixels[finish]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def draw(self, box: Box, beneath: Callable[[], np.ndarray]) -> np.ndarray:
        """What is known of a box, without waiting. `beneath` gives what to show of the rest."""
        spans, chunks = self._spans(box), self._outdated | self._known
        found = [key for key in chunks if all(map(set.__contains__, spans, key))]
        pixels = np.empty(lengths(box), self.dtype)
        if len(found) < math.prod(map(len, spans)):
            pixels[...] = beneath()
        for key in found:
            self._paste(pixels, box, key, chunks[key])
        return pixels

    def whole(self) -> np.ndarray:
        """All of a result that fits in memory. Its chunks become views, so it is held once."""
        if self._whole is None:
            whole = np.empty(self.shape, self.dtype)
            for key in np.ndindex(self._grid):
                whole[self._index(key)] = self.chunk(key)
                self._known[key] = whole[self._index(key)]
            self._whole = whole
        return self._whole

    def nearest(self, position: Mapping[str, int], axes: str, count: int) -> Iterator[Key]:
        """At most `count` chunks along `axes`, from the one at `position` outwards."""
        centre = np.array(self._key_at(position))
        reach = np.array([count * (axis in axes) for axis in self._axes])
        first, last = np.maximum(centre - reach, 0), np.minimum(centre + reach + 1, self._grid)
        keys = np.indices(last - first, np.int32).reshape(self.ndim, -1).T + first
        # The quarter favours what lies ahead, where a movie is played to.
        order = np.argsort(((keys - centre - 0.25) ** 2).sum(1), kind="stable")[:count]
        return (tuple(key) for key in keys[order].tolist())

    def is_in_view(self, key: Key, position: Mapping[str, int], axes: str) -> bool:
        places = zip(self._axes, key, self._key_at(position), strict=True)
        return all(axis in axes or at == wanted for axis, at, wanted in places)

    def _key_at(self, position: Mapping[str, int]) -> Key:
        sides = zip(self._axes, self._chunk, strict=True)
        return tuple(position.get(axis, 0) // side for axis, side in sides)

    def _sizes(self) -> Iterator[tuple[int, int]]:
        return zip(self.shape, self._chunk, strict=True)

    def _index(self, key: Key) -> tuple[slice, ...]:
        return tuple(
            slice(at * side, min((at + 1) * side, size))
            for at, (size, side) in zip(key, self._sizes(), strict=True)
        )

    def _spans(self, box: Box) -> list[set[int]]:
        """The chunks that a box touches along each axis. One that skips pixels may skip chunks."""
        return [
            {at // side for at in (*span[:: max(side // span.step, 1)], span[-1])}
            for span, side in zip(box, self._chunk, strict=True)
        ]

    def _paste(self, pixels: np.ndarray, box: Box, key: Key, chunk: np.ndarray) -> None:
        paste(pixels, box, chunk, [part.start for part in self._index(key)])
