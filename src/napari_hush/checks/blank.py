"""Pixels that hold no measurement: padding, masked areas, dropped frames and dead pixels."""

from collections.abc import Sequence

import numpy as np

from napari_hush.checks.report import Finding
from napari_hush.data.arrays import mean3x3

_FEWEST_OTHERS = 500
_FEWEST_UNLESS_ZERO = 9
_SMALLEST_AREA = 64
_GAP_IN_STEPS = 5
_LARGEST_RIM = 0.1


def find_blank(planes: Sequence[np.ndarray]) -> tuple[float | None, list[Finding]]:
    """The one exact value that they have. Areas stay as they are, so they raise no finding."""
    values = np.concatenate([plane[~np.isnan(plane)] for plane in planes])
    lowest = float(values.min(initial=np.inf))
    if not _lies_far_below_the_rest(planes, values, lowest):
        return 0.0 if _is_padded_with_zeros(planes, values) else None, []
    dead = sum(
        int(np.sum((it == lowest) & (mean3x3(1.0 * (it == lowest)) < 1.5 / 9))) for it in planes
    )
    message = (
        f"{dead:,} of the pixels examined {'is' if dead == 1 else 'are'} dead: exactly {lowest:g}, "
        "far below the camera's offset. Lone ones are filled in from their surroundings."
    )
    return lowest, [Finding("hot-pixels", message)] if dead else []


def _lies_far_below_the_rest(
    planes: Sequence[np.ndarray], values: np.ndarray, lowest: float
) -> bool:
    others = values[values > lowest]
    count = len(values) - len(others)
    if len(others) < _FEWEST_OTHERS or (lowest != 0 and count < _FEWEST_UNLESS_ZERO):
        return False
    darkest, dark = np.quantile(others[:: len(others) // 30000 | 1], [0.02, 0.2])
    # Dark specimen that was cut off at zero has pixels on the way down.
    if np.sum(others < (lowest + darkest) / 2) > count / 2:
        return False
    # Single photons leave a gap above zero too, but there the steps between pixels are as wide.
    steps = np.concatenate(
        [np.abs(np.diff(it))[((it > lowest) & (it <= dark))[:, :-1]] for it in planes]
    )
    steps = steps[~np.isnan(steps)]
    return bool(steps.size and 0 < _GAP_IN_STEPS * np.quantile(steps, 0.75) < darkest - lowest)


def _is_padded_with_zeros(planes: Sequence[np.ndarray], values: np.ndarray) -> bool:
    """Padding reaches in from the edges, and cuts through what is there. Darkness has a dim rim."""
    others = values[values != 0]
    count = len(values) - len(others)
    if len(others) < _FEWEST_OTHERS or count < _SMALLEST_AREA:
        return False
    if sum(_reached_from_an_edge(plane == 0) for plane in planes) < 0.99 * count:
        return False
    rim = np.concatenate([it[(mean3x3(1.0 * (it == 0)) > 0) & (np.abs(it) > 0)] for it in planes])
    is_dim = rim.size and np.median(rim) <= np.quantile(others, 0.15)
    return not is_dim and rim.size < _LARGEST_RIM * len(others)


def _reached_from_an_edge(marked: np.ndarray) -> int:
    """How many pixels have only marked ones between them and an edge."""
    run = np.logical_and.accumulate
    reached = [np.rot90(run(np.rot90(marked, turns)), -turns) for turns in range(4)]
    return int(np.any(reached, 0).sum())
