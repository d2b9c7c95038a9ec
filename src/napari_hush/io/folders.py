"""List the images of a folder, and what else it holds."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from natsort import natsorted, ns

from napari_hush.errors import HushError
from napari_hush.io.failures import reading
from napari_hush.io.formats import READABLE_SUFFIXES, READERS, conversion_advice, is_store
from napari_hush.io.readers import reader_of

_SET_SUFFIXES = (*READERS["tiff"].suffixes, *READERS["metamorph"].suffixes)
_PREVIEW = re.compile(r"Chan[A-D]_Preview|.*_[sw]\d+_thumb([0-9A-F-]{36}|_.*)?", re.IGNORECASE)
"""The thumbnails that ThorImage, ImageXpress and MetaMorph save beside the data."""
_CORRECTION = re.compile(r"DC_.+_CAM\d+|SC_.+_M\d+_CH\d+")
"""CellVoyager's dark and shading images."""


class Listing(NamedTuple):
    images: dict[Path, set[Path]]
    """The path that opens each image, with all the files that it is made of."""
    subfolders: list[Path]
    skipped: dict[Path, str]
    """The other files, each with the reason."""


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """The image files and stores in a folder, in natural order, with a multi-file set once.

    Parameters
    ----------
    folder : path
        Its subfolders and hidden files are left out.

    Returns
    -------
    list of Path
        Damaged files are listed too, so that whoever reads them can report them.
    """
    return list(list_folder(Path(folder)).images)


def list_folder(folder: Path) -> Listing:
    """Everything in a folder that is not hidden, by kind."""
    entries = _entries(folder)
    images = list(filter(_is_image, entries))
    sets: dict[Path, set[Path]] = {}
    covered: set[str] = set()
    # An index claims its files before they can be taken for images of their own.
    for path in sorted(images, key=lambda path: path.suffix.lower() != ".nd"):
        if path.name not in covered:
            sets[path] = set_members(path)
            covered |= {member.name for member in sets[path]}
    others = [path for path in entries if path.name not in covered]
    return Listing(
        {path: sets[path] for path in images if path in sets},
        [path for path in others if path.is_dir()],
        {path: _why_skipped(path) for path in others if not path.is_dir()},
    )


def image_files(folder: Path) -> list[Path]:
    return list(filter(_is_image, _entries(folder)))


def _entries(folder: Path) -> list[Path]:
    with reading(folder):
        if folder.is_file():
            raise HushError("it is a file, not a folder.")
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return natsorted(sorted(paths), key=lambda path: path.name, alg=ns.IGNORECASE)


def _is_image(path: Path) -> bool:
    if path.is_dir():
        with suppress(PermissionError):
            return is_store(path)
    return path.suffix.lower() in READABLE_SUFFIXES and not _why_no_specimen(path)


def _why_no_specimen(path: Path) -> str | None:
    if _PREVIEW.fullmatch(path.stem):
        return "It is a preview."
    return "It is a correction image." if _CORRECTION.fullmatch(path.stem) else None


def _why_skipped(path: Path) -> str:
    reason = _why_no_specimen(path) or conversion_advice(path)
    return reason or "Its name is not that of an image file."


def set_members(path: Path) -> set[Path]:
    """All the files that are opened with `path`, as far as its header can be read."""
    if path.suffix.lower() in _SET_SUFFIXES:
        with suppress(HushError), reading(path):
            return {path, *reader_of(path).set_members(path)}
    return {path}
