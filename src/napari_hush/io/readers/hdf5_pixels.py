"""Windows of an HDF5 dataset, read without keeping its file open."""

from contextlib import ExitStack, suppress
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar
from weakref import WeakSet

import h5py
import numpy as np

from napari_hush.data import Box, lengths, paste
from napari_hush.errors import HushError
from napari_hush.io.failures import check_block
from napari_hush.io.lazy import LazyArray
from napari_hush.io.readers import raw

with suppress(ImportError):  # It has no build for Windows on ARM.
    import hdf5plugin  # noqa: F401  It gives h5py the LZ4, Blosc and Zstandard filters.

_BLOCK_BYTES = 2**19
"""Small chunks are read in blocks of about this size, so that the file is opened less often."""
_KEPT_BYTES = 2**26, 2**29
"""The least and most room for decoded blocks, of all files together. A chunk can only be decoded
whole and often spans dozens of frames, so the room is what two such runs of frames need."""


class _Blocks:
    """A dataset's decoded blocks. They go when its array does, or when others need the room."""

    everyones: ClassVar[WeakSet["_Blocks"]] = WeakSet()
    lock = Lock()

    def __init__(self, path: Path, dataset: h5py.Dataset) -> None:
        self._path, self._name, self._dtype = path, dataset.name, dataset.dtype
        self._shape = list(dataset.chunks or [1] * dataset.ndim)
        check_block(prod(self._shape) * dataset.dtype.itemsize)
        for axis in reversed(range(dataset.ndim)):
            room = max(_BLOCK_BYTES // (prod(self._shape) * dataset.dtype.itemsize), 1)
            self._shape[axis] *= min(room, -(-dataset.shape[axis] // self._shape[axis]))
        run = self._shape[0] * prod(dataset.shape[1:]) * dataset.dtype.itemsize
        self._room = min(max(2 * run, _KEPT_BYTES[0]), _KEPT_BYTES[1])
        self._kept: dict[tuple[int, ...], np.ndarray] = {}
        self._bytes = 0

    def read_box(self, box: Box) -> np.ndarray:
        out = np.empty(lengths(box), self._dtype)
        sides = list(zip(box, self._shape, strict=True))
        with self.lock, ExitStack() as stack:
            dataset = cache(lambda: stack.enter_context(h5py.File(self._path))[self._name])
            for corner in product(*(sorted({at - at % n for at in span}) for span, n in sides)):
                if (block := self._kept.pop(corner, None)) is None:
                    ends = np.add(corner, self._shape)
                    block = dataset()[tuple(map(slice, corner, ends))]
                    self._make_room(block.nbytes)
                self._kept[corner] = block  # The latest to be used comes last.
                paste(out, box, block, corner)
        return out

    def _make_room(self, needed: int) -> None:
        self.everyones.add(self)
        self._bytes += needed
        excess = sum(it._bytes for it in self.everyones) - self._room
        for other in sorted(self.everyones, key=lambda it: it is self):
            while other._kept and excess > 0:
                freed = other._kept.pop(next(iter(other._kept))).nbytes
                other._bytes, excess = other._bytes - freed, excess - freed
            if not other._bytes:
                self.everyones.discard(other)


def dataset_array(path: Path, dataset: h5py.Dataset) -> LazyArray:
    name, shape, dtype = dataset.name, dataset.shape, dataset.dtype
    if dataset.external:
        raise HushError(f"the pixels of {name} lie in other files. Repack it with h5repack.")
    filters = dataset.id.get_create_plist()
    for code, *_ in map(filters.get_filter, range(filters.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise HushError(f"its compression, HDF5 filter {code}, is not read. Save it with gzip.")
    holder = Path(dataset.file.filename)  # A link may lead to another file.
    offset = dataset.id.get_offset() if dataset.id.get_storage_size() else None
    if offset and holder == path and dataset.id.get_type() == h5py.h5t.py_create(dtype):
        return raw.contiguous(path, offset, shape, dtype)
    return LazyArray(path, shape, dtype, _Blocks(holder, dataset).read_box)


def text(value: Any) -> str:
    """An attribute as text. Imaris stores an array of single characters."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "S":
        value = b"".join(value.ravel())
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
