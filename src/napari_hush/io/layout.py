"""How any axes fit the five dimensions that our output formats have."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from napari_hush.data import Box, Image, slices
from napari_hush.io.calibration import Step, step

STORED_AXES = "TZCYX"
_BAND_PIXELS = 2**24
_BAND_ROWS = 512
"""Bands are whole rows of OME-Zarr's chunks, so that no chunk is written twice."""


class Layout:
    """Stored Y and X hold the picture, even of an XZ scan. F and R are folded into stored T.

    With a `gain`, the stored values are that many times the image's.
    """

    def __init__(self, image: Image, gain: float | None = None) -> None:
        self.image, self.gain = image, gain
        plane = image.plane_axes
        # Lower-case letters stand for an axis that has moved into the picture.
        stack = "".join(axis.lower() if axis in plane else axis for axis in "FRTZC")
        self._order = stack + plane
        fields, self._repeats, self._frames, *rest = map(image.size, self._order)
        self.shape = (fields * self._repeats * self._frames, *rest)

    def image_axis(self, stored_axis: str) -> str:
        """The image's letter for a stored axis. It is in lower case if nothing is stored there."""
        return self._order[2 + STORED_AXES.index(stored_axis)]

    def step(self, stored_axis: str) -> Step:
        position = self.image.axes.find(self.image_axis(stored_axis))
        if position < 0:
            return Step()
        size, unit = self.image.scale[position], self.image.units[position]
        return step(size, unit if step(1, unit).unit else None)

    def squeezed(self, order: str) -> str:
        """The stored axes in `order`, less those of length 1 that are not the picture's."""
        sizes = dict(zip(STORED_AXES, self.shape, strict=True))
        return "".join(axis for axis in order if sizes[axis] > 1 or axis in "YX")

    def pieces(self, box: Box, pixels: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
        """Views of `pixels`, which hold `box` of the image, each with its stored box."""
        axes = self.image.axes
        padded = axes + "".join(axis for axis in self._order if axis not in axes)
        pixels = np.expand_dims(pixels, tuple(range(len(axes), len(padded))))
        pixels = pixels.transpose([padded.index(axis) for axis in self._order])
        spans = dict(zip(axes, box, strict=True))
        fields, repeats, frames, *rest = (spans.get(axis, range(1)) for axis in self._order)
        for (i, field), (j, repeat) in product(enumerate(fields), enumerate(repeats)):
            first = (field * self._repeats + repeat) * self._frames
            stored_frames = range(first + frames.start, first + frames.stop, frames.step)
            yield (stored_frames, *rest), pixels[i, j]


def bands(image: Image) -> Iterator[tuple[tuple[int | slice, ...], np.ndarray]]:
    """Every pixel once, with its index: plane by plane, and a large plane in bands."""
    rows, columns = tuple(image.plane_axes)
    stack = [axis for axis in image.axes if axis not in image.plane_axes]
    height = max(1, _BAND_PIXELS // image.size(columns) // _BAND_ROWS) * _BAND_ROWS
    parts = [slice(top, top + height) for top in range(0, image.size(rows), height)]
    for at, part in product(np.ndindex(*map(image.size, stack)), parts):
        index = image.index({**dict(zip(stack, at, strict=True)), rows: part})
        yield index, np.asarray(image.data[index])


def select(box: Box, pixels: np.ndarray, axes: str) -> tuple[tuple[slice, ...], np.ndarray]:
    """A stored box and its pixels, as the index and values for an array that has only `axes`."""
    kept = [STORED_AXES.index(axis) for axis in axes]
    dropped = [i for i in range(len(STORED_AXES)) if i not in kept]
    return slices([box[i] for i in kept]), pixels.transpose(dropped + kept)[(0,) * len(dropped)]
