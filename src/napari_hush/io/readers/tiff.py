"""Read the TIFF family."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from napari_hush.data import Image
from napari_hush.errors import HushError
from napari_hush.io.failures import check_size, reading, truncated
from napari_hush.io.formats import conversion_advice, sniff
from napari_hush.io.header import LOSSY, Header
from napari_hush.io.lazy import LazyArray, from_table
from napari_hush.io.readers import imagej, ome_xml, raw, scanimage, scanimage_files, tiff_metadata
from napari_hush.io.readers.gaps import Recorded, first_planes, recorded_part
from napari_hush.io.readers.series import UNKNOWN, Series, assemble
from napari_hush.io.readers.tiff_pixels import (
    check_description,
    check_page_chain,
    page_reader,
    series_array,
)
from napari_hush.io.record import RECORD_TAG, restore

_PREVIEWS = {"thumbnail", "label", "macro", "overview", "label image", "macro image"}
_JPEG_COMPRESSIONS = (6, 7)
_PLAIN_KINDS = ("uniform", "generic", "shaped", "imagej")
"""tifffile's kinds of series that any program may have written, unaware of channels."""

# What tifffile logs is either harmless or raised here as an error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_series(path: Path) -> list[Series]:
    holder, root = _ome_header(path)
    if any(path.with_name(f"_{path.stem}_").glob("*/*.ets")):  # A slide that was renamed.
        raise HushError(conversion_advice(path.with_suffix(".vsi")))
    members = [holder] if root is None else ome_xml.member_files(root, holder)
    first = holder if sniff(holder) == "tiff" else members[0]
    if root is not None:
        ome_xml.check_set(root, members)
    with _open(first, root) as tif:
        if (record := _record(tif)) and (image := _restored(path, tif, root, record)):
            return [Series("", partial(replace, image))]
        if root is not None and not tif.is_mmstack:
            _check_ome_plane_sizes(tif, root, holder)
        elif tif.is_imagej and not tif.is_mmstack and imagej.lacks_pages(tif):
            return [_shortened_imagej(path, tif)]
        elif root is None and scanimage.settings_of(tif.pages.first):
            return [scanimage_files.open_file(path, tif)]
        headers = [] if root is None else ome_xml.headers(root)
        found = _whole_series(tif, len(headers))
        has_full_size = not all(map(_is_preview, found))
        return [
            _series(path, tif, series, headers[i] if i < len(headers) else None, [holder, *members])
            for i, series in enumerate(found)
            if not _is_preview(series) or (i == 0 and not has_full_size)
        ]


def read_record(path: Path) -> dict[str, Any] | None:
    with tifffile.TiffFile(path) as tif:
        return _record(tif)


def set_members(path: Path) -> list[Path]:
    """All the files of the set that `path` belongs to."""
    if "_MMStack" in path.name or "_NDTiffStack" in path.name:
        return [source for series in open_series(path) for source in series.load().sources]
    holder, root = _ome_header(path)
    return (
        scanimage_files.set_members(path)
        if root is None
        else [holder, *ome_xml.member_files(root, holder)]
    )


def _record(tif: Any) -> dict[str, Any] | None:
    page = tif.pages.first
    if page.software == "napari-hush" and page.is_final and RECORD_TAG in page.tags:
        return json.loads(page.tags[RECORD_TAG].value)
    return None


def _restored(path: Path, tif: Any, root: Element | None, record: dict[str, Any]) -> Image | None:
    """One of our own outputs, whose planes lie one after another."""
    page = tif.pages.first
    if root is not None:
        fields = ome_xml.stored_pixels(root)
        frames, *rest = (int(fields[0].attrib[f"Size{axis}"]) for axis in "TZC")
        stack, header = (len(fields) * frames, *rest), ome_xml.headers(root)[0]
    elif tif.is_imagej:
        stack = imagej.planned_shape(tif.imagej_metadata)
        header = tiff_metadata.imagej_header(tif.imagej_metadata, page, stack[-1])
    else:
        return None
    dtype = page.dtype.newbyteorder(tif.byteorder)
    stored = raw.contiguous(path, page.dataoffsets[0], (*stack, *page.shape), dtype)
    return restore(record, stored, "TZCYX", header)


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
    # Given ScanImage's older files, tifffile works out where the pages lie, and loses the last.
    options["is_scanimage"] = False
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


def _series(path: Path, tif: Any, series: Any, ome: Header | None, files: list[Path]) -> Series:
    array, labels, holders, notes = series_array(path, series, tiff_metadata.labels(series))
    channels = array.shape[labels.index("C")] if "C" in labels else 1
    header = ome or tiff_metadata.header(tif, series, channels)
    if series.keyframe.compression in _JPEG_COMPRESSIONS:
        notes.append(LOSSY)
    return _calibrated_series(
        tif, series, array, labels, header.with_notes(notes), [*files, *holders]
    )


def _calibrated_series(
    tif: Any, series: Any, array: LazyArray, labels: str, header: Header, files: list[Path]
) -> Series:
    if tif.is_imagej:
        array, notes = imagej.calibrated(array, tif.imagej_metadata)
        header = header.with_notes(notes)
    load = partial(assemble, array, labels, header, files)
    return Series(series.name, load, may_alternate=series.kind in _PLAIN_KINDS)


def _shortened_imagej(path: Path, tif: Any) -> Series:
    """The pages that exist, in the order that the header gives."""
    pages, planned = [page.aspage() for page in tif.pages], tif.imagej_metadata
    key, shape = pages[0], imagej.planned_shape(planned)
    if len(pages) == 1:  # One plane that was saved with its stack's header.
        part = Recorded(np.zeros((), int), "")
    elif prod(shape) == 1:
        part = Recorded(np.arange(len(pages)), UNKNOWN)
    else:
        part = recorded_part(first_planes(len(pages), shape), "TZC")
    array = from_table(path, part.table, key.shape, key.dtype, page_reader(pages, key.shape)[0])
    labels = part.labels + key.axes.replace("S", "C")
    channels = array.shape[labels.index("C")] if "C" in labels else 1
    header = tiff_metadata.imagej_header(planned, key, channels).with_notes(part.notes)
    return _calibrated_series(tif, tif.series[0], array, labels, header, [])
