"""Pixels with their axes and calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_hush.errors import HushError

AXIS_NAMES = {
    "F": "fields",
    "R": "repeats",
    "T": "time",
    "Z": "depth",
    "C": "channels",
    "Y": "height",
    "X": "width",
}

CHANNEL_FIELDS = "channel_names", "channel_colors", "excitation_nm", "emission_nm"
"""Those of `Image` that have an entry for each channel."""

_MOST_CHANNELS = 4
"""An unnamed axis this short is guessed to hold channels: RGBA, or the usual four dyes."""

Region = Mapping[str, int | slice]
"""A part of an image, by axis letter. An axis that is not named is taken whole."""


@dataclass(frozen=True)
class Objective:
    """The lens that an image was taken with. What the file does not say is empty or None."""

    name: str = ""
    magnification: float | None = None
    numerical_aperture: float | None = None
    immersion: str = ""


@dataclass(frozen=True, eq=False)
class Image:
    """An array (numpy, or lazy with numpy's basic indexing) and what its axes mean.

    Attributes
    ----------
    data : array
        The pixels.
    axes : str
        One letter of `AXIS_NAMES` for each dimension.
    scale, units : tuple
        One entry for each axis. An uncalibrated axis has 1.0 and None.
    channel_names : tuple of str
        Empty, or one for each channel.
    name : str
        What results are named after.
    axes_guessed : bool
        Whether the source left the axes unnamed.
    sources : tuple of Path
        Every file or folder that the pixels are read from.
    channel_colors : tuple of str or None
        Empty, or one for each channel: "#RRGGBB" in upper case, or None if it is unknown.
    excitation_nm, emission_nm : tuple of float or None
        Empty, or one wavelength for each channel.
    objective : Objective or None
        The lens.
    notes : tuple of str
        What the user should know about how the file was read, such as frames that are left out.
    """

    data: Any
    axes: str
    scale: tuple[float, ...] = ()
    units: tuple[str | None, ...] = ()
    channel_names: tuple[str, ...] = ()
    name: str = ""
    axes_guessed: bool = False
    sources: tuple[Path, ...] = ()
    channel_colors: tuple[str | None, ...] = ()
    excitation_nm: tuple[float | None, ...] = ()
    emission_nm: tuple[float | None, ...] = ()
    objective: Objective | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        axes = _checked_axes(self.axes, self.shape)
        object.__setattr__(self, "axes", axes)
        object.__setattr__(self, "scale", tuple(self.scale) or (1.0,) * len(axes))
        object.__setattr__(self, "units", tuple(self.units) or (None,) * len(axes))
        if np.dtype(self.data.dtype).kind not in "buif":
            raise HushError(f"Pixels must be real numbers, but these are {self.data.dtype}.")
        if 0 in self.shape:
            raise HushError(f"The image is empty: its shape is {self.shape}.")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    @property
    def plane_axes(self) -> str:
        """The two axes that are denoised as a picture: YX, or what a scan has in their place."""
        present = [axis for axis in "XYZT" if axis in self.axes]
        return present[1] + present[0]

    def size(self, axis: str) -> int:
        """The length of an axis; 1 if the image lacks it."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def index(self, region: Region) -> tuple[int | slice, ...]:
        return tuple(region.get(axis, slice(None)) for axis in self.axes)

    def read(self, region: Region, order: str) -> np.ndarray:
        """Load a region with its axes in `order`, adding those it lacks with length 1."""
        pixels = np.asarray(self.data[self.index(region)])
        kept = [axis for axis in self.axes if isinstance(region.get(axis, slice(None)), slice)]
        missing = [axis for axis in order if axis not in kept]
        pixels = pixels.reshape(pixels.shape + (1,) * len(missing))
        return pixels.transpose([(kept + missing).index(axis) for axis in order])

    def with_axes(self, axes: str) -> "Image":
        """The same pixels under other letters. Leaving out C undoes channels that were guessed."""
        stored = getattr(self.data, "undivided", None)
        if stored is not None and len(axes) == len(stored.axes):
            return replace(stored, name=self.name).with_axes(axes)
        return replace(self, axes=axes, axes_guessed=False)

    def without_axis(self, axis: str, data: Any) -> "Image":
        """This image's calibration around `data`, which lacks one of its axes."""
        kept = [i for i, letter in enumerate(self.axes) if letter != axis]
        return replace(
            self,
            data=data,
            axes=self.axes.replace(axis, ""),
            scale=tuple(self.scale[i] for i in kept),
            units=tuple(self.units[i] for i in kept),
        )


def guess_axes(shape: tuple[int, ...]) -> str:
    """Axes for an array that names none. Never guesses repeats."""
    if len(shape) < 2 or len(shape) > 6:
        raise HushError(
            f"An image has 2 to 6 axes (7 with repeats, if you name them), "
            f"but this one has shape {shape}."
        )
    if len(shape) > 2 and shape[-1] <= _MOST_CHANNELS < min(shape[-3:-1]):
        return ["", "T", "TZ", "FTZ"][len(shape) - 3] + "YXC"
    if len(shape) == 4:
        leading = (
            "CZ"
            if shape[0] <= _MOST_CHANNELS < shape[1]
            else "TC"
            if shape[1] <= _MOST_CHANNELS
            else "TZ"
        )
    elif len(shape) == 5:
        leading = "TCZ" if shape[1] <= _MOST_CHANNELS < shape[2] else "TZC"
    else:
        leading = {2: "", 3: "T", 6: "FTZC"}[len(shape)]
    return leading + "YX"


def _checked_axes(axes: str, shape: tuple[int, ...]) -> str:
    axes = "".join(axes).upper()
    if unknown := sorted(set(axes) - set(AXIS_NAMES)):
        known = ", ".join(f"{letter} ({name})" for letter, name in AXIS_NAMES.items())
        raise HushError(f"Unknown axis {', '.join(unknown)} in {axes!r}. Use {known}.")
    if len(set(axes)) < len(axes):
        raise HushError(f"The axes {axes!r} name one axis twice. Use each letter once.")
    if len(axes) != len(shape):
        raise HushError(
            f"The axes {axes!r} name {len(axes)} dimensions, but the image has {len(shape)}: "
            f"its shape is {shape}. Give one letter for each."
        )
    if len(set(axes) & set("XYZT")) < 2 or not set(axes) & set("XY"):
        raise HushError(f"The axes {axes!r} hold no picture. Name two of them Y and X.")
    return axes
