"""Read Nikon ND2."""

import threading
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, NoReturn

import nd2
import numpy as np

from napari_hush.io.calibration import Step, step
from napari_hush.io.failures import check_block, check_extent, truncated
from napari_hush.io.lazy import Box, from_planes, slices
from napari_hush.io.readers.series import UNKNOWN, Series, assemble

_LABELS = dict(zip("PTZCYXS", "FTZCYXC", strict=True))


def open_series(path: Path) -> list[Series]:
    with nd2.ND2File(path) as file:
        stack = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}
        plane = {axis: file.sizes.get(axis, 1) for axis in "CYXS"}
        dtype, steps, names = file.dtype, _steps(file), _channel_names(file)
        frames, frame_bytes = prod(stack.values()), prod(plane.values()) * dtype.itemsize
        if file.attributes.sequenceCount < frames:
            raise truncated(f"it holds {file.attributes.sequenceCount:,} of {frames:,} frames")
        if file.is_legacy or file.attributes.compressionType in ("lossless", "lossy"):
            check_block(frame_bytes, path.stat().st_size)
        else:
            check_extent(path, frames * frame_bytes)
    # nd2 returns zeros for a frame that it cannot find, and has no setting against that.
    reader: Any = file._rdr
    reader._missing_frame = _refuse_missing_frame
    lock = threading.Lock()

    def read_plane(number: int, window: Box) -> np.ndarray:
        with lock, file:  # Closing drops the memory map, so the window is copied first.
            return file.read_frame(number).reshape(*plane.values())[slices(window)].copy()

    array = from_planes(path, list(stack.values()), list(plane.values()), dtype, read_plane)
    labels = "".join(_LABELS.get(axis, UNKNOWN) for axis in [*stack, *plane])
    return [Series("", partial(assemble, array, labels, steps, names))]


def _refuse_missing_frame(index: int = 0) -> NoReturn:
    raise truncated(f"frame {index} is missing")


def _channels(file: Any) -> list[Any]:
    return getattr(file.metadata, "channels", None) or []  # Legacy files may have none.


def _channel_names(file: Any) -> list[str]:
    return [channel.channel.name for channel in _channels(file)]


def _steps(file: Any) -> dict[str, Step]:
    steps = {}
    for channel in _channels(file)[:1]:
        volume = channel.volume
        known = zip("XYZ", volume.axesCalibration, volume.axesCalibrated, strict=True)
        steps = {axis: step(size, "µm") for axis, size, calibrated in known if calibrated}
    for loop in file.experiment:
        if loop.type in ("TimeLoop", "NETimeLoop"):
            period = getattr(loop.parameters, "periods", [loop.parameters])[0]
            # The measured period comes first: the camera may be slower than was asked.
            steps["T"] = step((period.periodDiff.avg or period.periodMs) / 1000, "s")
    return steps
