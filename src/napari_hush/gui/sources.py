"""From napari layers to an `Image`, with the best axes and calibration there are. No Qt."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from napari.layers import Image as Layer

from napari_hush import io
from napari_hush.data.image import AXIS_NAMES, Image, guess_axes
from napari_hush.data.inputs import stack
from napari_hush.errors import HushError
from napari_hush.io.calibration import step

OPENED: WeakKeyDictionary[Layer, tuple[Image, int]] = WeakKeyDictionary()
"""For each layer that the panel opened, its file's image and its place among the channels."""

AS_SET = "as you set them"

# A bare "r" is missing on purpose: to other readers it means positions.
_LETTERS = {
    **{word: letter for letter, word in AXIS_NAMES.items()},
    **{letter.lower(): letter for letter in "TZCYX"},
    "channel": "C",
}


@dataclass(frozen=True, eq=False)
class LayerImage:
    image: Image
    layers: tuple[Layer, ...]
    joined: str = ""
    """With several layers, the image's first axis, along which they lie: C or R."""
    axes_origin: str = ""

    @property
    def layer_axes(self) -> str:
        return self.image.axes.removeprefix(self.joined)


@dataclass(frozen=True)
class Choice:
    """What the user chose. Opening it may read a file's header, so a worker does that."""

    layers: tuple[Layer, ...]
    """One layer, or several that are repeats."""
    axes: str | None = None
    channels: tuple[Layer, ...] = ()
    """The layers that the chosen one's file was split into, to be denoised together."""
    revision: int = 0
    """Rises when a layer gets other pixels or another calibration."""

    def open(self) -> LayerImage:
        if not self.layers:
            raise HushError("There is nothing to denoise. Open an image, or choose its layer.")
        first = self.layers[0]
        header = _header(first)
        image, origin = _described(first, header, self.axes)
        layers, joined = self.layers, "R"
        if len(layers) == 1:
            if "C" in image.axes or len(self.channels) < 2:
                return LayerImage(image, layers, "", origin)
            layers, joined = self.channels, "C"
        image = stack([_like(layer, image) for layer in layers], joined)
        if joined == "C":
            names = tuple(layer.name for layer in layers)
            name = header.name if header else " + ".join(names)
            if header and first in OPENED and header.size("C") == len(layers):
                names = header.channel_names
            image = replace(image, channel_names=names, name=name)
        return LayerImage(image, layers, joined, origin)


def channels_of(layer: Layer, among: list[Layer]) -> tuple[Layer, ...]:
    """The layers that one file was split into, `layer` among them."""
    if layer in OPENED:
        found = [it for it in among if it in OPENED and OPENED[it][0] is OPENED[layer][0]]
        return tuple(sorted(found, key=lambda it: OPENED[it][1]))
    # Other readers leave no mark, but they give each channel a colour, and each series none.
    found = [it for it in among if _origin(it) and _origin(it) == _origin(layer)]
    return tuple(found) if len({it.colormap.name for it in found}) == len(found) else ()


def _origin(layer: Layer) -> Any:
    origin = layer.source.path or layer.source.sample
    return origin and (origin, layer.data.shape)


def _pixels(layer: Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def _files(layer: Layer) -> tuple[Path, ...]:
    if layer in OPENED:
        return OPENED[layer][0].sources
    path = layer.source.path
    return (Path(path),) if path and Path(path).exists() else ()


def _like(layer: Layer, first: Image) -> Image:
    data = _pixels(layer)
    sources = tuple(dict.fromkeys([*first.sources, *_files(layer)]))
    if len(data.shape) != len(first.shape):
        return Image(data, guess_axes(data.shape))  # `stack` names both shapes.
    return replace(first, data=data, sources=sources)


def _header(layer: Layer) -> Image | None:
    """The series of the layer's file that has its shape. Other readers drop what it says."""
    if layer in OPENED:
        return OPENED[layer][0]
    with suppress(HushError):
        for path in _files(layer):
            return next((it for it in io.read_all(path) if _axes_in(it, layer)), None)
    return None


def _axes_in(header: Image, layer: Layer) -> str | None:
    """Readers may move or split off the channels, add 1s, or read one plane of a set of files."""
    shape = _pixels(layer).shape
    without_channels = header.axes.replace("C", "")
    for axes in header.axes, without_channels + "C", without_channels, header.plane_axes:
        long = [axis for axis in axes if header.size(axis) > 1]
        if [header.size(axis) for axis in long] == [size for size in shape if size > 1]:
            named, spare = iter(long), iter(a for a in "TZFYXC" if a not in long)
            return "".join(next(named if size > 1 else spare, "?") for size in shape)
    return None


def _axes_on_offer(layer: Layer, header: Image | None) -> Iterator[tuple[str | None, str]]:
    labelled = "".join(_LETTERS.get(label.lower(), "?") for label in layer.axis_labels)
    yield labelled + "C" * layer.rgb, "from the layer"
    if header:
        yield _axes_in(header, layer), "guessed" if header.axes_guessed else "from the file"


def _described(layer: Layer, header: Image | None, chosen: str | None) -> tuple[Image, str]:
    data = _pixels(layer)
    if chosen:
        return _calibrated(Image(data, chosen), layer, header), AS_SET
    for axes, origin in _axes_on_offer(layer, header):
        with suppress(HushError):
            return _calibrated(Image(data, axes or ""), layer, header), origin
    return _calibrated(Image(data, guess_axes(data.shape)), layer, header), "guessed"


def _calibrated(image: Image, layer: Layer, header: Image | None) -> Image:
    """The layer's own pixel size if it has one, since the user may have corrected it."""
    units = [None if unit.dimensionless or str(unit) == "pixel" else unit for unit in layer.units]
    steps = [step(size, unit) for size, unit in zip(layer.scale, units, strict=True)]
    if header and set(steps) == {(1, None)}:
        known = dict(zip(header.axes, map(step, header.scale, header.units), strict=True))
        steps = [known.get(axis, step(1, None)) for axis in _axes_in(header, layer) or image.axes]
    steps += [step(1, None)] * (len(image.shape) - len(steps))
    has_names = header and len(header.channel_names) == image.size("C")
    return replace(
        image,
        scale=tuple(it.size for it in steps),
        units=tuple(it.unit for it in steps),
        channel_names=header.channel_names if header and has_names else (),
        name=layer.name,
        sources=header.sources if header else _files(layer),
    )
