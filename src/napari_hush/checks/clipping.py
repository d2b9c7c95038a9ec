"""Values cut off at either end of the detector's range, which shifts the mean of their noise.

Values called tuned were set on the simulations of benchmarks/checks.py.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from napari_hush.checks.survey import Survey
from napari_hush.corrections import Clipping, Shading
from napari_hush.data import Finding, Plan, known, mean3x3
from napari_hush.noise import NoiseMeasurement

# What is worth correcting or reporting.
_NOTABLE_BIAS = 0.004
"""Mean squared bias, in noise variances. Tuned: less costs too little to be worth a correction."""
_NOTABLE_SATURATION = 0.0009
"""Tuned: from this share on, saturated pixels are reported even if nothing is corrected."""
_NOTABLE_ZEROS = 0.01
"""Tuned: from this share on, a floor that cannot be corrected is reported."""

# Finding a limit.
_STRAYS = 1e-4
"""This share of the pixels may lie beyond a limit: they were edited, or are faulty."""
_PILE_OVER_STRAYS = 100
"""No tail of noise falls by this factor from one grey level to the next."""
_PILE_DEVIATIONS, _PILE_EXCESS = 3, 5
"""A pile exceeds the next level's count by so many Poisson deviations, and so many pixels more."""
_MISSING_PIXELS = 4.5
"""Where so many pixels are expected above the highest value, chance leaves none 1 time in 90."""

# Telling noise that was cut off at zero from pixels that caught no photon.
_FEWEST_BESIDE_ZEROS = 30
"""Fewer values beside zeros cannot show how they are distributed."""
_TWOS_PER_ONE, _TWOS_DEVIATIONS = 0.5, 2.5
"""Tuned: noise has over half as many twos as ones, within so many Poisson deviations."""
_NEAR_ZERO, _SHARE_NEAR_ZERO = 0.3, 0.06
"""Tuned: noise has over this share of its values below that fraction of their median."""
_LEVEL_EDGES = 0.9, 3, 8
"""Tuned: in read deviations, the bins in which variance is compared with level."""
_FEWEST_PER_LEVEL = 200
"""They give a bin's variance to within 10%."""
_LEAST_LEVEL_RATIO = 2
"""Over a narrower range of levels, read noise and shot noise cannot be told apart."""
_PHOTON_TOLERANCE = 1.2
"""Variance over level may differ by this factor, twice its error, and still count as constant."""

# Fitting a Gaussian to the noise above the floor.
_DARK_QUANTILES = 0.4, 0.15
"""The background is taken to be the darkest 40% of the image, or else the darkest 15%."""
_FEWEST_TO_FIT = 1500
"""Tuned: fewer values cannot show that their distribution is Gaussian."""
_SHARES_ABOVE_FLOOR = 0.35, 0.99
"""With less, too little of the Gaussian is left to fit; with more, the cut does no harm."""
_TESTED_HEIGHTS = 0.15, 0.3, 0.6, 1, 1.5, 2
"""In deviations: where the fit is tested. They crowd near zero, where photons leave their gap."""
_FIT_TOLERANCE, _FIT_DEVIATIONS = 0.06, 3
"""The misfit allowed: a tuned part for uneven background, and so many standard errors."""
_COARSEST_STEP = 0.6
"""In deviations. Coarser grey levels hide the shape of the noise."""

# The tables that undo the bias.
_LEAST_GAIN = 0.1
"""In read deviations. It keeps the table's light within the photon counts that are summed."""
_MOST_PHOTONS = 120
"""The table reaches 44 photons at most, and a count of 120 is then vanishingly rare."""
_FLOOR_REACH, _CEILING_REACH = 4, 3.5
"""In deviations, and at the floor as many photons. Further from a limit the bias is negligible."""
_FEWEST_PHOTONS_AT_CEILING = 16
"""The noise of fewer photons is far from Gaussian, so the table would be wrong."""
_LEAST_NOISE_AT_CEILING = 1e-4
"""Of the ceiling. Weaker noise leaves no bias worth undoing."""

Table = list[tuple[float, float]]
"""Pairs of a mean as recorded, and the light that gave it."""


