"""Relating exposures to one another: drift, motion, brightness, change and merging."""

from napari_hush.align.drift import find_shift, landmarks
from napari_hush.align.matching import Match, match_all
from napari_hush.align.mending import mean_of_others, mend
from napari_hush.align.merging import merged
from napari_hush.align.steadying import Explanation, Prior, Steadier
from napari_hush.align.tracking import track

__all__ = [
    "Explanation",
    "Match",
    "Prior",
    "Steadier",
    "find_shift",
    "landmarks",
    "match_all",
    "mean_of_others",
    "mend",
    "merged",
    "track",
]
