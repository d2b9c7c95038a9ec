"""Open a path as one lazy `Image`, or as all the series that it holds."""

import os
import re
from collections import Counter
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from napari_hush.data.image import Image
from napari_hush.errors import HushError
from napari_hush.io.failures import FileError, reading
from napari_hush.io.formats import sniff, stem
from napari_hush.io.readers.series import Series

_SERIES_LISTED = 24


def read(path: str | os.PathLike[str], series: int | None = None) -> Image:
    """Open a file, a zarr store or a folder of numbered planes. Pixels load when indexed.

    Where the file holds several series, `series` chooses one, counting from 0.
    """
    path = absolute(path)
    found = _open_series(path)
    if series is None and len(found) > 1:
        raise FileError(
            f"{path} holds {len(found)} series. Choose one with series=N in Python, "
            f"or --series N in the command:\n{_listing(found)}"
        )
    if series is not None and series not in range(len(found)):
        raise FileError(f"{path} has no series {series}. It holds:\n{_listing(found)}")
    return _load(path, found, series or 0)


def read_all(path: str | os.PathLike[str]) -> list[Image]:
    """Every series of a file, each with a distinct name that is safe in a file name."""
    path = absolute(path)
    found = _open_series(path)
    return [_load(path, found, number) for number in range(len(found))]


def read_provenance(path: str | os.PathLike[str]) -> dict[str, Any] | None:
    """How an image was made, if `create` wrote it."""
    path = absolute(path)
    with reading(path):
        if (kind := sniff(path)) not in ("tiff", "ome_zarr"):
            return None
        record = _reader(kind).read_record(path)
        return record["provenance"] if record else None


def is_plane_folder(folder: str | os.PathLike[str]) -> bool:
    """Whether a folder looks like one stack of numbered planes, rather than separate images."""
    folder = absolute(folder)
    try:
        with reading(folder):
            return sniff(folder) == "planes" and _reader("planes").looks_like_a_stack(folder)
    except HushError:
        return False


def absolute(path: str | os.PathLike[str]) -> Path:
    """Lazy pixels outlive the working directory. Links are kept, since sets go by name."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _reader(kind: str) -> Any:
    return import_module(f"napari_hush.io.readers.{'tiff' if kind == 'companion' else kind}")


def _open_series(path: Path) -> list[Series]:
    with reading(path):
        found: list[Series] = _reader(sniff(path)).open_series(path)
        if not found:
            raise HushError("it holds no images.")
    if len(found) == 1:
        return [found[0]._replace(name=stem(path))]
    names = [re.sub(r"[^\w-]+", "_", series.name).strip("_")[-60:] for series in found]
    # Windows and macOS take names that differ only in case for the same file.
    if not all(names) or max(Counter(map(str.casefold, names)).values()) > 1:
        names = [f"s{number}_{name}".rstrip("_") for number, name in enumerate(names)]
    return [
        series._replace(name=f"{stem(path)}_{name}")
        for series, name in zip(found, names, strict=True)
    ]


def _load(path: Path, found: list[Series], number: int) -> Image:
    with reading(path):
        image = found[number].load()
    image.data.reopen = (_pixels, (path, number))
    return replace(image, name=found[number].name)


def _pixels(path: Path, series: int) -> Any:
    return read(path, series).data


def _listing(found: list[Series]) -> str:
    lines = [f"  {number}: {series.name}" for number, series in enumerate(found)]
    if len(lines) > _SERIES_LISTED:
        lines[_SERIES_LISTED - 1 : -1] = ["  ..."]
    return "\n".join(lines)
