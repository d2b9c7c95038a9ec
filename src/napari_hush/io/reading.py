"""Open a path as one lazy `Image`, or as all the series that it holds."""

import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_hush.data import Image
from napari_hush.errors import HushError
from napari_hush.io import readers
from napari_hush.io.failures import FileError, reading
from napari_hush.io.formats import sniff, stem
from napari_hush.io.readers import planes, sidecars
from napari_hush.io.readers.alternation import divide_into_channels
from napari_hush.io.readers.series import Series

_SERIES_LISTED = 24
_LONGEST_SERIES_NAME = 60
"""It becomes part of a file's name, and Windows limits a whole path to 260 characters."""

Opener = Callable[[Path], list[Series]]


def read(path: str | os.PathLike[str], series: int | None = None) -> Image:
    """Open a file, a zarr store or a folder of numbered planes.

    Parameters
    ----------
    path : path
        Its content decides the format.
    series : int, optional
        Which image of a file that holds several, counting from 0.

    Returns
    -------
    Image
        Its pixels are read when `data` is indexed. Its `notes` say what was left out or guessed.

    Raises
    ------
    HushError
        If the file cannot be read, or holds several series and none was chosen.

    Examples
    --------
    >>> import numpy as np, napari_hush as hush, tempfile
    >>> path = tempfile.mkdtemp() + "/stack.ome.tif"
    >>> hush.write(path, hush.Image(np.ones((5, 32, 32)), "ZYX"))
    >>> image = hush.read(path)
    >>> image.axes, image.data[3].shape
    ('ZYX', (32, 32))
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
    return _load(path, _open_series, found, series or 0)


def read_all(path: str | os.PathLike[str]) -> list[Image]:
    """Open every series of a file.

    Parameters
    ----------
    path : path
        As for `read`.

    Returns
    -------
    list of Image
        Each has a distinct name that is safe in a file name.
    """
    return _load_all(absolute(path), _open_series)


def read_fields(folder: str | os.PathLike[str]) -> list[Image]:
    """Open a folder of numbered planes as one image for each well or position.

    Parameters
    ----------
    folder : path
        One for which `is_plane_folder` holds.

    Returns
    -------
    list of Image
        Each is named by what its files' names share.
    """
    return _load_all(absolute(folder), planes.open_fields)


def read_provenance(path: str | os.PathLike[str]) -> dict[str, Any] | None:
    """How an image was made.

    Parameters
    ----------
    path : path
        Any image file or store.

    Returns
    -------
    dict or None
        The `provenance` that `write` or `create` was given; None for another program's file.
    """
    path = absolute(path)
    with reading(path):
        if sniff(path) not in ("tiff", "ome_zarr", "hdf5", "mrc"):
            return None
        record = readers.reader_of(path).read_record(path)
        return record["provenance"] if record else None


def is_plane_folder(folder: str | os.PathLike[str], *, for_certain: bool = False) -> bool:
    """Whether a folder looks like one stack of numbered planes, rather than separate images.

    So does one recording that was split over numbered files.

    Parameters
    ----------
    folder : path
        Any path.
    for_certain : bool
        Accept only an instrument's way of naming, or names that number two axes or more.
    """
    folder = absolute(folder)
    try:
        with reading(folder):
            return sniff(folder) == "planes" and planes.looks_like_a_stack(folder, for_certain)
    except HushError:
        return False


def absolute(path: str | os.PathLike[str]) -> Path:
    """Pixels may be read after the working directory changes.

    Links are not resolved, because the files of a set find each other by name.
    """
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _open_series(path: Path) -> list[Series]:
    found = readers.open_series(path)
    if len(found) == 1:
        return [found[0]._replace(name=stem(path))]
    names = [re.sub(r"[^\w-]+", "_", it.name).strip("_")[-_LONGEST_SERIES_NAME:] for it in found]
    # Windows and macOS take names that differ only in case for the same file.
    if not all(names) or max(Counter(map(str.casefold, names)).values()) > 1:
        names = [f"s{number}_{name}".rstrip("_") for number, name in enumerate(names)]
    return [
        series._replace(name=f"{stem(path)}_{name}")
        for series, name in zip(found, names, strict=True)
    ]


def _load_all(path: Path, opener: Opener) -> list[Image]:
    with reading(path):
        found = opener(path)
    return [_load(path, opener, found, number) for number in range(len(found))]


def _load(path: Path, opener: Opener, found: list[Series], number: int) -> Image:
    with reading(path):
        image = sidecars.calibrated(found[number].load())
        image.data.reopen = (_pixels, (path, opener, number, False))
        if found[number].may_alternate and (divided := divide_into_channels(image)) is not image:
            image = divided
            image.data.reopen = (_pixels, (path, opener, number, True))
    return replace(image, name=found[number].name)


def _pixels(path: Path, opener: Opener, number: int, is_divided: bool) -> Any:
    with reading(path):
        data = _load(path, opener, opener(path), number).data
    return data if is_divided or data.undivided is None else data.undivided.data


def _listing(found: list[Series]) -> str:
    lines = [f"  {number}: {series.name}" for number, series in enumerate(found)]
    if len(lines) > _SERIES_LISTED:
        lines[_SERIES_LISTED - 1 : -1] = ["  ..."]
    return "\n".join(lines)
