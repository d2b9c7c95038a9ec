"""Write OME-TIFF and ImageJ TIFF: all headers first, then pixels wherever they belong."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_hush.io.calibration import MICROMETRES, SECONDS, Step
from napari_hush.io.layout import STORED_AXES, Layout
from napari_hush.io.lazy import Box, c_strides
from napari_hush.io.readers import ome_xml
from napari_hush.io.readers.tiff import RECORD_TAG

CLASSIC_TIFF_BYTES = 2**32 - 2**25
_PAGE_HEADER_BYTES = 512


@contextmanager
def open_output(
    path: Path, layout: Layout, dtype: np.dtype, provenance: dict[str, Any], format: str
) -> Iterator[Callable[[Box, np.ndarray], None]]:
    offset = _write_headers(path, layout, dtype, provenance, format)
    *plane_strides, row_stride, pixel_stride = c_strides(layout.shape, dtype.itemsize)

    def store(box: Box, pixels: np.ndarray) -> None:
        *stack, rows, columns = box
        corner = offset + rows.start * row_stride + columns.start * pixel_stride
        for index, at in zip(np.ndindex(pixels.shape[:3]), product(*stack), strict=True):
            start = corner + sum(i * n for i, n in zip(at, plane_strides, strict=True))
            plane = np.ascontiguousarray(pixels[index])
            for row, run in enumerate([plane] if len(columns) == layout.shape[-1] else plane):
                file.seek(start + row * row_stride)
                file.write(run.data)

    with path.open("r+b") as file:
        # Without its signature, what a killed run leaves opens in no program.
        signature = file.read(4)
        file.seek(0)
        file.write(bytes(4))
        file.flush()
        yield store
        file.seek(0)
        file.write(signature)
        file.flush()
        os.fsync(file.fileno())


def _write_headers(
    path: Path, layout: Layout, dtype: np.dtype, provenance: dict[str, Any], format: str
) -> int:
    """Returns the offset of the pixels."""
    planes = prod(layout.shape[:3])
    large = prod(layout.shape) * dtype.itemsize + planes * _PAGE_HEADER_BYTES > CLASSIC_TIFF_BYTES
    record = layout.record(provenance) | {"stored_shape": layout.shape}
    options: dict[str, Any]
    if format == "imagej":
        # ImageJ reads no BigTIFF. Past 4 GB it expects one page header and contiguous planes.
        options = _imagej_options(layout, provenance) | {"imagej": True, "truncate": large}
    else:
        description = ome_xml.describe(layout, dtype, provenance)
        options = {"description": description, "metadata": None, "bigtiff": large}
        width, height = (layout.step(axis).to(MICROMETRES) for axis in "XY")
        if width and height:
            options["resolution"] = (_fraction(1e4 / width), _fraction(1e4 / height))
            options["resolutionunit"] = "CENTIMETER"
    placed: Any = tifffile.imwrite(
        path,
        shape=layout.shape,
        dtype=dtype,
        photometric="minisblack",
        software="napari-hush",
        extratags=[(RECORD_TAG, "s", 0, json.dumps(record), True)],
        ome=False,
        returnoffset=True,
        **options,
    )
    return placed[0]


def _imagej_options(layout: Layout, provenance: dict[str, Any]) -> dict[str, Any]:
    depth, height, width = (_imagej_step(layout.step(axis)) for axis in "ZYX")
    metadata: dict[str, Any] = {"axes": STORED_AXES, "Info": json.dumps(provenance, indent=1)}
    if {width, height, depth} != {Step(1.0, "pixel")}:
        metadata["unit"] = width.unit
        if height.unit != width.unit:
            metadata["yunit"] = height.unit
        if layout.shape[1] > 1:
            metadata["spacing"] = depth.size
            if depth.unit != width.unit:
                metadata["zunit"] = depth.unit
    if interval := layout.step("T").to(SECONDS):
        metadata["finterval"] = interval
    if names := layout.channel_names():
        labels = [name.encode(errors="replace").decode() for name in names]
        metadata["Labels"] = labels * prod(layout.shape[:2])
    resolution = (_fraction(1 / width.size), _fraction(1 / height.size))
    return {"metadata": metadata, "resolution": resolution}


def _imagej_step(step: Step) -> Step:
    if size := step.to(MICROMETRES):
        return Step(size, "micron")
    if size := step.to(SECONDS):
        return Step(size, "sec")
    return Step(step.size, "pixel")


def _fraction(value: float) -> tuple[int, int]:
    """The nearest ratio of the 31-bit integers that every TIFF reader takes."""
    largest = 2**31 - 1
    denominator = max(1, int(largest / max(value, 1)))
    return min(max(1, round(value * denominator)), largest), denominator
