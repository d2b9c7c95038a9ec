"""Read JPEG."""

from functools import lru_cache, partial
from math import prod
from pathlib import Path

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from napari_hush.data import Box, slices
from napari_hush.io.failures import check_block
from napari_hush.io.header import LOSSY, RGB, Header
from napari_hush.io.lazy import LazyArray
from napari_hush.io.readers.series import Series, assemble


def open_series(path: Path) -> list[Series]:
    with JpegImageFile(path) as picture:
        shape = (picture.height, picture.width, len(picture.getbands()))
    status = path.stat()
    check_block(prod(shape), status.st_size)

    def read_box(box: Box) -> np.ndarray:
        return _decode(path, status.st_mtime_ns)[slices(box)].copy()

    array = LazyArray(path, shape, np.dtype(np.uint8), read_box)
    return [Series("", partial(assemble, array, "YXC", Header(channels=RGB, notes=[LOSSY])))]


@lru_cache(maxsize=1)  # A JPEG decodes only whole, and its windows are read one after another.
def _decode(path: Path, modified: int) -> np.ndarray:
    with JpegImageFile(path) as picture:
        return np.atleast_3d(np.asarray(picture))
