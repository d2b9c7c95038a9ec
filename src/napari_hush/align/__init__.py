"""Relating exposures to one another: drift, brightness, change and merging."""

from napari_hush.align.drift import find_shift, landmarks
from napari_hush.align.matching import Match, match_all
from napari_hush.align.mending import mean_of_others, mend
from napari_hush.align.merging import merged
from napari_hush.align.motion import FARTHEST, aligned, is_shaking, sharp_mean, shifts_from
from napari_hush.align.warping import (
    NODE_SPACING,
    Tracker,
    is_warping,
    node_weights,
    pixel_grid,
    sampled,
    warped,
)

__all__ = [
    "FARTHEST",
    "NODE_SPACING",
    "Match",
    "Tracker",
    "aligned",
    "find_shift",
    "is_shaking",
    "is_warping",
    "landmarks",
    "match_all",
    "mean_of_others",
    "mend",
    "merged",
    "node_weights",
    "pixel_grid",
    "sampled",
    "sharp_mean",
    "shifts_from",
    "warped",
]
