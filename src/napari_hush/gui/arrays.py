"""An `Image`'s pixels in the forms that napari displays. No Qt."""

from typing import Any

import numpy as np

from napari_hush.data.image import Image

_LARGEST_WHOLE_SIDE = 4096
_TILE = 1024
_SAMPLED_SIDE = 1024


def lazy(image: Image) -> Any:
    """A dask array, whose slices stay lazy, with a chunk for each plane or tile."""
    import dask.array as da

    if isinstance(image.data, da.Array):
        return image.data
    side = _TILE if _is_huge(image) else -1
    chunks = tuple(side if axis in image.plane_axes else 1 for axis in image.axes)
    meta = np.empty((0,) * len(chunks), image.data.dtype)
    return da.from_array(image.data, chunks, name=False, fancy=False, meta=meta)


def part(image: Image, axis: str, position: int) -> Image:
    """One position along an axis, without reading or copying it."""
    data = image.data if isinstance(image.data, np.ndarray) else lazy(image)
    return image.without_axis(axis, data[image.index({axis: position})])


def levels(image: Image, *, pyramid: bool) -> list[Any]:
    """The pixels and, with `pyramid`, ever coarser views, so that a huge plane draws quickly."""
    found = [image.data if isinstance(image.data, np.ndarray) else lazy(image)]
    halved = image.index(dict.fromkeys(image.plane_axes, slice(None, None, 2)))
    if pyramid and _is_huge(image):
        while max(map(image.size, image.plane_axes)) >> len(found) >= _TILE:
            found.append(found[-1][halved])
    return found


def _is_huge(image: Image) -> bool:
    return max(map(image.size, image.plane_axes)) > _LARGEST_WHOLE_SIDE


def contrast(image: Image) -> tuple[float, float]:
    """Display limits that suit the middle of the image."""
    region: dict[str, int | slice] = {a: image.size(a) // 2 for a in image.axes if a != "C"}
    for axis in image.plane_axes:
        start = max(image.size(axis) - _SAMPLED_SIDE, 0) // 2
        region[axis] = slice(start, start + _SAMPLED_SIDE)
    pixels = image.read(region, "C" + image.plane_axes).astype(np.float32)
    known = pixels[np.isfinite(pixels)]
    low, high = np.percentile(known, [0.1, 99.95]).tolist() if known.size else (0, 1)
    return low, high if high > low else low + max(abs(low), 1)