def check_clipping(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    noise = survey.noise
    assert noise is not None
    if plan.correction(Shading):
        return plan, []  # What was divided by a map has no one limit.
    values = _without_strays(survey.finite)
    floor = pile(values)
    ceiling = float(values.max()) if pile(-values) is not None or _ends_abruptly(values) else None
    if floor is None and ceiling is None:
        return plan, []
    lower: Table = []
    upper: Table = []
    at_floor = at_ceiling = 0.0
    if floor is not None:
        share = float(np.mean(values == floor))
        fits = (_clipped_read_noise(dark, survey, noise, floor) for dark in _darkest(survey, floor))
        if read_noise := next(filter(None, fits), 0):
            lower = _if_notable(_floor_table(floor, read_noise, noise.gain), survey)
        if lower or (share > _NOTABLE_ZEROS and _reaches_down_to(survey, floor)):
            at_floor = share
    if ceiling is not None:
        share = float(np.mean(values == ceiling))
        upper = _if_notable(_ceiling_table(ceiling, noise), survey)
        upper = [pair for pair in upper if not lower or pair[0] > lower[-1][0]]
        if upper or share > _NOTABLE_SATURATION:
            at_ceiling = share
    clipping = Clipping(floor, ceiling, tuple(lower), tuple(upper), at_floor, at_ceiling)
    return plan.with_correction(clipping), []


def _without_strays(values: np.ndarray) -> np.ndarray:
    """Drop the few values that lie beyond a pile, so that they do not hide the limit."""
    few = int(_STRAYS * len(values)) + 1
    for sign in 1, -1:
        edge = np.partition(sign * values, few)[few]
        if np.sum(sign * values == edge) > _PILE_OVER_STRAYS * few:
            values = values[sign * values >= edge]
    return values


def pile(values: np.ndarray) -> float | None:
    """The lowest value, if more pixels have it than the tail of any noise would put there."""
    lowest = values.min()
    above = values[values > lowest]
    if not above.size:
        return None
    count, next_count = len(values) - len(above), np.sum(above == above.min())
    by_chance = next_count + _PILE_DEVIATIONS * next_count**0.5 + _PILE_EXCESS
    return float(lowest) if count > max(by_chance, _STRAYS * len(values)) else None


def _ends_abruptly(values: np.ndarray) -> bool:
    """Whether the histogram's tail, if continued, would put several pixels above the highest."""
    if len(counts := np.unique(values, return_counts=True)[1]) < 3:
        return False
    before, last = counts[-2:] / counts[-3:-1]
    return bool(counts[-1] * min(last * min(last / before, 1), 1) > _MISSING_PIXELS)


def _reaches_down_to(survey: Survey, floor: float) -> bool:
    """Whether values come right down to the floor, as cut-off noise does. Photons leave a gap."""
    planes = [np.maximum(it - floor, 0) for it in survey.by_shape]
    above = np.concatenate([it[..., 1:-1][it[..., :-2] + it[..., 2:] == 0] for it in planes])
    if np.sum(above > 0) <= _FEWEST_BESIDE_ZEROS:
        above = np.concatenate([it[..., 1:][it[..., :-1] == 0] for it in planes])
    if len(above := above[above > 0]) <= _FEWEST_BESIDE_ZEROS:
        return False
    # Whole numbers can hide the gap. But between zeros, two photons are far rarer than one.
    ones, twos, *_ = *np.unique(above, return_counts=True)[1], 0
    chance = _TWOS_DEVIATIONS * np.sqrt(twos)
    is_broad = _TWOS_PER_ONE * ones + chance < twos < ones + chance
    return bool(is_broad or np.mean(above < _NEAR_ZERO * np.median(above)) > _SHARE_NEAR_ZERO)


def _darkest(survey: Survey, floor: float) -> Iterator[np.ndarray]:
    """Values above the floor in ever darker regions, leaving out those that are blank."""
    planes = [known(it - floor).clip(0) for it in survey.by_shape]
    values = np.concatenate([part.ravel() for part in planes]).astype(float)
    local = np.concatenate([mean3x3(mean3x3(part), 3).ravel() for part in planes])
    for limit in np.quantile(local[local > 0][::7], _DARK_QUANTILES):
        yield values[(local > 0) & (local <= limit)]


def _clipped_read_noise(
    dark: np.ndarray, survey: Survey, noise: NoiseMeasurement, floor: float
) -> float:
    """The read noise's deviation, if `dark` is a Gaussian cut off at zero; else zero."""
    above = dark[dark > 0]
    least, most = _SHARES_ABOVE_FLOOR
    if len(above) < _FEWEST_TO_FIT or not least < (share := len(above) / len(dark)) < most:
        return 0.0
    step = np.diff(np.unique(above)[:2]).min(initial=np.inf)
    if step > above.mean():
        return 0.0
    # Rounding moves the cut half a step up. The mean lies `margin` deviations above the cut.
    above, margin = above - step / 2, ndtri(share)
    deviation = above.mean() * share / _mean_above_zero(np.array(margin))
    # The share of values below each of some heights, seen and expected.
    heights = np.ceil(deviation * np.array(_TESTED_HEIGHTS) / step) * step
    seen = (above[:, None] < heights).mean(0)
    fitted = (ndtr(heights / deviation - margin) - 1) / share + 1
    allowed = (_FIT_TOLERANCE + _FIT_DEVIATIONS / np.sqrt(len(above))) * np.sqrt(
        fitted * (1 - fitted)
    )
    is_gaussian = step < _COARSEST_STEP * deviation and (np.abs(seen - fitted) < allowed).all()
    if not is_gaussian or _could_be_photons(survey, floor, deviation):
        return 0.0
    light = max(margin * deviation + step / 2, 0)
    return float(max(deviation**2 - noise.gain * light, 0) ** 0.5)


def _could_be_photons(survey: Survey, floor: float, deviation: float) -> bool:
    """With photons alone, variance is the same multiple of the mean at every level."""
    level, variance = survey.pooled("signal") - floor, survey.pooled("variance")
    bins = np.digitize(level, deviation * np.array(_LEVEL_EDGES))
    counts = np.bincount(bins)
    full = counts >= _FEWEST_PER_LEVEL
    levels, variances = (np.bincount(bins, it)[full] / counts[full] for it in (level, variance))
    ratios = variances / levels
    is_narrow = levels[-1] < _LEAST_LEVEL_RATIO * levels[0]
    return bool(is_narrow or ratios.max() < _PHOTON_TOLERANCE * ratios.min())


def _floor_table(floor: float, read_noise: float, gain: float) -> Table:
    """The mean of clipped photon and read noise, from no light until clipping stops."""
    gain = max(gain, _LEAST_GAIN * read_noise)
    light = np.linspace(0, _FLOOR_REACH * (read_noise + gain), 17)
    photons = np.arange(_MOST_PHOTONS)
    # The Poisson probabilities, by their recurrence: importing scipy.stats is slow.
    steps = np.where(photons > 0, light[:, None] / gain / np.maximum(photons, 1), 1)
    chances = steps.cumprod(1) * np.exp(-light / gain)[:, None]
    means = chances @ (read_noise * _mean_above_zero(photons * gain / read_noise))
    means[-1] = light[-1]
    return [(floor, floor), *zip((floor + means).tolist(), (floor + light).tolist(), strict=True)]


def _ceiling_table(ceiling: float, noise: NoiseMeasurement) -> Table:
    deviation = float(noise.variance(ceiling)) ** 0.5
    is_few_photons = deviation < _FEWEST_PHOTONS_AT_CEILING**0.5 * noise.gain
    if is_few_photons or deviation < _LEAST_NOISE_AT_CEILING * abs(ceiling):
        return []
    margin = np.linspace(_CEILING_REACH, 0, 15)
    means, light = ceiling - deviation * _mean_above_zero(margin), ceiling - deviation * margin
    return [*zip(means.tolist(), light.tolist(), strict=True), (ceiling, ceiling)]


def _mean_above_zero(mean: np.ndarray) -> np.ndarray:
    """The mean of a Gaussian of unit variance, after its negative values are set to zero."""
    return mean * ndtr(mean) + np.exp(-(mean**2) / 2) / np.sqrt(2 * np.pi)


def _if_notable(table: Table, survey: Survey) -> Table:
    if not table:
        return []
    means, light = np.array(table).T
    # Means of 5 x 5 pixels tell how much of the image lies near a limit, as well as a network can.
    levels = np.concatenate(
        [mean3x3(mean3x3(it))[..., 2:-2, 2:-2].ravel() for it in survey.by_shape]
    )
    levels = levels[np.isfinite(levels)][::7]
    bias = np.interp(levels, means, light - means, 0, 0)
    is_notable = np.sum(bias**2) > _NOTABLE_BIAS * np.sum(survey.plan.noise.variance(levels))
    return table if is_notable else []
