"""Read ScanImage's TIFFs, which it splits after a number of frames, even within a volume.

A volume belongs to the file in which it begins, and is completed from the files that follow. So
the files' images, one after another, are the whole recording.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from napari_hush.data import Box
from napari_hush.errors import HushError
from napari_hush.io.calibration import Step, number, step
from napari_hush.io.failures import reading
from napari_hush.io.formats import sniff
from napari_hush.io.header import Header
from napari_hush.io.lazy import LazyArray, concatenate, from_planes, rearrange
from napari_hush.io.readers import scanimage, tiff_metadata
from napari_hush.io.readers.series import Series, assemble
from napari_hush.io.readers.tiff_pixels import check_page_chain, page_reader

_NUMBERED = re.compile(r"(.*_)(\d{3,})(\.tiff?)", re.IGNORECASE)


class _File(NamedTuple):
    settings: dict[str, Any]
    pages: LazyArray
    steps: dict[str, Step]
    regions: str
    """The scanned regions, as JSON."""

    @property
    def frames(self) -> range:
        """Counted from the start of the acquisition."""
        start = scanimage.first_frame(self.settings)
        return range(start, start + len(self.pages) // scanimage.channel_count(self.settings))


def open_file(path: Path, tif: Any) -> Series:
    own = _from_tiff(path, tif)
    lacking = -own.frames.stop % scanimage.volume(own.settings)[2]
    lacking *= scanimage.channel_count(own.settings)
    parts, following = [own.pages], _following(own, lacking)
    with suppress(HushError):  # A note then says that the last volume is left out.
        while lacking and (file := next(following, None)):
            parts.append(rearrange(file.pages, np.arange(min(lacking, len(file.pages)))))
            lacking -= len(parts[-1])
    return _series(own, concatenate(path, parts), [])


def open_recording(folder: Path, files: list[Path]) -> Series | None:
    """The files as one image; None unless their frame numbers say that they are one recording."""
    if len(files) < 2 or _next_name(files[0]) != files[1] or not _settings(files[0]):
        return None
    first = _open(files[0])
    parts = [file.pages for file in (first, *_following(first))]
    if [part.path for part in parts] != files:
        return None
    return _series(first, concatenate(folder, parts), files)


def numbers_its_frames(path: Path) -> bool:
    return bool(_settings(path).get("first frame"))


def set_members(path: Path) -> list[Path]:
    """`path`, and the files after it in which no volume begins."""
    members = [path]
    settings = _settings(path) if _next_name(path).is_file() else {}
    if settings and (stored := scanimage.volume(settings)[2]) > 1:
        for file in _following(_open(path)):
            if -file.frames.start % stored < len(file.frames):
                break
            members.append(file.pages.path)
    return members


def _next_name(path: Path) -> Path:
    """A folder's path, which names no file, if the name ends in no number."""
    if not (name := _NUMBERED.fullmatch(path.name)):
        return path.parent
    return path.with_name(f"{name[1]}{int(name[2]) + 1:0{len(name[2])}}{name[3]}")


def _following(file: _File, most_pages: int | None = None) -> Iterator[_File]:
    while (path := _next_name(file.pages.path)).is_file() and (settings := _settings(path)):
        if scanimage.first_frame(settings) != file.frames.stop:
            return
        yield (file := _open(path, most_pages))


def _settings(path: Path) -> dict[str, Any]:
    """Empty for another program's file."""
    with reading(path):
        if sniff(path) != "tiff":
            return {}
        with tifffile.TiffFile(path, is_scanimage=False) as tif:
            return (tif.pages and scanimage.settings_of(tif.pages.first)) or {}


def _open(path: Path, most_pages: int | None = None) -> _File:
    """The first pages of a file can be read while the microscope is still writing it."""
    with reading(path), tifffile.TiffFile(path, is_scanimage=False) as tif:
        if most_pages is None:
            check_page_chain(tif)
        return _from_tiff(path, tif, most_pages)


def _from_tiff(path: Path, tif: Any, most_pages: int | None = None) -> _File:
    key = tif.pages.first
    pages = list(islice(tif.pages, most_pages) if most_pages else chain(*tif.series))
    array = from_planes(path, [len(pages)], key.shape, key.dtype, page_reader(pages, key.shape)[0])
    settings = scanimage.settings_of(key) or {}
    return _File(settings, array, tiff_metadata.resolution(key), key.tags.valueof("Artist", ""))


def _series(first: _File, pages: LazyArray, files: list[Path]) -> Series:
    part, steps = scanimage.arrange(first.settings, len(pages))
    array, labels = rearrange(pages, part.table), part.labels + "YX"
    header = Header(first.steps | steps, notes=part.notes)
    if files:
        header = header.with_notes([f"Its {len(files)} files are read as one recording."])
    if first.settings["has regions"]:
        array, header = _by_region(array, header, first)
        labels = "F" + labels
    return Series("", partial(assemble, array, labels, header, files))


def _by_region(array: LazyArray, header: Header, file: _File) -> tuple[LazyArray, Header]:
    """Several regions (mROI) lie below one another in a frame, with lines of travel between."""
    fields = _scan_fields(file.regions)
    sizes = {(*field["pixelResolutionXY"], *field["sizeXY"]) for field in fields}
    height, pitch, count = array.shape[-2], 0, 1
    steps = {axis: size for axis, size in header.steps.items() if axis not in "YX"}
    note = "It was scanned as separate regions, which are read as strips of one picture."
    if len(sizes) == 1:
        width, lines, *degrees = sizes.pop()
        spacing, rest = divmod(height - lines, max(len(fields) - 1, 1))
        if not rest and (lines <= spacing < 2 * lines if len(fields) > 1 else not spacing):
            height, pitch, count = lines, spacing, len(fields)
            scale = number(file.settings["micrometres per degree"])
            for axis, angle, pixels in zip("XY", degrees, (width, lines), strict=True):
                steps[axis] = step(scale * angle / pixels, "µm")
            note = f"Its {count} regions are read as fields, without the lines between them."

    def read_box(box: Box) -> np.ndarray:
        regions, *stack, rows, columns = box
        shifted = (range(rows.start + n * pitch, rows.stop + n * pitch, rows.step) for n in regions)
        return np.stack([array.read_box((*stack, it, columns)) for it in shifted])

    shape = count, *array.shape[:-2], height, array.shape[-1]
    header = header._replace(steps=steps).with_notes([note] * (len(fields) != 1))
    return LazyArray(array.path, shape, array.dtype, read_box), header


def _scan_fields(regions: str) -> list[dict[str, Any]]:
    """The first scan field of each region that is scanned. MATLAB writes a list of one bare."""

    def listed(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    with suppress(ValueError, LookupError, TypeError):
        found = listed(json.loads(regions)["RoiGroups"]["imagingRoiGroup"]["rois"])
        return [listed(it["scanfields"])[0] for it in found if it.get("enable", True)]
    return []
