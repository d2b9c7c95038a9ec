"""From files to calibrated, lazy layers. No Qt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image as Layer

from napari_hush import io
from napari_hush.data.image import AXIS_NAMES, Image
from napari_hush.data.inputs import stack
from napari_hush.errors import HushError
from napari_hush.gui import arrays
from napari_hush.gui.sources import OPENED

_COLOURS = "green", "magenta", "cyan", "yellow", "red", "blue"


@dataclass(frozen=True)
class Opened:
    images: list[tuple[Image, list[dict[str, Any]]]]
    """Each image, with the keywords of a layer for each of its channels."""
    other_series: list[Image]
    """What else the files hold, for the user to choose from."""

    def add_to(self, viewer: ViewerModel) -> list[Layer]:
        added = []
        for image, channels in self.images:
            for place, keywords in enumerate(channels):
                added.append(Layer(**keywords))
                OPENED[added[-1]] = image, place
                viewer.add_layer(added[-1])
        return added


def open_files(paths: Sequence[Path]) -> Iterator[Opened]:
    """The first series of each file. Files that cannot be read do not hold up the rest."""
    images: list[tuple[Image, list[dict[str, Any]]]] = []
    others, failures = [], []
    for path in paths:
        if any(path in image.sources for image, _ in images):  # A set of files opens once.
            continue
        try:
            first, *rest = io.read_all(path)
            images.append((first, _layers(first)))
            others += rest
        except HushError as error:
            failures.append(str(error))
    yield Opened(images, others)
    if failures:
        raise HushError("\n".join(failures))


def open_series(image: Image, others: list[Image]) -> Iterator[Opened]:
    yield Opened([(image, _layers(image))], [other for other in others if other is not image])


def open_repeats(paths: Sequence[Path]) -> Iterator[Opened]:
    """One image from files that each hold an exposure of the same scene."""
    images = [image for path in paths for image in io.read_all(path)]
    if len(images) < 2:
        raise HushError("Repeats take two exposures or more. Select all their files at once.")
    image = replace(stack(images, "R"), name=f"{images[0].name} repeats", axes_guessed=False)
    yield Opened([(image, _layers(image))], [])


def _layers(image: Image) -> list[dict[str, Any]]:
    count, names = image.size("C"), image.channel_names
    is_rgb = image.axes.endswith("C") and count == 3 and image.data.dtype == "uint8" and not names
    if is_rgb or not 1 < count <= len(_COLOURS):
        return [_layer(image, is_rgb)]
    return [
        {
            **_layer(arrays.part(image, "C", channel), is_rgb=False),
            "name": f"{image.name} {names[channel] if names else f'channel {channel + 1}'}",
            "colormap": colour,
            "blending": "additive" if channel else "translucent_no_depth",
        }
        for channel, colour in zip(range(count), cycle(_COLOURS))
    ]


def _layer(image: Image, is_rgb: bool) -> dict[str, Any]:
    levels = arrays.levels(image, pyramid=True)
    count = len(image.axes) - is_rgb
    labels = [AXIS_NAMES[axis] for axis in image.axes[:count]]
    return {
        "data": levels if len(levels) > 1 else levels[0],
        "multiscale": len(levels) > 1,
        "rgb": is_rgb,
        "name": image.name,
        "scale": image.scale[:count],
        "units": [unit or "pixel" for unit in image.units[:count]],
        "axis_labels": None if image.axes_guessed else labels,
        "contrast_limits": None if is_rgb else arrays.contrast(image),
    }
