"""Figures that describe a result without a clean reference. Planes are (count, Y, X)."""

import math

import numpy as np
import torch

from napari_hush.data import TINY, WHOLE_LINE, Hole
from napari_hush.nets import mean3x3

_LEVELS = 5
"""Of brightness. Each has a fifth of the pixels, so its mean is precise."""
_OUTLIER = 5
"""In noise deviations. What is removed beyond this is a hot pixel, and not noise."""


def leftover_structure(standardised: np.ndarray, hole: Hole) -> float:
    """How alike the removed noise is at pixels just too far apart to share real noise."""
    likeness = [0.0]
    for axis, extent in zip((-2, -1), hole, strict=True):
        lag = extent // 2 + 1
        if extent != WHOLE_LINE and standardised.shape[axis] > lag:
            lines = np.moveaxis(standardised, axis, 0)
            likeness.append(mean(lines[lag:] * lines[:-lag]) / (mean(lines**2) + TINY))
    return max(likeness)


def intensity_by_level(noisy: np.ndarray, result: np.ndarray) -> list[tuple[float, float, float]]:
    """From dim to bright areas: the input's mean, the result's, and the error of the difference."""
    # Sorting by a wide blur keeps each pixel's own noise out of the choice of its level.
    brightness = mean3x3(mean3x3(torch.from_numpy(result)[:, None]), 3).numpy().ravel()
    known = np.isfinite(brightness + noisy.ravel())
    before, after = noisy.ravel()[known], result.ravel()[known]
    parts = np.array_split(np.argsort(brightness[known]), _LEVELS)
    return [
        (
            mean(before[part]),
            mean(after[part]),
            float((after - before)[part].std()) / len(part) ** 0.5,
        )
        for part in parts
        if len(part)
    ]


def share_removed(removed: np.ndarray, variance: np.ndarray) -> float:
    """What was removed, as a share of the noise. A few hot pixels count for little."""
    power = np.minimum(removed**2, _OUTLIER**2 * np.maximum(variance, mean(variance)))
    return mean(power) / max(mean(variance + 0 * power), 1e-60)


def gain_in_decibels(
    noisy: np.ndarray, result: np.ndarray, others: np.ndarray, repeats: np.ndarray, optimism: float
) -> float | None:
    """PSNR gained, from each plane's error against the mean of its scene's other `repeats`.

    That mean's own noise adds the same known amount to the error before and after.
    `optimism` is the share by which the error after is known to be too low.
    """
    before, after = (noisy - others) ** 2, (result - others) ** 2 * (1 + optimism)
    noise_of_others = before / repeats
    remaining = mean(after - noise_of_others)
    return 10 * math.log10(mean(before - noise_of_others) / remaining) if remaining > 0 else None


def mean(values: np.ndarray) -> float:
    """Over the finite values; 0 if there are none."""
    known = values[np.isfinite(values)]
    return float(known.mean(dtype=np.float64)) if known.size else 0.0
