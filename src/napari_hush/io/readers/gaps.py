"""Recordings that lack planes: stopped early, or with a channel that was taken less often."""

from math import prod
from typing import NamedTuple

import numpy as np

from napari_hush.io.failures import absurd, truncated
from napari_hush.io.lazy import ABSENT

_MAX_PLANNED_PLANES = 2**24
"""Bounds the memory that a header can claim. It is two days at 100 frames a second."""
_NOUNS = {"T": "time points", "F": "positions", "Z": "slices"}


class Recorded(NamedTuple):
    table: np.ndarray
    """The number of the plane at each place of the stack, or `ABSENT`."""
    labels: str
    notes: tuple[str, ...] = ()


def first_planes(count: int, shape: tuple[int, ...]) -> np.ndarray:
    """The table for a stack of which only the first `count` planes exist."""
    if prod(shape) > _MAX_PLANNED_PLANES:
        raise absurd(f"{prod(shape):,} planes, of which {count:,} exist")
    table = np.full(shape, ABSENT, np.int32)
    table.reshape(-1)[:count] = np.arange(min(count, table.size))
    return table


def recorded_part(table: np.ndarray, labels: str, allow_sparse: bool = True) -> Recorded:
    """What there is of a planned stack, with notes that say what is left out or filled in.

    With `allow_sparse`, a stack may end before its last slice, and channels may lack planes if
    one channel has them all. Any other gap is an error.
    """
    part = Recorded(table, labels)
    if _is_whole(part):
        return part
    part = _without_empty_fields(part)
    for label in "TFZ" if allow_sparse else "T":
        if allow_sparse and label == "Z" and _has_whole_channel(part):
            break
        part = _up_to_the_stop(part, label, allow_sparse)
    if _is_whole(part):
        return part
    if allow_sparse and _has_whole_channel(part):
        return part._replace(notes=(*part.notes, *_sparse_channel_notes(part)))
    raise truncated(f"it holds {(table != ABSENT).sum():,} of {table.size:,} planes")


def _is_whole(part: Recorded) -> bool:
    return not (part.table == ABSENT).any()


def _planes_along(part: Recorded, label: str) -> np.ndarray:
    """How many planes exist at each position of an axis."""
    exists = np.moveaxis(part.table != ABSENT, part.labels.index(label), 0)
    return exists.reshape(len(exists), -1).sum(axis=1)


def _has_whole_channel(part: Recorded) -> bool:
    if "C" not in part.labels:
        return False
    counts = _planes_along(part, "C")
    return counts.max() == part.table.size // len(counts)


def _without_empty_fields(part: Recorded) -> Recorded:
    """Tiles need not fill their grid, nor wells their plate. Several axes F become one."""
    fields = [i for i, label in enumerate(part.labels) if label == "F"]
    if len(fields) < 2:
        return part
    table = np.moveaxis(part.table, fields, range(len(fields)))
    table = table.reshape(-1, *table.shape[len(fields) :])
    part = part._replace(table=table, labels="F" + part.labels.replace("F", ""))
    return part._replace(table=table[_planes_along(part, "F") > 0])


def _up_to_the_stop(part: Recorded, label: str, allow_sparse: bool) -> Recorded:
    """Drop the end of an axis, if all that follows an unfinished position is empty."""
    if label not in part.labels:
        return part
    counts = _planes_along(part, label)
    begun = len(np.trim_zeros(counts, "b"))
    if not begun or not counts[:begun].all():
        return part
    axis = part.labels.index(label)
    # A sparse channel may be absent from the last position, as it is from earlier ones.
    is_unfinished = begun > 1 and counts[begun - 1] < counts[: begun - 1].min()
    kept = begun - int(is_unfinished)
    if kept == len(counts):
        return part
    shorter = part._replace(table=part.table.take(range(kept), axis))
    if not allow_sparse and not _is_whole(shorter):
        return part
    note = f"The recording stopped early: {kept:,} of {len(counts):,} {_NOUNS[label]} were recorded"
    if kept < begun:
        note += f". The {counts[kept]:,} plane(s) of the unfinished next one are left out"
    return shorter._replace(notes=(*part.notes, note + "."))


def _sparse_channel_notes(part: Recorded) -> list[str]:
    counts = _planes_along(part, "C")
    return [
        f"Channel {number} was recorded in {count:,} of {counts.max():,} planes. The rest are zero."
        for number, count in enumerate(counts, 1)
        if count < counts.max()
    ]
