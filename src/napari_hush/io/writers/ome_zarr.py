"""Write OME-Zarr 0.4, the version that most viewers open."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_hush.data import Box, slices
from napari_hush.errors import HushError
from napari_hush.io import record
from napari_hush.io.calibration import MICROMETRES, SECONDS, SPELLINGS
from napari_hush.io.header import ChannelInfo, channels_of
from napari_hush.io.layout import STORED_AXES, Layout, select

_CHUNK_SIDE = 512
_SMALLEST_CHUNK = 256 * 256
_RANGE_STRIDE = 4
"""The display range is only a hint, so it is taken from a few of the pixels."""


@contextmanager
def open_output(
    path: Path, layout: Layout, dtype: np.dtype, provenance: dict[str, Any], format: str
) -> Iterator[Callable[[Box, np.ndarray], None]]:
    sizes = dict(zip(STORED_AXES, layout.shape, strict=True))
    axes = layout.squeezed("TCZYX")
    chunks = dict.fromkeys("TZC", 1) | {axis: min(sizes[axis], _CHUNK_SIDE) for axis in "YX"}
    run = "Z" if sizes["Z"] > 1 else "T"  # Small planes share a chunk, since each is a file.
    chunks[run] = min(sizes[run], max(1, _SMALLEST_CHUNK // prod(chunks.values())))

    group: Any = zarr.create_group(zarr.storage.LocalStore(path), zarr_format=2)
    array = group.create_array(
        "0",
        shape=tuple(sizes[axis] for axis in axes),
        chunks=tuple(chunks[axis] for axis in axes),
        dtype=dtype,
        compressors={"id": "blosc", "cname": "lz4", "clevel": 3, "shuffle": 1},
        chunk_key_encoding={"name": "v2", "separator": "/"},
        config={"write_empty_chunks": True},
    )
    darkest, brightest = np.full(sizes["C"], np.inf), np.full(sizes["C"], -np.inf)

    def store(box: Box, pixels: np.ndarray) -> None:
        index, values = select(box, pixels, axes)
        array[index] = values
        where, sample = slices(box), pixels[..., ::_RANGE_STRIDE, ::_RANGE_STRIDE]
        for extreme, pick in ((darkest, np.fmin), (brightest, np.fmax)):
            extreme[where[2]] = pick(extreme[where[2]], pick.reduce(sample, axis=(0, 1, 3, 4)))

    yield store
    if not (path / ".zgroup").exists():
        raise HushError("its unfinished files were removed while it was being written.")
    # Written last, so that what a killed run leaves is no OME-Zarr.
    attributes: dict[str, Any] = {"multiscales": [_multiscale(layout, axes)]}
    attributes[record.RECORD_KEY] = record.describe(layout.image, provenance)
    channels = channels_of(layout.image)
    if any(channel.name or channel.color for channel in channels):
        attributes["omero"] = {"channels": list(map(_channel, channels, darkest, brightest))}
    group.attrs.update(attributes)


def _multiscale(layout: Layout, axes: str) -> dict[str, Any]:
    plane = layout.image.plane_axes
    names = {} if "T" in plane else dict(zip("YX", plane, strict=True))
    described, scale = [], []
    for axis in axes:
        kind = {"T": "time", "C": "channel"}.get(axis, "space")
        described.append({"name": names.get(axis, axis).lower(), "type": kind})
        size, unit = layout.step(axis)
        if unit and unit in (SECONDS if axis == "T" else MICROMETRES):
            described[-1]["unit"] = SPELLINGS[unit][0]
        scale.append(size)
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}
    return {"version": "0.4", "name": layout.image.name, "axes": described, "datasets": [level]}


def _channel(channel: ChannelInfo, darkest: float, brightest: float) -> dict[str, Any]:
    """The specification keeps a channel's name only together with how to display it."""
    low, high = (darkest, brightest) if np.isfinite([darkest, brightest]).all() else (0.0, 1.0)
    window = {"min": low, "max": high, "start": low, "end": high}
    color = (channel.color or "#FFFFFF").removeprefix("#")
    return {"label": channel.name, "color": color, "active": True, "window": window}
