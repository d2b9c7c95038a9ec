"""Read Leica LIF."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import liffile
import numpy as np

from napari_hush.data import Box, Image, Objective
from napari_hush.io.calibration import Step, step, step_in_metres
from napari_hush.io.failures import truncated
from napari_hush.io.header import Header, channel_info, objective
from napari_hush.io.lazy import LazyArray
from napari_hush.io.readers import raw
from napari_hush.io.readers.series import UNKNOWN, Series, assemble

# 5 and 9 are emission and excitation wavelength, 10 is the mosaic tile.
_LABELS = {"1": "X", "2": "Y", "3": "Z", "4": "T", "5": "C", "9": "C", "10": "F"}
_RED, _BLUE = "1", "3"


class _Dimension(NamedTuple):
    stride: int
    size: int
    label: str
    step: Step = Step()


def open_series(path: Path) -> list[Series]:
    with liffile.LifFile(path) as lif:
        images = list(lif.images)
    if photons := [image.name for image in images if image.is_flim]:
        warnings.warn(
            f"{path.name} holds raw FLIM photon data, which is left out: {', '.join(photons)}",
            stacklevel=2,
        )
    return [Series(i.path, partial(_load, path, i)) for i in images if not i.is_flim]


def _load(path: Path, image: Any) -> Image:
    """The header gives every stride, so any window can be read without its whole frame."""
    description = image.xml_element.find("Data/Image/ImageDescription")
    dimensions = [_dimension(d.attrib) for d in description.iterfind("Dimensions/*")]
    dimensions.sort(key=lambda dimension: -dimension.stride)
    channels = sorted(description.iterfind("Channels/*"), key=lambda c: int(c.get("BytesInc")))
    offsets = [int(channel.get("BytesInc")) for channel in channels]
    channel_stride = offsets[1] - offsets[0] if len(offsets) > 1 else 0
    position = sum(dimension.stride > channel_stride for dimension in dimensions)
    if [channel.get("ChannelTag") for channel in channels][::2] == [_BLUE, _RED]:
        channels.reverse()
        offsets.reverse()

    try:
        block = image.memory_block
    except (KeyError, IndexError):
        raise truncated(f"the pixels of {image.name} are missing") from None
    shape, strides = [d.size for d in dimensions], [d.stride for d in dimensions]
    parts = [raw.strided(path, block.offset + at, shape, strides, image.dtype) for at in offsets]
    if max(offsets) + raw.extent(shape, strides, image.dtype.itemsize) > block.size:
        raise truncated(f"the header claims a larger size for {image.name} than is stored")

    def read_box(box: Box) -> np.ndarray:
        rest = box[:position] + box[position + 1 :]
        return np.stack([parts[i].read_box(rest) for i in box[position]], axis=position)

    dimensions.insert(position, _Dimension(channel_stride, len(channels), "C"))
    array = LazyArray(path, tuple(d.size for d in dimensions), image.dtype, read_box)
    labels = "".join(dimension.label for dimension in dimensions)
    steps = {d.label: d.step for d in dimensions if d.label in "TZYX"}
    tables = [channel.get("LUTName") for channel in channels]
    described = [channel_info(name=table, color=table) for table in tables]
    return assemble(array, labels, Header(steps, described, _objective(image.xml_element)))


def _objective(element: Any) -> Objective | None:
    settings = element.find(".//*[@ObjectiveName]")
    keys = "ObjectiveName", "Magnification", "NumericalAperture", "Immersion"
    return None if settings is None else objective(*map(settings.get, keys))


def _dimension(attributes: dict[str, str]) -> _Dimension:
    size = int(attributes["NumberOfElements"])
    # The length runs from the centre of the first pixel to that of the last.
    spacing = float(attributes["Length"]) / max(size - 1, 1)
    unit = attributes.get("Unit", "")
    return _Dimension(
        int(attributes["BytesInc"]),
        size,
        _LABELS.get(attributes["DimID"], UNKNOWN),
        step_in_metres(spacing) if unit == "m" else step(spacing, unit),
    )
