"""Read a folder of numbered planes as one stack."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_hush.data.image import Image
from napari_hush.errors import HushError
from napari_hush.io.calibration import Step
from napari_hush.io.folders import find_images, image_files
from napari_hush.io.formats import stem
from napari_hush.io.lazy import Box, from_planes, slices
from napari_hush.io.readers.series import UNKNOWN, Series, assemble
from napari_hush.io.reading import read, read_all

_WORDS = {
    "Z": "z slice plane",
    "T": "t tp time frame",
    "C": "c ch channel w",
    "F": "f field fov m p pos position s series site tile xy",
}
_LABELS = {word: axis for axis, words in _WORDS.items() for word in words.split()}
_MICRO_MANAGER_NAME = re.compile(r"img_(\d{9})_(.+)_(\d{3})")
_FILES_CHECKED_AT_ONCE = 64


class Numbering(NamedTuple):
    labels: str
    shape: tuple[int, ...]
    files: list[Path]
    channel_names: Sequence[str] = ()


def open_series(folder: Path) -> list[Series]:
    files = find_images(folder)
    if len(files) == 1:
        return [Series(image.name, partial(replace, image)) for image in read_all(files[0])]
    if not files:
        raise HushError("the folder holds no image files.")
    return [Series("", partial(_stack, folder, numbering(files)))]


def looks_like_a_stack(folder: Path) -> bool:
    files = image_files(folder)
    if len(files) < 2:
        return False
    numbered = numbering(files)
    first = _template(numbered.files)
    is_plane = set(first.axes) <= set("YXC") and len(first.sources) == 1
    return is_plane and set(numbered.labels) != {"F"}


def numbering(files: list[Path]) -> Numbering:
    """The axes that the numbers in the files' names run along."""
    names = [stem(file) for file in files]
    channels: list[str] = []
    if len(matches := list(filter(None, map(_MICRO_MANAGER_NAME.fullmatch, names)))) == len(names):
        channels = sorted({match[2] for match in matches})
        names = [f"t{match[1]}c{channels.index(match[2])}z{match[3]}" for match in matches]
    parts = [re.split(r"([0-9]+)", name) for name in names]
    numbers = [tuple(map(int, split[1::2])) for split in parts]
    if len({tuple(split[::2]) for split in parts}) > 1 or len(set(numbers)) < len(files):
        raise HushError(
            "its files are not one run of numbered planes. "
            "Choose one file, or denoise the folder as a batch."
        )
    counts = [len(set(column)) for column in zip(*numbers, strict=True)]
    varying = [i for i, count in enumerate(counts) if count > 1]
    labels = "".join(_label(parts[0][2 * i]) for i in varying)
    shape = tuple(counts[i] for i in varying)
    ordered = [file for _, file in sorted(zip(numbers, files, strict=True))]
    if prod(shape) == len(files):
        for i, label in zip(varying, labels, strict=True):
            if label not in "FC":
                _check_no_gap({row[i] for row in numbers})
        return Numbering(labels, shape, ordered, channels)
    if set(labels) & set("ZC") or UNKNOWN not in labels:
        raise HushError(
            f"planes are missing: the names call for {prod(shape)} files, and it has {len(files)}."
        )
    return Numbering(UNKNOWN, (len(files),), ordered)  # Such as a counter and a time of day.


def _check_no_gap(numbers: set[int]) -> None:
    """A run that is nearly full has lost a file. A sparse one was numbered that way."""
    run = range(min(numbers), max(numbers) + 1)
    if len(numbers) < run.stop - run.start <= len(numbers) * 4 / 3:
        lost = next(number for number in run if number not in numbers)
        raise HushError(f"plane number {lost} is missing. Restore it, or number the files anew.")


def _label(text_before_number: str) -> str:
    word = re.split(r"[^a-z]", text_before_number.lower().rstrip("_-= "))[-1]
    return _LABELS.get(word, UNKNOWN)


def _template(files: list[Path]) -> Image:
    """The first plane, after a spread of others were found to be like it."""
    first = read(files[0])
    for file in files[:: 1 + len(files) // _FILES_CHECKED_AT_ONCE]:
        _read_like(first, file)
    return first


def _read_like(first: Image, file: Path) -> Image:
    image = read(file)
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

    array = from_planes(folder, numbered.shape, first.shape, first.data.dtype, read_plane)
    steps = dict(zip(first.axes, map(Step, first.scale, first.units), strict=True))
    # A guess about one file gives way to what the names say.
    inner = re.sub("[FTZ]", UNKNOWN, first.axes) if first.axes_guessed else first.axes
    names = numbered.channel_names or first.channel_names
    return assemble(array, numbered.labels + inner, steps, names, numbered.files)
