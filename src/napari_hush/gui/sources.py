"""From napari layers to an `Image`, with the best axes and calibration there are. No Qt."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from weakref import finalize

from napari.layers import Image as Layer

from napari_hush import io
from napari_hush.data import AXIS_NAMES, Image, guess_axes, stack
from napari_hush.errors import HushError
from napari_hush.gui.arrays import channel_facts
from napari_hush.io import step

RECORD = "napari-hush"
"""The key of a result's record in its layer's metadata."""
AS_SET = "as you set them"

# A bare "r" is missing on purpose: to other readers it means positions.
_LETTERS = {
    **{word: letter for letter, word in AXIS_NAMES.items()},
    **{letter.lower(): letter for letter in "TZCYX"},
    "channel": "C",
}


@dataclass(frozen=True, eq=False)
class Origin:
    """The file behind an array that we gave to napari."""

    image: Image
    pixels: Any
    """The same as that array holds, but quicker to read."""
    channel: int | None
    """If the image was split into layers."""
    other_series: Sequence[Image]

    def attach(self, array: Any) -> None:
        """A reader never sees its layers, so it is their arrays that are recognised later."""
        _ORIGINS[id(array)] = self
        finalize(array, _ORIGINS.pop, id(array), None)


_ORIGINS: dict[int, Origin] = {}


@dataclass(frozen=True, eq=False)
class LayerImage:
    """An image, and the layers that show it."""

    image: Image
    layers: tuple[Layer, ...]
    joined: str = ""
    """With several layers, the image's first axis, along which they lie: C or R."""
    axes_origin: str = ""
    record: dict[str, Any] | None = None
    """If it is a result of ours already, or was derived from one."""
    axes_as_read: str = ""
    """Those of its layers, if the user has corrected them."""

    @property
    def is_denoised(self) -> bool:
        return self.record is not None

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
        image, origin = _with_axes(first, header, self.axes)
        layers, joined = self.layers, "R" * (len(self.layers) > 1)
        if not joined and "C" not in image.axes and len(self.channels) > 1:
            layers, joined = self.channels, "C"
        if joined:
            image = stack([_like(layer, image) for layer in layers], joined)
        if joined == "C":
            name = header.name if header else " + ".join(layer.name for layer in layers)
            image = replace(image, name=name)
        image = _with_channels(image, header, layers if joined == "C" else (first,))
        as_read = _with_axes(first, header, None)[0].axes if self.axes else ""
        return LayerImage(image, layers, joined, origin, _record_of(first), as_read)


def origin_of(layer: Layer) -> Origin | None:
    return _ORIGINS.get(id(_finest(layer)))


def pixels_of(layer: Layer) -> Any:
    return origin.pixels if (origin := origin_of(layer)) else _finest(layer)


def channels_of(layer: Layer, among: list[Layer]) -> tuple[Layer, ...]:
    """The layers that one file was split into, `layer` among them."""
    if origin := origin_of(layer):
        origins = {it: own for it in among if (own := origin_of(it)) and own.image is origin.image}
        return tuple(sorted(origins, key=lambda it: origins[it].channel or 0))
    # Other readers leave no mark, but they give each channel a colour, and each series none.
    found = [it for it in among if _opened_from(it) and _opened_from(it) == _opened_from(layer)]
    return tuple(found) if len({it.colormap.name for it in found}) == len(found) else ()


def other_files(layer: Layer, among: list[Layer]) -> list[Layer]:
    """A layer for each file that is open with an image of this shape, `layer`'s own included."""
    found: dict[tuple[Path, ...], Layer] = {}
    for other in among:
        if other.data.shape == layer.data.shape and (files := _files(other)):
            found.setdefault(files, other)
    return list(found.values()) if _files(layer) and len(found) > 1 else []


def is_opened(layer: Layer) -> bool:
    """Whether it came from a file or a sample. Any other layer may be derived from a result."""
    return bool(_files(layer) or layer.source.sample)


def _opened_from(layer: Layer) -> Any:
    name = layer.source.path or layer.source.sample
    return name and (name, layer.data.shape)


def _finest(layer: Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def _record_of(layer: Layer) -> dict[str, Any] | None:
    with suppress(HushError):
        for path in _files(layer)[:1]:
            if "software" in (record := io.read_provenance(path) or {}):
                return record
    return layer.metadata.get(RECORD)


def _with_channels(image: Image, header: Image | None, layers: Sequence[Layer]) -> Image:
    """What the file says of the channels that these layers hold; else the layers' own names."""
    split = [origin.channel for it in layers if (origin := origin_of(it))]
    channels = [channel for channel in split if channel is not None]
    if header and not channels and header.size("C") == image.size("C"):
        channels = list(range(header.size("C")))
    known: dict[str, Any] = {}
    if header and len(channels) == image.size("C"):
        known = channel_facts(header, channels)
    if len(layers) > 1 and len(split) < len(layers):
        known.setdefault("channel_names", tuple(layer.name for layer in layers))
    if len(layers) > 1:
        known.setdefault("channel_colors", tuple(map(_colour, layers)))
    return replace(image, **known)


def _colour(layer: Layer) -> str:
    return "#" + "".join(f"{round(255 * part):02X}" for part in layer.colormap.colors[-1][:3])


def _files(layer: Layer) -> tuple[Path, ...]:
    if origin := origin_of(layer):
        return origin.image.sources
    path = layer.source.path
    return (Path(path),) if path and Path(path).exists() else ()


def _like(layer: Layer, first: Image) -> Image:
    data = pixels_of(layer)
    sources = tuple(dict.fromkeys([*first.sources, *_files(layer)]))
    if len(data.shape) != len(first.shape):
        return Image(data, guess_axes(data.shape))  # `stack` names both shapes.
    return replace(first, data=data, sources=sources)


def _header(layer: Layer) -> Image | None:
    """The series of the layer's file that has its shape. Other readers drop what it says."""
    if origin := origin_of(layer):
        return origin.image
    with suppress(HushError):
        for path in _files(layer):
            return next((it for it in io.read_all(path) if _axes_in(it, layer)), None)
    return None


def _axes_in(header: Image, layer: Layer) -> str | None:
    """Readers may move or split off the channels, add 1s, or read one plane of a set of files."""
    shape = pixels_of(layer).shape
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


def _with_axes(layer: Layer, header: Image | None, chosen: str | None) -> tuple[Image, str]:
    data = pixels_of(layer)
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
    return replace(
        image,
        scale=tuple(it.size for it in steps),
        units=tuple(it.unit for it in steps),
        objective=header.objective if header else None,
        notes=header.notes if header else (),
        name=layer.name,
        sources=header.sources if header else _files(layer),
    )
