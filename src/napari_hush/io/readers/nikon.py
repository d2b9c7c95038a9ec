"""Read Nikon ND2."""

import threading
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from napari_hush.data import Box, slices
from napari_hush.io.calibration import Step, step
from napari_hush.io.failures import check_block, check_extent, truncated
from napari_hush.io.header import Header, channel_info, objective
from napari_hush.io.lazy import from_table
from napari_hush.io.readers.gaps import first_planes, recorded_part
from napari_hush.io.readers.series import UNKNOWN, Series, assemble

_LABELS = dict(zip("PTZ", "FTZ", strict=True))


def open_series(path: Path) -> list[Series]:
    with nd2.ND2File(path) as file:
        stack = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}
        plane = {axis: file.sizes.get(axis, 1) for axis in "CYXS"}
        dtype, header = file.dtype, _header(file)
        frames = min(prod(stack.values()), file.attributes.sequenceCount)
        frame_bytes, is_legacy = prod(plane.values()) * dtype.itemsize, file.is_legacy
        if is_legacy or file.attributes.compressionType in ("lossless", "lossy"):
            check_block(frame_bytes, path.stat().st_size)
        else:
            check_extent(path, frames * frame_bytes)
    lock = threading.Lock()

    def read_plane(number: int, window: Box) -> np.ndarray:
        with lock, file:  # Closing drops the memory map, so the window is copied first.
            frame = file.read_frame(number)
            # For a frame that it cannot find, nd2 makes zeros. A stored frame is read-only.
            if frame.flags.writeable and not is_legacy and not frame.any():
                raise truncated(f"frame {number} is missing")
            return frame.reshape(*plane.values())[slices(window)].copy()

    labels = "".join(_LABELS.get(axis, UNKNOWN) for axis in stack)
    part = recorded_part(first_planes(frames, tuple(stack.values())), labels)
    array = from_table(path, part.table, list(plane.values()), dtype, read_plane)
    load = partial(assemble, array, part.labels + "CYXC", header.with_notes(part.notes))
    return [Series("", load)]


def _header(file: Any) -> Header:
    channels = [
        channel_info(it.name, it.color, it.excitationLambdaNm, it.emissionLambdaNm)
        for it in (channel.channel for channel in _channels(file))
    ]
    lenses = [
        objective(it.objectiveName, it.objectiveMagnification, it.objectiveNumericalAperture)
        for it in (channel.microscope for channel in _channels(file))
    ]
    return Header(_steps(file), channels, lenses[0] if lenses else None)


def _channels(file: Any) -> list[Any]:
    return getattr(file.metadata, "channels", None) or []  # Legacy files may have none.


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
