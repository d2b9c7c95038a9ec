"""Fill in the uncompressed pixels of a file whose headers are written already."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np

from napari_hush.data import Box
from napari_hush.io.lazy import c_strides

Store = Callable[[Box, np.ndarray], None]


@contextmanager
def open_pixels(path: Path, offset: int, shape: Sequence[int], dtype: np.dtype) -> Iterator[Store]:
    *plane_strides, row_stride, pixel_stride = c_strides(shape, dtype.itemsize)

    def store(box: Box, pixels: np.ndarray) -> None:
        *stack, rows, columns = box
        corner = offset + rows.start * row_stride + columns.start * pixel_stride
        for index, at in zip(np.ndindex(pixels.shape[:-2]), product(*stack), strict=True):
            start = corner + sum(i * n for i, n in zip(at, plane_strides, strict=True))
            plane = np.ascontiguousarray(pixels[index], dtype)
            for row, run in enumerate([plane] if len(columns) == shape[-1] else plane):
                file.seek(start + row * row_stride)
                file.write(run.data)

    with path.open("r+b") as file:
        # Without its first bytes, what a killed run leaves opens in no program.
        signature = file.read(4)
        file.seek(0)
        file.write(bytes(4))
        file.flush()
        yield store
        file.seek(0)
        file.write(signature)
        file.flush()
        os.fsync(file.fileno())
