"""Turn whatever goes wrong with a file into a message that names the file and the cause."""

import errno
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path

import numpy as np

from napari_hush.errors import HushError

MAX_PIXELS = 2**42
MAX_PLANE_PIXELS = 2**36
MAX_BLOCK_BYTES = 2**31
"""A compressed strip, tile or chunk can only be decoded whole."""

_BEST_COMPRESSION = 50_000
"""Zstandard, on a blank image, reaches about 32,000 to 1."""
_HARMLESS_BYTES = 2**24
_BAD_OFFSET = (None, errno.EINVAL, errno.EOVERFLOW, errno.EFBIG)
"""The codes of an OSError that comes from a file's content, and not from its drive."""
_UNSUPPORTED = re.compile(
    "not supported|unsupported|not implemented|not available|unknown codec|requires the", re.I
)
"""How the formats' libraries speak of a feature that they lack."""

COPY_AGAIN = "Copy or export it again."


class FileError(HushError):
    """A message that already names its file."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        with np.errstate(invalid="ignore", divide="ignore"):  # Unused fractions in headers are 0/0.
            yield
    except FileError:
        raise
    except Exception as error:  # On damaged bytes, the formats' libraries raise every kind.
        raise FileError(f"Cannot read {path}: {_why_unreadable(error)}") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except (HushError, OSError) as error:
        raise FileError(f"Cannot write {path}: {_why_unwritable(error)}") from error


def truncated(detail: str) -> HushError:
    return HushError(f"it is truncated or incomplete ({detail}). {COPY_AGAIN}")


def check_size(shape: Sequence[int]) -> None:
    if prod(shape) > MAX_PIXELS or prod(sorted(shape)[-2:]) > MAX_PLANE_PIXELS:
        raise absurd(
            f"{' x '.join(map(str, shape))} pixels; the limits are {MAX_PIXELS:.1e} in all "
            f"and {MAX_PLANE_PIXELS:.1e} in the two longest axes"
        )


def check_block(decoded_bytes: int, stored_bytes: int | None = None) -> None:
    if decoded_bytes > MAX_BLOCK_BYTES:
        raise absurd(f"{decoded_bytes:,} bytes in one compressed block; the limit is 2 GiB")
    if stored_bytes is None:
        return
    if decoded_bytes > max(_HARMLESS_BYTES, _BEST_COMPRESSION * stored_bytes):
        raise absurd(f"{decoded_bytes:,} bytes of pixels packed in {stored_bytes:,}")


def check_extent(path: Path, end: int) -> None:
    if end > (size := path.stat().st_size):
        raise truncated(f"the header claims a size of {end:,} bytes, but {path.name} has {size:,}")


def absurd(detail: str) -> HushError:
    return HushError(f"its header claims a size that is too large ({detail}). {COPY_AGAIN}")


def _why_unreadable(error: Exception) -> str:
    match error:
        case HushError():
            return str(error)
        case FileNotFoundError():
            name = Path(error.filename or "it").name
            return f"{name} does not exist. Check the path, and that its drive is connected."
        case PermissionError() | BlockingIOError():
            return "you have no permission to read it, or another program has locked it."
        case MemoryError():
            return "the part that was asked for does not fit in memory."
        case ModuleNotFoundError(name=str(name)):
            library = name.partition(".")[0]
            return f"its format needs {library}. Run `pip install {library}`, and start again."
        case ImportError():
            return f"a library that it needs does not load ({error}). Install napari-hush again."
        case OSError() if error.errno not in _BAD_OFFSET:
            return f"its disk or network drive failed ({error.strerror}). Check it, and try again."
    detail = f"{type(error).__name__}: {error!s:.200}"
    if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(str(error)):
        return f"it uses a feature that is not read ({detail}). Export it as uncompressed TIFF."
    return f"it is damaged or truncated ({detail}). {COPY_AGAIN}"


def _why_unwritable(error: HushError | OSError) -> str:
    if isinstance(error, HushError):
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full. Free some space or choose another disk."
    if error.errno == errno.EFBIG:
        return "the file is too large for this disk. Choose another disk, or write .ome.zarr."
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return "you have no permission to write there, or the file is in use. Choose another place."
    return f"{error.strerror or error}. Choose another place."
