"""Other ways to treat the chosen image: as a repeat, by another method, with less light. No Qt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_hush.data import Image
from napari_hush.errors import HushError
from napari_hush.gui import arrays
from napari_hush.gui.loading import load_engine
from napari_hush.gui.sources import Choice, LayerImage
from napari_hush.gui.updates import Budgeted, Compared, Readings, SameScene, StatusLine
from napari_hush.measuring import LightBudget
from napari_hush.methods import METHODS

if TYPE_CHECKING:
    from napari_hush.checks import Report

_MATCHED_SIDE = 384
"""Enough of a plane to tell whether two files show one scene, in a few hundredths of a second."""
_COMPARED_SIDE = 640
_READING_SIDE = 128
"""About as many pixels as each of two pictures has in the panel."""
_GRID = 32
"""`Model.preview` takes windows that start at multiples of this."""


def same_scene(
    source: LayerImage, files: Sequence[Choice], report: "Report", stop: Event
) -> Iterator[SameScene]:
    """Those of the open files that show this image's scene, with noise of their own."""
    from napari_hush.align import match_all
    from napari_hush.checks import are_still

    image, found = source.image, []
    if "R" in image.axes or source.is_denoised or not report.noise[0]:
        return
    region = {**arrays.middle(image, _MATCHED_SIDE), "C": 0}

    def plane(of: Image) -> np.ndarray:
        return of.read(region, of.plane_axes).astype(np.float32)

    for choice in files:
        if stop.is_set():
            return
        other = choice.open()
        if other.image.sources == image.sources:
            found.append(source)
        elif (other.image.shape, other.image.axes) == (image.shape, image.axes):
            _, match = match_all([plane(image), plane(other.image)], report.plans[0].hole)
            # Between two files the stage may drift, which merging undoes.
            if are_still([replace(match, shift=(0, 0))]) and not other.is_denoised:
                found.append(other)
    if len(found) > 1:
        yield SameScene(found)


def readings(
    source: LayerImage, report: "Report", options: dict[str, Any], stop: Event
) -> Iterator[Readings]:
    """Both answers to the first question that the checks could not decide, without training."""
    from napari_hush.pipeline import Training

    image, topic, pictures = source.image, report.undecided[0], []
    channel = next(it.channel for it in report.findings if it.code == f"undecided-{topic}")
    position = {axis: image.size(axis) // 2 for axis in image.axes} | {"C": channel or 0}
    region = window_around(image, position, _READING_SIDE)
    shared = {name: options[name] for name in ("device", "context", "grain", "stripes")}
    for reading in "specimen", "noise":
        if stop.is_set():
            return
        model = Training(image, method="pretrained", **{**shared, topic: reading}).model
        pictures.append(model.on(image).preview(region))
    yield Readings(topic, *pictures)


def compare(
    source: LayerImage, position: Mapping[str, int], options: dict[str, Any], stop: Event
) -> Iterator[StatusLine | Compared]:
    yield StatusLine("Comparing", 0)
    load_engine()
    from napari_hush.review import Comparison

    image = source.image
    comparison = Comparison(image, **{name: it for name, it in options.items() if name != "method"})
    for method, fraction in comparison.run(stop):
        yield StatusLine("Comparing", fraction, METHODS[method].label)
    if stop.is_set():
        yield StatusLine("Stopped.")
        return
    region = window_around(image, position, _COMPARED_SIDE)
    pictures: list[Any] = [(None, "Raw", image.read(region, image.plane_axes))]
    for entry in comparison.entries:
        caption = METHODS[entry.method].label
        if entry.rank and entry.error:
            behind = f"error +{entry.error - 1:.1%}" if entry.rank > 1 else "best"
            caption = f"{entry.rank}. {caption} ({behind})"
        pictures.append((entry.method, caption, entry.model.on(image).preview(region)))
    yield Compared(source.layers[position.get(source.joined, 0)], comparison.note, pictures)
    yield StatusLine("")


def less_light(
    source: LayerImage, offset: float | None, device: str, stop: Event
) -> Iterator[StatusLine | Budgeted]:
    if source.is_denoised:
        raise HushError("This image is already denoised. Choose the raw image.")
    yield StatusLine("Simulating less light", 0)
    load_engine()
    budget = LightBudget(source.image, offset, device)
    for fraction in budget.run():
        if stop.is_set():
            yield StatusLine("Stopped.")
            return
        yield StatusLine("Simulating less light", fraction)
    yield Budgeted(source, budget.channels)
    yield StatusLine("\n".join(budget.failures))


def window_around(image: Image, position: Mapping[str, int], side: int) -> dict[str, int | slice]:
    """The plane at a position, or a window of it if it is large."""
    region: dict[str, int | slice] = {axis: position.get(axis, 0) for axis in image.axes}
    for axis in image.plane_axes:
        size = image.size(axis)
        start = min(position.get(axis, size // 2) - side // 2, size - side + _GRID - 1)
        start = max(start, 0) // _GRID * _GRID
        region[axis] = slice(start, start + side)
    return region
