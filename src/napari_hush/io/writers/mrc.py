"""Write MRC2014. Rows run upwards, and our record is the extended header."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE
from mrcfile.utils import mode_from_dtype

from napari_hush.data import Box
from napari_hush.io import record
from napari_hush.io.calibration import MICROMETRES
from napari_hush.io.layout import Layout
from napari_hush.io.writers.contiguous import Store, open_pixels

_IMAGES, _VOLUME, _VOLUMES = 0, 1, 401
"""The space groups that say what the sections are."""


@contextmanager
def open_output(
    path: Path, layout: Layout, dtype: np.dtype, provenance: dict[str, Any], format: str
) -> Iterator[Store]:
    extended = json.dumps({record.RECORD_KEY: record.describe(layout.image, provenance)}).encode()
    extended += b" " * (-len(extended) % 16)  # Programs that map the pixels need them aligned.
    header = _header(layout, dtype, len(extended))
    path.write_bytes(header.tobytes() + extended)
    height = layout.shape[-2]
    parts: list[tuple[float, ...]] = []

    def store(box: Box, pixels: np.ndarray) -> None:
        *stack, rows, columns = box
        mirrored = range(height - rows.stop, height - rows.start)
        store_upright((*stack, mirrored, columns), pixels[..., ::-1, :])
        if (known := pixels[np.isfinite(pixels)]).size:
            moments = known.mean(dtype=float), known.var(dtype=float)
            parts.append((known.size, known.min(), known.max(), *moments))

    offset = header.nbytes + len(extended)
    with open_pixels(path, offset, layout.shape, dtype.newbyteorder("<")) as store_upright:
        yield store
    if parts:  # Viewers take their contrast from these.
        sizes, lows, highs, means, variances = np.array(parts).T
        mean = np.average(means, weights=sizes)
        header.dmin, header.dmax, header.dmean = lows.min(), highs.max(), mean
        header.rms = np.average(variances + (means - mean) ** 2, weights=sizes) ** 0.5
        with path.open("r+b") as file:
            file.write(header.tobytes())


def _header(layout: Layout, dtype: np.dtype, extended_bytes: int) -> Any:
    frames, slices, _, height, width = layout.shape
    header: Any = np.zeros((), HEADER_DTYPE.newbyteorder("<")).view(np.recarray)
    header.nx, header.ny, header.nz = width, height, frames * slices
    header.mx, header.my, header.mz = width, height, slices
    header.mode = mode_from_dtype(dtype)
    header.ispg = _IMAGES if slices == 1 else _VOLUME if frames == 1 else _VOLUMES
    # Programs write 1 Å for no calibration.
    sizes = [(layout.step(axis).to(MICROMETRES) or 0) / MICROMETRES["Å"] or 1 for axis in "XYZ"]
    header.cella = tuple(np.multiply(sizes, (width, height, slices)))
    header.cellb = (90, 90, 90)
    header.mapc, header.mapr, header.maps = 1, 2, 3
    header.nsymbt, header.exttyp, header.nversion = extended_bytes, b"MRCO", 20141
    header.map, header.machst = b"MAP ", (0x44, 0x44, 0, 0)
    header.nlabl, header.label[0] = 1, b"napari-hush"
    return header
