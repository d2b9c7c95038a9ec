"""The parts in which a lazy result is worked out: small enough to wait for, and no smaller."""

import math

from napari_hush.data.image import Image

_CHUNK_PIXELS = 2**18
"""A 512 x 512 plane, which a CPU denoises in a fraction of a second."""
_TILE = 768
"""A multiple of the predictor's tile step. The margins of smaller tiles would double the work."""
_LARGEST_WHOLE_PLANE = 1024**2
"""A larger plane is cut into tiles, so that the part in view appears first."""


def run_axis(image: Image) -> str | None:
    """The axis along which small planes share a chunk."""
    stacked = [axis for axis in image.axes if axis not in "C" + image.plane_axes]
    return max(stacked, key=image.size, default=None)


def chunk_shape(image: Image, lengthened: int = 1) -> tuple[int, ...]:
    """A tile of a large plane, one plane, or a run of small planes."""
    sides = {axis: image.size(axis) for axis in image.plane_axes}
    if math.prod(sides.values()) > _LARGEST_WHOLE_PLANE:
        sides = {axis: min(side, _TILE) for axis, side in sides.items()}
    if along := run_axis(image):
        planes = lengthened * _CHUNK_PIXELS // math.prod(sides.values())
        sides[along] = min(max(planes, 1), image.size(along))
    return tuple(sides.get(axis, 1) for axis in image.axes)
