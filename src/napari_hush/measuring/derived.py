"""From the means in each plane to whole objects, sizes, net means and ΔF/F."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

from napari_hush import io
from napari_hush.data import Image, spacing
from napari_hush.errors import HushError
from napari_hush.measuring.meter import Table

By = Literal["plane", "object"]
Background = Literal["surroundings"] | int | None

_AT_REST = 2.5
"""A frame within so many standard errors of the baseline is at rest. That cuts off 0.6% of
such frames, and moves their median by under a hundredth of the error."""
_LEAST_BASELINE = 5
"""In its own standard errors. With less, the scale of ΔF/F is in doubt by over a fifth."""


def completed(image: Image, parts: Sequence[Table], by: By, background: Background) -> Table:
    """The rows of `Meter` as one table, with all that follows from them."""
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    stacked = [axis for axis in image.axes if axis in table]
    table = _rows(table, np.lexsort([table[name] for name in reversed([*stacked, "label"])]))
    depth = {"z": table["Z"]} if "Z" in table else {}
    table |= depth
    if by == "object" and depth:
        table = _through_depth(table)
    table |= {"sum": table["mean"] * table["area"], "sum_error": table["error"] * table["area"]}
    table |= _geometry(image, table, is_volume=by == "object" and image.size("Z") > 1)
    if background is None:
        return table
    if background != "surroundings":
        table |= _label_as_background(table, int(background))
    table["net_mean"] = table["mean"] - table["background_mean"]
    table["net_error"] = np.hypot(table["error"], table["background_error"])
    table |= {"net_sum": table["net_mean"] * table["area"]}
    table |= {"net_sum_error": table["net_error"] * table["area"]}
    if "T" in table and image.size("T") > 1:
        table["baseline"] = baseline = np.empty(len(table["T"]))
        for rows in _groups(table, set("FRZC") | {"label"}):
            baseline[rows] = _baseline(table["net_mean"][rows], table["net_error"][rows])
        table |= {
            "dff": table["net_mean"] / baseline - 1,
            "dff_error": table["net_error"] / baseline,
        }
    return table


def length_unit(image: Image) -> str | None:
    """That of sizes and positions; None for pixels."""
    unit = spacing(image, image.plane_axes[1])[1]
    return unit if io.step(1, unit).to(io.MICROMETRES) else None


def _geometry(image: Image, table: Table, is_volume: bool) -> Table:
    unit = length_unit(image)

    def step(axis: str) -> float:
        """NaN where the other axes are calibrated, and this one is no known length."""
        own, wanted = (io.step(*it).to(io.MICROMETRES) for it in (spacing(image, axis), (1, unit)))
        return (own or np.nan) / wanted if wanted else 1

    centres = {axis: table[f"centroid-{n}"] for n, axis in enumerate(image.plane_axes)}
    centres = ({"Z": table["z"]} if "z" in table else {}) | centres
    size = table["area"] * np.prod([step(axis) for axis in {*image.plane_axes, *"Z" * is_volume}])
    return {"size": size, **{it.lower(): at * step(it) for it, at in centres.items() if it != "T"}}


def _through_depth(table: Table) -> Table:
    """A row for each label in place of its slices, which count by their pixels."""
    keys = [name for name in table if name in (*"FRTC", "label")]
    _, first, owners = np.unique(
        np.transpose([table[name] for name in keys]), axis=0, return_index=True, return_inverse=True
    )
    areas = np.bincount(owners, table["area"])
    shares = table["area"] / np.where(areas > 0, areas, np.nan)[owners]
    whole = {name: table[name][first] for name in keys} | {"area": areas.astype(int)}
    for name in (it for it in table if it not in whole and it != "Z"):
        power = 2 if name.endswith("error") else 1  # Slices have independent noise.
        terms = np.where(shares == 0, 0, (shares * table[name]) ** power)
        whole[name] = np.bincount(owners, terms) ** (1 / power)
    return whole


def _label_as_background(table: Table, label: int) -> Table:
    """Its row in the same plane; in a slice that lacks it, all its slices together."""
    marked = _rows(table, table["label"] == label)
    if not len(marked["label"]):
        raise HushError(f"The background is to be label {label}, but no region has that label.")
    names = [name for name in ("mean", "error", "denoised") if name in table]
    columns = {f"background_{name}": np.full(len(table["label"]), np.nan) for name in names}
    for known in [_through_depth(marked)] * ("Z" in table) + [marked]:
        axes = [axis for axis in "FRTZC" if axis in known]
        row_at = {place: row for row, place in enumerate(_places(known, axes))}
        rows = np.array([row_at.get(place, -1) for place in _places(table, axes)])
        for name in names:
            columns[f"background_{name}"][rows >= 0] = known[name][rows[rows >= 0]]
    return columns


def _baseline(trace: np.ndarray, errors: np.ndarray) -> float:
    """The resting level: the median of the frames that do not rise clearly above it.

    A low percentile alone would lie below that level by about the noise, and inflate ΔF/F.
    """
    is_known = np.isfinite(trace + errors)
    if not is_known.any():
        return np.nan
    trace, error = trace[is_known], float(np.median(errors[is_known]))
    resting = trace[trace <= np.quantile(trace, 0.1)]
    while len(wider := trace[trace <= np.median(resting) + _AT_REST * error]) > len(resting):
        resting = wider
    level = float(np.median(resting))
    return level if level > _LEAST_BASELINE * error / len(resting) ** 0.5 else np.nan


def _rows(table: Table, rows: np.ndarray) -> Table:
    return {name: column[rows] for name, column in table.items()}


def _places(table: Table, names: Iterable[str]) -> Iterator[tuple[int, ...]]:
    columns = [table[name].tolist() for name in names]
    return (tuple(column[row] for column in columns) for row in range(len(table["label"])))


def _groups(table: Table, names: set[str]) -> Iterable[list[int]]:
    """The rows that agree in those of these columns that the table has."""
    groups: dict[tuple[int, ...], list[int]] = {}
    for row, place in enumerate(_places(table, names & set(table))):
        groups.setdefault(place, []).append(row)
    return groups.values()
