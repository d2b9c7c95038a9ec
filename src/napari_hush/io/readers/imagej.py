"""ImageJ's additions to TIFF: calibration, channel labels, colours and signed pixels."""

from math import prod
from typing import Any

import numpy as np

from napari_hush.data import Box
from napari_hush.io.calibration import Step, step
from napari_hush.io.failures import truncated
from napari_hush.io.header import ChannelInfo, channel_info
from napari_hush.io.lazy import LazyArray

_STRAIGHT_LINE = 0
"""ImageJ's number for the calibration function c0 + c1 * x."""
_SIGNED_OFFSET = 2**15
"""ImageJ holds signed 16-bit pixels as unsigned ones that are higher by this."""
_TRAILING_BYTES = 4096
"""More than a page's header takes. Further bytes after the only page are planes."""


def planned_shape(header: dict[str, Any]) -> tuple[int, ...]:
    """Frames, slices and channels."""
    return tuple(int(header.get(key, 1)) for key in ("frames", "slices", "channels"))


def lacks_pages(tif: Any) -> bool:
    """Whether an intact file has fewer pages than its header promises.

    Programs that split or shorten a stack often copy its header as it is.
    """
    header, page = tif.imagej_metadata, tif.pages.first
    images, stack = int(header.get("images", 1)), prod(planned_shape(header))
    pages, is_intact = len(tif.pages), stack in (1, images)
    if pages == 1 and page.is_final:  # Large files have one page header for all their planes.
        stored = tif.filehandle.size - page.dataoffsets[0]
        pages = stored // page.nbytes
        is_intact &= pages == 1 and stored - page.nbytes < _TRAILING_BYTES
    channels_in_page = page.samplesperpixel if page.samplesperpixel == header.get("channels") else 1
    planes, promised = pages * channels_in_page, max(images, stack)
    if planes < promised and not is_intact:
        raise truncated(f"its header claims a size of {promised:,} planes; it has {planes:,}")
    return planes < promised


def steps(header: dict[str, Any], pixel_size: dict[str, float]) -> dict[str, Step]:
    unit = header.get("unit", "")
    found = {
        axis: step(size, header.get(f"{axis.lower()}unit", unit))
        for axis, size in (pixel_size | {"Z": header.get("spacing", 1)}).items()
    }
    found["T"] = step(header.get("finterval"), header.get("tunit", "s"))
    return {axis: size for axis, size in found.items() if size.unit}


def channels(header: dict[str, Any], page: Any, count: int) -> list[ChannelInfo]:
    # ImageJ labels planes. Labels name the channels only if they repeat with them.
    labels = header.get("Labels")
    if not isinstance(labels, list) or not len(set(labels)) <= count <= len(labels):
        labels = [""] * count
    tables = header.get("LUTs")
    if count == 1 or not isinstance(tables, list) or len(tables) != count:
        tables = [page.colormap if count == 1 else None] * count
    return list(map(channel_info, labels[:count], map(_ramp_color, tables)))


def calibrated(array: LazyArray, header: dict[str, Any]) -> tuple[LazyArray, list[str]]:
    """The values that ImageJ shows, which it gets from the stored ones by a function."""
    if "cf" not in header or array.dtype.kind == "f":
        return array, []
    if header["cf"] != _STRAIGHT_LINE:
        return array, ["Its ImageJ intensity calibration is no straight line, and is not applied."]
    offset, gain = float(header.get("c0", 0)), float(header.get("c1", 1))
    if array.dtype == np.int16:
        offset += gain * _SIGNED_OFFSET
    if (offset, gain) == (0, 1):
        return array, []
    is_signed = (array.dtype, offset, gain) == (np.uint16, -_SIGNED_OFFSET, 1)
    dtype = np.dtype(np.int16 if is_signed else np.float32)

    def read_box(box: Box) -> np.ndarray:
        return (array.read_box(box).astype(np.float32) * gain + offset).astype(dtype)

    return LazyArray(array.path, array.shape, dtype, read_box), []


def _ramp_color(table: Any) -> list[float] | None:
    """The colour that a lookup table rises to from black; None for any other table."""
    if table is None or table.shape != (3, 256):
        return None
    levels = table / (257 if table.max() > 255 else 1)
    ramp = levels[:, -1:] * np.linspace(0, 1, 256)
    return levels[:, -1].tolist() if np.abs(levels - ramp).max() <= 2 else None
