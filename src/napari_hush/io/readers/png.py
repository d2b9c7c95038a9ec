"""Read PNG."""

import struct
from functools import lru_cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from napari_hush.data import Box, slices
from napari_hush.io.failures import absurd, check_block
from napari_hush.io.header import RGB, Header
from napari_hush.io.lazy import from_planes
from napari_hush.io.readers.series import Series, assemble

_SAMPLES_OF_COLOUR_TYPE = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_PALETTE = 3
_BEST_DEFLATE_RATIO = 1032


def open_series(path: Path) -> list[Series]:
    with path.open("rb") as file:
        width, height, bits, colour_type = struct.unpack(">16xIIBB", file.read(26))
    shape = (height, width, _SAMPLES_OF_COLOUR_TYPE[colour_type])
    status = path.stat()
    packed_bytes = height * width * shape[2] * bits // 8
    if packed_bytes > _BEST_DEFLATE_RATIO * status.st_size:
        raise absurd(f"{height} x {width} pixels in {status.st_size:,} bytes; it may be truncated")
    check_block(packed_bytes)
    with PngImageFile(path) as picture:
        frames = picture.n_frames
        picture.verify()
    # Pillow cuts 16-bit colour to 8 bits; libpng expands palettes and knows no animation.
    use_pillow = frames > 1 or bits < 8 or colour_type == _PALETTE

    def read_plane(frame: int, window: Box) -> np.ndarray:
        return _decode(path, status.st_mtime_ns, frame, use_pillow)[slices(window)].copy()

    dtype = np.dtype(np.uint16 if bits == 16 else np.uint8)
    array = from_planes(path, (frames,), shape, dtype, read_plane)
    return [Series("", partial(assemble, array, "TYXC", Header(channels=RGB)))]


@lru_cache(maxsize=1)  # A PNG decodes only whole, and its windows are read one after another.
def _decode(path: Path, modified: int, frame: int, use_pillow: bool) -> np.ndarray:
    if not use_pillow:
        return np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    with PngImageFile(path) as picture:
        picture.seek(frame)
        return np.atleast_3d(np.asarray(picture))
