"""What every reader returns, and how a format's dimensions become the axes of an `Image`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from napari_hush.data import Image, guess_axes
from napari_hush.io.calibration import Step
from napari_hush.io.header import Header, channel_fields
from napari_hush.io.lazy import LazyArray, regroup

UNKNOWN = "?"
_NAMES = {"time": "T", "channel": "C", "position": "F", "field": "F", "p": "F", "s": "C"}
_NAMES |= {letter.lower(): letter for letter in "FTZCYX"}


class Series(NamedTuple):
    """One image of a file. Loading is put off, because a plate has thousands."""

    name: str
    load: Callable[[], Image]
    may_alternate: bool = False
    """Whether its frames could hold several channels in turn, without the header saying so."""


def assemble(array: LazyArray, labels: str, header: Header, sources: Sequence[Path] = ()) -> Image:
    """`labels` has one of FTZCYX or `UNKNOWN` for each dimension; those that repeat are merged."""
    kept = _informative(labels, array.shape)
    named = "".join(labels[i] for i in kept)
    letters = _guess(named, tuple(array.shape[i] for i in kept))
    groups: dict[str, list[int]] = {}
    for dimension, letter in zip(kept, letters, strict=True):
        groups.setdefault(letter, []).append(dimension)
    data = regroup(array, list(groups.values()))
    axes = "".join(groups)
    calibration = [header.steps.get(axis, Step()) for axis in axes]
    channels = data.shape[axes.index("C")] if "C" in axes else 1
    return Image(
        data,
        axes,
        scale=tuple(step.size for step in calibration),
        units=tuple(step.unit for step in calibration),
        axes_guessed=UNKNOWN in named,
        sources=tuple(dict.fromkeys([array.path, *sources])),
        objective=header.objective,
        notes=tuple(header.notes),
        **channel_fields(header.channels, channels),
    )


def labels_from_names(axes: Any, ndim: int) -> str:
    """The labels for dimensions that are named in words, or described as OME-Zarr does."""
    if not isinstance(axes, str | list | tuple) or len(axes) != ndim:
        return UNKNOWN * ndim
    labels = ""
    for axis in axes:
        words = (axis.get("name"), axis.get("type")) if isinstance(axis, dict) else (axis,)
        labels += next(filter(None, (_NAMES.get(str(word).lower()) for word in words)), UNKNOWN)
    if "X" not in labels and "Y" not in labels and labels.endswith(2 * UNKNOWN):
        return labels[:-2] + "YX" if labels.strip(UNKNOWN) else labels
    return labels


def _informative(labels: str, shape: tuple[int, ...]) -> list[int]:
    """The dimensions longer than 1, and those without which there is no picture."""
    kept = [i for i, length in enumerate(shape) if length != 1]
    left = {labels[i] for i in kept}
    if left >= {"Y", "X"} or ("X" in left and left & {"Z", "T"}):
        return kept
    picture = [i for i, label in enumerate(labels) if label in "YX"] or range(len(shape))[-2:]
    return sorted({*kept, *picture})


def _guess(labels: str, shape: tuple[int, ...]) -> str:
    if UNKNOWN not in labels:
        return labels
    if labels.lstrip(UNKNOWN) in ("", "YX"):
        return guess_axes(shape)
    for letter in "TZ":
        if letter not in labels:
            labels = labels.replace(UNKNOWN, letter, 1)
    return labels.replace(UNKNOWN, "F")
