"""The objects of a still picture: cells, rings and processes, each with one brightness."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from skimage.morphology import reconstruction
from skimage.segmentation import watershed
from torch import Tensor

_SMOOTHING = 1.5
"""In pixels. It keeps a cell's texture from splitting it."""
_WIDEST_HOLE = 11
"""In pixels. A ring around a dark nucleus is filled, so that it is one object."""
_WIDEST = 25
"""In pixels. Anything wider is background, and is refitted as an area."""
_SADDLE = 0.15
"""Two hills are separate objects if the pass between them is lower by this share."""
_FOOT, _RAMP = 0.25, 0.15
"""Of an object's height. Its outline fades in from the first, over the second."""
_FAINTEST = 7
"""An object's squared signal-to-noise ratio in one frame, at which it is half refitted. Texture
would otherwise become many small objects, each of which brings back noise."""
_DARK_SKEW = -0.5
"""Dark discs on an even ground have a skewness near -2. Tissue with vessels stays above this."""
_LARGEST_SPOT = 160
"""In pixels: the area over which a spot is smeared when it wanders by about 5 px."""


@dataclass(frozen=True)
class Objects:
    """They do not overlap, so each is fitted alone, and none lends light to another."""

    count: int
    labels: Tensor
    shapes: Tensor
    """Each pixel's share of its object's light."""
    weights: Tensor
    """The least-squares fit of an object's brightness is the sum of its pixels times these."""
    coverage: Tensor
    """From 0 to 1: how far each pixel lies in an object that is refitted."""

    @classmethod
    def of(cls, still: Tensor, variance: Tensor) -> "Objects":
        picture, noise = still.cpu().numpy(), variance.cpu().numpy() + 1e-12
        smooth = ndimage.gaussian_filter(picture, _SMOOTHING)
        # In transmitted light, or after bleaching, the objects are the dark ones.
        if _is_dark(smooth):
            picture, smooth = -picture, -smooth
        ground = ndimage.gaussian_filter(ndimage.grey_opening(smooth, _WIDEST), _WIDEST / 6)
        height = (smooth - ground).clip(0)
        flooded = height.copy()
        flooded[1:-1, 1:-1] = height.max()
        filled = reconstruction(flooded, height, "erosion")
        filled = np.minimum(filled, ndimage.grey_closing(height, _WIDEST_HOLE))
        hills = np.log(ndimage.gaussian_filter(filled, _SMOOTHING) + 0.2 * np.sqrt(noise))
        is_top = hills - reconstruction(hills - _SADDLE, hills) > 0.99 * _SADDLE
        tops, count = ndimage.label(is_top)
        labels = watershed(-hills, tops)
        peaks = np.zeros(count + 1, np.float32)
        np.maximum.at(peaks, labels, height)
        inside = ((height / (peaks[labels] + 1e-9) - _FOOT) / _RAMP).clip(0, 1)
        shapes = (picture - ground).clip(0) * inside
        energy = np.bincount(labels.ravel(), (shapes**2 / noise).ravel(), count + 1)
        share = energy**4 / (energy**4 + _FAINTEST**4)
        weights = shapes / noise * (share / (energy + 1e-12))[labels]
        maps = (it.astype(np.float32) for it in (shapes, weights, inside * share[labels]))
        flat = (
            torch.from_numpy(it.ravel()).to(still.device) for it in (labels.astype("i8"), *maps)
        )
        return cls(count + 1, *flat)

    def spots(self) -> Tensor:
        """The shapes of those that are small enough to be spots, flattened."""
        areas = self.shapes.new_zeros(self.count).index_add_(0, self.labels, self.shapes.sign())
        return self.shapes * (areas < _LARGEST_SPOT)[self.labels]

    def fit(self, planes: Tensor) -> Tensor:
        """What planes (count, Y, X) hold of the objects' shapes."""
        labels = self.labels.expand(len(planes), -1)
        amounts = planes.new_zeros(len(planes), self.count)
        amounts.scatter_add_(1, labels, planes.flatten(1) * self.weights)
        return amounts.gather(1, labels).mul_(self.shapes).view_as(planes)


def _is_dark(picture: np.ndarray) -> bool:
    detail = (picture - ndimage.gaussian_filter(picture, _WIDEST / 3)).astype(float)
    return bool(np.mean(detail**3) < _DARK_SKEW * np.mean(detail**2) ** 1.5)
