"""Whether a pattern adds to the light, as a camera's does, or scales with it, as a specimen's."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage

from napari_hush.noise.measurement import NoiseMeasurement

Reading = Literal["noise", "specimen", "undecided"]

_LEAST_CONTRAST = 1.5
"""Areas with less than this many times the light of the darkest are too alike to compare."""
_DARK_SHARE = 0.4
"""This share of the pixels counts as dark: mostly background, and enough to measure in."""
_ADDITIVE_RATIOS = 0.3, 1.3
"""A pattern that adds is equally strong everywhere. Saturation can weaken it in bright areas."""
_ERRORS = 2
"""A ratio must lie so many standard errors to one side of halfway, or it is undecided."""
_WINDOW = 9
"""Brightness is the mean over this many pixels a side, which hardly any fine pattern survives."""


class Areas(NamedTuple):
    is_dark: np.ndarray
    is_bright: np.ndarray
    light: float
    """The bright areas have at least this many times the light of the dark ones."""

    @classmethod
    def of(cls, level: np.ndarray, noise: NoiseMeasurement) -> "Areas":
        is_dark = level <= np.quantile(level, _DARK_SHARE)
        dark = float(level[is_dark].mean())
        # Both ratios understate the light, one by read noise and one by the camera's offset.
        light = noise.variance(level) / (noise.variance(dark) + 1e-60)
        light = np.maximum(light, level / dark) if dark > 0 else light
        is_bright = (light > _LEAST_CONTRAST) & ~is_dark
        return cls(is_dark, is_bright, float(np.median(light[is_bright])) if is_bright.any() else 1)

    def reading(self, ratio: float, error: float) -> Reading:
        """Of a pattern that is `ratio` times as strong in the bright areas as in the dark."""
        # The ratio is 1 if the pattern adds to the light, and `light` if it scales with it.
        halfway, margin = (1 + self.light) / 2, _ERRORS * error
        least, most = _ADDITIVE_RATIOS
        if self.light > 1 and least - error < ratio < min(halfway - margin, most + margin):
            return "noise"
        return "specimen" if self.light > 1 and ratio > halfway + margin else "undecided"


def local_level(planes: np.ndarray) -> np.ndarray:
    filled = np.where(np.isnan(planes), np.nanmedian(planes), planes)
    return ndimage.uniform_filter(filled.astype(float), _WINDOW, axes=(-2, -1))


def adds_to_the_light(strengths: np.ndarray, levels: np.ndarray, noise: NoiseMeasurement) -> bool:
    """Whether a pattern, which has these `strengths` at places of these `levels`, is the camera's.

    Illumination would grow in step with the light, and with the specimen that is in focus.
    """
    is_known = np.isfinite(strengths + levels)
    strengths, levels = strengths[is_known] / strengths[is_known].mean(), levels[is_known]
    level, spread = levels.mean(), levels.std()
    if not spread > 0:
        return False
    slope = np.mean(strengths * (levels - level)) / spread**2
    error = strengths.std() / spread / np.sqrt(strengths.size)
    # Both overstate the light: one by the camera's offset, and one by its read noise.
    light = min(level if level > 0 else np.inf, noise.variance(level) / (noise.gain + 1e-60))
    return bool((slope + _ERRORS * error) * light < 0.5)
