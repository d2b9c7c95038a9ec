"""Write HDF5 with one dataset, `data`, which is where suite2p and CaImAn look."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_hush.data import Box
from napari_hush.io import record
from napari_hush.io.calibration import MICROMETRES, SECONDS
from napari_hush.io.layout import STORED_AXES, Layout, select


@contextmanager
def open_output(
    path: Path, layout: Layout, dtype: np.dtype, provenance: dict[str, Any], format: str
) -> Iterator[Callable[[Box, np.ndarray], None]]:
    axes = layout.squeezed(STORED_AXES)
    shape = [layout.shape[STORED_AXES.index(axis)] for axis in axes]
    # The name is ours alone, and some network drives refuse HDF5's locks.
    with h5py.File(path, "w", locking=False) as file:
        dataset = file.create_dataset("data", shape, dtype)

        def store(box: Box, pixels: np.ndarray) -> None:
            index, values = select(box, pixels, axes)
            dataset[index] = values

        yield store
        for dimension, axis in zip(dataset.dims, axes, strict=True):
            dimension.label = axis.lower()
        sizes = [layout.step(axis).to(MICROMETRES) or 0.0 for axis in "ZYX"]
        if any(sizes):  # As Fiji's HDF5 plugin names it. A step that is unknown is 0.
            dataset.attrs["element_size_um"] = sizes
        if interval := layout.step("T").to(SECONDS):
            dataset.attrs["frame_interval_s"] = interval
        dataset.attrs[record.RECORD_KEY] = json.dumps(record.describe(layout.image, provenance))
