"""The description of a channel's noise that is measured, stored and given to the networks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

Curve = tuple[tuple[float, float], ...]
"""Pairs of a rising brightness and a value. It is linear between them, and level beyond."""

LAGS = 3
"""Noise is shared this far, in pixels. Small blocks cannot tell a longer reach from specimen."""
_WHITE, _COLOURED = 0.1, 0.3
"""Root sums of squared correlations. The slight lag of a good scanner stays below the first, and
the second is that of a Gaussian blur of 0.4 px."""
_STRIPED = 0.06
"""Stripes with this share of the darkest areas' variance are plain to see."""


@dataclass(frozen=True)
class Noise:
    """In the image's units. Without a `curve`, nothing is known."""

    curve: Curve = ()
    """Variance against brightness, without the stripes."""
    correlations: tuple[tuple[float, ...], ...] = ()
    """Between pixels that lie 0 to `LAGS` rows and columns apart. Empty for white noise."""
    rows: float = 0.0
    columns: float = 0.0
    """The variances of the offsets that a whole row, or column, shares."""

    def variance(self, level: np.ndarray | float) -> np.ndarray:
        """Without the stripes."""
        return np.interp(level, *np.transpose(self.curve))

    @property
    def total(self) -> Curve:
        """Variance against brightness, with the stripes."""
        return tuple((level, it + self.rows + self.columns) for level, it in self.curve)

    @property
    def autocorrelation(self) -> np.ndarray:
        """Square, with lag 0 in the middle."""
        lags = np.abs(np.arange(-LAGS, LAGS + 1))
        if not self.correlations:
            return 1.0 * np.outer(lags == 0, lags == 0)
        return np.array(self.correlations)[np.ix_(lags, lags)]

    @cached_property
    def colour(self) -> float:
        """From 0 for white noise to 1 for noise that is clearly correlated or striped."""
        shared = np.sqrt(max(np.square(self.autocorrelation).sum() - 1, 0) / 2)
        colour = np.interp(shared, (_WHITE, _COLOURED), (0, 1))
        if self.rows or self.columns:
            share = (self.rows + self.columns) / min(it for _, it in self.total)
            colour += np.sqrt(share / _STRIPED)
        return min(float(colour), 1.0)

    @property
    def broad_power(self) -> float:
        """Over broad areas, it acts as white noise of this many times its variance."""
        return max(float(self.autocorrelation.sum()), 1.0)

    @property
    def is_white(self) -> bool:
        return self.colour == 0

    def scaled(self, factor: float) -> "Noise":
        """With `factor` times the variance."""
        curve = tuple((level, factor * it) for level, it in self.curve)
        return replace(self, curve=curve, rows=factor * self.rows, columns=factor * self.columns)
