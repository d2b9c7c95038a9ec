"""What every reader returns, and how a format's dimensions become the axes of an `Image`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_hush.data.image import Image, guess_axes
from napari_hush.io.calibration import Step
from napari_hush.io.lazy import LazyArray, regroup

UNKNOWN = "?"


class Series(NamedTuple):
    """One image of a file. Loading is put off, because a plate has thousands."""

    name: str
    load: Callable[[], Image]


def assemble(
    array: LazyArray,
    labels: str,
    steps: Mapping[str, Step],
    channel_names: Sequence[str] = (),
    sources: Sequence[Path] = (),
) -> Image:
    """`labels` has one of FTZCYX or `UNKNOWN` for each dimension; those that repeat are merged."""
    kept = _informative(labels, array.shape)
    named = "".join(labels[i] for i in kept)
    letters = _guess(named, tuple(array.shape[i] for i in kept))
    groups: dict[str, list[int]] = {}
    for dimension, letter in zip(kept, letters, strict=True):
        groups.setdefault(letter, []).append(dimension)
    data = regroup(array, list(groups.values()))
    axes = "".join(groups)
    calibration = [steps.get(axis, Step()) for axis in axes]
    channels = data.shape[axes.index("C")] if "C" in axes else 1
    return Image(
        data,
        axes,
        scale=tuple(step.size for step in calibration),
        units=tuple(step.unit for step in calibration),
        channel_names=_one_name_each(channel_names, channels),
        axes_guessed=UNKNOWN in named,
        sources=tuple(dict.fromkeys([array.path, *sources])),
    )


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


def _one_name_each(names: Sequence[str], channels: int) -> tuple[str, ...]:
    if not any(names):
        return ()
    names = [name or f"Channel {number}" for number, name in enumerate(names, 1)]
    if channels == 3 * len(names):
        return tuple(f"{name} {colour}" for name in names for colour in "RGB")
    return tuple(names) if channels == len(names) else ()
