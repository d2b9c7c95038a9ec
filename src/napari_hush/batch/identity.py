"""Tell a recording that has grown from another one that was saved under its name.

Noise makes every exposure unique, so a few planes' checksums identify a recording.
"""

import zlib
from math import prod
from typing import Any

import numpy as np

from napari_hush.data import Image, window
from napari_hush.errors import HushError

_PLANES = 5
_SIDE = 256
"""Only the middle of a larger plane is read, which bounds the time."""


def identity(image: Image) -> dict[str, Any]:
    """What a result records of its input. Blank planes are left out: they may be filled later."""
    last = {axis: image.size(axis) - 1 for axis in image.axes if axis not in image.plane_axes}
    shares = np.linspace(0, 1, _PLANES if last else 1)
    places = [{axis: round(share * end) for axis, end in last.items()} for share in shares]
    checksums = [[at, checksum] for at in places if (checksum := _checksum(image, at))]
    return {"pixels": prod(image.shape), "checksums": checksums}


def is_continued_by(earlier: dict[str, Any], image: Image) -> bool:
    """Whether `image` still holds all that it held when `identity` gave `earlier`."""
    return prod(image.shape) >= earlier["pixels"] and all(
        _checksum(image, at) == checksum for at, checksum in earlier["checksums"]
    )


def has_grown(earlier: dict[str, Any], image: Image) -> bool:
    return prod(image.shape) > earlier["pixels"] and is_continued_by(earlier, image)


def _checksum(image: Image, at: dict[str, int]) -> int | None:
    """None for a plane that is blank, damaged or absent."""
    if any(position >= image.size(axis) for axis, position in at.items()):
        return None
    region: dict[str, int | slice] = {axis: at.get(axis, 0) for axis in image.axes}
    for axis in image.plane_axes:
        region[axis] = window(image.size(axis) // 2, _SIDE, image.size(axis))
    try:
        pixels = image.read(region, image.plane_axes)
    except HushError:  # The damage is reported when the image is denoised.
        return None
    return zlib.crc32(pixels.tobytes()) if pixels.any() else None
