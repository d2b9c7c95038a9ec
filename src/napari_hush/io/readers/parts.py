"""Read one long recording that was split over numbered files.

Names cannot tell: `run1` and `run2` are as likely to be two experiments, even on the same cells.
So the files must also agree in their headers, and in the frames where they meet.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from napari_hush.data import Image, slices
from napari_hush.errors import HushError
from napari_hush.io import readers
from napari_hush.io.header import header_of
from napari_hush.io.lazy import LazyArray, concatenate
from napari_hush.io.readers import likeness, scanimage_files
from napari_hush.io.readers.numbering import Numbering
from napari_hush.io.readers.series import UNKNOWN, Series, assemble

_JOINS_CHECKED = 8
_SAME_STEP = 0.05
"""A frame interval that is worked out from time stamps varies a little from file to file."""


def open_recording(folder: Path, numbered: Numbering) -> Series | None:
    """The files one after another; None unless they are the parts of one recording."""
    if numbered.labels not in ("T", UNKNOWN) or not numbered.is_consecutive:
        return None
    files = [numbered.files[number] for number in numbered.table]
    if scanimage_files.numbers_its_frames(files[0]):
        return None
    first = readers.open_member(files[0])
    if first.axes[0] != "T" or "T" in first.plane_axes or len(first.sources) > 1:
        return None
    # Files that do not name their axes may be z-stacks, which are empty at both ends.
    may_be_volumes = first.axes_guessed and readers.open_member(files[-1]).shape == first.shape
    is_named_time = numbered.labels == "T" and not first.axes_guessed
    if may_be_volumes and numbered.labels == "T":
        return None
    jumps = []
    for index in range(0, len(files) - 1, 1 + len(files) // _JOINS_CHECKED):
        before, after = (_open_part(first, file) for file in files[index : index + 2])
        if not _is_like(first, after):
            return None
        if before.shape[0] < likeness.SHORTEST_PART:
            if not is_named_time:
                return None
        elif not likeness.shows_the_same_scene(before, after, may_be_volumes):
            return None
        else:
            jumps.append(likeness.jumps(before, after))
    # An event may fall on one joint by chance, but not on most.
    if 2 * sum(jumps) > len(jumps):
        return None
    return Series("", partial(_joined, folder, first, files))


def _joined(folder: Path, first: Image, files: Sequence[Path]) -> Image:
    member = lru_cache(maxsize=4)(partial(_open_part, first))  # A file's index of pages is large.
    parts, notes = [], []
    for file in files:
        if not _is_like(first, part := member(file)):
            raise HushError(
                f"{file.name} differs from {files[0].name} in its size, type or calibration. "
                "Denoise the folder as a batch."
            )
        read_box = partial(lambda file, box: member(file).data[slices(box)], file)
        parts.append(LazyArray(file, part.shape, part.data.dtype, read_box))
        notes += [f"{file.name}: {note}" for note in part.notes if note not in first.notes]
    notes.append(f"Its {len(files)} files go on from one another, and are read as one recording.")
    labels = UNKNOWN + first.axes[1:] if first.axes_guessed else first.axes
    return assemble(concatenate(folder, parts), labels, header_of(first).with_notes(notes), files)


def _open_part(first: Image, file: Path) -> Image:
    part = readers.open_member(file)
    if part.shape != first.shape[1:]:
        return part
    return replace(first, data=part.data[None])  # A part of one frame has lost its axis.


def _is_like(first: Image, part: Image) -> bool:
    facts = [(it.shape[1:], it.data.dtype, it.channel_names) for it in (first, part)]
    return facts[0] == facts[1] and np.allclose(first.scale, part.scale, _SAME_STEP, 0)
