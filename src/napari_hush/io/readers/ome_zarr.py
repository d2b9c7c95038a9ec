"""Read OME-Zarr (images, plates, wells, collections) and plain zarr."""

import re
from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from natsort import natsorted

from napari_hush.data.image import Image
from napari_hush.errors import HushError
from napari_hush.io import layout
from napari_hush.io.calibration import Step, step
from napari_hush.io.failures import check_block, truncated
from napari_hush.io.formats import is_zarr
from napari_hush.io.lazy import Box, LazyArray, slices
from napari_hush.io.readers.series import UNKNOWN, Series, assemble

RECORD_KEY = "napari-hush"
_NAMES = {"time": "T", "channel": "C", "position": "F", "field": "F", "p": "F", "s": "C"}
_NAMES |= {letter.lower(): letter for letter in "FTZCYX"}
_NOT_IMAGES = ("labels", "tables", "OME")


def open_series(path: Path) -> list[Series]:
    return [
        Series(member.relative_to(path).as_posix(), partial(_load, path, member))
        for member in _images(path)
    ]


def read_record(path: Path) -> dict[str, Any] | None:
    return _open(path).attrs.get(RECORD_KEY)


def _open(path: Path) -> Any:
    if not is_zarr(path):
        raise truncated(f"the zarr metadata of {path.name} is missing")
    return zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")


def _metadata(node: Any) -> dict[str, Any]:
    attributes = dict(node.attrs)
    return attributes.get("ome", attributes)  # Version 0.5 nests what 0.4 has at the top.


def _inside(folder: Path, relative: str) -> Path:
    if re.search(r"^[/\\]|:|\.\.", relative) or not Path(relative).parts:
        raise HushError(f"its metadata points outside the store, at {relative!r}.")
    return folder / relative


def _images(path: Path) -> Iterator[Path]:
    node = _open(path)
    metadata = _metadata(node)
    if isinstance(node, zarr.Array) or "multiscales" in metadata:
        yield path
    elif "plate" in metadata:
        for well in metadata["plate"]["wells"]:
            yield from _images(_inside(path, well["path"]))
    elif "well" in metadata:
        yield from (_inside(path, field["path"]) for field in metadata["well"]["images"])
    else:
        for child in natsorted(path.iterdir(), key=lambda child: child.name):
            if child.name not in _NOT_IMAGES and is_zarr(child) and not _is_vector(child):
                yield from _images(child)


def _is_vector(path: Path) -> bool:
    """Such as the coordinates that xarray keeps beside an image."""
    return getattr(_open(path), "ndim", 2) < 2


def _load(store: Path, path: Path) -> Image:
    node = _open(path)
    if isinstance(node, zarr.Array):
        names = getattr(node.metadata, "dimension_names", None)
        names = names or node.attrs.get("_ARRAY_DIMENSIONS") or node.attrs.get("axes")
        return assemble(_lazy(store, node), _labels(names, node.ndim), {})
    metadata = _metadata(node)
    pyramid = metadata["multiscales"][0]
    array = _open(_inside(path, pyramid["datasets"][0]["path"]))
    axes = pyramid.get("axes") or "tczyx"[-array.ndim :]  # Implied before version 0.3.
    labels = _labels(axes, array.ndim)
    if record := node.attrs.get(RECORD_KEY):
        # We write every chunk, so one that is absent was lost, not left blank.
        if (present := array.nchunks_initialized) < array.nchunks:
            raise truncated(f"it holds {present:,} of {array.nchunks:,} chunks")
        return layout.restore(record, _in_stored_order(_lazy(store, array), labels))
    channels = (metadata.get("omero") or {}).get("channels") or []
    names = [str(channel.get("label") or "") for channel in channels]
    return assemble(_lazy(store, array), labels, _steps(pyramid, axes, labels), names)


def _lazy(store: Path, array: Any) -> LazyArray:
    pixels = LazyArray(store, array.shape, array.dtype, lambda box: array[slices(box)])
    check_block(prod(array.chunks) * array.dtype.itemsize)
    return pixels


def _in_stored_order(array: LazyArray, labels: str) -> LazyArray:
    labels = labels[:-2] + "YX"  # The picture of an XZ scan keeps its true names in the store.
    present = [layout.STORED_AXES.index(label) for label in labels]
    absent = [i for i in range(5) if i not in present]

    def read_box(box: Box) -> np.ndarray:
        pixels = array.read_box(tuple(box[i] for i in present))
        return np.expand_dims(pixels.transpose(np.argsort(present)), absent)

    sizes = dict(zip(present, array.shape, strict=True))
    return LazyArray(array.path, tuple(sizes.get(i, 1) for i in range(5)), array.dtype, read_box)


def _labels(axes: Any, ndim: int) -> str:
    if not isinstance(axes, str | list | tuple) or len(axes) != ndim:
        return UNKNOWN * ndim
    labels = ""
    for axis in axes:
        words = (axis.get("name"), axis.get("type")) if isinstance(axis, dict) else (axis,)
        labels += next(filter(None, (_NAMES.get(str(word).lower()) for word in words)), UNKNOWN)
    if "X" not in labels and "Y" not in labels and labels.endswith(2 * UNKNOWN):
        return labels[:-2] + "YX" if labels.strip(UNKNOWN) else labels
    return labels


def _steps(pyramid: dict[str, Any], axes: Any, labels: str) -> dict[str, Step]:
    scale = [1.0] * len(labels)
    for owner in (pyramid["datasets"][0], pyramid):
        for transform in owner.get("coordinateTransformations") or []:
            if len(transform.get("scale", ())) == len(scale):
                scale = [a * b for a, b in zip(scale, transform["scale"], strict=True)]
    return {
        label: step(size, axis.get("unit") if isinstance(axis, dict) else None)
        for label, size, axis in zip(labels, scale, axes, strict=False)
        if label in "TZYX"
    }
