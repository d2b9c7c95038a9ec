"""Uncompressed pixels at known places in a file.

Plain reads, unlike a memory map, neither grow the resident size nor keep the file locked.
"""

from collections.abc import Sequence
from io import BufferedReader
from pathlib import Path

import numpy as np

from napari_hush.data import Box, lengths
from napari_hush.io.failures import check_extent, truncated
from napari_hush.io.lazy import LazyArray, c_strides

_CHEAPER_THAN_A_SEEK = 8192
"""Bytes. Reading across a gap up to this size costs less than skipping it."""
_WORTHWHILE_WASTE = 4
"""One read may take in this many times the bytes that are wanted."""
_LARGEST_BUFFER = 2**24


def contiguous(path: Path, offset: int, shape: Sequence[int], dtype: np.dtype) -> LazyArray:
    return strided(path, offset, shape, c_strides(shape, dtype.itemsize), dtype)


def strided(
    path: Path, offset: int, shape: Sequence[int], strides: Sequence[int], dtype: np.dtype
) -> LazyArray:
    array = LazyArray(
        path, tuple(shape), dtype, lambda box: read_strided(path, offset, strides, dtype, box)
    )
    check_extent(path, offset + extent(shape, strides, dtype.itemsize))
    return array


def read_strided(
    path: Path, offset: int, strides: Sequence[int], dtype: np.dtype, box: Box
) -> np.ndarray:
    out = np.empty(lengths(box), dtype)
    offset += sum(span.start * stride for span, stride in zip(box, strides, strict=True))
    steps = [span.step * stride for span, stride in zip(box, strides, strict=True)]
    with path.open("rb") as file:
        _fill(file, out, offset, steps)
    return out


def _fill(file: BufferedReader, out: np.ndarray, offset: int, strides: list[int]) -> None:
    span = extent(out.shape, strides, out.itemsize)
    sparse = span > _WORTHWHILE_WASTE * out.nbytes + _CHEAPER_THAN_A_SEEK
    if sparse and (len(out) == 1 or strides[0] > _CHEAPER_THAN_A_SEEK or span > _LARGEST_BUFFER):
        for i in range(len(out)):
            _fill(file, out[i, ...], offset + i * strides[0], strides[1:])
        return
    direct = span == out.nbytes and strides == sorted(strides, reverse=True)
    buffer = out.reshape(-1).view(np.uint8) if direct else np.empty(span, np.uint8)
    file.seek(offset)
    if file.readinto(buffer.data) != span:
        raise truncated("it ends in the middle of a plane")
    if not direct:
        out[...] = np.ndarray(out.shape, out.dtype, buffer, strides=strides)


def extent(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> int:
    return itemsize + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
