"""Refuse an output before the work: one that would replace an input, or could not be written."""

import os
import secrets
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from napari_hush.errors import HushError
from napari_hush.io.failures import writing
from napari_hush.io.formats import is_zarr
from napari_hush.io.reading import absolute


class Inputs:
    """Paths that no output may replace. They are looked up once, as a batch has thousands.

    Files are compared by identity, which sees through links and a disk's letter case.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        found = {Path(path).resolve() for path in set(paths)}
        found |= {parent for path in found for parent in path.parents}
        self._with_folders = _identities(found)
        self._stores = _identities(filter(is_zarr, found))

    def require_apart(self, path: Path, stacks: Iterable[Path] = ()) -> None:
        """Refuse an input's own name, and a place inside a store.

        A folder among `stacks` is closed too, because a new file there would join its planes.
        """
        if _identities([path]) & self._with_folders:
            raise HushError(
                "it is an input, and inputs are never overwritten. Choose another name."
            )
        around = _identities([*path.parents, *path.resolve().parents])
        if around & self._stores or _identities([path.parent]) & _identities(stacks):
            raise HushError("it lies inside an input. Choose a place outside it.")


def check_output(
    path: Path, overwrite: bool, sources: Sequence[Path] = (), protect: Iterable[Path] | Inputs = ()
) -> None:
    """Refuse now, before any work, a path that could not be written at the end.

    Parameters
    ----------
    path : Path
        The file or store to be written.
    overwrite : bool
        Whether it may exist.
    sources, protect : sequence of Path
        What the output is made from, and other inputs.
    """
    with writing(path):
        Inputs(sources).require_apart(path, stacks=sources)
        (protect if isinstance(protect, Inputs) else Inputs(protect)).require_apart(path)
        check_free(path, overwrite)
        _try_creating(path)
        if path.is_file():
            path.open("r+b").close()
        if path.exists():
            path.rename(path)  # On Windows this fails while another program has it open.


def check_distinct(paths: Iterable[Path]) -> None:
    """Refuse outputs of one run that have the same name, or of which one lies inside another."""
    # Windows and macOS take names that differ only in case for the same file.
    places = [(Path(str(path.resolve()).casefold()), path) for path in paths]
    folders = {parent for place, _ in places for parent in place.parents}
    seen = set()
    for place, path in places:
        if place in seen or place in folders:
            raise HushError(f"Cannot write {path}: two outputs need that name. Choose another.")
        seen.add(place)


def check_free(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise HushError("it already exists. Choose another name, or ask to overwrite it.")
    if path.is_dir() and not is_zarr(path) and any(path.iterdir()):
        raise HushError("it is a folder with other files in it. Choose another name.")


def check_space(path: Path, needed_bytes: int) -> None:
    if needed_bytes > (free := shutil.disk_usage(_existing_folder(path)).free):
        raise HushError(
            f"the disk is too full: this needs {needed_bytes / 1e6:,.0f} MB, and "
            f"{free / 1e6:,.0f} MB are free. Free some space or choose another disk."
        )


def _existing_folder(path: Path) -> Path:
    path = absolute(path)
    return next((folder for folder in path.parents if os.path.lexists(folder)), path.parent)


def _try_creating(path: Path) -> None:
    """Make the missing folders and the file in a scratch folder, which tests their names too."""
    folder = _existing_folder(path)
    scratch = folder / f".{secrets.token_hex(4)}"
    scratch.mkdir()
    try:
        trial = scratch / absolute(path).relative_to(folder)
        trial.parent.mkdir(parents=True, exist_ok=True)
        trial.touch()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _identities(paths: Iterable[Path]) -> set[object]:
    found: set[object] = set()
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            # Some network drives number no files.
            found.add((status.st_dev, status.st_ino) if status.st_ino else path.resolve())
    return found
