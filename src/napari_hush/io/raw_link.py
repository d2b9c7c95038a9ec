"""How a result's record names its raw image, and how that image is found again."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import permutations
from pathlib import Path
from typing import Any

from napari_hush.data import Image, stack, window
from napari_hush.errors import HushError
from napari_hush.io.reading import read_all, read_fields

_SAMPLED_SIDE = 64
"""No two exposures have the same noise in so many pixels."""
_MOST_FILES = 64
"""More are planes of one folder, which is listed first."""


def raw_link(raw: Image, result: Path | None) -> dict[str, Any]:
    """Paths are relative to the result, so they survive a move of both and name no home folder."""
    return {
        "files": [_relative(path, result) for path in raw.sources[:_MOST_FILES]],
        "sizes": dict(zip(raw.axes, map(int, raw.shape), strict=True)),
        "sample": _sample(raw),
    }


def is_linked(link: Mapping[str, Any], image: Image) -> bool:
    """Whether an image has the raw image's axes, in any order, and its pixels."""
    sizes = dict(zip(image.axes, image.shape, strict=True))
    return sizes == link["sizes"] and _sample(image) == link["sample"]


def find_raw(link: Mapping[str, Any], result: Path) -> Image | None:
    """From where it was, or from beside the result, with the axes that it was denoised with."""
    recorded = [Path(os.path.normpath(result.parent / file)) for file in link["files"]]
    for files in recorded, [result.with_name(path.name) for path in recorded]:
        with suppress(HushError):
            for image in _images_in(files):
                orders = (
                    permutations(link["sizes"]) if len(image.axes) == len(link["sizes"]) else ()
                )
                named = (image.with_axes("".join(axes)) for axes in orders)
                if found := next((it for it in named if is_linked(link, it)), None):
                    return found
    return None


def _images_in(files: list[Path]) -> Iterator[Image]:
    """The series of one file, the wells of a folder, or several files as repeats."""
    for first in files[:1]:
        yield from read_all(first)
        if first.is_dir():
            yield from read_fields(first)
        elif len(files) > 1:
            yield stack([it for file in dict.fromkeys(files) for it in read_all(file)], "R")


def _relative(path: Path, result: Path | None) -> str:
    with suppress(ValueError):  # On Windows, no path leads to another drive.
        if result:
            return Path(os.path.relpath(path, result.parent)).as_posix()
    return path.name


def _sample(image: Image) -> str:
    """A digest of the middle of the middle plane, in every channel."""
    region: dict[str, int | slice] = {a: image.size(a) // 2 for a in image.axes if a != "C"}
    for axis in image.plane_axes:
        region[axis] = window(image.size(axis) // 2, _SAMPLED_SIDE, image.size(axis))
    pixels = image.read(region, "C" + image.plane_axes).astype("<f4")
    return hashlib.sha256(pixels.tobytes()).hexdigest()[:16]
