"""Where two aligned exposures of equal brightness differ by more than their noise.

Values called tuned were set on the simulations of benchmarks/checks.py.
"""

from typing import NamedTuple

import numpy as np

from napari_hush.data import TINY, average, fit_line, known, mean3x3, quarters

CHANGE_REACH = 32
"""No pixel further away than this affects whether a pixel counts as changed."""
_SIGNIFICANCE = 5.5
"""In deviations. Gaussian noise passes it in one block of 26 million."""
_MEDIAN_OF_SQUARED_NORMAL = 0.455

# Fitting the noise line by reweighted least squares.
_FITTED_BLOCKS, _FIT_ROUNDS = 20000, 3
"""Plenty for a line, and they bound the time."""
_OUTLIER_DEVIATIONS = 5
"""Larger differences are change, not noise, and are clipped so that they cannot tilt the line."""
_LEAST_EXPECTED = 0.2
"""Of the mean variance. It limits the weight of dark blocks, where the line may reach zero."""
_LEAST_VARIANCE = 0.05
"""Of the mean variance. Without it, one photon in an empty area would count as change."""

# A block's weight in the share that changed is its squared contrast, in noise variances.
_BACKGROUND_POWER = 9
"""Three deviations. Up to here a block is background."""
_WEIGHT_RANGE = 0.2, 36
"""Tuned: background counts a little, and no bright object counts for everything."""
_NOTABLE_EXCESS, _EXCESS_BY_CHANCE = 0.1, 12
"""Tuned: a faint difference exceeds noise by the first, plus the second over sqrt(blocks)."""


class NoiseLine(NamedTuple):
    """The variance of a block's difference against its level."""

    slope: float
    intercept: float
    least: float


class Difference:
    """Of two planes, on blocks of 2 x 2 pixels."""

    def __init__(self, first: np.ndarray, other: np.ndarray) -> None:
        self._level = quarters(first + other)[0]
        self._is_known = ~np.isnan(self._level)
        self._mean, contrast = (known(part) for part in quarters(first - other))
        self._noise = contrast**2

    def noise_line(self) -> NoiseLine:
        stride = self._level.size // _FITTED_BLOCKS | 1
        level, noise = (
            part[self._is_known][::stride].astype(float) for part in (self._level, self._noise)
        )
        expected = np.full_like(noise, noise.mean() + TINY)
        for _ in range(_FIT_ROUNDS):
            weights = (expected.mean() / expected) ** 2
            clipped = np.minimum(noise, _OUTLIER_DEVIATIONS**2 * expected)
            slope, intercept = fit_line(level, clipped, weights)
            expected = np.maximum(slope * level + intercept, _LEAST_EXPECTED * noise.mean() + TINY)
        return NoiseLine(slope, intercept, _LEAST_VARIANCE * float(noise.mean()) + TINY)

    def changes(
        self, line: NoiseLine, inflation: tuple[float, ...], measure: bool = False
    ) -> tuple[np.ndarray, tuple[float, ...]]:
        """The blocks that changed, seen over 2, 6 or 18 pixels; and the inflation of each scale.

        The inflation is how many times more the difference varies than independent noise would.
        With `measure`, the `inflation` given is only an upper limit for the one that is measured.
        """
        nearby = np.maximum(mean3x3(mean3x3(self._noise), 3), line.least)
        variance = np.maximum(known(line.slope * self._level + line.intercept), nearby)
        changed, used = np.zeros(variance.shape, bool), []
        for scale, factor in enumerate(inflation):
            mean, mean_variance = np.where(changed, 0, self._mean), variance
            for step in (1, 3)[:scale]:
                mean, mean_variance = mean3x3(mean, step), mean3x3(mean_variance, step) / 9
            z_squared = mean**2 / mean_variance
            if measure:
                seen = z_squared[self._noise > 0][::5]
                typical = np.median(seen) / _MEDIAN_OF_SQUARED_NORMAL if seen.size else 1
                factor = float(np.clip(typical, 1, factor))
            used.append(factor)
            if (clear := z_squared > _SIGNIFICANCE**2 * factor).any():
                # Two blocks around a change go with it. `ndimage` dilates more slowly.
                changed |= mean3x3(mean3x3(clear.astype(np.float32))) > 0
        return changed, tuple(used)

    def shares(self, changed: np.ndarray, inflation: float) -> tuple[float, float]:
        """How much of the specimen is in `changed`, and how much of the rest differs faintly."""
        level = known(self._level - np.median(self._level[self._is_known][::13]))
        noise = float(self._noise[self._is_known].mean()) * inflation / 9 + TINY
        specimen, difference = mean3x3(level) ** 2 / noise, mean3x3(self._mean) ** 2 / noise
        # Empty background never changes, so by area a sparse specimen would always seem still.
        weights = np.clip(specimen - _BACKGROUND_POWER, *_WEIGHT_RANGE)
        share = float(weights[changed].sum() / weights.sum())
        # For unrelated scenes the difference has as much power as the sum, which gives 1.
        rest = self._is_known & ~changed
        excess = float(average(difference[rest])) - 1
        if excess < _NOTABLE_EXCESS + _EXCESS_BY_CHANCE / np.sqrt(rest.sum() + 1):
            return share, 0.0
        return share, excess / max(float(specimen[rest].mean()) - 1, excess)
