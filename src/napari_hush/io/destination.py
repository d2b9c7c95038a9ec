"""Put an output in place whole or not at all, and never over an input."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_hush.errors import HushError
from napari_hush.io.failures import writing
from napari_hush.io.formats import PARTIAL_SUFFIX, is_zarr

_TOKEN_DIGITS = 8


class Inputs:
    """Paths that no output may replace. They are looked up once, as a batch has thousands.

    Files are compared by identity, which sees through links and a disk's letter case.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        found = {Path(path).resolve() for path in set(paths)}
        found |= {parent for path in found for parent in path.parents}
        self._with_folders = _identities(found)
        self._stores = _identities(filter(is_zarr, found))

    def require_apart(self, path: Path, closed: Iterable[Path] = ()) -> None:
        """A folder among them may receive new files, unless it is a store or `closed`."""
        if _identities([path]) & self._with_folders:
            raise HushError(
                "it is an input, and inputs are never overwritten. Choose another name."
            )
        around = _identities([*path.parents, *path.resolve().parents])
        if around & self._stores or around & _identities(closed):
            raise HushError("it lies inside an input. Choose a place outside it.")


def check_output(
    path: Path, overwrite: bool, sources: Sequence[Path] = (), protect: Iterable[Path] | Inputs = ()
) -> None:
    """Refuse now, before any work, a path that could not be written at the end."""
    with writing(path):
        Inputs(sources).require_apart(path, closed=sources)
        (protect if isinstance(protect, Inputs) else Inputs(protect)).require_apart(path)
        _check_free(path, overwrite)


def write_bytes(path: Path, content: bytes, overwrite: bool = False) -> None:
    with staged(path, overwrite, len(content)) as partial, writing(path):
        partial.write_bytes(content)


def write_text(path: Path, text: str, overwrite: bool = False) -> None:
    write_bytes(path, text.encode(), overwrite)


@contextmanager
def staged(path: Path, overwrite: bool, needed_bytes: int) -> Iterator[Path]:
    """Yield a hidden path to write to, which becomes `path` if the block ends well."""
    with writing(path):
        _check_free(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        token = "[0-9a-f]" * _TOKEN_DIGITS
        for leftover in path.parent.glob(f".{glob.escape(path.name)}.{token}{PARTIAL_SUFFIX}"):
            _remove(leftover)
        if needed_bytes > (free := shutil.disk_usage(path.parent).free):
            raise HushError(
                f"the disk is too full: this needs {needed_bytes / 1e6:,.0f} MB, and "
                f"{free / 1e6:,.0f} MB are free. Free some space or choose another disk."
            )
    partial = _hidden_name(path)
    try:
        yield partial
        with writing(path):
            _check_free(path, overwrite)
            _move(partial, path)
    finally:
        _remove(partial)


def _identities(paths: Iterable[Path]) -> set[object]:
    found: set[object] = set()
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            # Some network drives number no files.
            found.add((status.st_dev, status.st_ino) if status.st_ino else path.resolve())
    return found


def _check_free(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise HushError("it already exists. Choose another name, or ask to overwrite it.")
    if path.is_dir() and not is_zarr(path) and any(path.iterdir()):
        raise HushError("it is a folder with other files in it. Choose another name.")


def _hidden_name(path: Path) -> Path:
    """Random, so that two runs with one output cannot publish each other's half."""
    return path.with_name(f".{path.name}.{secrets.token_hex(_TOKEN_DIGITS // 2)}{PARTIAL_SUFFIX}")


def _move(partial: Path, path: Path) -> None:
    if not os.path.lexists(path) or not (partial.is_dir() or path.is_dir()):
        partial.replace(path)
        return
    old = path.rename(_hidden_name(path))  # A folder cannot be replaced in one step.
    try:
        partial.rename(path)
    except BaseException:
        old.rename(path)
        raise
    _remove(old)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
