"""List the images of a folder."""

import os
from contextlib import suppress
from pathlib import Path

from natsort import natsorted, ns

from napari_hush.errors import HushError
from napari_hush.io.failures import reading
from napari_hush.io.formats import READABLE_SUFFIXES, TIFF_SUFFIXES, is_zarr


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """The image files and stores in a folder, in natural order, with a multi-file set once.

    Damaged files are listed too, so that whoever reads them can report them.
    """
    found, covered = [], set()
    for path in image_files(Path(folder)):
        if path.name not in covered:
            found.append(path)
            covered |= _names_in_set(path)
    return found


def image_files(folder: Path) -> list[Path]:
    with reading(folder):
        if folder.is_file():
            raise HushError("it is a file, not a folder.")
        paths = [path for path in folder.iterdir() if _is_image(path)]
    return natsorted(sorted(paths), key=lambda path: path.name, alg=ns.IGNORECASE)


def _is_image(path: Path) -> bool:
    if path.name.startswith("."):
        return False
    if path.is_dir():
        with suppress(PermissionError):
            return path.suffix.lower() == ".zarr" or is_zarr(path)
    return path.suffix.lower() in READABLE_SUFFIXES


def _names_in_set(path: Path) -> set[str]:
    if path.suffix.lower() in TIFF_SUFFIXES:
        from napari_hush.io.readers.tiff import set_members

        with suppress(HushError), reading(path):
            return {member.name for member in set_members(path)}
    return set()
