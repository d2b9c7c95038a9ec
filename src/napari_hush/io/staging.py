"""Put an output in place whole or not at all, and never lose one that is finished."""

import glob
import os
import platform
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil

from napari_hush.errors import HushError
from napari_hush.io.destination import check_free, check_space
from napari_hush.io.failures import FileError, writing
from napari_hush.io.formats import PARTIAL_SUFFIX, output_suffix

_RETRY_SECONDS = (0.1, 0.2, 0.5, 1.0, 2.0)
"""Virus scanners and sync programs hold a new file for a moment."""
_NAME_KEPT = 40
"""Characters of the output's name in the hidden one, which must fit where the real one does."""


def write_bytes(path: Path, content: bytes, overwrite: bool = False) -> None:
    with staged(path, overwrite, len(content)) as partial, writing(path):
        partial.write_bytes(content)


def write_text(path: Path, text: str, overwrite: bool = False) -> None:
    """In UTF-8. Bytes of a file name that were not UTF-8 become question marks."""
    write_bytes(path, text.encode(errors="replace"), overwrite)


@contextmanager
def staged(path: Path, overwrite: bool, needed_bytes: int) -> Iterator[Path]:
    """Yield a hidden path to write to, which becomes `path` if the block ends well."""
    with writing(path):
        check_free(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_leftovers(path)
        check_space(path, needed_bytes)
    partial = _hidden_name(path)
    try:
        yield partial
    except BaseException:
        _remove(partial)
        raise
    try:
        with writing(path):
            check_free(path, overwrite)
            _move_patiently(partial, path)
    except HushError as error:
        raise FileError(f"{error} The finished result is kept as {_keep(partial, path)}") from error


def _hidden_prefix(path: Path) -> str:
    computer = zlib.crc32(platform.node().encode(errors="replace"))
    return f".{path.name[:_NAME_KEPT]}.{computer:08x}-"


def _hidden_name(path: Path) -> Path:
    """It names the computer and the process, so that another run can tell whether it is in use."""
    token = f"{os.getpid()}-{secrets.token_hex(2)}"
    return path.with_name(f"{_hidden_prefix(path)}{token}{PARTIAL_SUFFIX}")


def _remove_leftovers(path: Path) -> None:
    """Remove what this computer's killed runs left of an output."""
    prefix = _hidden_prefix(path)
    for leftover in path.parent.glob(f"{glob.escape(prefix)}*{PARTIAL_SUFFIX}"):
        process = leftover.name[len(prefix) :].partition("-")[0]
        if process.isdecimal() and not psutil.pid_exists(int(process)):
            _remove(leftover)


def _move_patiently(partial: Path, path: Path) -> None:
    for seconds in _RETRY_SECONDS:
        with suppress(PermissionError):
            return _move(partial, path)
        time.sleep(seconds)
    return _move(partial, path)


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


def _keep(partial: Path, path: Path) -> Path:
    """Give a finished output a free name beside `path`, by copying it if it cannot be moved."""
    suffix = output_suffix(path) or path.suffix
    names = (path.with_name(f"{path.name.removesuffix(suffix)} ({n}){suffix}") for n in count(2))
    free = next(name for name in names if not os.path.lexists(name))
    with suppress(OSError):
        return partial.rename(free)
    try:
        (shutil.copytree if partial.is_dir() else shutil.copyfile)(partial, free)
    except OSError:
        _remove(free)
        return partial
    _remove(partial)
    return free


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
