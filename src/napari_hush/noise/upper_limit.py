"""The most noise that a raw pixel may hold, for error bars: here all grain counts as noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.fft import dct
from scipy.optimize import lsq_linear

from napari_hush.noise.measurement import neighbouring_pairs
from napari_hush.noise.spectra import CORNER, HIGH, LOW, MIDDLE, SIDE, Spectra, block_spectra

_LAGS = 3
"""Noise is shared this far. Blocks of 8 pixels cannot tell a longer reach from the specimen."""
_CHANCE = 2
"""In standard errors. Bins of brightness whose spectra differ by less hold no more specimen."""


@dataclass(frozen=True, eq=False)
class RawNoise:
    variance: Callable[[Any], np.ndarray]
    """Of a pixel, at a level of brightness."""
    autocorrelation: np.ndarray
    rows: float = 0.0
    columns: float = 0.0
    """The variances of the offsets that a whole row, or column, shares."""


def grain_as_noise(planes: Sequence[np.ndarray], runs: Sequence[np.ndarray]) -> RawNoise | None:
    """From the differences between frames if there are any, since those hold the least specimen."""
    if pairs := neighbouring_pairs(runs):
        spectra = block_spectra(*zip(*pairs, strict=True))
        # With no specimen to avoid, the quiet blocks would only be the darker ones of each bin.
        spectra = replace(spectra, quiet=spectra.typical) if spectra else None
    else:
        spectra = block_spectra(planes)
    return _correlated(spectra) if spectra else None


def _correlated(spectra: Spectra) -> RawNoise:
    """Noise has one spectrum at every brightness, and the specimen can only add to it."""
    fine = spectra.band(MIDDLE | HIGH | CORNER)
    slope = np.log(spectra.band(LOW) / fine)
    # The flattest bin alone would be flatter than the truth, by chance.
    is_plain = slope - _CHANCE * spectra.standard_errors < np.min(slope + spectra.standard_errors)
    shapes = (spectra.quiet + spectra.tiny) / fine[:, None, None]
    shape = np.average(shapes, 0, is_plain * spectra.shares)
    covariance = _autocovariance(shape)
    # Blocks of so steep a spectrum can leak more than the fit explains.
    variance = max(covariance[_LAGS, _LAGS], float(shape[1:, 1:].mean()))
    shape = shape / variance
    variances = np.min([spectra.band(band) / shape[band].mean() for band in (MIDDLE, HIGH)], 0)
    levels, gain, darkest = spectra.levels - spectra.levels[0], 0.0, float(variances.mean())
    # Levels that differ by less than the noise show no slope.
    if levels[-1] > np.sqrt(darkest):
        gain, darkest = np.polyfit(levels, variances, 1, w=np.sqrt(spectra.shares) / variances)
    return RawNoise(
        lambda level: np.maximum(darkest + gain * (level - spectra.levels[0]), variances.min()),
        covariance / variance,
    )


def _autocovariance(power: np.ndarray) -> np.ndarray:
    """The one that would give a block's cosine coefficients this power, by least squares.

    A coefficient's power is the autocovariance summed with its cosine's own autocorrelation. Those
    on the axes are left out, since the specimen's gradients lie there.
    """
    cosines = dct(np.eye(SIDE), axis=0, norm="ortho")[1:]
    design = np.array([np.correlate(it, it, "full")[SIDE - 1 :][: _LAGS + 1] for it in cosines])
    design[:, 1:] *= 2  # For the negative lags.
    power = power[1:, 1:].ravel()
    # Each coefficient's error is in proportion to its power.
    equations, ones = np.kron(design, design) / power[:, None], np.ones_like(power)
    # A blur makes no lag negative, and a free fit would trade its long tail for negative ones.
    lowest = 0 if power[0] > power[-1] else -np.inf
    fit = lsq_linear(equations, ones, (lowest, np.inf), method="bvls").x
    lags = np.abs(np.arange(-_LAGS, _LAGS + 1))
    return fit.reshape(_LAGS + 1, -1)[np.ix_(lags, lags)]
