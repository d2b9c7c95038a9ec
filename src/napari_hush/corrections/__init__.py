"""The corrections, one file each. A check finds the fault, and adds its correction to the plan."""

from napari_hush.corrections.blank import Blank
from napari_hush.corrections.blinks import Blinks, spike_heights
from napari_hush.corrections.clipping import Clipping
from napari_hush.corrections.hot_pixels import HotPixels
from napari_hush.corrections.masking import masked
from napari_hush.corrections.ripples import Ripples

__all__ = ["Blank", "Blinks", "Clipping", "HotPixels", "Ripples", "masked", "spike_heights"]
