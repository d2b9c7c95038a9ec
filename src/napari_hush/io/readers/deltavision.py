"""Read DeltaVision. Its rows run upwards, so they are turned to lie as Fiji shows them."""

import struct
from functools import partial
from pathlib import Path

import numpy as np
from mrc import DVFile
from mrc.lenses import D as LENSES

from napari_hush.errors import HushError
from napari_hush.io.calibration import interval, step
from napari_hush.io.failures import truncated
from napari_hush.io.header import Header, channel_info, objective
from napari_hush.io.lazy import rearrange, upside_down
from napari_hush.io.readers import raw
from napari_hush.io.readers.gaps import first_planes, recorded_part
from napari_hush.io.readers.series import Series, assemble

_SEQUENCES = "FCTZ FTZC FTCZ TCFZ TFCZ TFZC ZTFC ZTCF ZCTF TCZF TZCF TZFC ZFTC ZFCT ZCFT"
"""By their number in the header, slowest axis first."""
_WITH_PANELS, _MULTIPOSITION = 100, 20
"""Types of file. Older ones hold their positions, in turn, among the time points."""
_HEADER_BYTES = 1024
_TIME, _STAGE, _EXCITATION = 1, slice(2, 4), 10
"""Among the floats that describe each plane."""
_STAGE_JITTER = 1.0
"""In micrometres. A stage that stays within this has not gone to another position."""
_MOST_POSITIONS = 1000


def open_series(path: Path) -> list[Series]:
    with path.open("rb") as stream:
        head = stream.read(_HEADER_BYTES)
    order = "<" if head[96] == 0xA0 else ">"
    with DVFile(path) as file:
        info, count = file.hdr, file.hdr.n_sections
        planes = raw.contiguous(path, file.data.offset, (count, *file.shape[-2:]), file.dtype)
        floats = _plane_floats(file, order)
    if info.img_seq not in range(len(_SEQUENCES.split())):
        raise HushError(f"its order of planes, {info.img_seq}, is not known. Export it as TIFF.")
    labels = _SEQUENCES.split()[info.img_seq]
    sizes = {"F": 1, "T": info.nt % 2**16 or 1, "C": info.nc or 1}
    if info.img_type == _WITH_PANELS:
        frames, panels = struct.unpack_from(f"{order}i24xi", head, 852)
        if 0 < panels <= count:  # Programs that edit a file may leave other bytes there.
            sizes["F"] = panels
            sizes["T"] = frames if frames > 0 and info.nt in (0, -1) else sizes["T"]
    sizes["Z"], rest = divmod(count, sizes["F"] * sizes["T"] * sizes["C"])
    if rest:
        raise truncated(f"its {count} planes do not fill its positions, time points and channels")
    table = np.arange(count).reshape([sizes[axis] for axis in labels])

    def along(axis: str) -> np.ndarray:
        return floats[table[tuple(slice(None) if it == axis else 0 for it in labels)]]

    field = min(info.width * info.dx, info.height * info.dy)
    positions = _positions(along("T")[:, _STAGE], field) if sizes["F"] == 1 else 1
    if positions == 1 and info.img_type == _MULTIPOSITION:
        positions = sizes["T"]
    steps = {axis: step(size, "µm") for axis, size in zip("XYZ", file.voxel_size, strict=True)}
    steps["T"] = interval(along("T")[::positions, _TIME].tolist(), "s")
    emission = (getattr(info, f"wave{number + 1}", None) for number in range(sizes["C"]))
    channels = list(map(partial(channel_info, "", None), along("C")[:, _EXCITATION], emission))
    lens = map(LENSES.get(info.lens_num, {}).get, ("name", "magnification", "lensNA", "immersion"))
    header = Header(steps, channels, objective(*lens))
    if positions > 1:
        table, labels = table.squeeze(labels.index("F")), labels.replace("F", "")
        rounds = recorded_part(
            first_planes(sizes["T"], (-(-sizes["T"] // positions), positions)), "TF"
        )
        table, labels = table.take(rounds.table, labels.index("T")), labels.replace("T", "TF")
        header = header.with_notes(rounds.notes)
    return [
        Series("", partial(assemble, upside_down(rearrange(planes, table)), labels + "YX", header))
    ]


def _plane_floats(file: DVFile, order: str) -> np.ndarray:
    """What the extended header says of each plane; zeros if there is none."""
    count, integers, floats = file.hdr.n_sections, file.hdr.n_ints, file.hdr.n_floats
    if (
        not file.ext_hdr
        or floats <= _EXCITATION
        or file.hdr.ext_hdr_len < 4 * count * (integers + floats)
    ):
        return np.zeros((count, _EXCITATION + 1))
    records = np.frombuffer(file.ext_hdr.buffer, f"{order}f4", count * (integers + floats))
    return records.reshape(count, -1)[:, integers:]


def _positions(stage: np.ndarray, field: float) -> int:
    """After how many time points the stage is back where it was. Following a cell is no tour."""
    lags = range(1, min(len(stage), _MOST_POSITIONS))
    moves = [np.linalg.norm(stage[lag:] - stage[:-lag], axis=1).mean() for lag in lags]
    if not moves or not moves[0] > _STAGE_JITTER:
        return 1
    back = (lag for lag, move in zip(lags, moves, strict=True) if move < moves[0] / 10)
    return next(back, len(stage) if moves[0] > field / 2 else 1)
