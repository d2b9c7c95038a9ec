"""Sensor pixels that are too bright, where they can be told from one-pixel spots of specimen."""

import math
from dataclasses import replace

import numpy as np

from napari_hush.checks.arrays import average, known, window
from napari_hush.checks.matching import match_all
from napari_hush.checks.report import Finding, NoiseMeasurement
from napari_hush.checks.survey import Survey
from napari_hush.engine.plan import Plan
from napari_hush.engine.sampling import read_stack

_MOST_PLANES = 8
_MOST_CANDIDATES = 5000
_LOWEST = 4.0
_EXTREME = 25.0
_RING = np.abs(np.indices((5, 5)) - 2).max(0) == 2
_SHOULDERS = np.abs(np.indices((5, 5)) - 2).sum(0) == 1


def find_hot_pixels(
    survey: Survey, noise: NoiseMeasurement, plan: Plan
) -> tuple[Plan, list[Finding]]:
    planes, origin, shape = _spread_planes(survey)
    mean = average(planes, 0)
    rows, columns = _spikes(mean, noise)
    if not len(rows):
        return plan, []
    # (plane, spike, 5, 5)
    down, across = (
        _mirrored(at[:, None] + np.arange(-2, 3), size)
        for at, size in zip((rows, columns), mean.shape, strict=True)
    )
    around = known(planes[:, down[:, :, None], across[:, None, :]]).astype(float)
    values, shoulders = around[..., 2, 2], around[..., _SHOULDERS].mean(-1)
    heights, ground = values - shoulders, np.median(around[..., _RING], -1)
    height, deviation = heights.mean(0), np.sqrt(noise.variance(ground.mean(0)))
    has_no_shoulders = (shoulders - ground).mean(0) < (
        0.05 * height + 1.8 * deviation / math.sqrt(len(planes))
    )
    is_lone = has_no_shoulders & (heights.min(0) > 0.3 * height)
    rest = mean.copy()
    rest[rows[is_lone], columns[is_lone]] = ground.mean(0)[is_lone]
    is_hot = is_lone & (
        _lacks_shot_noise(values, noise)
        | _is_extreme(height, deviation, rest, is_lone.sum())
        | (is_lone.any() and _scene_changes(planes, plan))
    )
    if not is_hot.any():
        return plan, []
    found = np.stack([rows, columns], 1)[is_hot] + origin
    message = (
        f"{len(found)} {'pixel' if len(found) == 1 else 'pixels'} of the sensor "
        f"{'is' if len(found) == 1 else 'are'} hot: far too bright, with no optical blur. They "
        "are filled in from their surroundings. Bright pixels that could be specimen are kept."
    )
    if mean.shape != shape:
        message += " Only the middle {} x {} px were searched; any beyond remain.".format(
            *mean.shape
        )
    hot_pixels = tuple(sorted((row, column) for row, column in found.tolist()))
    return replace(plan, plane_shape=shape, hot_pixels=hot_pixels), [Finding("hot-pixels", message)]


def _spread_planes(survey: Survey) -> tuple[np.ndarray, tuple[int, int], tuple[int, int]]:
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
        planes.append(read_stack(image, 0, region, None, None).pixels[0, 0])
    return np.stack(planes), (rows.start, columns.start), (height, width)


def _spikes(plane: np.ndarray, noise: NoiseMeasurement) -> tuple[np.ndarray, np.ndarray]:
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


def _lacks_shot_noise(values: np.ndarray, noise: NoiseMeasurement) -> np.ndarray:
    """Light as bright as this would flicker more from one exposure to the next."""
    # Beyond the measured levels the line is trusted only if the noise clearly rises along it.
    is_rising = noise.variance(noise.levels[-1]) > 2 * noise.variance(noise.levels[0])
    expected = noise.variance(np.minimum(values.mean(0), np.inf if is_rising else noise.levels[-1]))
    freedom = len(values) - 1
    if not freedom:
        return np.zeros(values.shape[1], bool)
    ratio = np.minimum(values.var(0, ddof=1) / (expected + 1e-30), 1)
    # One quiet pixel may be luck (Chernoff's bound on the chi-squared tail); most of them are not.
    chance = (ratio * np.exp(1 - ratio)) ** (freedom / 2)
    pooled = min(float(ratio.mean()), 1)
    are_all_quiet = (pooled * math.exp(1 - pooled)) ** (freedom * len(ratio) / 2) < 1e-4
    is_rounded = expected < 25
    return (ratio < 0.25) & (
        ((chance < 1e-3) & ~(is_rounded & (freedom < 3))) | (are_all_quiet and pooled < 0.25)
    )


def _is_extreme(
    height: np.ndarray, deviation: np.ndarray, rest: np.ndarray, count: int
) -> np.ndarray:
    """Many such pixels on an empty field are more likely the specimen."""
    span = float(np.ptp(rest))
    is_exception = count <= 3 + 1e-4 * rest.size or span > 15 * np.median(deviation)
    return is_exception & (height > 2 * span) & (height > _EXTREME * deviation)


def _scene_changes(planes: np.ndarray, plan: Plan) -> bool:
    rows, columns = (window(size // 2, 256, size) for size in planes.shape[1:])
    matches = match_all(planes[:: -(-len(planes) // 4), rows, columns], plan.hole)
    return any(any(it.shift) or not (it.is_usable or it.is_duplicate) for it in matches)
