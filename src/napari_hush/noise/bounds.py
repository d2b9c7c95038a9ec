"""The least and the most that the noise can be, from block spectra."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import lsq_linear
from scipy.special import expit

from napari_hush.data import LAGS, Noise
from napari_hush.nets import pretrained_bounds
from napari_hush.noise.curve import fit_curve
from napari_hush.noise.spectra import (
    COSINES,
    FINEST,
    HIGH,
    LOW,
    MIDDLE,
    MOST,
    QUIET,
    SHARES,
    SIDE,
    Spectra,
)

# A cosine coefficient's power is the noise's autocovariance, summed with the cosine's own.
_POWER_OF_LAGS = np.array([np.correlate(it, it, "full")[SIDE - 1 :][: LAGS + 1] for it in COSINES])
_POWER_OF_LAGS[:, 1:] *= 2  # For the negative lags.

_AS_ONE, _CLOSE = 1.15, 1.7
"""The upper bound over the lower. Up to the first ratio they differ by the error of measuring, and
up to the second the floor is still plain to see."""
_FLAT = 1.6, 2.1
"""The middle band over the finest. Spots a third of a pixel wide give more than the second."""
_BEADS = 4, 8
"""Times the power at middling brightness. A far louder bin holds beads or hot pixels."""
_CONVINCING = 0.43, 0.62
"""Chances that grain is noise. From the first to the second, ever more of it is removed."""
_HEAD_START = {"repeats": 4.0, "frames": 1.0}
"""Added log odds. Real repeats and frames show one scene far more often than the simulated ones."""
_FEATURELESS = 7, 10
"""The range of the levels, in deviations of the low band. Grain alone gives up to the first, and
such a field has no empty area to show what its grain is."""
_OVER_ALL = 1.25
"""Times the quiet blocks' power. Few photons make the others so much louder, but no more."""
_POSSIBLE = 0.005, 0.03
"""From the first chance to the second, ever more of the grain counts in the upper bound."""


class Bound(NamedTuple):
    levels: np.ndarray
    variances: np.ndarray
    """At each of the `levels`."""
    spectrum: np.ndarray
    """The power of a block's cosine coefficients, with mean 1. It is the same at every level."""

    @classmethod
    def of(cls, levels: np.ndarray, power: np.ndarray) -> "Bound":
        """From the power (bins, SIDE, SIDE) at each level."""
        variances = power.mean((1, 2))
        return cls(levels, variances, np.average(power / variances[:, None, None], 0, SHARES))

    def power_at(self, levels: np.ndarray) -> np.ndarray:
        return np.interp(levels, self.levels, self.variances)[:, None, None] * self.spectrum

    def over(self, other: "Bound") -> float:
        """The typical ratio of this variance to the other's, at equal brightness."""
        theirs = np.interp(self.levels, other.levels, other.variances)
        return float(np.exp(SHARES @ np.log(self.variances / theirs)))

    def towards(self, other: "Bound", share: float | np.floating) -> "Bound":
        start, end = (it.power_at(self.levels) for it in (self, other))
        return Bound.of(self.levels, start + share * (end - start))

    @property
    def white_part(self) -> "Bound":
        """The flat floor beneath the spectrum."""
        floor = np.sort(self.spectrum, None)[:SIDE].mean()
        return Bound(self.levels, floor * self.variances, np.ones_like(self.spectrum))

    @property
    def noise(self) -> Noise:
        curve = fit_curve(self.levels, self.variances, SHARES)
        return Noise(curve, _correlations(self.spectrum) if np.ptp(self.spectrum) > 1e-3 else ())


