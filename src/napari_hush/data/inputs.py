"""Whatever users pass as data, as a list of images."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from napari_hush.data.image import Image, guess_axes
from napari_hush.errors import HushError

ImageLike = Any
"""A numpy, dask or zarr array, an `Image`, a file's path, or a list of these."""

Arrays = np.ndarray | list[np.ndarray]
"""One result, or one for each of a list of separate images."""


def as_images(source: ImageLike, axes: str | None = None) -> list[Image]:
    """One image for each item. If `axes` has a letter to spare, the items are stacked along it."""
    if not isinstance(source, list | tuple):
        return [_as_image(source, axes)]
    if not source:
        raise HushError("The list of images is empty. Give at least one.")
    if gives_list(source, axes):
        return [_as_image(item, axes) for item in source]
    assert axes is not None
    return [stack([_as_image(item, axes[1:]) for item in source], axes[0].upper())]


def gives_list(source: ImageLike, axes: str | None) -> bool:
    """Whether `source` is a list of separate images, so that its results are a list too."""
    if not isinstance(source, list | tuple):
        return False
    if axes is None:
        return True
    first = _as_image(source[0], None)
    if axes[:1].upper() in "FR" and "C" not in axes.upper():  # Then no channels are guessed.
        first = getattr(first.data, "undivided", None) or first
    return len(axes) != len(first.shape) + 1


def stack(images: Sequence[Image], axis: str) -> Image:
    """Join images of one shape along a new first axis, without reading them."""
    first = images[0]
    for other in images[1:]:
        require_same_shape(first, other)
    return replace(
        first,
        data=_Stacked([image.data for image in images]),
        axes=axis + first.axes,
        scale=(1.0, *first.scale),
        units=(None, *first.units),
        sources=tuple(path for image in images for path in image.sources),
    )


def require_same_shape(first: Image, other: Image) -> None:
    if (first.shape, first.axes) != (other.shape, other.axes):
        raise HushError(
            f"Images that belong together must match, but one has shape {first.shape} "
            f"({first.axes}) and another {other.shape} ({other.axes}). Crop them to one size, "
            "or denoise them separately."
        )


def _as_image(item: Any, axes: str | None) -> Image:
    if isinstance(item, str | PathLike):
        from napari_hush.io import read

        item = read(item)
    if isinstance(item, Image):
        return item.with_axes(axes) if axes else item
    try:
        shape, _ = tuple(item.shape), np.dtype(item.dtype)
    except (AttributeError, TypeError):
        raise HushError(
            f"Expected a numpy, dask or zarr array or an Image, but got {type(item).__name__}."
        ) from None
    if isinstance(item, np.ma.MaskedArray):
        item = np.ma.filled(item.astype(np.float32), np.nan)
    return Image(item, axes or guess_axes(shape), axes_guessed=not axes)


class _Stacked:
    def __init__(self, arrays: Sequence[Any]) -> None:
        self._arrays = arrays
        self.shape = (len(arrays), *arrays[0].shape)
        self.ndim = len(self.shape)
        self.dtype = np.result_type(*(array.dtype for array in arrays))

    def __getitem__(self, index: Any) -> np.ndarray:
        first, *rest = index if isinstance(index, tuple) else (index,)
        if isinstance(first, slice):
            return np.stack([np.asarray(array[tuple(rest)]) for array in self._arrays[first]])
        return np.asarray(self._arrays[first][tuple(rest)])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
