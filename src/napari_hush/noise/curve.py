"""One curve of variance against brightness through the bins that were measured."""

import numpy as np

from napari_hush.data import Curve
from napari_hush.noise.floor import Floor
from napari_hush.noise.spectra import Spectra

_FARTHEST = 100
"""A line is followed for this many times the measured range beyond it, to the brightest spots."""
_FEWEST_PHOTONS = 0.02
"""Even darkness is given the noise of this many photons, as it was in pretraining."""


def fit_curve(spectra: Spectra, floor: Floor) -> Curve:
    """A straight line as for shot and read noise, bent where a bin clearly lies off it.

    Where the specimen hides the floor, the variance stays at that of the nearest clear bin.
    """
    levels, errors = spectra.levels, spectra.standard_errors
    used = floor.is_clear if floor.is_clear.any() else np.ones_like(floor.is_clear)
    scale = float(np.average(floor.variances[used], weights=spectra.shares[used]))
    slope, intercept = _line(levels[used], floor.variances[used], errors[used], scale)

    least = max(_FEWEST_PHOTONS * slope**2, 1e-3 * scale)
    least = min(least, float(floor.variances[used].max()))
    line = np.maximum(slope * levels.clip(*levels[used][[0, -1]]) + intercept, least)
    misfit = np.log(np.maximum(floor.variances, least) / line)
    # Specimen only ever adds power. So a bin lifts the line only if its spectrum is flat.
    is_believed = used & ((misfit < 0) | (floor.variances > 0.9 * floor.bounds))
    variances = line * np.exp(is_believed * misfit**3 / (misfit**2 + (3 * errors + 0.1) ** 2))
    variances = np.minimum(variances, 1.5 * np.maximum(floor.bounds, least))

    knots = dict(zip(levels.tolist(), variances.tolist(), strict=True))
    if slope > 0 and used[0]:
        darkest = max(0.5 * variances[0], least)
        knots.setdefault(levels[0] - max(variances[0] - darkest, 0) / slope, darkest)
    if slope > 0 and floor.is_clear[-1]:
        reach = _FARTHEST * (levels[-1] - levels[0])
        knots[levels[-1] + reach] = variances[-1] + slope * reach
    if len(knots) == 1:
        knots[levels[0] + 1 + abs(levels[0])] = variances[0]
    return tuple(sorted((float(level), float(value)) for level, value in knots.items()))


def _line(
    levels: np.ndarray, variances: np.ndarray, errors: np.ndarray, scale: float
) -> tuple[float, float]:
    """By relative errors, with little weight on bins that lie far above it."""
    if len(levels) < 2 or np.ptp(levels) == 0:
        return 0.0, scale
    expected, centred = variances, levels - levels.mean()
    for _ in range(4):
        spread = (errors + 0.05) * (expected + 0.1 * scale)
        above = np.maximum(variances - expected, 0) / spread
        slope, middle = np.polyfit(centred, variances, 1, w=1 / spread / np.hypot(1, above / 2))
        expected = np.maximum(slope * centred + middle, 0)
    return float(slope), float(middle - slope * levels.mean())


def variance_at(curve: Curve, levels: np.ndarray | float) -> np.ndarray:
    return np.interp(levels, *np.transpose(curve))
