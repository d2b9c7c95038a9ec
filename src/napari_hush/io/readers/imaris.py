"""Read Imaris 5 (.ims) at full resolution."""

from datetime import datetime
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from napari_hush.data import Box
from napari_hush.io.calibration import Step, interval, number, step
from napari_hush.io.header import ChannelInfo, Header, channel_info, objective
from napari_hush.io.lazy import ABSENT, LazyArray, from_table
from napari_hush.io.readers.gaps import recorded_part
from napari_hush.io.readers.hdf5_pixels import dataset_array, text
from napari_hush.io.readers.series import Series, assemble


def open_series(path: Path, file: h5py.File) -> list[Series]:
    level = file["DataSet/ResolutionLevel 0"]
    table = np.full((len(level), len(level["TimePoint 0"])), ABSENT)
    volumes: list[LazyArray] = []
    for time, channel in np.ndindex(table.shape):
        if (data := level.get(f"TimePoint {time}/Channel {channel}/Data")) is not None:
            table[time, channel] = len(volumes)
            volumes.append(dataset_array(path, data))

    def read_volume(index: int, window: Box) -> np.ndarray:
        return volumes[index].read_box(window)

    # The datasets are padded to whole chunks.
    sizes, image = (
        _attributes(level, "TimePoint 0/Channel 0"),
        _attributes(file, "DataSetInfo/Image"),
    )
    shape = [int(sizes.get(f"ImageSize{axis}") or image[axis]) for axis in "ZYX"]
    part = recorded_part(table, "TC")
    array = from_table(path, part.table, shape, volumes[0].dtype, read_volume)
    steps = {"T": _interval(_attributes(file, "DataSetInfo/TimeInfo"), len(table))}
    for index, (axis, length) in enumerate(zip("XYZ", shape[::-1], strict=True)):
        low, high = (number(image.get(f"Ext{end}{index}", 0)) for end in ("Min", "Max"))
        steps[axis] = step((high - low) / length, image.get("Unit") or "µm")
    channels = [
        _channel(_attributes(file, f"DataSetInfo/Channel {c}")) for c in range(table.shape[1])
    ]
    lens = objective("", image.get("LensPower"), image.get("NumericalAperture"))
    return [
        Series("", partial(assemble, array, "TCZYX", Header(steps, channels, lens, part.notes)))
    ]


def _attributes(parent: h5py.Group, name: str) -> dict[str, str]:
    return {key: text(value) for key, value in parent[name].attrs.items()} if name in parent else {}


def _channel(attributes: dict[str, str]) -> ChannelInfo:
    color = [255 * number(part) for part in attributes.get("Color", "").split()]
    keys = "LSMExcitationWavelength", "LSMEmissionWavelength"
    wavelengths = (attributes.get(key, "").removesuffix("nm") for key in keys)
    name = attributes.get("Name", "").replace("(name not specified)", "")
    return channel_info(name, color, *wavelengths)


def _interval(attributes: dict[str, str], count: int) -> Step:
    try:
        times = [datetime.fromisoformat(attributes[f"TimePoint{t + 1}"]) for t in range(count)]
    except (KeyError, ValueError):
        return Step()
    return interval([(time - times[0]).total_seconds() for time in times], "s")
