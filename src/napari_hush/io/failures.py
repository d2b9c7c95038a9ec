"""Turn whatever goes wrong with a file into a message that names the file and the cause."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from pathlib import Path

from napari_hush.errors import HushError

MAX_PIXELS = 2**42
MAX_PLANE_PIXELS = 2**36
MAX_BLOCK_BYTES = 2**31
"""A compressed strip, tile or chunk can only be decoded whole."""

COPY_AGAIN = "Copy or export it again."


class FileError(HushError):
    """A message that already names its file."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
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
    # Zstandard, on a blank image, reaches about 32,000 to 1.
    if stored_bytes is not None and decoded_bytes > max(2**24, 50_000 * stored_bytes):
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
            return f"{Path(error.filename or 'it').name} does not exist. Check the path."
        case PermissionError():
            return "you have no permission to read it, or another program has locked it."
        case MemoryError():
            return "the size asked for does not fit in memory, or the header is damaged."
    return f"it is damaged or truncated ({type(error).__name__}: {error!s:.200}). {COPY_AGAIN}"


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
