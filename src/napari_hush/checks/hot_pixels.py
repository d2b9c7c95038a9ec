"""Sensor pixels that are too bright, where they can be told from one-pixel spots of specimen.

Values called tuned were set on the simulations of benchmarks/checks.py.
"""

import math
from functools import cached_property
from itertools import compress

import numpy as np
import torch

from napari_hush.align import match_all, mend
from napari_hush.checks.survey import Survey
from napari_hush.corrections import HotPixels
from napari_hush.data import TINY, Finding, Plan, average, binned, read_stack, window
from napari_hush.noise import NoiseMeasurement, PiecewiseLinear, Spikes

# Limits on the search, which bound its time.
_MOST_PLANES = 8
_MOST_CANDIDATES = 5000
_PLANE_BUDGETS, _TOTAL_BUDGETS = 20, 24
"""Pixels of one plane and of all, in the survey's budgets. The first is 2,289 px a side."""
_DRIFT_SIDE, _DRIFT_PLANES = 256, 4

# Heights above the neighbours, in noise deviations.
_LOWEST, _LOWEST_IN_ALL = 4.0, 1.8
"""Noise makes few candidates this high: in one plane, and in the mean of `_MOST_PLANES`."""
_CLEAR, _CLEAR_OF_GROUND = 6.0, 7.8
"""Tuned: a spike is reported from here on, in the noise halfway up it and in that at its foot."""
_STUCK = 8.0
"""Tuned: lower pixels may share the highest value by chance, in coarse whole numbers."""
_EXTREME = 25.0
"""Tuned: from here on a spike may be removed for its height alone."""

# A spike has no optical blur: its shoulders, the four pixels beside it, are no higher than the
# ring around them.
_SHOULDER_SHARE = 0.005
"""Of a spike's height. A bead a quarter of a pixel wide puts 2% on each pixel beside it."""
_UNEVEN_DEVIATIONS, _MOST_UNEVEN = 2, 0.05
"""Tuned: the specimen below may add so many noise deviations, up to that share of the height."""
_SHOULDER_DEVIATIONS = 1.8
"""The noise of shoulders minus ring is 0.6 of a pixel's, so this is three standard errors."""
_FEWEST_PHOTONS = 9
"""A few photons in the dark also have no blur, but are no hot pixel."""
_LEAST_PRESENCE = 0.3
"""Of its mean height. A hot pixel is in nearly every plane, unlike a spot that moves or blinks."""
_MOSTLY_LONE = 0.5
"""Where most spikes have a blur, the few without are spots too, and are not reported."""

# Signs that a spike is the sensor's.
_CERTAIN_DRIFT = 3.0
"""In standard errors. It is stricter than for alignment, because a real spot would be erased."""
_QUIET = 0.25
"""Of the variance that light of its brightness has: half the deviation."""
_CHANCE_OF_ONE, _CHANCE_OF_ALL = 1e-3, 1e-4
"""How rarely light may be that quiet. The test of all spikes erases more, so it is stricter."""
_FEWEST_PLANES_FOR_ONE = 4
"""In fewer planes of whole numbers, one pixel has equal values too often by chance."""
_CLEAR_RISE = 1.5
"""Noise is extrapolated beyond the measured levels only if its variance rises by this factor."""
_FEWEST_STUCK = 3
"""Two pixels may have the highest value by chance."""
_STUCK_SHARE = 0.6
"""Of the pixels near the highest value. If many others come near it, it is saturation."""
_TIMES_THE_REST = 3
"""An extreme spike is so many times as high as all else, so it is no part of the specimen."""
_FEW_EXTREME, _EXTREME_SHARE = 3, 1e-4
"""More extreme spikes than so many, plus this share of the pixels, are taken for beads."""
_IGNORED_BRIGHTEST = 4
"""Hot pixels that touch are not found as spikes, so a few of the rest may be hot too."""
_SPECIMEN_QUANTILE, _SPECIMEN_CONTRAST = 0.995, 1.5
"""Tuned: below that quantile, a specimen makes blocks differ by so many noise deviations."""


