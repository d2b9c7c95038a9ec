"""Write an image piece by piece, in bounded memory."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from napari_hush.data.image import Image
from napari_hush.errors import HushError
from napari_hush.io.destination import Inputs, check_output, staged
from napari_hush.io.failures import writing
from napari_hush.io.formats import OUTPUT_FORMATS, output_format
from napari_hush.io.layout import Layout
from napari_hush.io.lazy import Box, lengths, resolve
from napari_hush.io.reading import absolute

_BAND_PIXELS = 2**24


class ImageWriter:
    """Takes `sink[index] = pixels` from one thread, with integers and slices of step 1."""

    def __init__(
        self, path: Path, layout: Layout, dtype: np.dtype, store: Callable[[Box, np.ndarray], None]
    ) -> None:
        self.path = path
        self.shape = layout.image.shape
        self.dtype = dtype
        self.pixels_written = 0
        self._layout = layout
        self._store = store

    def __setitem__(self, index: Any, pixels: ArrayLike) -> None:
        box, finish = resolve(index, self.shape)
        if any(span.step != 1 for span in box):
            raise IndexError("a sink takes only slices of step 1")
        block = np.empty(lengths(box), self.dtype)
        block[finish] = _in_range(np.asarray(pixels), self.dtype)
        if block.size:
            with writing(self.path):
                for stored_box, piece in self._layout.pieces(box, block):
                    self._store(stored_box, piece)
        self.pixels_written += block.size


@contextmanager
def create(
    path: str | os.PathLike[str],
    like: Image,
    *,
    dtype: DTypeLike = np.float32,
    provenance: dict[str, Any] | None = None,
    overwrite: bool = False,
    protect: Iterable[Path] | Inputs = (),
    format: str | None = None,
) -> Iterator[ImageWriter]:
    """Yield a sink for an image with the shape, axes, calibration and channel names of `like`.

    The file appears at `path` when the block ends with every pixel written, and otherwise not at
    all. `like.sources` and `protect` are never overwritten. `format` is "ome-tiff", "imagej" or
    "ome-zarr", and follows the suffix by default.
    """
    path = absolute(path)
    layout = Layout(like)
    provenance = json.loads(json.dumps(provenance or {}))  # Fails now, not after the work.
    with writing(path):
        format = output_format(path, format)
        stored = _stored_type(dtype, format)
    check_output(path, overwrite, like.sources, protect)
    open_output = import_module(
        f"napari_hush.io.writers.{OUTPUT_FORMATS[format].writer}"
    ).open_output
    pixels = prod(like.shape)
    with staged(path, overwrite, pixels * stored.itemsize) as partial:
        output = ExitStack()
        with writing(path):
            store = output.enter_context(open_output(partial, layout, stored, provenance, format))
        sink = ImageWriter(path, layout, stored, store)
        try:
            yield sink
            with writing(path):
                if sink.pixels_written < pixels:
                    raise HushError(f"only {sink.pixels_written:,} of {pixels:,} pixels were made.")
                output.close()
        except BaseException as error:
            with suppress(OSError):  # Closing on a full disk must not hide the first error.
                output.__exit__(type(error), error, error.__traceback__)
            raise


def write(path: str | os.PathLike[str], image: Image, **options: Any) -> None:
    """Write an image plane by plane, and a large plane in bands. The options are `create`'s."""
    with create(path, image, **options) as sink:
        for index, pixels in bands(image):
            sink[index] = pixels


def bands(image: Image) -> Iterator[tuple[tuple[int | slice, ...], np.ndarray]]:
    """Every pixel once, with its index: plane by plane, and a large plane in bands."""
    rows, columns = tuple(image.plane_axes)
    stack = [axis for axis in image.axes if axis not in image.plane_axes]
    height = max(1, _BAND_PIXELS // image.size(columns) // 512) * 512
    parts = [slice(top, top + height) for top in range(0, image.size(rows), height)]
    for at, part in product(np.ndindex(*map(image.size, stack)), parts):
        index = image.index({**dict(zip(stack, at, strict=True)), rows: part})
        yield index, np.asarray(image.data[index])


def _stored_type(dtype: DTypeLike, format: str) -> np.dtype:
    name = np.dtype(dtype).name.replace("bool", "uint8")
    if name not in OUTPUT_FORMATS[format].dtypes:
        raise HushError(
            f"the {format} format cannot hold {name} pixels. Write float32, or choose .ome.zarr."
        )
    return np.dtype(name)


def _in_range(pixels: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Round and clip for an integer type, so that nothing wraps around."""
    if dtype.kind == "f" or np.can_cast(pixels.dtype, dtype):
        return pixels
    limits = np.iinfo(dtype)
    exact = np.float32 if dtype.itemsize <= 2 and pixels.dtype == np.float32 else np.float64
    # The largest 64-bit integers round up, out of range, as floats.
    highest = limits.max if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
    rounded = pixels.astype(exact)
    np.rint(rounded.clip(limits.min, highest, out=rounded), out=rounded)
    rounded[np.isnan(rounded)] = 0
    return rounded
