"""From an image to its result: the scene, the denoiser and tiling."""

from napari_hush.predict.denoiser import Denoised, Denoiser
from napari_hush.predict.motion import motion_table
from napari_hush.predict.predictor import Piece, Predictor, Writable
from napari_hush.predict.quantities import (
    Computation,
    Interval,
    Quantity,
    denoised_value,
    interval_terms,
    noise_deviation,
)
from napari_hush.predict.scene import FEWEST_FRAMES, Scene, is_recording
from napari_hush.predict.spreading import NetworkLike, spread
from napari_hush.predict.tiling import Block
from napari_hush.predict.view import View
from napari_hush.predict.volumes import summarise_without_gaps, window_steps

__all__ = [
    "FEWEST_FRAMES",
    "Block",
    "Computation",
    "Denoised",
    "Denoiser",
    "Interval",
    "NetworkLike",
    "Piece",
    "Predictor",
    "Quantity",
    "Scene",
    "View",
    "Writable",
    "denoised_value",
    "interval_terms",
    "is_recording",
    "motion_table",
    "noise_deviation",
    "spread",
    "summarise_without_gaps",
    "window_steps",
]
