"""Numbers to publish: means of raw pixels, with standard errors from the measured noise."""

from napari_hush.measuring.derived import Background, By, completed, length_unit
from napari_hush.measuring.light import ChannelBudget, LightBudget, light_budget
from napari_hush.measuring.meter import Meter, Table, planes
from napari_hush.measuring.motion import Shifts, motion_of
from napari_hush.measuring.noise import raw_noise
from napari_hush.measuring.regions import Region, Regions, labelled
from napari_hush.measuring.support import REACH, Support, support
from napari_hush.measuring.table import measure

__all__ = [
    "REACH",
    "Background",
    "By",
    "ChannelBudget",
    "LightBudget",
    "Meter",
    "Region",
    "Regions",
    "Shifts",
    "Support",
    "Table",
    "completed",
    "labelled",
    "length_unit",
    "light_budget",
    "measure",
    "motion_of",
    "planes",
    "raw_noise",
    "support",
]
