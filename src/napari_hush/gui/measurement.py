"""Measuring what the user marked, raw and denoised side by side. No Qt."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import Any

import numpy as np

from napari_hush.data import AXIS_NAMES, Image, channel_name, has_run, spacing
from napari_hush.errors import HushError
from napari_hush.gui.outlines import Outlines
from napari_hush.gui.results import Result
from napari_hush.gui.updates import StatusLine
from napari_hush.io import as_csv, as_text
from napari_hush.measuring import (
    REACH,
    Background,
    By,
    Meter,
    Region,
    Regions,
    Shifts,
    Table,
    completed,
    length_unit,
    support,
)

_DENOISED_PLANES = 64
"""Of a result too large for memory, only so many planes around the one in view are denoised."""
_HEADINGS = {
    "area": "area (pixels)",
    "mean": "raw mean",
    "error": "raw mean standard error",
    "sum": "raw sum",
    "sum_error": "raw sum standard error",
    "background_mean": "background",
    "net_mean": "net mean",
    "net_error": "net mean standard error",
    "net_sum": "net sum",
    "net_sum_error": "net sum standard error",
    "baseline": "baseline F0",
    "dff": "dF/F",
    "dff_error": "dF/F standard error",
    "denoised": "denoised mean",
}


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
            return f"distance ({_distance_unit(image)})", self.table["distance"]
        step, unit = spacing(image, across)
        return AXIS_NAMES[across] + f" ({unit})" * bool(unit), self.table[across] * step

    @property
    def size_unit(self) -> str:
        is_volume = "Z" not in self.table and "z" in self.table and self.result.noisy.size("Z") > 1
        unit = length_unit(self.result.noisy)
        return f"{unit}{'³' if is_volume else '²'}" if unit else "pixels"

    def net(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's raw mean, its error and its denoised mean, less any background."""
        table = self.table
        if "net_mean" not in table:
            return table["mean"], table["error"], table["denoised"]
        denoised = table["denoised"] - table["background_denoised"]
        return table["net_mean"], table["net_error"], denoised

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
        columns |= {heading: table[name] for name, heading in _HEADINGS.items() if name in table}
        columns["denoising strength"] = [self.strength] * count
        unit = length_unit(image) or "pixels"
        columns |= {f"{name} ({unit})": table[name] for name in "xyz" if name in table}
        columns[f"size ({self.size_unit})"] = table["size"]
        rows = zip(*columns.values(), strict=True)
        return as_csv([columns, *(map(_cell, row) for row in rows)])


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.8g}" if math.isfinite(value) else ""
    return value


def _distance_unit(image: Image) -> str:
    first, second = (spacing(image, axis)[1] for axis in image.plane_axes)
    return first if first and first == second else "pixels"


def measure(
    result: Result,
    outlines: Outlines,
    position: Mapping[str, int],
    by: By,
    background: Background,
    follow: bool,
    stop: Event,
) -> Iterator[StatusLine | Shifts | Measured]:
    """A line in the planes on screen, or else every region in every plane."""
    image, strength = result.noisy, result.preset.strength
    here = {axis: at for axis, at in position.items() if axis not in "C" + image.plane_axes}
    shifts, since = None, None
    if follow and has_run(image, "T"):
        yield StatusLine("Following the tissue", 0)
        yield (shifts := Shifts(result.motion() or {}))
    if outlines.line:
        found, points = outlines.profile()
        by, background = "plane", None
        marked = {tuple(here.items()): found} if found else {}
    else:
        marked, since = outlines.regions()
        if "R" not in image.axes:  # A merged image lies on the first repeat.
            marked = {place: it for place, it in marked.items() if not dict(place).get("R")}
    if not marked:
        raise HushError("Nothing in this layer lies on the image yet.")
    yield StatusLine("Measuring", 0)
    if result.stabilise:  # Whatever was marked on it lies on the still picture.
        since = None
    elif since is None and outlines.labels is None:
        since = position.get("T")
    is_tied = not result.stabilise and any("T" in dict(place) for place in marked)
    shift = partial(shifts.at, since=since) if shifts and not is_tied else None
    denoised, parts = partial(_denoised_means, result, here), []
    meter = Meter(image, result.noise(), background == "surroundings", shift, denoised)
    for number, (place, regions) in enumerate(marked.items()):
        for share, part in meter.rows(regions, dict(place)):
            if stop.is_set():
                return
            parts.append(part)
            yield StatusLine("Measuring", (number + share) / len(marked))
    table = completed(image, parts, by, background)
    if outlines.line:
        is_calibrated = _distance_unit(image) != "pixels"
        steps = [spacing(image, axis)[0] if is_calibrated else 1 for axis in image.plane_axes]
        lengths = np.linalg.norm(np.diff(points, axis=0) * steps, axis=1)
        table["distance"] = np.cumsum([0, *lengths])[table["label"]]
    yield Measured(result, table, strength)


def _denoised_means(
    result: Result,
    here: Mapping[str, int],
    regions: Regions,
    place: Mapping[str, int],
    shift: np.ndarray,
) -> np.ndarray:
    assert result.pixels
    distances = (2 * abs(at - here[axis]) + 1 for axis, at in place.items() if axis in here)
    if not result.pixels.fits and math.prod(distances) > _DENOISED_PLANES:
        return np.full(len(regions.labels), np.nan)
    return regions.means(regions.read(result.image, place, shift * (not result.stabilise)))[1]


@dataclass(frozen=True)
class Judged:
    message: str
    edges: list[np.ndarray] = field(default_factory=list)
    """Of the structure and of its surroundings: the start and the direction of each, in pixels."""


def probe(result: Result, click: Mapping[str, int], channels: list[int]) -> Iterator[Judged]:
    """How strongly the raw data support the structure at a click, in the channel that has it."""
    image, noise, found = result.noisy, result.noise(), {}
    corner = {axis: max(click[axis] - REACH, 0) for axis in image.plane_axes}
    window = {axis: slice(start, click[axis] + REACH + 1) for axis, start in corner.items()}
    row, column = (click[axis] - start for axis, start in corner.items())
    start = np.array([list(corner.values()), (0, 0)])
    shift = Shifts(result.motion() or {}).at(click) if result.stabilise else (0, 0)
    for channel in channels:
        region: dict[str, int | slice] = {**click, **window, "C": channel}
        denoised = result.image.read(region, image.plane_axes)
        pixels = Regions(
            [Region(0, *(np.indices(denoised.shape).reshape(2, -1) + start[0, :, None]))]
        )
        raw = pixels.read(image, {**click, "C": channel}, shift).reshape(denoised.shape)
        if answer := support(raw, denoised, (row, column), noise[channel], math.prod(image.shape)):
            found[channel] = answer
    if not found:
        yield Judged("There is no structure here, or no noise to judge it by.")
        return
    channel = max(found, key=lambda it: found[it].standard_errors)
    best, where = found[channel], f"In {channel_name(image, channel)}: " * (image.size("C") > 1)
    yield Judged(where + best.message, [_edges(it) + start for it in (best.inside, best.around)])


def _edges(region: Region) -> np.ndarray:
    """The sides of its pixels that border on others, as napari's vectors."""
    pixels = set(zip(region.rows.tolist(), region.columns.tolist(), strict=True))
    return np.array(
        [
            [
                (row + (down - abs(right)) / 2, column + (right - abs(down)) / 2),
                (abs(right), abs(down)),
            ]
            for row, column in pixels
            for down, right in ((1, 0), (-1, 0), (0, 1), (0, -1))
            if (row + down, column + right) not in pixels
        ]
    )
