"""Read the TIFF family."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

from napari_hush.errors import HushError
from napari_hush.io import layout
from napari_hush.io.failures import check_size, reading, truncated
from napari_hush.io.formats import sniff
from napari_hush.io.readers import ome_xml, raw, tiff_metadata
from napari_hush.io.readers.series import Series, assemble
from napari_hush.io.readers.tiff_pixels import check_description, check_page_chain, series_array

RECORD_TAG = 64217
"""Holds our own description. Programs drop a private tag on saving, so it cannot go stale."""

_PREVIEWS = {"thumbnail", "label", "macro", "overview", "label image", "macro image"}

# What tifffile logs is either harmless or raised here as an error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_series(path: Path) -> list[Series]:
    holder, root = _ome_header(path)
    members = [holder] if root is None else ome_xml.member_files(root, holder)
    first = holder if sniff(holder) == "tiff" else members[0]
    if root is not None:
        ome_xml.check_set(root, members)
    with _open(first, root) as tif:
        if record := _record(tif):
            page = tif.pages.first
            dtype = page.dtype.newbyteorder(tif.byteorder)
            stored = raw.contiguous(path, page.dataoffsets[0], record["stored_shape"], dtype)
            return [Series("", partial(layout.restore, record, stored))]
        if root is not None and not tif.is_mmstack:
            _check_ome_plane_sizes(tif, root, holder)
        elif tif.is_imagej and not tif.is_mmstack:
            _check_imagej_size(tif)
        described = [] if root is None else ome_xml.stored_pixels(root)
        found = _whole_series(tif, len(described))
        headers = [described[i] if i < len(described) else None for i in range(len(found))]
        return [
            _series(path, tif, series, header, [holder, *members])
            for series, header in zip(found, headers, strict=True)
            if series is found[0] or not _is_preview(series)
        ]


def read_record(path: Path) -> dict[str, Any] | None:
    with tifffile.TiffFile(path) as tif:
        return _record(tif)


def set_members(path: Path) -> list[Path]:
    """All the files of the set that `path` belongs to."""
    if "_MMStack" in path.name or "_NDTiffStack" in path.name:
        return [source for series in open_series(path) for source in series.load().sources]
    holder, root = _ome_header(path)
    return [path] if root is None else [holder, *ome_xml.member_files(root, holder)]


def _record(tif: Any) -> dict[str, Any] | None:
    page = tif.pages.first
    if page.software == "napari-hush" and page.is_final and RECORD_TAG in page.tags:
        return json.loads(page.tags[RECORD_TAG].value)
    return None


def _ome_header(path: Path) -> tuple[Path, Element | None]:
    """The OME-XML that describes `path`, and the file that holds it."""
    root = _embedded_header(path)
    if root is None or not (name := ome_xml.metadata_file(root)):
        return path, root
    holder = path.parent / name
    if not holder.is_file():
        raise ome_xml.missing_member(name)
    if (root := _embedded_header(holder)) is None:
        raise truncated(f"the header of its set, in {name}, is damaged")
    return holder, root


def _embedded_header(path: Path) -> Element | None:
    with reading(path):
        if sniff(path) == "companion":
            if (root := ome_xml.parse(path.read_bytes())) is None:
                raise truncated("its XML is damaged")
            return root
        with tifffile.TiffFile(path) as tif:
            if not tif.pages:
                raise truncated("it has no pages")
            return ome_xml.parse(tif.ome_metadata)


@contextmanager
def _open(path: Path, root: Element | None) -> Iterator[Any]:
    options: dict[str, Any] = {"is_ome": False}
    if root is not None:
        options = {"omexml": ElementTree.tostring(root, encoding="unicode"), "is_shaped": False}
    with tifffile.TiffFile(path, **options) as tif:
        check_page_chain(tif)
        check_description(tif)
        check_size(tif.pages.first.shape)
        if root is None and tif.is_shaped and _saved_plane_by_plane(tif.series):
            with tifffile.TiffFile(path, is_shaped=False, **options) as as_stack:
                yield as_stack
        else:
            yield tif


def _saved_plane_by_plane(found: list[Any]) -> bool:
    """A script that appends frames with tifffile makes a series of each."""
    alike = {(series.shape, series.dtype, series.name) for series in found}
    return len(found) > 1 and len(alike) == 1 and found[0].shape == found[0].keyframe.shape


def _whole_series(tif: Any, ome_images: int) -> list[Any]:
    """tifffile falls back on the pages it finds when a header promises more."""
    found = tif.series
    if not found or 0 in found[0].shape:
        raise HushError("it holds no pixels.")
    if ome_images and found[0].kind not in ("ome", "mmstack"):
        raise truncated("its pages do not match its OME header")
    if found[0].kind == "ome" and len(found) < ome_images:
        raise truncated(f"it holds {len(found)} of {ome_images} series")
    return found


def _check_imagej_size(tif: Any) -> None:
    header, page = tif.imagej_metadata, tif.pages.first
    stack = prod(int(header.get(key, 1)) for key in ("channels", "slices", "frames"))
    promised = max(int(header.get("images", 1)), stack)
    pages = len(tif.pages)
    if pages == 1 and page.is_final:  # Large files have one page header for all their planes.
        pages = (tif.filehandle.size - page.dataoffsets[0]) // page.nbytes
    channels_in_page = page.samplesperpixel if page.samplesperpixel == header.get("channels") else 1
    if (planes := pages * channels_in_page) < promised:
        raise truncated(f"its header claims a size of {promised:,} planes; it has {planes:,}")


def _check_ome_plane_sizes(tif: Any, root: Element, holder: Path) -> None:
    """Given a plane larger than its page, tifffile lists billions of missing pages."""
    opened = Path(tif.filehandle.path)
    for pixels in ome_xml.stored_pixels(root):
        first = pixels.findall("{*}TiffData")[0]
        file = ome_xml.linked_file(root, holder, first.find("{*}UUID"))
        with nullcontext(tif) if file.samefile(opened) else tifffile.TiffFile(file) as member:
            page: Any = member.pages[int(first.get("IFD", 0))]
            stored = page.keyframe.shaped[2:4]
        claimed = tuple(int(pixels.attrib[f"Size{axis}"]) for axis in "YX")
        if claimed != stored:
            raise truncated(f"its header claims a size of {claimed}, but a plane is {stored}")


def _is_preview(series: Any) -> bool:
    return series.keyframe.is_reduced or series.name.lower() in _PREVIEWS


def _series(path: Path, tif: Any, series: Any, ome: Element | None, files: list[Path]) -> Series:
    labels, shape = tiff_metadata.dimensions(tif, series)
    array, holders = series_array(path, series, shape)
    if ome is not None:
        steps, names = ome_xml.steps(ome), ome_xml.channel_names(ome)
    else:
        channels = shape[labels.index("C")] if "C" in labels else 1
        steps = tiff_metadata.steps(tif, series)
        names = tiff_metadata.channel_names(tif, series, channels)
    return Series(series.name, partial(assemble, array, labels, steps, names, files + holders))
