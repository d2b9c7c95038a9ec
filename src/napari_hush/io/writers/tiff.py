"""Write OME-TIFF and ImageJ TIFF: all headers first, then pixels wherever they belong."""

import json
from contextlib import AbstractContextManager
from math import prod
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tifffile

from napari_hush.data import Image, Objective
from napari_hush.io import record
from napari_hush.io.calibration import MICROMETRES, SECONDS, Step
from napari_hush.io.header import channels_of, printable
from napari_hush.io.layout import STORED_AXES, Layout
from napari_hush.io.writers import ome_xml
from napari_hush.io.writers.contiguous import Store, open_pixels

CLASSIC_TIFF_BYTES = 2**32 - 2**25
"""The 4 GB that 32-bit offsets reach, less room for the header."""
_PAGE_HEADER_BYTES = 512
_BYTE_ORDERS: dict[str, Literal["<", ">"]] = {"ome-tiff": "<", "imagej": ">"}
"""ImageJ garbles labels that are not Latin unless the file is big-endian, as its own are."""


def open_output(
    path: Path, layout: Layout, dtype: np.dtype, provenance: dict[str, Any], format: str
) -> AbstractContextManager[Store]:
    dtype = dtype.newbyteorder(_BYTE_ORDERS[format])
    offset = _write_headers(path, layout, dtype, provenance, format)
    return open_pixels(path, offset, layout.shape, dtype)


def _write_headers(
    path: Path, layout: Layout, dtype: np.dtype, provenance: dict[str, Any], format: str
) -> int:
    """Returns the offset of the pixels."""
    planes = prod(layout.shape[:3])
    large = prod(layout.shape) * dtype.itemsize + planes * _PAGE_HEADER_BYTES > CLASSIC_TIFF_BYTES
    # Version 0.1.0 needs the stored shape to open the file.
    described = record.describe(layout.image, provenance) | {"stored_shape": layout.shape}
    options: dict[str, Any]
    if format == "imagej":
        # ImageJ reads no BigTIFF. Past 4 GB it expects one page header and contiguous planes.
        options = _imagej_options(layout, dtype, provenance) | {"imagej": True, "truncate": large}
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
        byteorder=_BYTE_ORDERS[format],
        photometric="minisblack",
        software="napari-hush",
        extratags=[(record.RECORD_TAG, "s", 0, json.dumps(described), True)],
        ome=False,
        returnoffset=True,
        **options,
    )
    return placed[0]


def _imagej_options(layout: Layout, dtype: np.dtype, provenance: dict[str, Any]) -> dict[str, Any]:
    depth, height, width = (_imagej_step(layout.step(axis)) for axis in "ZYX")
    metadata: dict[str, Any] = {"axes": STORED_AXES, "Info": json.dumps(provenance, indent=1)}
    if interval := layout.step("T").to(SECONDS):
        metadata["finterval"] = interval
    if height.unit != width.unit:
        metadata["yunit"] = height.unit
    if layout.shape[1] > 1 and depth.unit != width.unit:
        metadata["zunit"] = depth.unit
    if layout.shape[1] > 1 and depth != Step(1.0, "pixel"):
        metadata["spacing"] = depth.size
    # Bio-Formats takes the last key that ends in "unit" for X and Y, and without one micrometres.
    metadata["unit"] = width.unit
    channels = channels_of(layout.image)
    if any(channel.name for channel in channels):
        labels = [channel.name.encode(errors="replace").decode() for channel in channels]
        metadata["Labels"] = labels * prod(layout.shape[:2])
    if properties := _imagej_properties(layout.image):
        if prod(layout.shape[:3]) == 1 and channels[0].name:  # These replace a lone plane's label.
            properties["Slice_Label"] = printable(channels[0].name)
        metadata["Properties"] = properties
    resolution = (_fraction(1 / width.size), _fraction(1 / height.size))
    options: dict[str, Any] = {"metadata": metadata, "resolution": resolution}
    tables = [_lookup_table(channel.color) for channel in channels]
    if len(channels) > 1 and any(channel.color for channel in channels):
        metadata |= {"LUTs": tables, "mode": "composite"}
    elif channels[0].color not in (None, "#FFFFFF") and dtype.kind != "i":
        options["colormap"] = tables[0].astype(np.uint16) * 257  # tifffile refuses it for int16.
    return options


def _imagej_properties(image: Image) -> dict[str, str]:
    """ImageJ has no fields for the optics. It lists these under Image > Show Info."""
    lens = image.objective or Objective()
    values = {
        "Objective": lens.name,
        "Magnification": lens.magnification,
        "Numerical aperture": lens.numerical_aperture,
        "Immersion": lens.immersion,
    }
    for number, channel in enumerate(channels_of(image), 1):
        values[f"Excitation {number} (nm)"] = channel.excitation_nm
        values[f"Emission {number} (nm)"] = channel.emission_nm
    return {key: printable(str(value)) for key, value in values.items() if value}


def _lookup_table(color: str | None) -> np.ndarray:
    brightest = list(bytes.fromhex((color or "#FFFFFF")[1:]))
    return np.linspace(0, brightest, 256, axis=1).round().astype(np.uint8)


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
