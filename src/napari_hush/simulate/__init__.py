"""Specimens and camera noise, for pretraining, synthetic training, samples and tests."""

from napari_hush.simulate.acquisitions import (
    Acquisitions,
    acquire,
    acquire_white,
    record_movies,
)
from napari_hush.simulate.calibrated import CalibratedNoise
from napari_hush.simulate.rng import Rng
from napari_hush.simulate.specimens import specimens

__all__ = [
    "Acquisitions",
    "CalibratedNoise",
    "Rng",
    "acquire",
    "acquire_white",
    "record_movies",
    "specimens",
]
