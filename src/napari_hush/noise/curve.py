"""One curve of variance against brightness through the bins that were measured."""

import numpy as np

from napari_hush.data import Curve
from napari_hush.noise.floor import Floor
from napari_hush.noise.spectra import Spectra

FARTHEST = 100
"""A line is followed for this many times the measured range beyond it, to the brightest spots."""
FEWEST_PHOTONS = 0.02
"""Even darkness is given the noise of this many photons, as it was in pretraining."""
_LEAST_SHARE = 1e-3
"""Of the mean variance. No level gets less, since the network divides by the deviation."""
_DARKEST_SHARE = 0.5
"""Below the darkest bin the line is followed down to this share of it. Read noise may stop it."""
_MOST_OVER_BOUND = 1.5
"""Times a bin's upper bound. The line may exceed that, since the bound is itself uncertain."""

# Bending the line towards single bins.
_BEND_ERRORS, _BEND_MISFIT = 3, 0.1
"""The line goes halfway to a bin that is off by so many standard errors, plus this share."""

# Fitting the line.
_REWEIGHTINGS = 4
"""The weights depend on the fit, so it is repeated. A line through eight bins settles quickly."""
_SYSTEMATIC_ERROR = 0.05
"""Added to each bin's relative error, so that a large bin cannot decide alone."""
ERROR_FLOOR = 0.1
"""Of the mean variance. Errors are relative, so a nearly noise-free bin would outweigh the rest."""
_OUTLIER = 2
"""In standard errors. A bin further above the line probably holds specimen, and loses weight."""


def fit_curve(spectra: Spectra, floor: Floor) -> Curve:
    """A straight line as for shot and read noise, bent where a bin clearly lies off it.

    Where the specimen hides the floor, the variance stays at that of the nearest clear bin.
    """
    levels, errors = spectra.levels, spectra.standard_errors
    used = floor.is_clear if floor.is_clear.any() else np.ones_like(floor.is_clear)
    scale = float(np.average(floor.variances[used], weights=spectra.shares[used]))
    slope, intercept = _line(levels[used], floor.variances[used], errors[used], scale)

    least = max(FEWEST_PHOTONS * slope**2, _LEAST_SHARE * scale)
    least = min(least, float(floor.variances[used].max()))
    line = np.maximum(slope * levels.clip(*levels[used][[0, -1]]) + intercept, least)
    misfit = np.log(np.maximum(floor.variances, least) / line)
    # Specimen only ever adds power. So a bin lifts the line only if its spectrum is flat.
    is_believed = used & ((misfit < 0) | floor.is_flat)
    tolerance = _BEND_ERRORS * errors + _BEND_MISFIT
    variances = line * np.exp(is_believed * misfit**3 / (misfit**2 + tolerance**2))
    variances = np.minimum(variances, _MOST_OVER_BOUND * np.maximum(floor.bounds, least))

    knots = dict(zip(levels.tolist(), variances.tolist(), strict=True))
    if slope > 0 and used[0]:
        darkest = max(_DARKEST_SHARE * variances[0], least)
        knots.setdefault(levels[0] - max(variances[0] - darkest, 0) / slope, darkest)
    if slope > 0 and floor.is_clear[-1]:
        reach = FARTHEST * (levels[-1] - levels[0])
        knots[levels[-1] + reach] = variances[-1] + slope * reach
    if len(knots) == 1:
        knots[levels[0] + 1 + abs(levels[0])] = variances[0]
    return tuple(sorted((float(level), float(value)) for level, value in knots.items()))


def _line(
    levels: np.ndarray, variances: np.ndarray, errors: np.ndarray, scale: float
) -> tuple[float, float]:
    """Slope and intercept, by relative errors. Bins that lie far above the line count little."""
    if len(levels) < 2 or np.ptp(levels) == 0:
        return 0.0, scale
    expected, centred = variances, levels - levels.mean()
    for _ in range(_REWEIGHTINGS):
        spread = (errors + _SYSTEMATIC_ERROR) * (expected + ERROR_FLOOR * scale)
        above = np.maximum(variances - expected, 0) / spread
        weights = 1 / spread / np.hypot(1, above / _OUTLIER)
        slope, middle = np.polyfit(centred, variances, 1, w=weights)
        expected = np.maximum(slope * centred + middle, 0)
    return float(slope), float(middle - slope * levels.mean())


def variance_at(curve: Curve, levels: np.ndarray | float) -> np.ndarray:
    return np.interp(levels, *np.transpose(curve))
