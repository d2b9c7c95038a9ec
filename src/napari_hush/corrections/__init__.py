"""The corrections, one file each. A check finds the fault, and adds its correction to the plan."""

from napari_hush.corrections.bands import Bands, departures, row_offsets, segment_means
from napari_hush.corrections.blank import Blank
from napari_hush.corrections.blinks import Blinks, is_brief
from napari_hush.corrections.clipping import Clipping
from napari_hush.corrections.hot_pixels import HotPixels
from napari_hush.corrections.masking import masked
from napari_hush.corrections.ripples import Ripples
from napari_hush.corrections.shading import Shading
from napari_hush.corrections.waves import Waves, prominence
from napari_hush.corrections.whitening import Whitening

__all__ = [
    "Bands",
    "Blank",
    "Blinks",
    "Clipping",
    "HotPixels",
    "Ripples",
    "Shading",
    "Waves",
    "Whitening",
    "departures",
    "is_brief",
    "masked",
    "prominence",
    "row_offsets",
    "segment_means",
]
