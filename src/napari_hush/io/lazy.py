"""Arrays that read from disk only the pixels that are asked for."""

import operator
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from napari_hush.data import Box, Image, lengths, resolve, slices
from napari_hush.io.failures import check_size, reading

ABSENT = -1
"""In a table of plane numbers, a plane that was never recorded."""


@dataclass(eq=False)
class LazyArray:
    """Indexing, as in numpy but with integers and slices only, reads and returns an ndarray."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    read_box: Callable[[Box], np.ndarray]
    reopen: tuple[Callable[..., Any], tuple] | None = None
    """How another process gets the same array."""
    undivided: Image | None = None
    """The frames as they are stored, if alternating channels were found in them."""

    def __post_init__(self) -> None:
        self.shape = tuple(int(length) for length in self.shape)
        self.dtype = np.dtype(self.dtype).newbyteorder("=")
        check_size(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<LazyArray {self.shape} {self.dtype} of {self.path.name}>"

    def __getitem__(self, index: Any) -> np.ndarray:
        box, finish = resolve(index, self.shape)
        if not all(box):
            return np.empty(lengths(box), self.dtype)[finish]
        with reading(self.path):
            return self.read_box(box).astype(self.dtype, copy=False)[finish]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __reduce__(self) -> Any:
        return self.reopen


def from_planes(
    path: Path,
    stack_shape: Sequence[int],
    plane_shape: Sequence[int],
    dtype: np.dtype,
    read_plane: Callable[[int, Box], np.ndarray],
) -> LazyArray:
    """Stack planes, of which `read_plane(number, window)` reads a part."""
    depth = len(stack_shape)
    steps = c_strides(stack_shape, 1)

    def read_box(box: Box) -> np.ndarray:
        window = box[depth:]
        numbers = [sum(map(operator.mul, at, steps)) for at in product(*box[:depth])]
        if len(numbers) == 1:
            return read_plane(numbers[0], window).reshape(lengths(box))
        out = np.empty((len(numbers), *lengths(window)), dtype)
        for plane, number in zip(out, numbers, strict=True):
            plane[...] = read_plane(number, window)
        return out.reshape(lengths(box))

    return LazyArray(path, (*stack_shape, *plane_shape), dtype, read_box)


def from_table(
    path: Path,
    table: np.ndarray,
    plane_shape: Sequence[int],
    dtype: np.dtype,
    read_plane: Callable[[int, Box], np.ndarray],
) -> LazyArray:
    """Like `from_planes`, with each plane's number taken from `table`. `ABSENT` ones are zero."""
    numbers = table.ravel()

    def read_listed(position: int, window: Box) -> np.ndarray:
        if numbers[position] == ABSENT:
            return np.zeros(lengths(window), dtype)
        return read_plane(int(numbers[position]), window)

    return from_planes(path, table.shape, plane_shape, dtype, read_listed)


def rearrange(planes: LazyArray, table: np.ndarray) -> LazyArray:
    """What numpy's `planes[table]` gives."""

    def read_plane(number: int, window: Box) -> np.ndarray:
        return planes.read_box((range(number, number + 1), *window))[0]

    return from_table(planes.path, table, planes.shape[1:], planes.dtype, read_plane)


def concatenate(path: Path, parts: Sequence[Any]) -> LazyArray:
    """Arrays one after another along their first axis."""
    starts = [0, *accumulate(part.shape[0] for part in parts)]

    def read_box(box: Box) -> np.ndarray:
        pieces = []
        for number, run in groupby(box[0], lambda frame: bisect_right(starts, frame) - 1):
            frames = [frame - starts[number] for frame in run]
            within = range(frames[0], frames[-1] + 1, box[0].step)
            pieces.append(parts[number][slices((within, *box[1:]))])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    return LazyArray(path, (starts[-1], *parts[0].shape[1:]), parts[0].dtype, read_box)


def upside_down(array: LazyArray) -> LazyArray:
    """The array with its rows, the last axis but one, in reverse order."""
    rows = range(array.shape[-2])[::-1]

    def read_box(box: Box) -> np.ndarray:
        mirrored = rows[slices(box)[-2]][::-1]
        return array.read_box((*box[:-2], mirrored, box[-1]))[..., ::-1, :].copy()

    return LazyArray(array.path, array.shape, array.dtype, read_box)


def regroup(array: LazyArray, groups: Sequence[Sequence[int]]) -> LazyArray:
    """Make one axis of each group of axes. Axes that are in no group must have length 1."""
    sizes = [[array.shape[axis] for axis in group] for group in groups]
    merged = [i for i, group in enumerate(groups) if len(group) > 1]

    def read_box(box: Box) -> np.ndarray:
        source = [range(1)] * array.ndim
        for group, span in zip(groups, box, strict=True):
            if len(group) == 1:
                source[group[0]] = span
        if not merged:
            return array.read_box(tuple(source)).reshape(lengths(box))
        out = np.empty(lengths(box), array.dtype)
        target = [slice(None)] * len(box)
        for choice in product(*(enumerate(box[i]) for i in merged)):
            for i, (slot, position) in zip(merged, choice, strict=True):
                target[i] = slice(slot, slot + 1)
                for axis, at in zip(groups[i], np.unravel_index(position, sizes[i]), strict=True):
                    source[axis] = range(at, at + 1)
            part = out[tuple(target)]
            part[...] = array.read_box(tuple(source)).reshape(part.shape)
        return out

    return LazyArray(array.path, tuple(map(prod, sizes)), array.dtype, read_box)


def c_strides(shape: Sequence[int], itemsize: int) -> list[int]:
    return [itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape))]
