"""How any axes fit the five dimensions that our output formats have, and come back from them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from napari_hush.data.image import Image
from napari_hush.errors import HushError
from napari_hush.io.calibration import Step, step
from napari_hush.io.lazy import Box, LazyArray, lengths

STORED_AXES = "TZCYX"


class Layout:
    """Stored Y and X hold the picture, even of an XZ scan. F and R are folded into stored T."""

    def __init__(self, image: Image) -> None:
        self.image = image
        plane = image.plane_axes
        # Lower-case letters stand for an axis that has moved into the picture.
        stack = "".join(axis.lower() if axis in plane else axis for axis in "FRTZC")
        self._order = stack + plane
        fields, self._repeats, self._frames, *rest = map(image.size, self._order)
        self.shape = (fields * self._repeats * self._frames, *rest)

    def step(self, stored_axis: str) -> Step:
        position = self.image.axes.find(self._order[2 + STORED_AXES.index(stored_axis)])
        if position < 0:
            return Step()
        size, unit = self.image.scale[position], self.image.units[position]
        return step(size, unit if step(1, unit).unit else None)

    def channel_names(self) -> tuple[str, ...]:
        names = self.image.channel_names
        return names if len(names) == self.image.size("C") else ()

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

    def record(self, provenance: dict[str, Any]) -> dict[str, Any]:
        """What `restore` needs, as plain data."""
        image = self.image
        return {
            "axes": image.axes,
            "shape": [int(length) for length in image.shape],
            "scale": [float(size) for size in image.scale],
            "units": [step(1, unit).unit for unit in image.units],
            "channel_names": [str(name) for name in self.channel_names()],
            "axes_guessed": image.axes_guessed,
            "provenance": provenance,
        }


def restore(record: dict[str, Any], stored: LazyArray) -> Image:
    """The image that was written, from its record and its pixels in `STORED_AXES`."""

    def read_box(box: Box) -> np.ndarray:
        out = np.empty(lengths(box), stored.dtype)
        for stored_box, piece in layout.pieces(box, out):
            piece[...] = stored.read_box(stored_box)
        return out

    data = replace(stored, shape=record["shape"], read_box=read_box)
    steps = [
        step(size, unit)
        for _, size, unit in zip(data.shape, record["scale"], record["units"], strict=True)
    ]
    image = Image(
        data,
        record["axes"],
        scale=tuple(size for size, _ in steps),
        units=tuple(unit for _, unit in steps),
        channel_names=tuple(map(str, record["channel_names"])),
        axes_guessed=bool(record["axes_guessed"]),
        sources=(stored.path,),
    )
    layout = Layout(image)
    if layout.shape != stored.shape:
        raise HushError(f"it was written with shape {data.shape}, but has been changed since.")
    return image
