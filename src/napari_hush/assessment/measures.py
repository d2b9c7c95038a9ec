"""Figures that describe a result without a clean reference. Planes are (count, Y, X)."""

import math

import numpy as np
import torch
from scipy import fft, ndimage

from napari_hush.data import TINY, WHOLE_LINE, Hole, average, binned, known
from napari_hush.nets import mean3x3

_LEVELS = 5
"""Of brightness. Each has a fifth of the pixels, so its mean is precise."""
_OUTLIER = 5
"""In noise deviations. What is removed beyond this is a hot pixel, and not noise."""
_CLEAR_PEAK = 18
"""Times the power around it. One plane's noise has such a peak once in a thousand spectra."""
_PLAIN = 0.1
"""Of a picture's range. A spot that stands this high, after band-passing, is plain to see."""
_ROUND = 0.8
"""A spot's two curvatures differ by a factor of 2.6 at most. A bump on a filament is no spot."""
_FILTERED_NOISE, _PEAK_DENSITY = 0.186, 0.025
"""After that band-pass: the deviation of white noise, and the factor in its peaks' density."""
_FALSE_SHARE = 0.2
"""Of the spots that count as supported, so many may still be noise."""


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
    is_known = np.isfinite(brightness + noisy.ravel())
    before, after = noisy.ravel()[is_known], result.ravel()[is_known]
    parts = np.array_split(np.argsort(brightness[is_known]), _LEVELS)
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
    finite = values[np.isfinite(values)]
    return float(finite.mean(dtype=np.float64)) if finite.size else 0.0


def summed_power(standardised: np.ndarray, side: int, frames: int) -> float:
    """The power of a movie's sums over squares and runs of frames, over that of white noise."""
    runs = known(standardised).clip(-_OUTLIER, _OUTLIER)
    runs = runs[: len(runs) // frames * frames].reshape(-1, frames, *runs.shape[1:])
    sums = binned(runs.mean(1), side) * side * frames**0.5
    return mean(sums**2) / (mean(runs**2) + TINY)


def lost_pattern(noisy: np.ndarray, removed: np.ndarray, has_stripes: bool) -> tuple[float, float]:
    """Of the clear spectral peak that lost most: the share of its amplitude, and its period."""
    taper = np.outer(*map(np.hanning, noisy.shape[1:])).astype(np.float32)
    raw, lost = (
        np.square(np.abs(fft.rfft2(known(it - average(it, (1, 2))[:, None, None]) * taper)))
        for it in (noisy, removed)
    )
    height, width = noisy.shape[1:]
    down, across = fft.fftfreq(height)[:, None], fft.rfftfreq(width)
    frequency = np.hypot(down, across)
    # The mean of the logarithm is hardly raised by a peak. For noise it is 0.56 of the mean.
    around = np.exp(ndimage.uniform_filter(np.log(raw + TINY).mean(0), 9, mode="nearest")) / 0.56
    raw, lost = raw.mean(0), lost.mean(0)
    is_peak = (lost > around * (1 + _CLEAR_PEAK / len(noisy) ** 0.75)) & (frequency > 1 / 32)
    is_peak &= raw == ndimage.maximum_filter(raw, 5)
    if has_stripes:
        is_peak &= np.minimum(np.abs(down) * height, across * width) > 2
    pattern = (raw - around).clip(0)
    shares = is_peak * np.sqrt((lost - around).clip(0, pattern) / (pattern + TINY))
    return float(shares.max()), 1 / (float(frequency.flat[shares.argmax()]) or np.inf)


def stripe_amplitude(planes: np.ndarray, along: int) -> float:
    """Of the steps between neighbouring lines, as far as both halves of a line share them."""
    first, second = (np.diff(average(it, along)) for it in np.array_split(planes, 2, along))
    return max(mean(first * second), 0) ** 0.5


def spot_support(noisy: np.ndarray, result: np.ndarray, variance: np.ndarray) -> tuple[int, int]:
    """How many spots a plane's result plainly shows, and how many of them noise could have made."""
    result, noisy = (np.nan_to_num(it, nan=mean(result)) for it in (result, noisy))
    shown, seen = (
        ndimage.gaussian_filter(it, 1.3) - ndimage.gaussian_filter(it, 4) for it in (result, noisy)
    )
    low, high = np.percentile(result, [0.1, 99.9])
    is_spot = (shown == ndimage.maximum_filter(shown, 7)) & (shown > _PLAIN * (high - low))
    is_spot &= shown > ndimage.gaussian_filter(result, 4) - ndimage.gaussian_filter(result, 12)
    (yy, xy), (_, xx) = (np.gradient(it) for it in np.gradient(shown))
    is_spot &= 4 * (yy * xx - xy**2) > _ROUND * (yy + xx) ** 2
    scores = -np.sort(-seen[is_spot] / (_FILTERED_NOISE * np.sqrt(variance[is_spot]) + TINY))
    # The procedure of Benjamini and Hochberg, with the expected number of peaks in filtered noise.
    by_chance = _PEAK_DENSITY * noisy.size * scores.clip(1) * np.exp(-(scores.clip(0) ** 2) / 2)
    ranks = np.arange(1, len(scores) + 1)
    return len(scores), len(scores) - int(ranks[by_chance < _FALSE_SHARE * ranks].max(initial=0))
