"""Parts of an array as a range along each axis, for arrays that read only what is asked for."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

Box = tuple[range, ...]
"""The positions wanted along each axis: rising and not empty."""


def resolve(index: Any, shape: Sequence[int]) -> tuple[Box, tuple]:
    """Split a numpy index into a box, and the index that turns the box into numpy's result."""
    items = list(index) if isinstance(index, tuple) else [index]
    spare = len(shape) - sum(item is not None and item is not ... for item in items)
    if spare < 0:
        raise IndexError(f"too many indices for an array of shape {tuple(shape)}")
    gap = next((i for i, item in enumerate(items) if item is ...), len(items))
    items[gap : gap + 1] = [slice(None)] * spare
    box: list[range] = []
    finish: list[Any] = []
    for item in items:
        if item is None:
            finish.append(None)
        elif isinstance(item, slice):
            span = range(shape[len(box)])[item]
            direction = 1 if span.step > 0 else -1
            box.append(span[::direction])
            finish.append(slice(None, None, direction))
        else:
            position = range(shape[len(box)])[operator.index(item)]
            box.append(range(position, position + 1))
            finish.append(0)
    return tuple(box), tuple(finish)


def lengths(box: Box) -> tuple[int, ...]:
    return tuple(map(len, box))


def slices(box: Sequence[range]) -> tuple[slice, ...]:
    return tuple(slice(span.start, span.stop, span.step) for span in box)


def paste(out: np.ndarray, box: Box, tile: np.ndarray, corner: Sequence[int]) -> None:
    """Copy into `out`, which holds `box`, what it overlaps of a tile that starts at `corner`."""
    target, source = [], []
    for span, start, length in zip(box, corner, tile.shape, strict=True):
        first, last = (len(range(span.start, edge, span.step)) for edge in (start, start + length))
        if not (inside := span[first:last]):
            return
        target.append(slice(first, last))
        source.append(slice(inside[0] - start, inside[-1] - start + 1, span.step))
    out[tuple(target)] = tile[tuple(source)]
