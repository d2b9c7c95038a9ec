"""Write HDF5 with one dataset, `data`, which is where suite2p and CaImAn look.

suite2p casts every type to int16, and miscounts the frames of five dimensions. So its files hold
scaled int16, as one run of planes in which channels change fastest, then slices.
"""

import json
from contextlib import AbstractContextManager
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_hush.io import record
from napari_hush.io.calibration import MICROMETRES, SECONDS
from napari_hush.io.layout import STORED_AXES, Layout
from napari_hush.io.writers.contiguous import Store, open_pixels


def open_output(
    path: Path, layout: Layout, dtype: np.dtype, provenance: dict[str, Any], format: str
) -> AbstractContextManager[Store]:
    """The HDF5 library writes only the header, because it can crash after a failed write."""
    *stack, height, width = layout.shape
    axes = layout.squeezed(STORED_AXES)
    shape = [layout.shape[STORED_AXES.index(axis)] for axis in axes]
    if format == "suite2p":
        shape = [prod(stack), height, width]
    storage = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    storage.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    with path.open("w+b") as target, h5py.File(target, "w") as file:
        dataset = file.create_dataset("data", shape, dtype, dcpl=storage)
        if format == "suite2p":
            dataset.attrs.update(gain=layout.gain, nplanes=stack[1], nchannels=stack[2])
        else:
            for dimension, axis in zip(dataset.dims, axes, strict=True):
                dimension.label = axis.lower()
        sizes = [layout.step(axis).to(MICROMETRES) or 0.0 for axis in "ZYX"]
        if any(sizes):  # As Fiji's HDF5 plugin names it. A step that is unknown is 0.
            dataset.attrs["element_size_um"] = sizes
        if interval := layout.step("T").to(SECONDS):
            dataset.attrs["frame_interval_s"] = interval
        dataset.attrs[record.RECORD_KEY] = json.dumps(record.describe(layout.image, provenance))
        offset = dataset.id.get_offset()
    return open_pixels(path, offset, layout.shape, dtype)
