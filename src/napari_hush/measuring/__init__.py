"""Numbers to publish: means of raw pixels, with standard errors from the measured noise."""

from napari_hush.measuring.noise import raw_noise
from napari_hush.measuring.regions import Region, Regions, labelled
from napari_hush.measuring.support import REACH, Support, support
from napari_hush.measuring.table import Table, joined, measure, measure_regions, planes
from napari_hush.noise import RawNoise

__all__ = [
    "REACH",
    "RawNoise",
    "Region",
    "Regions",
    "Support",
    "Table",
    "joined",
    "labelled",
    "measure",
    "measure_regions",
    "planes",
    "raw_noise",
    "support",
]
