"""The background beside each region: a ring that keeps clear of all regions."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_hush.measuring.regions import Region

_GAP = 2
"""In pixels. An object's blurred edge reaches beyond its outline."""
_WIDTHS = 4, 16, 64
"""In pixels. Among crowded objects the ring is widened until it has enough free pixels."""
_FEWEST = 24
"""Pixels. The error of their mean is a fifth of a pixel's noise."""


def surroundings(regions: Sequence[Region], shape: tuple[int, ...]) -> list[Region | None]:
    """One for each region of a plane; None where there is no free pixel nearby."""
    taken = np.zeros(shape, bool)
    for region in regions:
        taken[region.rows, region.columns] = True
    return [_ring(region, taken) for region in regions]


def _ring(region: Region, taken: np.ndarray) -> Region | None:
    pixels = np.array([region.rows, region.columns])
    for width in _WIDTHS:
        reach = width + 2 * _GAP  # A neighbour just outside the ring still needs its gap.
        corner = np.maximum(pixels.min(1) - reach, 0)
        near = taken[tuple(map(slice, corner, pixels.max(1) + reach + 1))]
        is_outside = np.ones_like(near)
        is_outside[tuple(pixels - corner[:, None])] = False
        is_ring = ndimage.distance_transform_edt(is_outside) <= _GAP + width
        is_ring &= ndimage.distance_transform_edt(~near) > _GAP
        if is_ring.sum() >= _FEWEST:
            break
    return Region(region.label, *(np.argwhere(is_ring) + corner).T) if is_ring.any() else None
