"""Read NumPy's .npy."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from napari_hush.io.header import Header
from napari_hush.io.lazy import c_strides
from napari_hush.io.readers import raw
from napari_hush.io.readers.series import UNKNOWN, Series, assemble


def open_series(path: Path) -> list[Series]:
    with path.open("rb") as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        offset = file.tell()
    if len(shape) < 2 or 0 in shape or np.dtype(dtype).kind not in "buif":
        return []
    order = -1 if is_fortran else 1
    strides = c_strides(shape[::order], dtype.itemsize)[::order]
    array = raw.strided(path, offset, shape, strides, dtype)
    load = partial(assemble, array, UNKNOWN * len(shape), Header())
    return [Series("", load, may_alternate=True)]
