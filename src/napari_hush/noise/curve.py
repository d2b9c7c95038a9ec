"""The one fit of variance against brightness."""

import numpy as np

from napari_hush.data import Curve

FARTHEST = 100
"""A line is followed for this many times the measured range beyond it, to the brightest spots."""
FEWEST_PHOTONS = 0.02
"""Even darkness is given the noise of this many photons, as it was in pretraining."""
_LEAST_SHARE = 1e-3
"""Of the mean variance. No level gets less, since the network divides by the deviation."""
_DARKEST_SHARE = 0.5
"""Below the darkest bin the line is followed down to this share of it. Read noise may stop it."""
_ERROR_FLOOR = 0.1
"""Of the mean variance. Errors are relative, so a nearly noise-free bin would outweigh the rest."""
_CHANCE_RANGE = 0.08
"""In noise deviations. Levels that spread by less than this show no slope."""


def fit_line(levels: np.ndarray, variances: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """The gain, which is never negative, and the variance at the first level.

    It is weighted least squares on relative errors. `shares` says how much each bin counts.
    """
    mean = float(np.average(variances, weights=shares))
    weights = shares / (variances + _ERROR_FLOOR * mean) ** 2
    weights = weights / weights.sum()
    light = levels - weights @ levels
    spread, by_chance = weights @ light**2, _CHANCE_RANGE**2 * mean
    # The least-squares slope, which fades out where the levels hardly differ.
    gain = max(float((weights * light) @ variances * spread / (spread**2 + by_chance**2)), 0.0)
    return gain, float(weights @ variances + gain * light[0])


def fit_curve(levels: np.ndarray, variances: np.ndarray, shares: np.ndarray) -> Curve:
    """Through the bins, and beyond them along the line of shot and read noise."""
    gain = fit_line(levels, variances, shares)[0]
    least = max(FEWEST_PHOTONS * gain**2, _LEAST_SHARE * float(np.average(variances, None, shares)))
    variances = np.maximum(variances, min(least, variances.max()))
    knots = dict(zip(levels.tolist(), variances.tolist(), strict=True))
    reach = FARTHEST * max(levels[-1] - levels[0], np.sqrt(variances[-1]), 1e-6 * abs(levels[-1]))
    if gain > 0:
        darkest = min(max(_DARKEST_SHARE * variances[0], least), variances[0])
        below = min((variances[0] - darkest) / gain, reach)  # A gain may be all but zero.
        knots.setdefault(levels[0] - below, variances[0] - gain * below)
    knots[levels[-1] + reach] = variances[-1] + gain * reach
    return tuple(sorted((float(level), float(value)) for level, value in knots.items()))


def variance_at(curve: Curve, levels: np.ndarray | float) -> np.ndarray:
    return np.interp(levels, *np.transpose(curve))
