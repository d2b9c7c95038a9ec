"""Read MRC. Its rows run upwards, so they are turned to lie as Fiji and IMOD show them."""

import warnings
from functools import partial
from pathlib import Path

import mrcfile
import numpy as np
from mrcfile.utils import data_dtype_from_header

from napari_hush.errors import HushError
from napari_hush.io.calibration import step
from napari_hush.io.header import Header
from napari_hush.io.lazy import upside_down
from napari_hush.io.readers import raw
from napari_hush.io.readers.series import UNKNOWN, Series, assemble

_IMOD_STAMP = 1146047817
_IMOD_OFFSET = 152
"""Of IMOD's stamp and flags in the header. The lowest flag says that bytes are signed."""


def open_series(path: Path) -> list[Series]:
    # Microscopes often leave out the signature and the machine stamp, of which mrcfile warns.
    with (
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
        mrcfile.open(path, header_only=True, permissive=True) as file,
    ):
        header = file.header
    if header is None:
        raise HushError("it is too short to be an MRC file. Copy or export it again.")
    shape = int(header.nz), int(header.ny), int(header.nx)
    if min(shape) < 1:
        raise HushError("its content is not in a supported format: it has no MRC header.")
    array = raw.contiguous(path, header.nbytes + int(header.nsymbt), shape, _dtype(header))
    grid = {"Z": header.mz, "Y": header.my, "X": header.mx}
    steps = {a: step(float(header.cella[a.lower()]) / max(int(n), 1), "Å") for a, n in grid.items()}
    if all(steps[axis].size == 1 for axis in "YX"):  # What programs write for no calibration.
        steps = {}
    # Without a space group the sections may be slices, tilts, frames or particles.
    is_volume = header.ispg > 0 or path.suffix.lower() == ".rec"
    labels = "F" if path.suffix.lower() == ".mrcs" else "Z" if is_volume else UNKNOWN
    return [Series("", partial(assemble, upside_down(array), labels + "YX", Header(steps)))]


def _dtype(header: np.recarray) -> np.dtype:
    """Bytes are signed by the standard, but IMOD and older programs write unsigned ones."""
    dtype = data_dtype_from_header(header)
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, _IMOD_OFFSET)
    is_unsigned = not flags & 1 if stamp == _IMOD_STAMP else header.dmax > np.iinfo(np.int8).max
    return np.dtype(np.uint8) if dtype == np.int8 and is_unsigned else dtype
