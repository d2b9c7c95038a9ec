"""How strongly the raw pixels support a structure that the denoised image shows.

The eye picks the best of all places in an image, and the result's outline follows the noise. So
only an ellipse is fitted to that outline, which leaves few shapes to choose from, and the
threshold is corrected for all the ellipses that could have been chosen (Bonferroni).
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from napari_hush.data import TINY, Noise
from napari_hush.measuring.noise import is_shared
from napari_hush.measuring.regions import Region, Regions
from napari_hush.measuring.surroundings import surroundings

REACH = 32
"""How many pixels around the click `support` needs to see."""
_AIM = 2
"""A click may miss the structure's peak by this many pixels."""
_RADII = 3, 6, 12, 24
"""Each part of a structure within so many pixels is tried. A curved one is straight nearby."""
_SHAPES = 10
"""About so many independent ellipses are tried at each pixel."""
_FALSE_ALARMS = 0.05
"""The chance that noise alone gets strong support anywhere in an image."""
_SHARED_MARGIN = 1.2
"""Noise that neighbours share is harder to measure. Its errors come out up to 15% too small."""
_WEAK = 3
"""In standard errors: enough for a place that was chosen before looking."""


@dataclass(frozen=True, eq=False)
class Support:
    """A structure's mean height above its surroundings, which is negative for a dark one."""

    inside: Region
    around: Region
    raw: float
    error: float
    denoised: float
    searched: int
    """The number of pixels in which it could have been found."""

    @property
    def standard_errors(self) -> float:
        """By how many the raw pixels differ from their surroundings, the way the result does."""
        return self.raw * float(np.sign(self.denoised)) / self.error

    @property
    def needed(self) -> float:
        """The standard errors that make strong support, for bright and dark structures alike."""
        return -float(special.ndtri(_FALSE_ALARMS / (2 * _SHAPES * self.searched)))

    @property
    def is_strong(self) -> bool:
        return self.standard_errors >= self.needed

    @property
    def message(self) -> str:
        if self.is_strong:
            finding = "The raw data strongly support this structure."
        elif self.standard_errors >= _WEAK:
            finding = "Weak support: in an image of this size, noise alone can make this."
        else:
            finding = "The raw data do not support a structure here."
        return (
            f"{finding} Its {len(self.inside.rows)} pixels differ from their surroundings by "
            f"{self.raw:+.4g} ± {self.error:.3g}; {self.needed:.1f} times the error is needed."
        )


def support(
    raw: np.ndarray,
    denoised: np.ndarray,
    click: tuple[int, int],
    noise: Noise | None,
    searched: int,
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
    distance = np.hypot(*(np.indices(raw.shape) - np.reshape(peak, (2, 1, 1))))
    found, margin = [], _SHARED_MARGIN if is_shared(noise) else 1
    # An even image shows no gain, so the tails are judged by the noise's own third moment.
    residual = (raw - denoised)[is_known] - np.mean((raw - denoised)[is_known])
    gain = max(float(np.mean(residual**3) / (np.mean(residual**2) + TINY)), 0)
    for radius in _RADII:
        parts, _ = ndimage.label((height / height[peak] >= 0.5) & (distance <= radius))
        inside = _ellipse(parts == parts[peak])
        if around := surroundings([inside], raw.shape)[0]:
            regions = Regions([inside, around])
            areas, means = regions.means(raw[regions.window])
            # Photon counts have long tails, so both take the variance of the brighter one.
            error = margin * float(np.hypot(*regions.errors(areas, np.full(2, means.max()), noise)))
            expected = noise.variance(means[1]) + gain * max(means[0] - means[1], 0)
            error *= float(max(expected / (noise.variance(means.max()) + TINY), 1)) ** 0.5
            shown = regions.means(denoised[regions.window])[1]
            differences = float(means[0] - means[1]), float(shown[0] - shown[1])
            if error > 0:
                found.append(
                    Support(inside, around, differences[0], error, differences[1], searched)
                )
    return max(found, key=lambda it: it.standard_errors, default=None)


def _ellipse(mask: np.ndarray) -> Region:
    """The pixels of the ellipse that has the mask's centre and second moments."""
    points = np.argwhere(mask)
    spread = np.cov(points.T, bias=True) + np.eye(2) / 12  # A pixel has a width of its own.
    offsets = np.moveaxis(np.indices(mask.shape), 0, -1) - points.mean(0)
    squares = np.einsum("...i,ij,...j", offsets, np.linalg.inv(spread), offsets)
    # An even ellipse ends two standard deviations from its centre.
    return Region(0, *np.nonzero(squares <= 2**2))
