"""From files to calibrated, lazy layers: napari's reader, and the panel's Open. No Qt."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari.components import ViewerModel

from napari_hush import io
from napari_hush.data import AXIS_NAMES, Image, channel_name, stack
from napari_hush.errors import HushError
from napari_hush.gui import arrays
from napari_hush.gui.sources import Origin

LayerData = tuple[Any, dict[str, Any], str]

_COLOURS = "green", "magenta", "cyan", "yellow", "red", "blue"
"""For channels whose file gives none. With more channels than these, they get a slider."""
_COLORMAPS = {
    **{"#FFFFFF": "gray", "#000000": "gray", "#FF0000": "red", "#00FF00": "green"},
    **{"#0000FF": "blue", "#00FFFF": "cyan", "#FF00FF": "magenta", "#FFFF00": "yellow"},
}


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """napari's hook. It may pass a web address, which we do not read."""
    return read_layers if Path(path if isinstance(path, str) else path[0]).exists() else None


def read_layers(path: str | list[str]) -> list[LayerData]:
    """A file's first series. napari gives a list for "Open Files as Stack"."""
    paths = [path] if isinstance(path, str) else path
    if len(paths) == 1:
        first, *others = io.read_all(paths[0])
        return layer_data(first, others)
    images = [io.read(it) for it in paths]
    axis = next((axis for axis in "TZF" if axis not in images[0].axes), "R")
    return layer_data(replace(stack(images, axis), axes_guessed=True))


@dataclass(frozen=True)
class Opened:
    layers: list[LayerData]

    def add_to(self, viewer: ViewerModel) -> list[Any]:
        return [viewer.add_image(data, **keywords) for data, keywords, _ in self.layers]


def open_files(paths: Sequence[Path]) -> Iterator[Opened]:
    """The first series of each file. Files that cannot be read do not hold up the rest."""
    layers, failures = [], []
    opened: set[Path] = set()
    for path in paths:
        if path in opened:  # A set of files opens once.
            continue
        try:
            first, *others = io.read_all(path)
            layers += layer_data(first, others)
            opened.update(first.sources)
        except HushError as error:
            failures.append(str(error))
    yield Opened(layers)
    if failures:
        raise HushError("\n".join(failures))


def open_series(origin: Origin, index: int) -> Iterator[Opened]:
    others = list(origin.other_series)
    yield Opened(layer_data(others.pop(index), others))


def open_repeats(images: Sequence[Image]) -> Iterator[Opened]:
    """One image from several that are each an exposure of the same scene."""
    if len(images) < 2:
        raise HushError("Repeats take two exposures or more. Select all their files at once.")
    image = replace(stack(images, "R"), name=f"{images[0].name} repeats", axes_guessed=False)
    yield Opened(layer_data(image))


def layer_data(image: Image, other_series: Sequence[Image] = ()) -> list[LayerData]:
    """A layer for each channel, in the file's colours."""
    count, names = image.size("C"), image.channel_names
    is_rgb = image.axes.endswith("C") and count == 3 and image.data.dtype == "uint8" and not names
    colours = [it and _COLORMAPS.get(it, it) for it in image.channel_colors or [None] * count]
    if is_rgb or not 1 < count <= len(_COLOURS):
        look = {"colormap": colours[0]} if count == 1 and colours[0] else {}
        return [_layer(image, Origin(image, image.data, None, other_series), is_rgb, look)]
    layers = []
    for channel in range(count):
        part = arrays.part(image, "C", channel)
        look = {
            "name": f"{image.name} {channel_name(image, channel)}",
            "colormap": colours[channel] or _COLOURS[channel],
            "blending": "additive" if channel else "translucent_no_depth",
        }
        layers.append(_layer(part, Origin(image, part.data, channel, other_series), False, look))
    return layers


def _layer(image: Image, origin: Origin, is_rgb: bool, look: dict[str, Any]) -> LayerData:
    levels = arrays.levels(image)
    origin.attach(levels[0])
    count = len(image.axes) - is_rgb
    keywords = {
        "multiscale": len(levels) > 1,
        "rgb": is_rgb,
        "name": image.name,
        "scale": image.scale[:count],
        "units": [unit or "pixel" for unit in image.units[:count]],
        "contrast_limits": None if is_rgb else arrays.contrast(image),
    }
    if not image.axes_guessed:
        keywords["axis_labels"] = [AXIS_NAMES[axis] for axis in image.axes[:count]]
    return levels if len(levels) > 1 else levels[0], keywords | look, "image"
