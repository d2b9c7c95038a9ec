"""Noise against brightness: the camera's gain and read noise."""

import numpy as np

from napari_hush.checks.report import NoiseMeasurement
from napari_hush.checks.survey import Survey
from napari_hush.data.arrays import TINY, fit_line

_BINS = 24
_FEWEST_PIXELS = 30


def _by_level(signal: np.ndarray, *quantities: np.ndarray) -> list[np.ndarray]:
    """The count, and the mean of the signal and of each quantity, in bins of brightness."""
    low, high = np.quantile(signal[:: signal.size // 30000 | 1], [0.002, 0.9995])
    # Finer steps in the dark, where most pixels are.
    position = np.sqrt(np.clip((signal - low) / (high - low + TINY), 0, 1))
    bins = (position * (_BINS - 1e-3)).astype(np.intp)
    counts = np.bincount(bins)
    full = counts >= min(_FEWEST_PIXELS, counts.max())
    means = [np.bincount(bins, values)[full] / counts[full] for values in (signal, *quantities)]
    return [counts[full], *means]


def measure_noise(survey: Survey, autocorrelation: np.ndarray) -> NoiseMeasurement:
    pixels = survey.pooled("pixels")
    at_limit = (pixels == pixels.min()) | (pixels == pixels.max())
    counts, levels, variances, clipped = _by_level(
        survey.pooled("signal"), survey.pooled("variance"), at_limit
    )
    # Clipping calms the noise, so those levels count for little.
    weights = np.sqrt(counts) * np.where(clipped < 0.05, 1, 1e-3)
    weights /= (variances / (variances.mean() + TINY) + 0.05) ** 2
    gain, intercept = fit_line(levels, variances, weights)
    if gain <= 0 or np.ptp(levels) < np.sqrt(variances.mean()):
        gain, intercept = 0.0, float(np.average(variances, weights=weights))
    offset = max(float(levels[0]), -intercept / gain if gain else -np.inf)
    read_noise = max(gain * offset + intercept, 0) ** 0.5
    return NoiseMeasurement(gain, offset, read_noise, levels, variances, autocorrelation)
