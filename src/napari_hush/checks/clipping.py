"""Values cut off at either end of the detector's range, which shifts the mean of their noise."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import torch

from napari_hush.checks.report import Finding, NoiseMeasurement
from napari_hush.checks.survey import Survey
from napari_hush.data.arrays import known, mean3x3
from napari_hush.data.plan import Plan

_NOTABLE_BIAS = 0.004
"""Mean squared bias, in noise variances."""
_NOTABLE_SATURATION = 0.0009
_NOTABLE_ZEROS = 0.01
_MISSING_PIXELS = 4.5
_STRAYS = 1e-4
"""This share of the pixels may lie beyond a limit: they were edited, or are faulty."""
_PILE_OVER_STRAYS = 100
"""No tail of noise falls by this factor from one grey level to the next."""

Table = list[tuple[float, float]]


def check_clipping(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    noise = survey.noise
    assert noise is not None
    values, findings = _without_strays(survey.finite), []
    floor = pile(values)
    ceiling = float(values.max()) if pile(-values) is not None or _ends_abruptly(values) else None
    lower: Table = []
    upper: Table = []
    if floor is not None:
        share = float(np.mean(values == floor))
        seen = f"{share:.0%} of the pixels examined are cut off at {floor:g}"
        fits = (_clipped_read_noise(dark, survey, noise, floor) for dark in _darkest(survey, floor))
        if read_noise := next(filter(None, fits), 0):
            lower = _if_notable(_floor_table(floor, read_noise, noise.gain), survey)
        if lower:
            message = f"{seen}, which makes the background look too bright. That is corrected."
            findings.append(Finding("clipping", message))
        elif share > _NOTABLE_ZEROS and _reaches_down_to(survey, floor):
            message = (
                f"{seen}. What was lost cannot be told, so the result keeps the recorded "
                "brightness. If you can, raise the detector's offset."
            )
            findings.append(Finding("clipping", message))
    if ceiling is not None:
        share = float(np.mean(values == ceiling))
        upper = _if_notable(_ceiling_table(ceiling, noise), survey)
        upper = [pair for pair in upper if not lower or pair[0] > lower[-1][0]]
        if upper or share > _NOTABLE_SATURATION:
            remedy = " Nearly saturated areas, which look too dark, are corrected." * bool(upper)
            message = (
                f"{share:.1%} of the pixels examined are saturated at {ceiling:g}. Their true "
                f"brightness is lost, and the result stays at that limit.{remedy}"
            )
            findings.append(Finding("clipping", message))
    return replace(plan, floor=floor, ceiling=ceiling, unclipping=(*lower, *upper)), findings


def _without_strays(values: np.ndarray) -> np.ndarray:
    """A few pixels beyond a pile do not show that the detector goes there."""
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
    return (
        float(lowest)
        if count > max(next_count + 3 * next_count**0.5 + 5, 1e-4 * len(values))
        else None
    )


def _ends_abruptly(values: np.ndarray) -> bool:
    """Whether the way the highest values thin out calls for several pixels above them."""
    if len(counts := np.unique(values, return_counts=True)[1]) < 3:
        return False
    before, last = counts[-2:] / counts[-3:-1]
    return bool(counts[-1] * min(last * min(last / before, 1), 1) > _MISSING_PIXELS)


def _reaches_down_to(survey: Survey, floor: float) -> bool:
    """Photons leave a gap above zero; noise that was cut off does not."""
    planes = [np.maximum(split.pixels - floor, 0) for split in survey.splits]
    above = np.concatenate([it[..., 1:-1][it[..., :-2] + it[..., 2:] == 0] for it in planes])
    if np.sum(above > 0) <= 30:
        above = np.concatenate([it[..., 1:][it[..., :-1] == 0] for it in planes])
    if len(above := above[above > 0]) <= 30:
        return False
    # Whole numbers can hide the gap. But between zeros, two photons are far rarer than one.
    ones, twos, *_ = *np.unique(above, return_counts=True)[1], 0
    is_broad = 0.5 * ones + 2.5 * np.sqrt(twos) < twos < ones + 2.5 * np.sqrt(twos)
    return bool(is_broad or np.mean(above < 0.3 * np.median(above)) > 0.06)


def _darkest(survey: Survey, floor: float) -> Iterator[np.ndarray]:
    """Values above the floor in ever darker regions, leaving out those that are blank."""
    planes = [known(split.pixels - floor).clip(0) for split in survey.splits]
    values = np.concatenate([part.ravel() for part in planes]).astype(float)
    local = np.concatenate([mean3x3(mean3x3(part), 3).ravel() for part in planes])
    for limit in np.quantile(local[local > 0][::7], [0.4, 0.15]):
        yield values[(local > 0) & (local <= limit)]


def _clipped_read_noise(
    dark: np.ndarray, survey: Survey, noise: NoiseMeasurement, floor: float
) -> float:
    """Its deviation, if `dark` is a Gaussian cut off at zero; else zero."""
    above = dark[dark > 0]
    if len(above) < 1500 or not 0.35 < (share := len(above) / len(dark)) < 0.99:
        return 0.0
    # Rounding moves the cut half a step up.
    step, normal = np.diff(np.unique(above)[:2]).min(initial=np.inf), NormalDist()
    if step > above.mean():
        return 0.0
    above, margin = above - step / 2, normal.inv_cdf(share)
    deviation = above.mean() * share / _mean_above_zero(np.array(margin))
    # The share of values below each of some heights, seen and expected.
    heights = np.ceil(deviation * np.array([0.15, 0.3, 0.6, 1, 1.5, 2]) / step) * step
    seen = (above[:, None] < heights).mean(0)
    fitted = np.array([normal.cdf(at / deviation - margin) - 1 for at in heights]) / share + 1
    leeway = (0.06 + 3 / np.sqrt(len(above))) * np.sqrt(fitted * (1 - fitted))
    is_gaussian = step < 0.6 * deviation and (np.abs(seen - fitted) < leeway).all()
    if not is_gaussian or _could_be_photons(survey, floor, deviation):
        return 0.0
    light = max(margin * deviation + step / 2, 0)
    return float(max(deviation**2 - noise.gain * light, 0) ** 0.5)


def _could_be_photons(survey: Survey, floor: float, deviation: float) -> bool:
    """With photons alone, variance is the same multiple of the mean at every level."""
    level, variance = survey.pooled("signal") - floor, survey.pooled("variance")
    bins = np.digitize(level, deviation * np.array([0.9, 3, 8]))
    counts = np.bincount(bins)
    full = counts >= 200
    levels, variances = (np.bincount(bins, it)[full] / counts[full] for it in (level, variance))
    ratios = variances / levels
    return bool(levels[-1] < 2 * levels[0] or ratios.max() < 1.2 * ratios.min())


def _floor_table(floor: float, read_noise: float, gain: float) -> Table:
    """The mean of clipped photon and read noise, from no light until clipping stops."""
    gain = max(gain, 0.1 * read_noise)
    light = np.linspace(0, 4 * read_noise + 4 * gain, 17)
    photons = np.arange(120)
    steps = np.where(photons > 0, light[:, None] / gain / np.maximum(photons, 1), 1)
    chances = steps.cumprod(1) * np.exp(-light / gain)[:, None]
    means = chances @ (read_noise * _mean_above_zero(photons * gain / read_noise))
    means[-1] = light[-1]
    return [(floor, floor), *zip((floor + means).tolist(), (floor + light).tolist(), strict=True)]


def _ceiling_table(ceiling: float, noise: NoiseMeasurement) -> Table:
    deviation = float(noise.variance(ceiling)) ** 0.5
    # A few photons that already saturate are far from Gaussian.
    if deviation < 1e-4 * abs(ceiling) or deviation < 4 * noise.gain:
        return []
    margin = np.linspace(3.5, 0, 15)
    means, light = ceiling - deviation * _mean_above_zero(margin), ceiling - deviation * margin
    return [*zip(means.tolist(), light.tolist(), strict=True), (ceiling, ceiling)]


def _mean_above_zero(mean: np.ndarray) -> np.ndarray:
    """Of a Gaussian of unit variance whose negative values are set to zero."""
    below = torch.special.ndtr(torch.from_numpy(mean)).numpy()
    return mean * below + np.exp(-(mean**2) / 2) / np.sqrt(2 * np.pi)


def _if_notable(table: Table, survey: Survey) -> Table:
    if not table:
        return []
    means, light = np.array(table).T
    bias = np.interp(survey.pooled("signal")[::7], means, light - means, 0, 0)
    is_notable = np.mean(bias**2) > _NOTABLE_BIAS * np.mean(survey.pooled("deviation") ** 2)
    return table if is_notable else []
