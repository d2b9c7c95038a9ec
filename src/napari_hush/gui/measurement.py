"""Measuring what the user marked, raw and denoised side by side. No Qt."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from threading import Event
from typing import Any

import numpy as np

from napari_hush.data import AXIS_NAMES, Image, channel_name, spacing
from napari_hush.errors import HushError
from napari_hush.gui.outlines import Outlines
from napari_hush.gui.results import Result
from napari_hush.gui.updates import StatusLine
from napari_hush.io import as_csv, as_text
from napari_hush.measuring import (
    REACH,
    Region,
    Regions,
    Table,
    joined,
    measure_regions,
    planes,
    support,
)

_PLANES_AT_ONCE = 16
"""Between two looks at the Stop event."""
_DENOISED_PLANES = 64
"""Of a result too large for memory, only so many planes around the one in view are denoised."""
_LARGEST_WINDOW = 2**22
"""Regions that are spread over more pixels than this are read one by one."""


@dataclass(frozen=True)
class Measured:
    result: Result
    table: Table
    """The columns of `hush.measure`, with "denoised" and, for a profile, "distance"."""
    strength: float

    @property
    def is_profile(self) -> bool:
        return "distance" in self.table

    @property
    def across(self) -> str | None:
        """The column to plot against."""
        names = (name for name in ("distance", *"TZR") if name in self.table)
        return next((name for name in names if np.ptp(self.table[name]) > 0), None)

    def abscissa(self) -> tuple[str, np.ndarray]:
        """A title with the unit, and each row's value."""
        image, across = self.result.noisy, self.across or "label"
        if self.is_profile:
            return f"distance ({_length_unit(image)})", self.table["distance"]
        step, unit = spacing(image, across)
        return AXIS_NAMES[across] + f" ({unit})" * bool(unit), self.table[across] * step

    def as_csv(self) -> str:
        image, table = self.result.noisy, self.table
        count = len(table["label"])
        columns: dict[str, Any] = {"image": [as_text(self.result.source.image.name)] * count}
        columns.update([self.abscissa()] if self.is_profile else [("region", table["label"])])
        for axis in (axis for axis in image.axes if axis in table):
            step, unit = spacing(image, axis)
            if axis == "C":
                columns["channel"] = [as_text(channel_name(image, at)) for at in table[axis]]
            else:
                columns[f"{AXIS_NAMES[axis]} index"] = table[axis]
                columns.update({f"{AXIS_NAMES[axis]} ({unit})": table[axis] * step} if unit else {})
        columns |= {
            "area (pixels)": table["area"],
            "raw mean": table["mean"],
            "raw mean standard error": table["error"],
            "raw sum": table["sum"],
            "raw sum standard error": table["sum_error"],
            "denoised mean": table["denoised"],
            "denoising strength": [self.strength] * count,
        }
        rows = zip(*columns.values(), strict=True)
        return as_csv([columns, *(map(_cell, row) for row in rows)])


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.8g}" if math.isfinite(value) else ""
    return value


def _length_unit(image: Image) -> str:
    first, second = (spacing(image, axis)[1] for axis in image.plane_axes)
    return first if first and first == second else "pixels"


def measure(
    result: Result, outlines: Outlines, position: Mapping[str, int], stop: Event
) -> Iterator[StatusLine | Measured]:
    """A line in the planes on screen, or else every region in every plane."""
    image, strength = result.noisy, result.strength
    here = {axis: at for axis, at in position.items() if axis not in "C" + image.plane_axes}
    if outlines.line:
        found, points = outlines.profile()
        marked = {tuple(here.items()): found} if found else {}
    else:
        marked = outlines.regions()
        if "R" not in image.axes:  # A merged image lies on the first repeat.
            marked = {place: it for place, it in marked.items() if not dict(place).get("R")}
    if not marked:
        raise HushError("Nothing in this layer lies on the image yet.")
    yield StatusLine("Measuring", 0)
    noise, parts = result.noise(), []
    work = [
        (regions, planes(image, dict(place)))
        for place, found in marked.items()
        for regions in _groups(found)
    ]
    total, done = sum(len(places) for _, places in work), 0
    for regions, places in work:
        for start in range(0, len(places), _PLANES_AT_ONCE):
            if stop.is_set():
                return
            batch = places[start : start + _PLANES_AT_ONCE]
            table = measure_regions(image, regions, batch, noise)
            denoised = [_denoised_means(result, regions, place, here) for place in batch]
            parts.append({**table, "denoised": np.concatenate(denoised)})
            done += len(batch)
            yield StatusLine("Measuring", done / total)
    table = joined(parts)
    if outlines.line:
        is_calibrated = _length_unit(image) != "pixels"
        steps = [spacing(image, axis)[0] if is_calibrated else 1 for axis in image.plane_axes]
        lengths = np.linalg.norm(np.diff(points, axis=0) * steps, axis=1)
        table["distance"] = np.cumsum([0, *lengths])[table["label"]]
    yield Measured(result, table, strength)


def _groups(regions: list[Region]) -> list[Regions]:
    rows, columns = (
        np.concatenate([getattr(region, name) for region in regions])
        for name in ("rows", "columns")
    )
    if (int(np.ptp(rows)) + 1) * (int(np.ptp(columns)) + 1) <= _LARGEST_WINDOW:
        return [Regions(regions)]
    return [Regions([region]) for region in regions]


def _denoised_means(
    result: Result, regions: Regions, place: dict[str, int], here: dict[str, int]
) -> np.ndarray:
    assert result.pixels
    distances = (2 * abs(at - here[axis]) + 1 for axis, at in place.items() if axis in here)
    if not result.pixels.fits and math.prod(distances) > _DENOISED_PLANES:
        return np.full(len(regions.labels), np.nan)
    return regions.means(regions.read(result.image, place))[1]


def probe(result: Result, click: Mapping[str, int], channels: list[int]) -> Iterator[str]:
    """How strongly the raw data support the structure at a click, in the channel that has it."""
    image, noise, found = result.noisy, result.noise(), {}
    corner = {axis: max(click[axis] - REACH, 0) for axis in image.plane_axes}
    window = {axis: slice(start, click[axis] + REACH + 1) for axis, start in corner.items()}
    row, column = (click[axis] - start for axis, start in corner.items())
    for channel in channels:
        region: dict[str, int | slice] = {**click, **window, "C": channel}
        raw, denoised = (it.read(region, image.plane_axes) for it in (image, result.image))
        if answer := support(raw, denoised, (row, column), noise[channel]):
            found[channel] = answer
    if not found:
        yield "There is no structure here, or no noise to judge it by."
        return
    channel = max(found, key=lambda it: found[it].standard_errors)
    yield f"In {channel_name(image, channel)}: " * (image.size("C") > 1) + found[channel].message
