"""Windows of an HDF5 dataset, read without keeping its file open."""

from math import prod
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  It gives h5py the LZ4, Blosc and Zstandard filters.
import numpy as np

from napari_hush.data import Box, slices
from napari_hush.errors import HushError
from napari_hush.io.failures import check_block
from napari_hush.io.lazy import LazyArray


def dataset_array(path: Path, dataset: h5py.Dataset) -> LazyArray:
    name = dataset.name
    if dataset.external:
        raise HushError(f"the pixels of {name} lie in other files. Repack it with h5repack.")
    if dataset.chunks:
        check_block(prod(dataset.chunks) * dataset.dtype.itemsize)
    filters = dataset.id.get_create_plist()
    for code, *_ in map(filters.get_filter, range(filters.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise HushError(f"its compression, HDF5 filter {code}, is not read. Save it with gzip.")

    def read_box(box: Box) -> np.ndarray:
        with h5py.File(path) as file:
            return file[name][slices(box)]

    return LazyArray(path, dataset.shape, dataset.dtype, read_box)


def text(value: Any) -> str:
    """An attribute as text. Imaris stores an array of single characters."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "S":
        value = b"".join(value.ravel())
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
