"""Whether a pattern adds to the light, as a camera's does, or scales with it, as a specimen's."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_hush.noise.grain import Reading
from napari_hush.noise.measurement import NoiseMeasurement

_LEAST_CONTRAST = 1.5
"""Areas with less than this many times the light of the darkest are too alike to compare."""
_DARK_SHARE = 0.4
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
        # The camera's offset and its read noise only hide how much the light grows.
        light = noise.variance(level) / (noise.variance(dark) + 1e-60)
        light = np.maximum(light, level / dark) if dark > 0 else light
        is_bright = (light > _LEAST_CONTRAST) & ~is_dark
        return cls(is_dark, is_bright, float(np.median(light[is_bright])) if is_bright.any() else 1)

    def reading(self, ratio: float, error: float) -> Reading:
        """Of a pattern that is `ratio` times as strong in the bright areas as in the dark."""
        halfway = (1 + self.light) / 2
        if self.light > 1 and 0.3 - error < ratio < min(halfway - 2 * error, 1.3 + 2 * error):
            return "noise"
        return "specimen" if self.light > 1 and ratio > halfway + 2 * error else "undecided"


def local_level(planes: np.ndarray) -> np.ndarray:
    filled = np.where(np.isnan(planes), np.nanmedian(planes), planes)
    return ndimage.uniform_filter(filled.astype(float), _WINDOW, axes=(-2, -1))
