"""How strongly the raw pixels support a structure that the denoised image shows."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_hush.measuring.regions import Region, Regions
from napari_hush.noise import RawNoise

REACH = 24
"""How many pixels around the click `support` needs to see."""
_AIM = 2
"""A click may miss the structure's peak by this many pixels."""
_GAP, _RING = 2, 4
"""The surroundings begin this far from the structure, and are this wide."""
# The outline comes from the same noisy pixels, and the eye picks the best of a million places.
# Noise alone then reaches 3 standard errors often, and 5 about once in a megapixel.
_STRONG, _WEAK = 5.0, 3.0


@dataclass(frozen=True)
class Support:
    """A structure's mean height above its surroundings, which is negative for a dark one."""

    area: int
    raw: float
    error: float
    denoised: float

    @property
    def standard_errors(self) -> float:
        """By how many the raw pixels differ from their surroundings, the way the result does."""
        return self.raw * float(np.sign(self.denoised)) / self.error

    @property
    def is_strong(self) -> bool:
        return self.standard_errors >= _STRONG

    @property
    def message(self) -> str:
        if self.is_strong:
            finding = "The raw data strongly support this structure."
        elif self.standard_errors >= _WEAK:
            finding = "Weak support: noise alone makes such a structure here and there."
        else:
            finding = "The raw data do not support a structure here."
        return (
            f"{finding} Its {self.area} pixels differ from their surroundings by "
            f"{self.raw:+.3g} ± {self.error:.2g} raw, and by {self.denoised:+.3g} denoised."
        )


def support(
    raw: np.ndarray, denoised: np.ndarray, click: tuple[int, int], noise: RawNoise | None
) -> Support | None:
    """Outline the structure at half its height in `denoised`, and measure it in `raw`.

    Both are the same window of a plane. None where there is no structure, or no measured noise.
    """
    is_known = np.isfinite(raw) & np.isfinite(denoised)
    if noise is None or not is_known[click]:
        return None
    height = np.where(is_known, denoised - np.median(denoised[is_known]), 0)
    near = tuple(slice(max(at - _AIM, 0), at + _AIM + 1) for at in click)
    aimed = np.zeros_like(height)
    aimed[near] = np.abs(height[near])
    peak = np.unravel_index(aimed.argmax(), aimed.shape)
    if not aimed[peak]:
        return None
    parts, _ = ndimage.label(height / height[peak] >= 0.5)
    inside = parts == parts[peak]
    distance = ndimage.distance_transform_edt(~inside)
    around = (distance > _GAP) & (distance <= _GAP + _RING) & is_known
    if not around.any():
        return None
    regions = Regions([Region(0, *np.nonzero(inside)), Region(1, *np.nonzero(around))])
    areas, means = regions.means(raw[regions.window])
    error = float(np.hypot(*regions.errors(areas, means, noise)))
    shown = regions.means(denoised[regions.window])[1]
    if not error > 0:
        return None
    return Support(int(areas[0]), float(means[0] - means[1]), error, float(shown[0] - shown[1]))
