"""Read HDF5: plain datasets here, and NWB and Imaris in their own modules."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from napari_hush.data import Image
from napari_hush.errors import HushError
from napari_hush.io.calibration import Step, step
from napari_hush.io.formats import BIGDATAVIEWER
from napari_hush.io.header import Header
from napari_hush.io.layout import STORED_AXES
from napari_hush.io.lazy import LazyArray, rearrange
from napari_hush.io.readers import imaris, nwb
from napari_hush.io.readers.hdf5_pixels import dataset_array, text
from napari_hush.io.readers.series import UNKNOWN, Series, assemble, labels_from_names
from napari_hush.io.record import RECORD_KEY, restore

_SHORTEST_SIDE = 8
"""A dataset with fewer than two axes of this length is a table, such as of shifts."""


def open_series(path: Path) -> list[Series]:
    with h5py.File(path) as file:
        if "DataSet/ResolutionLevel 0" in file:
            return imaris.open_series(path, file)
        if "nwb_version" in file.attrs:
            return nwb.open_series(path, file)
        if "s00/resolutions" in file:
            raise HushError(BIGDATAVIEWER)
        datasets: list[h5py.Dataset] = []
        file.visititems(lambda _, node: datasets.append(node) if _is_numeric(node) else None)
        if len(datasets) > 1:
            datasets = [it for it in datasets if sorted(it.shape)[-2] >= _SHORTEST_SIDE]
        # Beside a movie, single pictures are its mean, its masks or its traces.
        stacks = [dataset for dataset in datasets if dataset.ndim > 2] or datasets
        others = ", ".join(it.name for it in datasets if it.ndim == 2 and stacks[0].ndim > 2)
        notes = [f"Its two-dimensional datasets are left out: {others:.200}."] if others else []
        return [_series(path, dataset, notes) for dataset in stacks]


def read_record(path: Path) -> dict[str, Any] | None:
    with h5py.File(path) as file:
        return _record(file["data"]) if "data" in file else None


def _record(dataset: h5py.Dataset) -> dict[str, Any] | None:
    return json.loads(dataset.attrs.get(RECORD_KEY, "null"))


def _is_numeric(node: Any) -> bool:
    is_array = isinstance(node, h5py.Dataset) and node.ndim > 1 and node.size > 0
    return is_array and node.dtype.kind in "buif"


def _series(path: Path, dataset: h5py.Dataset, notes: Sequence[str]) -> Series:
    labels, record = _labels(dataset), _record(dataset)
    header = Header(_steps(dataset), notes=notes)
    array = dataset_array(path, dataset)
    if record and "gain" in dataset.attrs:
        array, labels = _from_suite2p(array, dataset.attrs), STORED_AXES
    load = partial(_load, array, labels, header, record)
    return Series(dataset.name, load, may_alternate=record is None)


def _from_suite2p(planes: LazyArray, attributes: h5py.AttributeManager) -> LazyArray:
    """The axes and values that went into one of our files for suite2p."""
    table = np.arange(len(planes)).reshape(-1, attributes["nplanes"], attributes["nchannels"])
    stored, gain = rearrange(planes, table), np.float32(attributes["gain"])
    return LazyArray(stored.path, stored.shape, gain.dtype, lambda box: stored.read_box(box) / gain)


def _load(array: LazyArray, labels: str, header: Header, record: dict[str, Any] | None) -> Image:
    return (record and restore(record, array, labels, header)) or assemble(array, labels, header)


def _labels(dataset: h5py.Dataset) -> str:
    attributes = dataset.attrs
    names: Any = [text(name) for name in np.ravel(attributes.get("DIMENSION_LABELS", []))]
    if "axistags" in attributes:  # ilastik
        names = [axis["key"] for axis in json.loads(text(attributes["axistags"]))["axes"]]
    elif "axes" in attributes and not names:
        names = [text(name) for name in np.ravel(attributes["axes"])]
        names = names[0] if len(names) == 1 else names
    labels = labels_from_names(names, dataset.ndim)
    # Fiji's HDF5 plugin saves one stack of slices in each dataset.
    is_stack = labels == UNKNOWN * 3 and np.size(attributes.get("element_size_um")) == 3
    return "ZYX" if is_stack else labels


def _steps(dataset: h5py.Dataset) -> dict[str, Step]:
    sizes = np.ravel(dataset.attrs.get("element_size_um", []))
    steps = {axis: step(size, "µm") for axis, size in zip("XYZ", sizes[::-1], strict=False)}
    return steps | {"T": step(dataset.attrs.get("frame_interval_s"), "s")}
