"""Where two aligned exposures of equal brightness differ by more than their noise."""

from typing import NamedTuple

import numpy as np

from napari_hush.data.arrays import TINY, average, fit_line, known, mean3x3, quarters

CHANGE_REACH = 32
"""No pixel further away than this affects whether a pixel counts as changed."""
_SIGNIFICANCE = 5.5
_MEDIAN_OF_SQUARED_NORMAL = 0.455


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
        stride = self._level.size // 20000 | 1
        level, noise = (
            part[self._is_known][::stride].astype(float) for part in (self._level, self._noise)
        )
        expected = np.full_like(noise, noise.mean() + TINY)
        for _ in range(3):
            weights = (expected.mean() / expected) ** 2
            slope, intercept = fit_line(level, np.minimum(noise, 25 * expected), weights)
            expected = np.maximum(slope * level + intercept, 0.2 * noise.mean() + TINY)
        return NoiseLine(slope, intercept, 0.05 * float(noise.mean()) + TINY)

    def changes(
        self, line: NoiseLine, inflation: tuple[float, ...], measure: bool = False
    ) -> tuple[np.ndarray, tuple[float, ...]]:
        """The blocks that changed, seen over 2, 6 or 18 pixels; and the inflation of each scale.

        With `measure`, the `inflation` given is only an upper limit for the one that is measured.
        """
        nearby = np.maximum(mean3x3(mean3x3(self._noise), 3), line.least)
        variance = np.maximum(known(line.slope * self._level + line.intercept), nearby)
        changed, used = np.zeros(variance.shape, bool), []
        for scale, factor in enumerate(inflation):
            mean, spread = np.where(changed, 0, self._mean), variance
            for step in (1, 3)[:scale]:
                mean, spread = mean3x3(mean, step), mean3x3(spread, step) / 9
            surprise = mean**2 / spread
            if measure:
                seen = surprise[self._noise > 0][::5]
                typical = np.median(seen) / _MEDIAN_OF_SQUARED_NORMAL if seen.size else 1
                factor = float(np.clip(typical, 1, factor))
            used.append(factor)
            if (clear := surprise > _SIGNIFICANCE**2 * factor).any():
                changed |= mean3x3(mean3x3(clear.astype(np.float32))) > 0
        return changed, tuple(used)

    def shares(self, changed: np.ndarray, inflation: float) -> tuple[float, float]:
        """How much of the specimen is in `changed`, and how much of the rest differs faintly."""
        level = known(self._level - np.median(self._level[self._is_known][::13]))
        noise = float(self._noise[self._is_known].mean()) * inflation / 9 + TINY
        specimen, difference = mean3x3(level) ** 2 / noise, mean3x3(self._mean) ** 2 / noise
        # Empty background never changes, so area alone would flatter a sparse, moving specimen.
        weights = np.clip(specimen - 9, 0.2, 36)
        share = float(weights[changed].sum() / weights.sum())
        # The difference of unrelated scenes holds as much beyond its noise as their sum does.
        rest = self._is_known & ~changed
        excess = float(average(difference[rest])) - 1
        if excess < 0.1 + 12 / np.sqrt(rest.sum() + 1):
            return share, 0.0
        return share, excess / max(float(specimen[rest].mean()) - 1, excess)
