"""Read a folder of numbered planes as one stack."""

import re
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from napari_hush.data import Box, Image, slices
from napari_hush.errors import HushError
from napari_hush.io import readers
from napari_hush.io.folders import find_images, image_files
from napari_hush.io.formats import NDTIFF_FOLDER, is_store, stem
from napari_hush.io.header import header_of
from napari_hush.io.lazy import from_table
from napari_hush.io.readers import parts, scanimage_files
from napari_hush.io.readers.numbering import Numbering, by_field, is_plate, numbering
from napari_hush.io.readers.series import UNKNOWN, Series, assemble

_FILES_CHECKED_AT_ONCE = 64
"""The others are checked when they are read."""


def open_series(folder: Path) -> list[Series]:
    if recording := scanimage_files.open_recording(folder, image_files(folder)):
        return [recording]
    files = find_images(folder / NDTIFF_FOLDER if is_store(folder) else folder)
    if len(files) == 1:
        return readers.open_series(files[0])
    if not files:
        raise HushError("the folder holds no image files.")
    numbered = numbering(files)
    stack = Series("", partial(_stack, folder, numbered), may_alternate=not numbered.is_certain)
    return [parts.open_recording(folder, numbered) or stack]


def open_fields(folder: Path) -> list[Series]:
    """A series for each well or position. One that lacks planes gives each plane on its own."""
    found = []
    for name, files in by_field(find_images(folder)):
        try:
            found.append(Series(name or folder.name, partial(_stack, folder, numbering(files))))
        except HushError as error:
            note = f"It is read alone, because in its well {error}"
            for file in files:
                alone = numbering([file])._replace(notes=[note])
                found.append(Series(stem(file), partial(_stack, folder, alone)))
    return found


def looks_like_a_stack(folder: Path, for_certain: bool) -> bool:
    files = image_files(folder)
    if len(files) < 2:
        return False
    if for_certain and is_plate(files) and len(by_field(files)) < len(files):
        return True  # Its last well may be in the making.
    if not for_certain and scanimage_files.open_recording(folder, files):
        return True
    numbered = numbering(files)
    if set(numbered.labels) == {"F"} or (for_certain and not numbered.is_certain):
        return False
    if parts.open_recording(folder, numbered):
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
        examples = [member(numbered.files[it.flat[0]]) for it in by_channel]
        channels = [header_of(example).channels[0] for example in examples]
        if len(names := numbered.channel_names) == len(channels):
            channels = [it._replace(name=name) for it, name in zip(channels, names, strict=True)]
        header = header._replace(channels=channels)
    # Where the axes within a file were only guessed, the names take precedence.
    inner = re.sub("[FTZ]", UNKNOWN, first.axes) if first.axes_guessed else first.axes
    # Movies that are not the parts of one recording are separate fields.
    outer = re.sub(r"[T?]", "F", numbered.labels) if "T" in inner else numbered.labels
    return assemble(array, outer + inner, header, numbered.files)
