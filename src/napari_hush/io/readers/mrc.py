"""Read MRC. Its rows run upwards, so they are turned to lie as Fiji shows them."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE
from mrcfile.utils import dtype_from_mode

from napari_hush.errors import HushError
from napari_hush.io.calibration import Step, step
from napari_hush.io.header import Header
from napari_hush.io.lazy import upside_down
from napari_hush.io.readers import raw
from napari_hush.io.readers.series import UNKNOWN, Series, assemble
from napari_hush.io.record import RECORD_KEY, recorded_steps, restore

_STACKS_OF_VOLUMES = range(401, 631)
"""The space groups that say so."""
_MODES = (0, 1, 2, 6, 12)
"""Those that hold real numbers in whole bytes."""
_IMOD_STAMP = 1146047817
_IMOD_OFFSET = 152
"""Of IMOD's stamp and flags in the header. The lowest flag says that bytes are signed."""


def open_series(path: Path) -> list[Series]:
    header, order = _header(path)
    sections, height, width = (int(header[f"n{axis}"]) for axis in "zyx")
    sizes = {a: float(header["cella"][a]) / max(int(header[f"m{a}"]), 1) for a in "zyx"}
    is_calibrated = (sizes["y"], sizes["x"]) != (1, 1)  # Programs write 1 Å for no calibration.
    steps = {axis.upper(): step(size, "Å") for axis, size in sizes.items() if is_calibrated}
    # Without a space group the sections may be slices, tilts, frames or particles.
    suffix = path.suffix.lower()
    is_volume = (header["ispg"] > 0 and suffix != ".mrcs") or suffix == ".rec"
    slices = sections if is_volume else 1
    if header["ispg"] in _STACKS_OF_VOLUMES and sections % max(header["mz"], 1) == 0:
        slices = max(int(header["mz"]), 1)
    shape = sections // slices, slices, height, width
    offset = HEADER_DTYPE.itemsize + int(header["nsymbt"])
    array = upside_down(raw.contiguous(path, offset, shape, _dtype(header, order)))
    if record := read_record(path):
        # The header has 1 Å for a step that is unknown, and no field for time.
        known = {axis: size for axis, size in steps.items() if size.size != 1}
        known["T"] = recorded_steps(record).get("T", Step())
        if image := restore(record, array, "TZYX", Header(known)):
            return [Series("", partial(replace, image))]
    labels = ("F" if suffix == ".mrcs" else UNKNOWN) + "ZYX"
    return [Series("", partial(assemble, array, labels, Header(steps)))]


def read_record(path: Path) -> dict[str, Any] | None:
    start = f'{{"{RECORD_KEY}":'.encode()
    with path.open("rb") as file:
        file.seek(HEADER_DTYPE.itemsize)
        if file.read(len(start)) != start:
            return None
        return json.loads(start + file.read(_header(path)[0]["nsymbt"] - len(start)))[RECORD_KEY]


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
    """Modes 0 and 1 are signed by the standard, but many programs store unsigned pixels in them.

    IMOD says so in a flag. Otherwise it shows in a maximum that no signed pixel could have.
    """
    dtype = dtype_from_mode(header["mode"]).newbyteorder(order)
    if dtype.kind != "i":
        return dtype
    stamp, flags = np.frombuffer(header.tobytes(), f"{order}i4", 2, _IMOD_OFFSET)
    is_unsigned = header["dmax"] > np.iinfo(dtype).max
    if dtype.itemsize == 1 and stamp == _IMOD_STAMP:
        is_unsigned = not flags & 1
    return np.dtype(f"{order}u{dtype.itemsize}") if is_unsigned else dtype