def check_hot_pixels(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    noise = survey.noise
    assert noise is not None
    planes, origin, shape = _spread_planes(survey, plan)
    spikes = _Spikes(planes, noise)
    if not spikes.is_lone.any():
        return plan, []
    is_hot = spikes.lack_shot_noise() | spikes.are_stuck() | spikes.are_extreme()
    places = list(map(tuple, (np.stack(spikes.at, 1) + origin).tolist()))
    if (known := survey.precedent) and known.sensor == shape:
        # A spike where the training data had a hot pixel is that pixel again.
        is_hot |= np.array(list(map(set(known.hot_pixels).__contains__, places)))
    if len(planes) > 1 and not is_hot[spikes.is_lone].all():
        is_hot |= _scene_changes(spikes.removed(planes), plan)
    is_hot &= spikes.is_lone
    is_mostly_lone = np.sum(spikes.is_clear & spikes.is_lone) > _MOSTLY_LONE * spikes.is_clear.sum()
    kept = int(np.sum(spikes.is_clear & spikes.is_lone & ~is_hot)) * int(is_mostly_lone)
    kept_message = (
        f"{kept} lone {'pixel is' if kept == 1 else 'pixels are'} very bright with no optical "
        "blur, but could be specimen, and so kept. To tell, take a dark frame or move the stage: "
        "hot pixels stay where they are."
    )
    if not is_hot.any():
        return plan, [Finding("hot-pixels", kept_message)] if kept else []
    remark = f"Another {kept_message}" if kept else "Bright pixels that could be specimen are kept."
    if (searched := planes.shape[1:]) != shape:
        remark += " Only the middle {} x {} px were searched; any beyond remain.".format(*searched)
    return plan.with_correction(
        HotPixels(tuple(sorted(compress(places, is_hot))), shape, remark)
    ), []


class _Spikes:
    """Pixels that stand clear above their neighbours in the mean of some planes."""

    def __init__(self, planes: np.ndarray, noise: NoiseMeasurement) -> None:
        self._mean, self._noise = average(planes, 0), noise
        self._mean[np.isnan(planes).all(0)] = noise.levels[0]
        variance = PiecewiseLinear(noise.upper.curve)
        lowest = _LOWEST_IN_ALL if len(planes) == _MOST_PLANES else _LOWEST
        found = Spikes.find(
            torch.from_numpy(self._mean[None]).float(), variance, lowest, _MOST_CANDIDATES
        )
        place = [it[found.value > found.brightest_beside] for it in found.at[1:]]
        self.at = place[0].numpy(), place[1].numpy()
        spikes = Spikes.of(torch.from_numpy(planes), (torch.arange(len(planes))[:, None], *place))
        # Each (plane, spike).
        self._values, self._shoulders, ground = (
            it.double().numpy() for it in (spikes.value, spikes.beside, spikes.ground)
        )
        heights = self._values - self._shoulders
        self._height = heights.mean(0)
        self._deviation = np.sqrt(noise.upper.variance(ground.mean(0)))
        uneven = np.minimum(
            _MOST_UNEVEN * self._height,
            _SHOULDER_SHARE * self._height + _UNEVEN_DEVIATIONS * self._deviation,
        )
        tolerance = uneven + _SHOULDER_DEVIATIONS * self._deviation / math.sqrt(len(planes))
        has_no_shoulders = (self._shoulders - ground).mean(0) < tolerance
        # One photon adds at most variance / mean, which gives the least photons in a height.
        above_black = noise.levels.mean() - np.fmin.reduce(planes[0], None, initial=noise.levels[0])
        is_high = self._height * above_black > _FEWEST_PHOTONS * noise.variances.mean()
        is_in_all = np.sort(heights, 0)[len(planes) // 6] > _LEAST_PRESENCE * self._height
        self.is_lone = is_high & has_no_shoulders & is_in_all
        """Without optical blur, and there in every plane."""
        # Shot noise has a long upper tail, so the height is judged by the noise halfway up.
        halfway = noise.upper.variance(self._shoulders.mean(0) + self._height / 2) / min(
            len(planes), 2
        )
        least = np.maximum(_CLEAR * np.sqrt(halfway), _CLEAR_OF_GROUND * self._deviation)
        self.is_clear = self._height > least

    def removed(self, planes: np.ndarray) -> np.ndarray:
        planes = planes.copy()
        planes[:, *self.at] = self._shoulders
        return planes

    def lack_shot_noise(self) -> np.ndarray:
        """Which spikes vary less between exposures than light of their brightness would."""
        noise, freedom = self._noise, len(self._values) - 1
        if not freedom or not self._has_specimen:
            return np.zeros_like(self.is_lone)
        is_rising = noise.variance(noise.levels[-1]) > _CLEAR_RISE * noise.variance(noise.levels[0])
        level = np.minimum(self._values.mean(0), np.inf if is_rising else noise.levels[-1])
        ratio = np.minimum(self._values.var(0, ddof=1) / (noise.variance(level) + TINY), 1)
        has_enough_planes = len(self._values) >= _FEWEST_PLANES_FOR_ONE
        is_quiet = (_chernoff_bound(ratio, freedom) < _CHANCE_OF_ONE) & has_enough_planes
        # Where one spike proves nothing, all of them together may.
        pooled, pooled_freedom = ratio[self.is_lone].mean(), freedom * self.is_lone.sum()
        all_are_quiet = pooled < _QUIET and _chernoff_bound(pooled, pooled_freedom) < _CHANCE_OF_ALL
        return (ratio < _QUIET) & (is_quiet | all_are_quiet)

    def are_stuck(self) -> np.ndarray:
        """Which spikes have exactly the highest value, if several do and little else is near it."""
        top = self._mean.max()
        deviation = math.sqrt(self._noise.variance(top))
        at_top = (self._height > _STUCK * self._deviation) & (self._values == top).all(0)
        near_top = np.sum(self._mean > top - deviation)
        return at_top & (at_top.sum() >= max(_FEWEST_STUCK, _STUCK_SHARE * near_top))

    def are_extreme(self) -> np.ndarray:
        """Which spikes are far higher than anything else, if there are only a few."""
        is_extreme = self._height > _EXTREME * self._deviation
        is_rare = is_extreme.sum() <= _FEW_EXTREME + _EXTREME_SHARE * self._mean.size
        if not is_extreme.any() or not is_rare:
            return np.zeros_like(is_extreme)
        rest = np.delete(self._mean, np.ravel_multi_index(self.at, self._mean.shape)[is_extreme])
        rank = -1 - _IGNORED_BRIGHTEST
        span = np.partition(rest, rank)[rank] - rest.min()
        return is_extreme & (self._height > _TIMES_THE_REST * span)

    @cached_property
    def _has_specimen(self) -> bool:
        rest = self._mean.copy()
        rest[self.at] = self._shoulders.mean(0)
        rest = rest.clip(None, np.quantile(rest[::3, ::3], _SPECIMEN_QUANTILE))
        deviation = np.sqrt(self._noise.variance(rest.mean()))
        return bool(np.ptp(binned(rest, 8)) > _SPECIMEN_CONTRAST * deviation)


def _chernoff_bound(ratio: np.ndarray, freedom: int) -> np.ndarray:
    """An upper bound on the chance that a sample variance is only `ratio` of the true one."""
    return (ratio * np.exp(1 - ratio)) ** (freedom / 2)


def _spread_planes(
    survey: Survey, plan: Plan
) -> tuple[np.ndarray, tuple[int, int], tuple[int, int]]:
    """Planes from all over the data that are the size of the first; their origin; that size."""
    shapes = [tuple(map(image.size, image.plane_axes)) for image in survey.images]
    height, width = shapes[0]
    images = [it for it, shape in zip(survey.images, shapes, strict=True) if shape == shapes[0]]
    side = math.isqrt(_PLANE_BUDGETS * survey.budget)
    rows, columns = window(height // 2, side, height), window(width // 2, side, width)
    area = (rows.stop - rows.start) * (columns.stop - columns.start)
    ends = np.cumsum([math.prod(it.shape) // (it.size("C") * height * width) for it in images])
    count = min(ends[-1], _MOST_PLANES, max(_TOTAL_BUDGETS * survey.budget // area, 2))
    planes = []
    for at in np.linspace(0, ends[-1] - 1, count).round().astype(int):
        index = np.searchsorted(ends, at, side="right")
        image = images[index]
        axes = [axis for axis in image.axes if axis not in image.plane_axes + "C"]
        position = np.unravel_index(ends[index] - 1 - at, [image.size(axis) for axis in axes])
        region: dict[str, int | slice] = dict(zip(axes, map(int, position), strict=True))
        region |= {image.plane_axes[0]: rows, image.plane_axes[1]: columns, "C": survey.channel}
        planes.append(mend(read_stack(image, 0, region, None, None), plan).pixels[0, 0])
    # In copies of one plane, every peak of the noise would seem to last.
    distinct = list({it.tobytes(): it for it in planes}.values())
    return np.stack(distinct), (rows.start, columns.start), (height, width)


def _scene_changes(planes: np.ndarray, plan: Plan) -> bool:
    """Whether the specimen drifts or changes. Spikes that stay are then the sensor's."""
    rows, columns = (window(size // 2, _DRIFT_SIDE, size) for size in planes.shape[1:])
    stride = math.ceil(len(planes) / _DRIFT_PLANES)
    matches = match_all(planes[::stride, rows, columns], plan.hole, _CERTAIN_DRIFT)
    return any(any(it.shift) or not (it.is_usable or it.is_duplicate) for it in matches)
