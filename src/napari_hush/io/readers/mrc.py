"""Read MRC. Its rows run upwards, so they are turned to lie as Fiji shows them."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE
from mrcfile.utils import dtype_from_mode

from napari_hush.errors import HushError
from napari_hush.io.calibration import step
from napari_hush.io.header import Header
from napari_hush.io.lazy import upside_down
from napari_hush.io.readers import raw
from napari_hush.io.readers.series import UNKNOWN, Series, assemble

_MODES = (0, 1, 2, 6, 12)
"""Those that hold real numbers in whole bytes."""
_IMOD_STAMP = 1146047817
_IMOD_OFFSET = 152
"""Of IMOD's stamp and flags in the header. The lowest flag says that bytes are signed."""


def open_series(path: Path) -> list[Series]:
    header, order = _header(path)
    shape = [int(header[f"n{axis}"]) for axis in "zyx"]
    offset = HEADER_DTYPE.itemsize + int(header["nsymbt"])
    array = raw.contiguous(path, offset, shape, _dtype(header, order))
    sizes = {a: float(header["cella"][a]) / max(int(header[f"m{a}"]), 1) for a in "zyx"}
    is_calibrated = (sizes["y"], sizes["x"]) != (1, 1)  # Programs write 1 Å for no calibration.
    steps = {axis.upper(): step(size, "Å") for axis, size in sizes.items() if is_calibrated}
    # Without a space group the sections may be slices, tilts, frames or particles.
    is_volume = header["ispg"] > 0 or path.suffix.lower() == ".rec"
    labels = "F" if path.suffix.lower() == ".mrcs" else "Z" if is_volume else UNKNOWN
    return [Series("", partial(assemble, upside_down(array), labels + "YX", Header(steps)))]


def _header(path: Path) -> tuple[Any, Any]:
    """The header and its byte order. Microscopes often leave out the stamp that names the order."""
    with path.open("rb") as file:
        block = file.read(HEADER_DTYPE.itemsize).ljust(HEADER_DTYPE.itemsize, b"\0")
    readings = [(np.frombuffer(block, HEADER_DTYPE.newbyteorder(o))[0], o) for o in ("<", ">")]
    sound = [
        (header, order)
        for header, order in readings
        if header["mode"] in _MODES and all(header[f"n{axis}"] > 0 for axis in "zyx")
    ]
    if not sound:
        raise HushError("its content is not in a supported format: it is no MRC of real numbers.")
    # For bytes the mode reads alike both ways. The wrong order then gives absurd sizes.
    return min(sound, key=lambda reading: reading[0]["nz"] * float(reading[0]["nx"]))


def _dtype(header: Any, order: Any) -> np.dtype:
    """Bytes are signed by the standard, but IMOD and older programs write unsigned ones."""
    dtype = dtype_from_mode(header["mode"]).newbyteorder(order)
    stamp, flags = np.frombuffer(header.tobytes(), f"{order}i4", 2, _IMOD_OFFSET)
    is_unsigned = not flags & 1 if stamp == _IMOD_STAMP else header["dmax"] > np.iinfo(np.int8).max
    return np.dtype(np.uint8) if dtype == np.int8 and is_unsigned else dtype
