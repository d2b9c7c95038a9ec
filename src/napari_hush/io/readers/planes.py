"""Read a folder of numbered planes as one stack."""

import re
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from napari_hush.data import Box, Image, slices
from napari_hush.errors import HushError
from napari_hush.io import readers
from napari_hush.io.folders import find_images, image_files
from napari_hush.io.formats import NDTIFF_FOLDER, is_store
from napari_hush.io.header import header_of
from napari_hush.io.lazy import from_table
from napari_hush.io.readers.numbering import Numbering, numbering
from napari_hush.io.readers.parts import is_split_recording, joined
from napari_hush.io.readers.series import UNKNOWN, Series, assemble

_FILES_CHECKED_AT_ONCE = 64
"""The others are checked when they are read."""


def open_series(folder: Path) -> list[Series]:
    files = find_images(folder / NDTIFF_FOLDER if is_store(folder) else folder)
    if len(files) == 1:
        return readers.open_series(files[0])
    if not files:
        raise HushError("the folder holds no image files.")
    numbered = numbering(files)
    if is_split_recording(numbered):
        return [Series("", partial(joined, folder, numbered))]
    return [Series("", partial(_stack, folder, numbered), may_alternate=not numbered.is_certain)]


def open_fields(folder: Path) -> list[Series]:
    """A series for each well or position."""
    numbered = numbering(find_images(folder))
    if "F" not in numbered.labels:
        return [Series(folder.name, partial(_stack, folder, numbered))]
    return [Series(name, partial(_stack, folder, own)) for name, own in numbered.fields()]


def looks_like_a_stack(folder: Path, for_certain: bool) -> bool:
    files = image_files(folder)
    if len(files) < 2:
        return False
    numbered = numbering(files)
    if set(numbered.labels) == {"F"} or (for_certain and not numbered.is_certain):
        return False
    if is_split_recording(numbered):
        return True
    first = _template(numbered.files)
    return set(first.axes) <= set("YXC") and len(first.sources) == 1


def _template(files: list[Path]) -> Image:
    """The first plane, after a spread of others were found to be like it."""
    first = readers.open_member(files[0])
    for file in files[:: 1 + len(files) // _FILES_CHECKED_AT_ONCE]:
        _read_like(first, file)
    return first


def _read_like(first: Image, file: Path) -> Image:
    image = readers.open_member(file)
    if (image.shape, image.data.dtype) != (first.shape, first.data.dtype):
        raise HushError(
            f"{file.name} is {image.shape} {image.data.dtype}, but {first.sources[0].name} is "
            f"{first.shape} {first.data.dtype}. Denoise the folder as a batch of separate images."
        )
    return image


def _stack(folder: Path, numbered: Numbering) -> Image:
    first = _template(numbered.files)
    member = lru_cache(maxsize=4)(partial(_read_like, first))

    def read_plane(number: int, window: Box) -> np.ndarray:
        return member(numbered.files[number]).data[slices(window)]

    array = from_table(folder, numbered.table, first.shape, first.data.dtype, read_plane)
    header = header_of(first).with_notes(numbered.notes)
    if "C" in numbered.labels:
        by_channel = np.moveaxis(numbered.table, numbered.labels.index("C"), 0)
        examples = [member(numbered.files[part.flat[0]]) for part in by_channel]
        channels = [header_of(example).channels[0] for example in examples]
        if len(names := numbered.channel_names) == len(channels):
            channels = [it._replace(name=name) for it, name in zip(channels, names, strict=True)]
        header = header._replace(channels=channels)
    # Where the axes within a file were only guessed, the names take precedence.
    inner = re.sub("[FTZ]", UNKNOWN, first.axes) if first.axes_guessed else first.axes
    return assemble(array, numbered.labels + inner, header, numbered.files)
