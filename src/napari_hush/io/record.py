"""Our own description of an output, which brings back what its format cannot hold.

Other programs edit a file's public header and leave the record as it is. So where the two differ,
the header is right.
"""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from napari_hush.data import CHANNEL_FIELDS, Box, Image, lengths
from napari_hush.io.calibration import MICROMETRES, SECONDS, Step, step
from napari_hush.io.header import (
    ChannelInfo,
    Header,
    channel_fields,
    channel_info,
    channels_of,
    objective,
    printable,
)
from napari_hush.io.layout import STORED_AXES, Layout
from napari_hush.io.lazy import LazyArray

RECORD_KEY = "napari-hush"
"""The attribute that holds it in zarr and HDF5."""
RECORD_TAG = 64217
"""The private tag that holds it in TIFF."""


def describe(image: Image, provenance: dict[str, Any]) -> dict[str, Any]:
    """The record, as plain data."""
    return {
        "axes": image.axes,
        "shape": [int(length) for length in image.shape],
        "scale": [float(size) for size in image.scale],
        "units": [step(1, unit).unit for unit in image.units],
        "channel_names": [],
        **channel_fields(channels_of(image), image.size("C")),
        "objective": image.objective and asdict(image.objective),
        "notes": image.notes,
        "axes_guessed": image.axes_guessed,
        "provenance": provenance,
    }


def restore(record: dict[str, Any], array: LazyArray, labels: str, header: Header) -> Image | None:
    """The image that was written; None if the file's axes have been changed since.

    `labels` and `header` are what the file's public header says, by stored axis.
    """
    if not set(labels) <= set(STORED_AXES) or len(set(labels)) < len(labels):
        return None
    stored = _in_stored_order(array, labels)

    def read_box(box: Box) -> np.ndarray:
        out = np.empty(lengths(box), stored.dtype)
        for stored_box, piece in layout.pieces(box, out):
            piece[...] = stored.read_box(stored_box)
        return out

    image = Image(replace(stored, shape=record["shape"], read_box=read_box), record["axes"])
    layout = Layout(image)
    if layout.shape != stored.shape:
        return None
    steps = recorded_steps(record)
    for stored_axis, length in zip(STORED_AXES, layout.shape, strict=True):
        if (axis := layout.image_axis(stored_axis)) in steps and length > 1:
            public = header.steps.get(stored_axis, Step())
            steps[axis] = _current_step(steps[axis], public, stored_axis)
    lens = objective(*(record.get("objective") or {}).values())
    return replace(
        image,
        scale=tuple(size for size, _ in steps.values()),
        units=tuple(unit for _, unit in steps.values()),
        axes_guessed=bool(record["axes_guessed"]),
        sources=(stored.path,),
        objective=lens or header.objective,
        notes=tuple(map(str, record.get("notes", ()))),
        **channel_fields(_current_channels(record, header, image.size("C")), image.size("C")),
    )


def recorded_steps(record: dict[str, Any]) -> dict[str, Step]:
    return dict(zip(record["axes"], map(step, record["scale"], record["units"]), strict=True))


def _current_step(recorded: Step, public: Step, stored_axis: str) -> Step:
    """The record keeps the original unit, and steps that headers cannot hold, like time in Y."""
    if public.unit is None:
        was_public = recorded.to(SECONDS if stored_axis == "T" else MICROMETRES)
        return public if was_public else recorded
    return recorded if public.is_close(recorded) else public


def _current_channels(record: dict[str, Any], header: Header, count: int) -> list[ChannelInfo]:
    columns = [record.get(key) or [None] * count for key in CHANNEL_FIELDS]
    recorded = [channel_info(*row) for row in zip(*columns, strict=True)]
    if len(header.channels) != count:
        return recorded
    return [
        ChannelInfo(
            old.name if printable(new.name) in ("", printable(old.name)) else new.name,
            # Formats that demand a colour get white where there was none.
            new.color if new.color not in (None, old.color or "#FFFFFF") else old.color,
            new.excitation_nm or old.excitation_nm,
            new.emission_nm or old.emission_nm,
        )
        for old, new in zip(recorded, header.channels, strict=True)
    ]


def _in_stored_order(array: LazyArray, labels: str) -> LazyArray:
    present = [STORED_AXES.index(label) for label in labels]
    absent = [i for i in range(len(STORED_AXES)) if i not in present]

    def read_box(box: Box) -> np.ndarray:
        pixels = array.read_box(tuple(box[i] for i in present))
        return np.expand_dims(pixels.transpose(np.argsort(present)), absent)

    sizes = dict(zip(labels, array.shape, strict=True))
    shape = tuple(sizes.get(axis, 1) for axis in STORED_AXES)
    return LazyArray(array.path, shape, array.dtype, read_box)
