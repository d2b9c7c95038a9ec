"""Specimens and camera noise, for pretraining, synthetic training, samples and tests."""

from napari_hush.simulate.acquisitions import (
    Acquisitions,
    acquire,
    record,
    record_movies,
)
from napari_hush.simulate.calibrated import CalibratedNoise
from napari_hush.simulate.fields import gaussian
from napari_hush.simulate.fine_detail import confusing_specimens
from napari_hush.simulate.rng import Rng
from napari_hush.simulate.specimens import specimens

__all__ = [
    "Acquisitions",
    "CalibratedNoise",
    "Rng",
    "acquire",
    "confusing_specimens",
    "gaussian",
    "record",
    "record_movies",
    "specimens",
]
