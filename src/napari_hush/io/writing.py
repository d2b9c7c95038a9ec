"""Write an image piece by piece, in bounded memory."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from napari_hush.data import Box, Image, lengths, resolve
from napari_hush.errors import HushError
from napari_hush.io.destination import Inputs, check_output, check_space
from napari_hush.io.failures import writing
from napari_hush.io.formats import OUTPUT_FORMATS, output_format
from napari_hush.io.layout import Layout
from napari_hush.io.reading import absolute, read
from napari_hush.io.staging import staged

_BAND_PIXELS = 2**24
_BAND_ROWS = 512
"""Bands are whole rows of OME-Zarr's chunks, so that no chunk is written twice."""


class ImageWriter:
    """Takes `writer[index] = pixels` from one thread, with integers and slices of step 1."""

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
            raise IndexError("an ImageWriter takes only slices of step 1")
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
    """Open an output that is filled piece by piece.

    The file appears at `path` when the block ends with every pixel written, and otherwise not at
    all.

    Parameters
    ----------
    path : path
        Its suffix chooses the format.
    like : Image
        Gives the shape, axes, calibration, channels and objective. Its sources are never
        overwritten.
    dtype, provenance, overwrite, protect, format
        As for `write`.

    Yields
    ------
    ImageWriter
        Takes `writer[index] = pixels`, in any order.
    """
    path = absolute(path)
    layout = Layout(like)
    provenance = json.loads(json.dumps(provenance or {}))  # Fails now, not after the work.
    format, stored = check_image_output(path, like, dtype, overwrite, protect, format)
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


def check_image_output(
    path: Path,
    like: Image,
    dtype: DTypeLike = np.float32,
    overwrite: bool = False,
    protect: Iterable[Path] | Inputs = (),
    format: str | None = None,
) -> tuple[str, np.dtype]:
    """Refuse now what `create` would refuse. Returns the format, and the type that it stores."""
    with writing(path):
        format = output_format(path, format)
        stored = _stored_type(dtype, format)
        check_output(path, overwrite, like.sources, protect)
        check_space(path, prod(like.shape) * stored.itemsize)
    return format, stored


def write(
    path: str | os.PathLike[str],
    image: Image | ArrayLike,
    *,
    like: Image | str | os.PathLike[str] | None = None,
    dtype: DTypeLike = np.float32,
    provenance: dict[str, Any] | None = None,
    overwrite: bool = False,
    protect: Iterable[Path] | Inputs = (),
    format: str | None = None,
) -> None:
    """Write an image, plane by plane.

    Parameters
    ----------
    path : path
        Ends in .ome.tif, .tif (ImageJ), .ome.zarr or .h5.
    image : Image or array
        An array with more than two dimensions needs `like`.
    like : Image or path, optional
        The source of `image`, which gives it axes, calibration, channels and objective. The
        shapes must match, except that `image` may lack the axis R, as merged repeats do.
    dtype : dtype
        For an integer type, values are rounded and clipped, and NaN becomes 0.
    provenance : dict, optional
        How the image was made. It is stored as JSON, and `read_provenance` returns it.
    overwrite : bool
        Replace an existing file. A source of the image is never replaced.
    protect : iterable of Path
        More files that must never be replaced.
    format : {"ome-tiff", "imagej", "ome-zarr", "hdf5"}, optional
        In place of the suffix.

    Raises
    ------
    HushError
        If the file cannot be written. An earlier file of that name is then unchanged.

    Examples
    --------
    >>> import numpy as np, napari_hush as hush, tempfile
    >>> image = hush.Image(np.ones((32, 32)), "YX", (0.1, 0.1), ("µm", "µm"))
    >>> path = tempfile.mkdtemp() + "/doubled.ome.tif"
    >>> hush.write(path, 2 * image.data, like=image)
    >>> hush.read(path).scale
    (0.1, 0.1)
    """
    image = _described(image, like)
    with create(
        path,
        image,
        dtype=dtype,
        provenance=provenance,
        overwrite=overwrite,
        protect=protect,
        format=format,
    ) as sink:
        for index, pixels in bands(image):
            sink[index] = pixels


def bands(image: Image) -> Iterator[tuple[tuple[int | slice, ...], np.ndarray]]:
    """Every pixel once, with its index: plane by plane, and a large plane in bands."""
    rows, columns = tuple(image.plane_axes)
    stack = [axis for axis in image.axes if axis not in image.plane_axes]
    height = max(1, _BAND_PIXELS // image.size(columns) // _BAND_ROWS) * _BAND_ROWS
    parts = [slice(top, top + height) for top in range(0, image.size(rows), height)]
    for at, part in product(np.ndindex(*map(image.size, stack)), parts):
        index = image.index({**dict(zip(stack, at, strict=True)), rows: part})
        yield index, np.asarray(image.data[index])


def _described(image: Any, like: Image | str | os.PathLike[str] | None) -> Image:
    """Pixels as an `Image`, with all that `like` knows of them."""
    if isinstance(image, Image) and like is None:
        return image
    data = image.data if isinstance(image, Image) else image
    if not hasattr(data, "shape"):
        raise HushError(f"Expected one array or Image to write, but got {type(data).__name__}.")
    if like is None:
        if len(data.shape) != 2:
            raise HushError(
                f"An array of shape {data.shape} does not say what its axes are. Pass the image "
                "that it was made from, as like=image, or write Image(array, axes)."
            )
        return Image(data, "YX")
    like = like if isinstance(like, Image) else read(like)
    like = replace(like, sources=(*like.sources, *getattr(image, "sources", ())))
    if tuple(data.shape) == like.shape:
        return replace(like, data=data)
    if tuple(data.shape) == tuple(like.size(axis) for axis in like.axes if axis != "R"):
        return like.without_axis("R", data)
    raise HushError(
        f"The array has shape {data.shape}, but the image given as `like` has {like.shape} "
        f"({like.axes}). They must match."
    )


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
