"""One module for each format that is read. `formats.READERS` names them."""

from importlib import import_module
from pathlib import Path
from typing import Any

from napari_hush.data import Image
from napari_hush.errors import HushError
from napari_hush.io.failures import reading
from napari_hush.io.formats import sniff
from napari_hush.io.readers.series import Series


def reader_of(path: Path) -> Any:
    """The module that reads `path`. Its library is imported only now."""
    kind = sniff(path)
    return import_module(f"{__name__}.{'tiff' if kind == 'companion' else kind}")


def open_series(path: Path) -> list[Series]:
    with reading(path):
        found: list[Series] = reader_of(path).open_series(path)
        if not found:
            raise HushError("it holds no images.")
    return found


def open_member(path: Path) -> Image:
    """One file of a set, which must hold one image."""
    first, *others = open_series(path)
    with reading(path):
        if others:
            raise HushError("it holds several series, so it cannot be one part of a stack.")
        return first.load()
