"""Whether a movie's noise varies from place to place by more than its brightness explains."""

import numpy as np
from scipy import ndimage

from napari_hush.checks.survey import Survey
from napari_hush.corrections import Shading
from napari_hush.data import Finding, Plan, average, binned, known

_MOST_FRAMES, _MOST_PIXELS, _FEWEST_FRAMES = 16, 2**20, 2
_VALUES_IN_A_CELL, _SMALLEST_CELL = 250, 4
"""So many differences give a deviation to about 10%, and smoothing halves that."""
_INLIERS = 0.03, 0.97
_EVEN_ENOUGH = 2.3
"""The largest deviation over the smallest. The networks make up for 1.5 times either way."""


def check_shading(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    """It takes frames: in one image, a place's grain could be its specimen."""
    if not (survey.is_one_movie and survey.noise):
        return plan, []
    frames = survey.whole_frames(_MOST_FRAMES, _MOST_PIXELS, _FEWEST_FRAMES)
    cell = max(round(np.sqrt(_VALUES_IN_A_CELL / (len(frames) - 1))), _SMALLEST_CELL)
    if min(frames.shape[1:]) < 4 * cell:
        return plan, []
    # Fourth differences along both axes leave nothing of what optics pass, even where that moves.
    finest = np.diff(frames, axis=0)
    for axis in 1, 2:
        finest = ndimage.correlate1d(finest, [1, -4, 6, -4, 1], axis, mode="mirror")
    # The median ignores a few frames that dropped out or flashed.
    power = np.median(binned(known(np.square(finest)), cell), 0)
    level = binned(average(frames, 0), cell)
    is_known = power > 0
    if is_known.mean() < 0.5:
        return plan, []
    # Filtered through their neighbours, empty cells take the value of those around them.
    sums = (
        known(np.log(np.where(is_known, it, np.nan)))
        for it in (power, survey.noise.lower.variance(level))
    )
    seen, expected, weight = (ndimage.gaussian_filter(it, 0.8) for it in (*sums, 1.0 * is_known))
    ratio = (seen - expected) / 2 / weight.clip(1e-9)
    ratio = (ratio - np.median(ratio[is_known])) * (weight > 0)
    spreads = (
        np.ptp(np.quantile(it[is_known], _INLIERS)) for it in (ratio, seen / 2 / weight.clip(1e-9))
    )
    # Noise that is even in itself shows that the curve is off, and not the place.
    if min(spreads) < np.log(_EVEN_ENOUGH):
        return plan, []
    return plan.with_correction(Shading(ratio, cell, float(np.median(level[is_known])))), []
