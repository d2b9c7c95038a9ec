"""Relating exposures to one another: drift, brightness, change and merging."""

from napari_hush.align.drift import find_shift, landmarks
from napari_hush.align.matching import Match, match_all
from napari_hush.align.mending import mean_of_others, mend
from napari_hush.align.merging import merged
from napari_hush.align.motion import FARTHEST, aligned, is_shaking, sharp_mean, shifts_from

__all__ = [
    "FARTHEST",
    "Match",
    "aligned",
    "find_shift",
    "is_shaking",
    "landmarks",
    "match_all",
    "mean_of_others",
    "mend",
    "merged",
    "sharp_mean",
    "shifts_from",
]
