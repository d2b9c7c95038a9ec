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

from napari_hush.data import Box, Image, slices
from napari_hush.errors import HushError
from napari_hush.io.calibration import Step, step
from napari_hush.io.failures import check_block, truncated
from napari_hush.io.formats import is_zarr
from napari_hush.io.header import Header, channel_info
from napari_hush.io.lazy import LazyArray
from napari_hush.io.readers.series import Series, assemble, labels_from_names
from napari_hush.io.record import RECORD_KEY, restore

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
        return assemble(_lazy(store, node), labels_from_names(names, node.ndim), Header())
    metadata = _metadata(node)
    pyramid = metadata["multiscales"][0]
    array = _open(_inside(path, pyramid["datasets"][0]["path"]))
    axes = _axes(pyramid) or "tczyx"[-array.ndim :]  # Implied before version 0.3.
    pixels, labels = _lazy(store, array), labels_from_names(axes, array.ndim)
    described = (metadata.get("omero") or {}).get("channels") or []
    channels = [channel_info(channel.get("label"), channel.get("color")) for channel in described]
    if record := node.attrs.get(RECORD_KEY):
        # We write every chunk, so one that is absent was lost, not left blank.
        if (present := array.nchunks_initialized) < array.nchunks:
            raise truncated(f"it holds {present:,} of {array.nchunks:,} chunks")
        stored = labels[:-2] + "YX"  # The picture of an XZ scan keeps its true names in the store.
        header = Header(_steps(pyramid, axes, stored), channels)
        if image := restore(record, pixels, stored, header):
            return image
    return assemble(pixels, labels, Header(_steps(pyramid, axes, labels), channels))


def _lazy(store: Path, array: Any) -> LazyArray:
    def read_box(box: Box) -> np.ndarray:
        pixels = array[slices(box)]
        store.stat()  # On a drive that is gone, zarr takes every chunk for a blank one.
        return pixels

    pixels = LazyArray(store, array.shape, array.dtype, read_box)
    check_block(prod(array.chunks) * array.dtype.itemsize)
    return pixels


def _axes(pyramid: dict[str, Any]) -> Any:
    """Version 0.6 moves them into the coordinate system that the arrays are mapped to."""
    if not (systems := pyramid.get("coordinateSystems")):
        return pyramid.get("axes")
    target = pyramid["datasets"][0]["coordinateTransformations"][0].get("output")
    name = target.get("name") if isinstance(target, dict) else target
    return next((system for system in systems if system.get("name") == name), systems[0])["axes"]


def _steps(pyramid: dict[str, Any], axes: Any, labels: str) -> dict[str, Step]:
    scale = [1.0] * len(labels)
    # In version 0.6 the pyramid's own transformations lead on to other coordinate systems.
    owners = [pyramid["datasets"][0]] + ([] if "coordinateSystems" in pyramid else [pyramid])
    for owner in owners:
        for factors in _scales(owner.get("coordinateTransformations") or []):
            if len(factors) == len(scale):
                scale = [a * b for a, b in zip(scale, factors, strict=True)]
    return {
        label: step(size, axis.get("unit") if isinstance(axis, dict) else None)
        for label, size, axis in zip(labels, scale, axes, strict=False)
        if label in "TZYX"
    }


def _scales(transformations: list[dict[str, Any]]) -> Iterator[list[float]]:
    for transformation in transformations:
        yield transformation.get("scale", [])
        yield from _scales(transformation.get("transformations", []))
