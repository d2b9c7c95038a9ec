"""What a camera would have recorded with a share of the light.

Keeping each photon with a probability turns Poisson counts into Poisson counts of a lower mean
(binomial thinning). The camera's offset and read noise do not fall with the light.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_hush.data import Noise
from napari_hush.errors import HushError

_DARKEST, _BRIGHT = 0.01, 0.99
"""Quantiles of the denoised image. The noise's slope is taken between them."""
_READ_NOISE = 2
"""In photons, as in an sCMOS camera. With more noise, the darkest part may hold much light."""
_OUTLIER = 5
"""In deviations. A hot pixel would pass for the long tail of photon counts."""
_GAIN_DOUBT = 0.25
"""The share by which the gain may be off, and with it the light in the darkest part."""


@dataclass(frozen=True, eq=False)
class Detector:
    """Variance = gain * (level - offset) + dark_variance."""

    gain: float
    offset: float
    dark_variance: float
    autocorrelation: np.ndarray
    needs_offset: bool = False
    """Whether the offset is a guess, because the darkest part may hold light or read noise."""

    @classmethod
    def measured(
        cls, raw: np.ndarray, denoised: np.ndarray, noise: Noise | None, offset: float | None
    ) -> "Detector":
        dark, bright = np.nanquantile(denoised, [_DARKEST, _BRIGHT]).tolist()
        least, most = map(float, noise.variance(np.array([dark, bright]))) if noise else (0, 0)
        if not (noise and most > least):
            raise HushError(
                "The noise does not grow with the brightness here, so the photons cannot be "
                "counted. Use a raw image that has both dark and bright areas."
            )
        gain = (most - least) / (bright - dark)
        noiseless = dark - least / gain
        if offset is None:
            light = _light_by_skew(raw, denoised, dark, gain, noise)
            # Shot noise that vanishes within a photon of zero shows a detector without an offset.
            if abs(noiseless) < gain + _GAIN_DOUBT * dark and light > _GAIN_DOUBT * dark - gain:
                return cls(gain, 0, gain * max(-noiseless, 0), noise.autocorrelation)
            guess = max(dark - light, noiseless)
            is_doubtful = least > (_READ_NOISE * gain) ** 2
            return cls(gain, guess, gain * (guess - noiseless), noise.autocorrelation, is_doubtful)
        if not np.isfinite(offset) or offset > dark + least**0.5:
            raise HushError(
                f"The offset cannot be {offset:g}: the darkest part of the image is at {dark:.4g}."
            )
        # Under a bright background, read noise is lost in the doubt about the gain.
        unseen = min(_GAIN_DOUBT * least, (_READ_NOISE * gain) ** 2) if offset else 0
        return cls(gain, offset, max(gain * (offset - noiseless), unseen), noise.autocorrelation)

    def dimmed(self, raw: np.ndarray, light: float, rng: np.random.Generator) -> np.ndarray:
        """Of planes (..., Y, X). Their mean is exact, whatever the gain."""
        photons = np.nan_to_num((raw - self.offset) / self.gain, posinf=0, neginf=0)
        counts = photons.clip(0).round().astype(np.int64)
        thinning = rng.binomial(counts, light) - light * counts
        # Read noise that was rounded up into counts has been thinned with them.
        surplus = light * (1 - light) * (counts.mean() - photons.mean())
        missing = max((1 - light**2) * self.dark_variance / self.gain**2 - surplus, 0)
        added = self._shared(thinning + rng.normal(0, missing**0.5, raw.shape))
        return (self.offset + light * (raw - self.offset) + self.gain * added).astype(np.float32)

    def _shared(self, white: np.ndarray) -> np.ndarray:
        """Noise of the same variance, which neighbours share as they do the detector's."""
        shape, reach = white.shape[-2:], len(self.autocorrelation) // 2
        table, lags = np.zeros(shape), np.arange(-reach, reach + 1)
        table[np.ix_(lags % shape[0], lags % shape[1])] = self.autocorrelation
        power = np.fft.fft2(table).real.clip(0)
        return np.fft.ifft2(np.fft.fft2(white) * np.sqrt(power / power.mean())).real


def _light_by_skew(
    raw: np.ndarray, denoised: np.ndarray, dark: float, gain: float, noise: Noise
) -> float:
    """How far the level `dark` lies above the offset at the least, judging by the darker half.

    Read noise is symmetric, and the third moment of shot noise is gain ** 2 * (level - offset).
    """
    residual, smooth = raw - denoised, ndimage.gaussian_filter(np.nan_to_num(denoised), (0, 4, 4))
    is_used = (smooth <= np.median(smooth)) & (residual**2 < _OUTLIER**2 * noise.variance(smooth))
    residual = residual[is_used] - residual[is_used].mean()
    variance = float(residual.var())
    error = (6 * variance**3 * noise.autocorrelation.sum() / residual.size) ** 0.5
    return max(float(((residual**3).mean() - error) / gain**2 - (smooth[is_used].mean() - dark)), 0)
