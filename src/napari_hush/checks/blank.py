"""Pixels that hold no measurement: padding, masked areas, dropped frames and dead pixels."""

from collections.abc import Sequence

import numpy as np
import torch

from napari_hush.corrections import Blank
from napari_hush.data import mean3x3
from napari_hush.noise import is_lone

_FEWEST_OTHERS = 500
"""With fewer pixels of other values, their darkest 2% are too few to show a gap."""
_FEWEST_UNLESS_ZERO = 9
"""Programs fill with zero. Any other value must recur, or it may be a single dark outlier."""
_DARKEST_QUANTILE, _DARK_QUANTILE = 0.02, 0.2
"""The first is where the measured values start; up to the second, steps show background noise."""
_QUANTILE_SAMPLE = 30000
"""Enough values for those quantiles, and quick to sort."""
_GAP_IN_STEPS = 5
"""The upper quartile of the steps is 1.6 noise deviations, so the gap is 8: more than any tail."""
_SMALLEST_AREA = 64
"""A smaller patch of zeros at an edge may be dark background."""
_SHARE_FROM_AN_EDGE = 0.99
"""Nearly all padding is in line with an edge, whereas zeros from darkness lie anywhere."""
_DIM_QUANTILE = 0.15
"""A border as dim as this fades into the zeros, so they are dark background and not padding."""
_LARGEST_BORDER = 0.1
"""Of the other pixels. Padding has a short outline, and scattered zeros a long one."""


def find_blank(planes: Sequence[np.ndarray], values: np.ndarray) -> Blank | None:
    """If some pixels have one exact value that means no data. `values` are the finite ones."""
    lowest = float(values.min(initial=np.inf))
    if not _lies_far_below_the_rest(planes, values, lowest):
        return Blank(0.0) if _is_padded_with_zeros(planes, values) else None
    dead = sum(int(is_lone(torch.from_numpy(plane[None] == lowest)).sum()) for plane in planes)
    return Blank(lowest, dead)


def _lies_far_below_the_rest(
    planes: Sequence[np.ndarray], values: np.ndarray, lowest: float
) -> bool:
    others = values[values > lowest]
    count = len(values) - len(others)
    if len(others) < _FEWEST_OTHERS or (lowest != 0 and count < _FEWEST_UNLESS_ZERO):
        return False
    darkest, dark = np.quantile(
        others[:: len(others) // _QUANTILE_SAMPLE | 1], [_DARKEST_QUANTILE, _DARK_QUANTILE]
    )
    # Dark specimen that was cut off at zero also has many values just above zero.
    if np.sum(others < (lowest + darkest) / 2) > count / 2:
        return False
    # Single photons leave a gap above zero too, but there the steps between pixels are as wide.
    steps = np.concatenate(
        [np.abs(np.diff(it))[((it > lowest) & (it <= dark))[:, :-1]] for it in planes]
    )
    steps = steps[~np.isnan(steps)]
    return bool(steps.size and 0 < _GAP_IN_STEPS * np.quantile(steps, 0.75) < darkest - lowest)


def _is_padded_with_zeros(planes: Sequence[np.ndarray], values: np.ndarray) -> bool:
    """Whether the zeros reach in from the edges, and end abruptly at pixels that are not dim."""
    others = values[values != 0]
    count = len(values) - len(others)
    if len(others) < _FEWEST_OTHERS or count < _SMALLEST_AREA:
        return False
    if sum(_reached_from_an_edge(plane == 0) for plane in planes) < _SHARE_FROM_AN_EDGE * count:
        return False
    border = np.concatenate(
        [it[(mean3x3(1.0 * (it == 0)) > 0) & (np.abs(it) > 0)] for it in planes]
    )
    is_dim = border.size and np.median(border) <= np.quantile(others, _DIM_QUANTILE)
    return not is_dim and border.size < _LARGEST_BORDER * len(others)


def _reached_from_an_edge(marked: np.ndarray) -> int:
    """How many pixels have only marked ones between them and an edge."""
    run = np.logical_and.accumulate
    reached = [np.rot90(run(np.rot90(marked, turns)), -turns) for turns in range(4)]
    return int(np.any(reached, 0).sum())
