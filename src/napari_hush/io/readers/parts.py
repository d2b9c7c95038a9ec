"""Read one long recording that was split over numbered files."""

from bisect import bisect_right
from functools import lru_cache, partial
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np

from napari_hush.data import LARGEST_VALUE, Image, average, correlation, structure, window
from napari_hush.errors import HushError
from napari_hush.io import readers
from napari_hush.io.header import header_of
from napari_hush.io.lazy import Box, LazyArray, slices
from napari_hush.io.readers.numbering import Numbering
from napari_hush.io.readers.series import UNKNOWN, assemble

_AVERAGED = 8
"""Frames in each picture that is compared. A part must have room for three such runs."""
_SIDE = 256
_JOINS_CHECKED = 8
_CHANCE = 12
"""Over the root of the number of pixels: pictures of noise alone stay below this correlation."""
_SAME_SCENE = 0.5
"""Of the correlation between two pictures that follow one another within a part."""


def is_split_recording(numbered: Numbering) -> bool:
    """Whether the files are movies, and each goes on with the scene on which the last one ended.

    Names cannot tell: `cell1` and `cell2` are as likely to be two experiments.
    """
    if numbered.labels not in ("T", UNKNOWN):
        return False
    files = _in_order(numbered)
    first = readers.open_member(files[0])
    if first.axes[0] != "T" or "T" in first.plane_axes or first.shape[0] < 3 * _AVERAGED:
        return False
    # Files that do not name their axes may be z-stacks, which are empty at both ends.
    may_be_volumes = first.axes_guessed and readers.open_member(files[-1]).shape == first.shape
    if len(first.sources) > 1 or (may_be_volumes and numbered.labels == "T"):
        return False
    for index in range(0, len(files) - 1, 1 + len(files) // _JOINS_CHECKED):
        before, after = (_open_part(first, file) for file in files[index : index + 2])
        if not (_is_like(first, after) and _goes_on(before, after, may_be_volumes)):
            return False
    return True


def joined(folder: Path, numbered: Numbering) -> Image:
    """The parts, which may differ in length, one after another."""
    files = _in_order(numbered)
    first, lengths, notes = readers.open_member(files[0]), [], []
    member = lru_cache(maxsize=4)(partial(_open_part, first))
    for file in files:
        if not _is_like(first, part := member(file)):
            raise HushError(
                f"{file.name} is {part.shape} {part.data.dtype}, but {files[0].name} is "
                f"{first.shape} {first.data.dtype}. Denoise the folder as a batch."
            )
        lengths.append(part.shape[0])
        notes += [f"{file.name}: {note}" for note in part.notes if note not in first.notes]
    starts = [0, *accumulate(lengths)]

    def read_box(box: Box) -> np.ndarray:
        pieces = []
        for number, run in groupby(box[0], lambda frame: bisect_right(starts, frame) - 1):
            frames = [frame - starts[number] for frame in run]
            within = range(frames[0], frames[-1] + 1, box[0].step)
            pieces.append(member(files[number]).data[slices((within, *box[1:]))])
        return np.concatenate(pieces)

    array = LazyArray(folder, (starts[-1], *first.shape[1:]), first.data.dtype, read_box)
    notes.append(f"Its {len(files)} files go on from one another, and are read as one recording.")
    labels = UNKNOWN + first.axes[1:] if first.axes_guessed else first.axes
    return assemble(array, labels, header_of(first).with_notes(notes), files)


def _in_order(numbered: Numbering) -> list[Path]:
    return [numbered.files[number] for number in numbered.table]


def _open_part(first: Image, file: Path) -> Image:
    part = readers.open_member(file)
    if part.shape != first.shape[1:]:
        return part
    return Image(part.data[None], first.axes)  # A part of one frame has lost its axis.


def _is_like(first: Image, part: Image) -> bool:
    return (part.shape[1:], part.data.dtype) == (first.shape[1:], first.data.dtype)


def _goes_on(before: Image, after: Image, may_be_volumes: bool) -> bool:
    length = before.shape[0]
    if length < 3 * _AVERAGED:
        return False
    end = _picture(before, length - _AVERAGED)
    usual = correlation(end, _picture(before, length - 2 * _AVERAGED))
    others = [_picture(after, 0), *[_picture(before, (length - _AVERAGED) // 2)] * may_be_volumes]
    least = max(_SAME_SCENE * usual, _CHANCE / end.size**0.5)
    return all(correlation(end, other) > least for other in others)


def _picture(part: Image, start: int) -> np.ndarray:
    region: dict[str, int | slice] = {axis: part.size(axis) // 2 for axis in part.axes}
    for axis in part.plane_axes:
        region[axis] = window(part.size(axis) // 2, _SIDE, part.size(axis))
    region[part.axes[0]] = slice(start, start + _AVERAGED)
    frames = part.read(region, part.axes[0] + part.plane_axes).astype(np.float32)
    return structure(average(np.where(np.abs(frames) <= LARGEST_VALUE, frames, np.nan), 0))
