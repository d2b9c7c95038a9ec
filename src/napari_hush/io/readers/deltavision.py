"""Read DeltaVision. Its rows run upwards, so they are turned to lie as Fiji shows them."""

from functools import partial
from pathlib import Path

import numpy as np
from mrc import DVFile
from mrc.lenses import D as LENSES

from napari_hush.io.calibration import Step, step
from napari_hush.io.header import Header, channel_info, objective
from napari_hush.io.lazy import upside_down
from napari_hush.io.readers import raw
from napari_hush.io.readers.series import Series, assemble


def open_series(path: Path) -> list[Series]:
    with DVFile(path) as file:
        array = raw.contiguous(path, file.data.offset, file.shape, file.dtype)
        labels, header = file.axes, _header(file)
    if file.hdr.image_type == "MULTIPOSITION":
        labels = labels.replace("T", "F")
    return [Series("", partial(assemble, upside_down(array), labels, header))]


def _header(file: DVFile) -> Header:
    stack, sizes = file.hdr.sequence_order, file.shape[:3]

    def first_plane(axis: str, position: int) -> int:
        return int(np.ravel_multi_index([position * (it == axis) for it in stack], sizes))

    steps = {a: step(size, "µm") for a, size in zip("XYZ", file.voxel_size, strict=True)}
    count, frames, planes = file.sizes["C"], file.sizes["T"], file.ext_hdr
    emission = [getattr(file.hdr, f"wave{number + 1}", None) for number in range(count)]
    excitation: list[float | None] = [None] * count
    if planes and file.hdr.n_floats:
        excitation = [planes.frame(first_plane("C", c)).exWavelen for c in range(count)]
        first, last = (planes.frame(first_plane("T", t)).timeStampSeconds for t in (0, frames - 1))
        steps["T"] = step((last - first) / (frames - 1), "s") if frames > 1 else Step()
    lens = LENSES.get(file.hdr.lens_num, {})
    return Header(
        steps,
        [channel_info("", None, *pair) for pair in zip(excitation, emission, strict=True)],
        objective(*map(lens.get, ("name", "magnification", "lensNA", "immersion"))),
    )
