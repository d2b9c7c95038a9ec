"""Sensor pixels that are too bright, where they can be told from one-pixel spots of specimen."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from napari_hush.align.matching import match_all
from napari_hush.align.mending import mend
from napari_hush.checks.report import Finding, NoiseMeasurement
from napari_hush.checks.survey import Survey
from napari_hush.data.arrays import TINY, average, window
from napari_hush.data.plan import Plan
from napari_hush.data.sampling import binned, read_stack

_MOST_PLANES = 8
_MOST_CANDIDATES = 5000
_LOWEST = 4.0
_CLEAR = 6.0
_EXTREME = 25.0
_CERTAIN_DRIFT = 3.0  # Stricter than for alignment, because a real spot would be erased.
_SHOULDER_SHARE = 0.005
"""Of a spike's height. A bead a quarter of a pixel wide puts 2% on each pixel beside it."""
_RING = np.abs(np.indices((5, 5)) - 2).max(0) == 2
_SHOULDERS = np.abs(np.indices((5, 5)) - 2).sum(0) == 1


def check_hot_pixels(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    noise = survey.noise
    assert noise is not None
    planes, origin, shape = _spread_planes(survey, plan)
    spikes = _Spikes(planes, noise)
    if not spikes.is_lone.any():
        return plan, []
    is_hot = spikes.lack_shot_noise() | spikes.are_stuck() | spikes.are_extreme()
    if len(planes) > 1 and not is_hot[spikes.is_lone].all():
        is_hot |= _scene_changes(spikes.removed(planes), plan)
    is_hot &= spikes.is_lone
    # Among many sharp spots that do have a blur, a few without are no cause for doubt.
    kept = int(np.sum(spikes.is_clear & ~is_hot)) * int(
        spikes.is_lone.mean() > 0.5 and not noise.is_bounded
    )
    doubt = (
        f"{kept} lone {'pixel is' if kept == 1 else 'pixels are'} very bright with no optical "
        "blur, but could be specimen, and so kept. To tell, take a dark frame or move the stage: "
        "hot pixels stay where they are."
    )
    if not is_hot.any():
        return plan, [Finding("hot-pixels", doubt)] if kept else []
    found = np.stack(spikes.at, 1)[is_hot] + origin
    message = (
        f"{len(found)} {'pixel' if len(found) == 1 else 'pixels'} of the sensor "
        f"{'is' if len(found) == 1 else 'are'} hot: far too bright, with no optical blur. They "
        "are filled in from their surroundings. "
    ) + (f"Another {doubt}" if kept else "Bright pixels that could be specimen are kept.")
    if (searched := planes.shape[1:]) != shape:
        message += " Only the middle {} x {} px were searched; any beyond remain.".format(*searched)
    hot_pixels = tuple(sorted((row, column) for row, column in found.tolist()))
    return replace(plan, plane_shape=shape, hot_pixels=hot_pixels), [Finding("hot-pixels", message)]


class _Spikes:
    """Pixels that stand clear above their neighbours in the mean of some planes."""

    def __init__(self, planes: np.ndarray, noise: NoiseMeasurement) -> None:
        self._mean, self._noise = average(planes, 0), noise
        self._mean[np.isnan(planes).all(0)] = noise.levels[0]
        self.at = _peaks(self._mean, noise)
        down, across = (
            _mirrored(at[:, None] + np.arange(-2, 3), size)
            for at, size in zip(self.at, self._mean.shape, strict=True)
        )
        around = planes[:, down[:, :, None], across[:, None, :]].astype(float)
        around = np.where(np.isnan(around), average(around, (2, 3))[..., None, None], around)
        # Each (plane, spike).
        self._values, self._shoulders = around[..., 2, 2], around[..., _SHOULDERS].mean(-1)
        heights, ground = self._values - self._shoulders, np.median(around[..., _RING], -1)
        self._height = heights.mean(0)
        self._deviation = np.sqrt(noise.variance(ground.mean(0)))
        uneven = np.minimum(
            0.05 * self._height, _SHOULDER_SHARE * self._height + 2 * self._deviation
        )
        leeway = uneven + 1.8 * self._deviation / math.sqrt(len(planes))
        has_no_shoulders = (self._shoulders - ground).mean(0) < leeway
        # Variance over mean is at most one photon, and a few photons in the dark are no spike.
        above_black = noise.levels.mean() - np.fmin.reduce(planes[0], None, initial=noise.levels[0])
        is_high = self._height * above_black > 9 * noise.variances.mean()
        self.is_lone = is_high & has_no_shoulders & (heights.min(0) > 0.3 * self._height)
        """Without optical blur, and there in every plane."""
        # Shot noise has a long upper tail, so the height is judged by the noise halfway up.
        halfway = noise.variance(self._shoulders.mean(0) + self._height / 2) / min(len(planes), 2)
        least = np.maximum(_CLEAR * np.sqrt(halfway), 1.3 * _CLEAR * self._deviation)
        self.is_clear = self.is_lone & (self._height > least)

    def removed(self, planes: np.ndarray) -> np.ndarray:
        planes = planes.copy()
        planes[:, *self.at] = self._shoulders
        return planes

    def lack_shot_noise(self) -> np.ndarray:
        """Light as bright as this would flicker more from one exposure to the next."""
        noise, freedom = self._noise, len(self._values) - 1
        if not freedom or not self._has_specimen:
            return np.zeros_like(self.is_lone)
        # Beyond the measured levels the line is trusted only if the noise clearly rises along it.
        is_rising = noise.variance(noise.levels[-1]) > 1.5 * noise.variance(noise.levels[0])
        level = np.minimum(self._values.mean(0), np.inf if is_rising else noise.levels[-1])
        ratio = np.minimum(self._values.var(0, ddof=1) / (noise.variance(level) + TINY), 1)
        # One quiet pixel may be luck, above all in few frames of whole numbers; most of them not.
        is_quiet = (_chernoff_bound(ratio, freedom) < 1e-3) & (freedom > 2)
        pooled = ratio[self.is_lone].mean()
        all_are_quiet = (
            pooled < 0.25 and _chernoff_bound(pooled, freedom * self.is_lone.sum()) < 1e-4
        )
        return (ratio < 0.25) & (is_quiet | all_are_quiet)

    def are_stuck(self) -> np.ndarray:
        """Several have exactly the highest value, which hardly anything else comes near."""
        top = self._mean.max()
        flicker = math.sqrt(self._noise.variance(top))
        at_top = (self._height > 2 * _LOWEST * self._deviation) & (self._values == top).all(0)
        return at_top & (at_top.sum() >= max(3, 0.6 * np.sum(self._mean > top - flicker)))

    def are_extreme(self) -> np.ndarray:
        """Three times as high as anything else. If there are many, they are beads."""
        towers = self._height > _EXTREME * self._deviation
        is_rare = towers.sum() <= 3 + 1e-4 * self._mean.size
        if not towers.any() or not is_rare:
            return np.zeros_like(towers)
        rest = np.delete(self._mean, np.ravel_multi_index(self.at, self._mean.shape)[towers])
        # A few more may stand side by side, and so not be spikes.
        return towers & (self._height > 3 * (np.partition(rest, -5)[-5] - rest.min()))

    @cached_property
    def _has_specimen(self) -> bool:
        rest = self._mean.copy()
        rest[self.at] = self._shoulders.mean(0)
        rest = rest.clip(None, np.quantile(rest[::3, ::3], 0.995))
        return bool(np.ptp(binned(rest, 8)) > 1.5 * np.sqrt(self._noise.variance(rest.mean())))


def _chernoff_bound(ratio: np.ndarray, freedom: int) -> np.ndarray:
    """At most this likely is a variance only `ratio` of the expected one (Chernoff's bound)."""
    return (ratio * np.exp(1 - ratio)) ** (freedom / 2)


def _spread_planes(
    survey: Survey, plan: Plan
) -> tuple[np.ndarray, tuple[int, int], tuple[int, int]]:
    """Planes from all over the data that are the size of the first; their origin; that size."""
    shapes = [tuple(map(image.size, image.plane_axes)) for image in survey.images]
    height, width = shapes[0]
    images = [it for it, shape in zip(survey.images, shapes, strict=True) if shape == shapes[0]]
    side = math.isqrt(20 * survey.budget)
    rows, columns = window(height // 2, side, height), window(width // 2, side, width)
    area = (rows.stop - rows.start) * (columns.stop - columns.start)
    ends = np.cumsum([math.prod(it.shape) // (it.size("C") * height * width) for it in images])
    count = min(ends[-1], _MOST_PLANES, max(24 * survey.budget // area, 2))
    planes = []
    for at in np.linspace(0, ends[-1] - 1, count).round().astype(int):
        index = np.searchsorted(ends, at, side="right")
        image = images[index]
        axes = [axis for axis in image.axes if axis not in image.plane_axes + "C"]
        position = np.unravel_index(ends[index] - 1 - at, [image.size(axis) for axis in axes])
        region: dict[str, int | slice] = dict(zip(axes, map(int, position), strict=True))
        region |= {image.plane_axes[0]: rows, image.plane_axes[1]: columns, "C": survey.channel}
        planes.append(mend(read_stack(image, 0, region, None, None), plan).pixels[0, 0])
    return np.stack(planes), (rows.start, columns.start), (height, width)


def _peaks(plane: np.ndarray, noise: NoiseMeasurement) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of the pixels that stand clear above the four beside them."""
    padded = np.pad(plane, 1, mode="reflect")
    beside = np.maximum(padded[:-2, 1:-1], padded[2:, 1:-1])
    for side in padded[1:-1, :-2], padded[1:-1, 2:]:
        np.maximum(beside, side, out=beside)
    height = plane - beside
    at = np.flatnonzero(height > _LOWEST * np.sqrt(noise.variances.min()))
    clearance = height.flat[at] - _LOWEST * np.sqrt(noise.variance(beside.flat[at]))
    at = at[np.argsort(-clearance)[: min((clearance > 0).sum(), _MOST_CANDIDATES)]]
    return np.divmod(at, plane.shape[1])


def _mirrored(index: np.ndarray, size: int) -> np.ndarray:
    return (size - 1 - np.abs(size - 1 - np.abs(index))).clip(0)


def _scene_changes(planes: np.ndarray, plan: Plan) -> bool:
    rows, columns = (window(size // 2, 256, size) for size in planes.shape[1:])
    matches = match_all(planes[:: -(-len(planes) // 4), rows, columns], plan.hole, _CERTAIN_DRIFT)
    return any(any(it.shift) or not (it.is_usable or it.is_duplicate) for it in matches)
