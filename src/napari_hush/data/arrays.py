"""Small operations on (..., Y, X) arrays that several checks use. NaN marks missing pixels."""

from collections.abc import Sequence

import numpy as np

TINY = 1e-30
"""Added to a denominator that may be zero."""


def known(values: np.ndarray) -> np.ndarray:
    """Zero in place of NaN."""
    gaps = np.isnan(values)
    return np.where(gaps, 0, values) if gaps.any() else values


def average(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """The mean of the known values; zero if there are none."""
    counts = np.maximum(np.sum(~np.isnan(values), axis, dtype=np.float32), 1)
    return known(values).sum(axis) / counts


def standardised(values: np.ndarray) -> np.ndarray:
    """Each plane around its mean, in units of its mean deviation."""
    values = values - average(values, (-2, -1))[..., None, None]
    return values / (average(np.abs(values), (-2, -1))[..., None, None] + TINY)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of two arrays that are centred on zero already."""
    power = float(average(first * first)) * float(average(second * second))
    return float(average(first * second)) / (power**0.5 + TINY)


def mean3x3(values: np.ndarray, step: int = 1) -> np.ndarray:
    """The mean of 3 x 3 values that lie `step` apart, with zeros beyond the edges.

    Steps 1 then 3 make a 9 x 9 mean. `ndimage.uniform_filter` has no step, and is slower.
    """
    rows = values.copy()
    rows[..., step:, :] += values[..., :-step, :]
    rows[..., :-step, :] += values[..., step:, :]
    total = rows.copy()
    total[..., step:] += rows[..., :-step]
    total[..., :-step] += rows[..., step:]
    return total / 9


def structure(planes: np.ndarray) -> np.ndarray:
    """Features 3 to 27 pixels wide: most of the specimen, and little noise or shading."""
    present = ~np.isnan(planes)
    near = mean3x3(known(planes - average(planes, (-2, -1))[..., None, None]))
    weight = mean3x3(present.astype(np.float32))
    far, far_weight = (mean3x3(mean3x3(values, 3), 9) for values in (near, weight))
    # Dividing by the weights makes each a mean over the pixels that are present.
    return (near / (weight + 1e-6) - far / (far_weight + 1e-6)) * present


def quarters(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each 2 x 2 block, its mean and its checkerboard contrast, which is as noisy."""
    height, width = planes.shape[-2] // 2 * 2, planes.shape[-1] // 2 * 2
    a, b, c, d = (planes[..., y:height:2, x:width:2] for y in (0, 1) for x in (0, 1))
    diagonal, other = a + d, b + c
    return (diagonal + other) / 4, (diagonal - other) / 4


def shifted(plane: np.ndarray, shift: tuple[int, int]) -> np.ndarray:
    """`plane[y + shift[0], x + shift[1]]` at each (y, x), and NaN beyond its edges."""
    # `ndimage.shift` gives the same, but is many times slower.
    if shift == (0, 0):
        return plane
    result = np.full_like(plane, np.nan)
    target, source = overlap(plane.shape, shift)
    result[target] = plane[source]
    return result


def overlap(
    shape: tuple[int, ...], shift: tuple[int, int]
) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The pixels that have a partner `shift` away, and those partners."""
    spans = list(zip(shape, shift, strict=True))
    return (
        tuple(slice(max(-by, 0), max(size - by, 0)) for size, by in spans),
        tuple(slice(max(by, 0), max(size + by, 0)) for size, by in spans),
    )


def window(centre: int, length: int, size: int) -> slice:
    """At most `length` of `size` positions, around `centre`."""
    start = max(min(centre - length // 2, size - length), 0)
    return slice(start, min(start + length, size))


def busiest(power: np.ndarray, sides: Sequence[int]) -> tuple[slice, ...]:
    """The window of at most these sides that holds the most power, by rows and then by columns."""
    spans: list[slice] = []
    for side in sides:
        sums = np.r_[0, power.sum(1, dtype=float).cumsum()]
        start = int((sums[side:] - sums[:-side]).argmax()) if side < len(power) else 0
        spans.append(slice(start, min(start + side, len(power))))
        power = power[spans[-1]].T
    return tuple(spans)


def fit_line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Slope and intercept by weighted least squares.

    Not `np.polyfit`, which warns where `x` is constant, as it is in a flat image.
    """
    weights = weights / (weights.sum(dtype=np.float64) + TINY)
    mean_x, mean_y = (weights * x).sum(), (weights * y).sum()
    slope = (weights * (x - mean_x) * y).sum() / ((weights * (x - mean_x) ** 2).sum() + TINY)
    return float(slope), float(mean_y - slope * mean_x)
