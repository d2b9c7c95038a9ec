"""Write an image piece by piece, in bounded memory."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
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
from napari_hush.io.integers import dithered, int16_gain, scaled
from napari_hush.io.layout import Layout, bands
from napari_hush.io.reading import absolute, read
from napari_hush.io.staging import staged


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
        pixels = np.asarray(pixels)
        block = np.empty(lengths(box), self.dtype if self.dtype.kind == "f" else pixels.dtype)
        block[finish] = pixels
        if block.size:
            with writing(self.path):
                for stored_box, piece in self._layout.pieces(box, block):
                    values = scaled(piece, self._layout.gain)
                    self._store(stored_box, dithered(values, stored_box, self.dtype))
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
    gain: float | None = None,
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
    dtype, provenance, overwrite, protect, format, gain
        As for `write`.

    Yields
    ------
    ImageWriter
        Takes `writer[index] = pixels`, in any order.
    """
    path = absolute(path)
    provenance = json.loads(json.dumps(provenance or {}))  # Fails now, not after the work.
    format, stored = check_image_output(path, like, dtype, overwrite, protect, format)
    layout = Layout(like, (gain or int16_gain([like])) if format == "suite2p" else None)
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
        if format == "mrc" and like.size("C") > 1:
            raise HushError("the mrc format cannot hold channels. Choose .ome.tif.")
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
    gain: float | None = None,
) -> None:
    """Write an image, plane by plane.

    Parameters
    ----------
    path : path
        Ends in .ome.tif, .tif (ImageJ), .ome.zarr, .h5, .suite2p.h5 or .mrc.
    image : Image or array
        An array with more than two dimensions needs `like`.
    like : Image or path, optional
        The source of `image`, which gives it axes, calibration, channels and objective. The
        shapes must match, except that `image` may lack the axis R, as merged repeats do.
    dtype : dtype
        For an integer type, values are clipped, and rounded up or down so that regions keep their
        means. NaN becomes 0.
    provenance : dict, optional
        How the image was made. It is stored as JSON, and `read_provenance` returns it.
    overwrite : bool
        Replace an existing file. A source of the image is never replaced.
    protect : iterable of Path
        More files that must never be replaced.
    format : {"ome-tiff", "imagej", "ome-zarr", "suite2p", "hdf5", "mrc"}, optional
        In place of the suffix.
    gain : float, optional
        For suite2p only: what values are multiplied by to fill int16. By default it suits this
        image. Files that suite2p will join need the same one, from `int16_gain`.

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
        gain=gain,
    ) as sink:
        for index, pixels in bands(image):
            sink[index] = pixels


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
    if format == "suite2p" or (format, name) == ("mrc", "uint8"):  # MRC's bytes are signed.
        name = "int16"
    if name not in OUTPUT_FORMATS[format].dtypes:
        raise HushError(
            f"the {format} format cannot hold {name} pixels. Write float32, or choose .ome.zarr."
        )
    return np.dtype(name)
