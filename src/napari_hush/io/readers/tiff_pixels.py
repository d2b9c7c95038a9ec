"""Windows of a TIFF series, read without tifffile's open file and its zeros for missing data."""

import operator
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from napari_hush.data import Box, lengths, paste
from napari_hush.io.failures import absurd, check_block, check_extent, check_size, truncated
from napari_hush.io.lazy import ABSENT, LazyArray, c_strides, from_table
from napari_hush.io.readers import raw
from napari_hush.io.readers.gaps import recorded_part
from napari_hush.io.readers.scanimage import settings_of

_DESCRIPTION_TAG = 270


def check_page_chain(tif: Any) -> None:
    """tifffile only logs a broken chain of pages, and goes on with those before the break."""
    form, file = tif.tiff, tif.filehandle
    file.seek(8 if tif.is_bigtiff else 4)
    seen: set[int] = set()
    try:
        while offset := struct.unpack(form.offsetformat, file.read(form.offsetsize))[0]:
            if offset == file.size and seen and settings_of(tif.pages.first):
                break  # ScanImage points its last page at the end of the file.
            if offset in seen or offset >= file.size:
                raise truncated(f"page {len(seen) + 1} is missing")
            seen.add(offset)
            file.seek(offset)
            (tags,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
            file.seek(min(offset + form.tagnosize + tags * form.tagsize, file.size))
    except struct.error:
        raise truncated(f"it ends in the header of page {len(seen)}") from None
    if not seen:
        raise truncated("it has no pages")


def check_description(tif: Any) -> None:
    """OME-XML often comes last in a file, and tifffile drops a tag that is cut short."""
    form, file = tif.tiff, tif.filehandle
    file.seek(tif.pages.first.offset)
    (tags,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
    entry = tif.byteorder + ("HHQQ" if tif.is_bigtiff else "HHII")
    for code, _, length, offset in struct.iter_unpack(entry, file.read(tags * form.tagsize)):
        if code == _DESCRIPTION_TAG and length > form.offsetsize:
            check_extent(Path(file.path), offset + length)


def series_array(
    path: Path, series: Any, labels: str
) -> tuple[LazyArray, str, list[Path], list[str]]:
    """The pixels of a tifffile series, their axes, the files that hold them, and notes on gaps."""
    shape, key = series.shape, series.keyframe
    check_size(shape)
    if not series.is_multifile and series.dataoffset is not None:
        file = Path(key.parent.filehandle.path)
        pixels = raw.contiguous(file, series.dataoffset, shape, _stored_dtype(key))
        return LazyArray(path, pixels.shape, pixels.dtype, pixels.read_box), labels, [file], []

    depth = next((i for i in range(len(shape)) if prod(shape[i:]) == key.size), 0)
    pages = list(series)
    if len(pages) * key.size != prod(shape):
        raise truncated(f"it holds {len(pages):,} of {prod(shape) // key.size:,} planes")
    exists = np.array([page is not None for page in pages])
    table = np.where(exists, exists.cumsum() - 1, ABSENT).reshape(shape[:depth])
    part = recorded_part(table, labels[:depth])
    read_plane, files = page_reader([page for page in pages if page is not None], shape[depth:])
    array = from_table(path, part.table, shape[depth:], key.dtype, read_plane)
    return array, part.labels + labels[depth:], files, list(part.notes)


def page_reader(
    found: Sequence[Any], plane: Sequence[int]
) -> tuple[Callable[[int, Box], np.ndarray], list[Path]]:
    """A function that reads a window of one of tifffile's pages, and the files that it opens."""
    key = found[0].keyframe
    files = {name: Path(name) for name in dict.fromkeys(p.parent.filehandle.path for p in found)}
    pages = [
        _Page(files[p.parent.filehandle.path], p.keyframe, p.dataoffsets, p.databytecounts)
        for p in found
    ]
    for page in pages:
        page.check(key.shaped)
    for keyframe in {id(page.key): page.key for page in pages if not page.key.is_final}.values():
        _prepare_decoder(keyframe)

    # Series and page differ in their dimensions of length 1, so the others are matched up.
    long_in_page = [i for i, length in enumerate(key.shaped) if length > 1]
    long_in_plane = [i for i, length in enumerate(plane) if length > 1]
    reshaped = [key.shaped[i] for i in long_in_page] != [plane[i] for i in long_in_plane]

    def read_plane(number: int, window: Box) -> np.ndarray:
        box = [range(length) for length in key.shaped]
        if reshaped:
            return pages[number].read(tuple(box)).reshape(plane)[np.ix_(*window)]
        for i, j in zip(long_in_page, long_in_plane, strict=True):
            box[i] = window[j]
        return pages[number].read(tuple(box)).reshape(lengths(window))

    return read_plane, list(files.values())


@dataclass(frozen=True, eq=False, slots=True)
class _Page:
    """Boxes follow tifffile's `shaped`: separate samples, depth, height, width, joined samples."""

    path: Path
    key: Any
    offsets: Sequence[int]
    byte_counts: Sequence[int]

    def check(self, shape: tuple[int, ...]) -> None:
        key = self.key
        if key.shaped != shape:
            raise truncated(f"the planes in {self.path.name} differ in size from the others")
        if not key.is_tiled and not (self.offsets and all(self.offsets)):
            raise truncated("a plane has no pixels")
        if key.is_final:
            check_extent(self.path, self.offsets[0] + key.nbytes)
            return
        segment, grid = self._segments()
        if len(self.offsets) < prod(grid):
            raise absurd(f"{prod(grid):,} strips or tiles, of which {len(self.offsets):,} exist")
        check_block(prod(segment) * key.dtype.itemsize, max(self.byte_counts))
        check_extent(self.path, max(map(operator.add, self.offsets, self.byte_counts)))

    def read(self, box: Box) -> np.ndarray:
        key = self.key
        if key.is_final:
            strides = c_strides(key.shaped, key.dtype.itemsize)
            return raw.read_strided(self.path, self.offsets[0], strides, _stored_dtype(key), box)
        segment, grid = self._segments()
        steps = c_strides(grid, 1)
        touched = [sorted({at // n for at in span}) for span, n in zip(box, segment, strict=True)]
        out = np.zeros(lengths(box), key.dtype)
        for cell in product(*touched):
            number = sum(map(operator.mul, cell, steps))
            if self.byte_counts[number] or not key.is_tiled:  # TIFF lets blank tiles be left out.
                paste(out, box, _decode(self, number), list(map(operator.mul, cell, segment)))
        return out

    def _segments(self) -> tuple[tuple[int, ...], list[int]]:
        """The shape of a strip or tile, and how many there are along each dimension."""
        key = self.key
        tile = (key.tiledepth, key.tilelength, key.tilewidth)
        strip = (1, key.rowsperstrip, key.imagewidth)
        segment = (1, *(tile if key.is_tiled else strip), key.shaped[4])
        return segment, [-(-length // n) for length, n in zip(key.shaped, segment, strict=True)]


@lru_cache(maxsize=2)  # Neighbouring windows share a plane that is compressed as one strip.
def _decode(page: _Page, number: int) -> np.ndarray:
    with page.path.open("rb") as file:
        file.seek(page.offsets[number])
        data = file.read(page.byte_counts[number])
    key = page.key
    if not data or len(data) < page.byte_counts[number]:
        raise truncated("it ends in the middle of a plane")
    return key.decode(data, number, jpegtables=key.jpegtables, jpegheader=key.jpegheader)[0][None]


def _prepare_decoder(page: Any) -> None:
    """tifffile makes a page's decoder once, and for JPEG it reads the file to do so."""
    file = page.parent.filehandle
    was_closed = file.closed
    file.open()
    _ = page.decode
    if was_closed:
        file.close()


def _stored_dtype(page: Any) -> np.dtype:
    return page.dtype.newbyteorder(page.parent.byteorder)