class Bounds(NamedTuple):
    """The noise under both readings of the image's grain, and how far that counts as noise."""

    least_white: Bound
    most_white: Bound
    grain: Bound
    all_grain: Bound
    """The same, as the plainest blocks show it. It is never too cautious."""
    chance: float
    """That the grain is noise."""
    belief: float
    """The share of the grain that is removed on that evidence."""

    @classmethod
    def of(cls, spectra: Spectra) -> "Bounds":
        """Averaged over both orders of the axes, so that turning the image changes nothing."""
        views = spectra, spectra.transposed
        inputs = zip(*((it.features(), it.relative_quiet) for it in views), strict=True)
        guess = pretrained_bounds()(*(torch.tensor(np.array(it)).float() for it in inputs))
        least, most = guess.floors.mean(0).double().exp().numpy() * spectra.scale
        least, most = _with_flat_spectra(spectra, least, np.maximum(least, most))
        grain = ((guess.grain[0] + guess.grain[1].mT) / 2).double().exp().numpy()
        grain, white = grain * spectra.scale[:, None, None], np.ones((SIDE, SIDE))
        everything = _all_grain(spectra)
        evidence = float(guess.evidence.mean()) + _HEAD_START.get(spectra.origin, 0)
        return cls(
            Bound(spectra.levels, least, white),
            Bound(spectra.levels, most, white),
            Bound.of(
                spectra.levels, np.minimum(grain, _OVER_ALL * everything.power_at(spectra.levels))
            ),
            everything,
            float(expit(evidence)),
            float(np.interp(expit(evidence - _caution(spectra)), _CONVINCING, (0, 1))),
        )

    @property
    def lower(self) -> Bound:
        least, most = self.least_white, self.most_white
        # Bounds that lie far apart, in a bin or overall, are guesses. Little is to be gained there,
        # since the specimen outweighs the noise, so less is claimed than the lower bound allows.
        spread = np.maximum(most.variances / least.variances, most.over(least))
        sure = least._replace(variances=least.variances * np.minimum(_CLOSE / spread, 1) ** 2)
        return sure.towards(self.grain, self.belief)

    @property
    def upper_white(self) -> Bound:
        least, most = self.least_white, self.most_white
        return least.towards(most, np.interp(most.over(least), (_AS_ONE, _CLOSE), (0, 1)))

    @property
    def upper(self) -> Bound:
        grain = self.all_grain.towards(self.grain, self.belief)
        return self.upper_white.towards(grain, np.interp(self.chance, _POSSIBLE, (0, 1)))


def _with_flat_spectra(
    spectra: Spectra, least: np.ndarray, most: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """No optics give a flat spectrum, however spiky the pixels are. Few photons do."""
    fall = np.exp(SHARES @ np.log(spectra.band(MIDDLE, MOST) / spectra.band(FINEST, MOST)))
    power = spectra.band(HIGH | FINEST, MOST)
    flatness = np.interp(fall, _FLAT, (1, 0)) * np.interp(power / power[2], _BEADS, (1, 0))
    flat = power.clip(least, most)
    return least + flatness * (flat - least), most - flatness * (most - _CLOSE * flat).clip(0)


def _caution(spectra: Spectra) -> float:
    """Log odds against removing the grain of a field that shows nothing else."""
    contrast = np.ptp(spectra.levels) * SIDE / np.sqrt(np.median(spectra.band(LOW)))
    return (
        0.0 if spectra.origin in _HEAD_START else float(np.interp(contrast, _FEATURELESS, (3, 0)))
    )


def _all_grain(spectra: Spectra) -> Bound:
    """If all grain is noise. Noise has one spectrum everywhere, which a specimen only adds to."""
    fine = spectra.band(MIDDLE | HIGH)
    # The flatter a bin's spectrum, the less specimen it holds.
    weights = SHARES * (fine / spectra.band(LOW)) ** 4
    spectrum = np.average(spectra.power[:, QUIET] / fine[:, None, None], 0, weights)
    # The specimen's gradients lie on the axes.
    spectrum[0], spectrum[:, 0] = spectrum[1], spectrum[:, 1]
    spectrum[0, 0] = spectrum[1, 1]
    return Bound.of(spectra.levels, fine[:, None, None] * spectrum)


def _correlations(spectrum: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """Those that would give a block this spectrum, by least squares off the spectrum's axes."""
    power = spectrum[1:, 1:].ravel()
    # Each coefficient's error is in proportion to its power.
    equations = np.kron(_POWER_OF_LAGS[1:], _POWER_OF_LAGS[1:]) / (power[:, None] + 0.03)
    # A blur makes no lag negative, and a free fit would trade its long tail for negative ones.
    lowest = 0 if power[0] > 0.9 * power.max() else -np.inf
    fit = lsq_linear(equations, power / (power + 0.03), (lowest, np.inf), method="bvls").x
    return tuple(map(tuple, (fit / fit[0]).round(4).reshape(LAGS + 1, -1).tolist()))
