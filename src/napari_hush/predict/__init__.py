"""From pixels to results: the denoiser, tiling and what follows the network."""

from napari_hush.predict.denoiser import Denoised, Denoiser
from napari_hush.predict.predictor import Piece, Predictor, Writable
from napari_hush.predict.quantities import (
    Computation,
    DenoisedValue,
    Interval,
    Quantity,
    interval_terms,
    noise_deviation,
)
from napari_hush.predict.recording import FEWEST_FRAMES, is_recording, overview_of
from napari_hush.predict.restraint import restrained
from napari_hush.predict.scene import Scene
from napari_hush.predict.spreading import NetworkLike, spread
from napari_hush.predict.tiling import Block
from napari_hush.predict.volumes import (
    Runs,
    around_in_volume,
    runs_beside,
    summarise_without_gaps,
    window_steps,
)

__all__ = [
    "FEWEST_FRAMES",
    "Block",
    "Computation",
    "Denoised",
    "DenoisedValue",
    "Denoiser",
    "Interval",
    "NetworkLike",
    "Piece",
    "Predictor",
    "Quantity",
    "Runs",
    "Scene",
    "Writable",
    "around_in_volume",
    "interval_terms",
    "is_recording",
    "noise_deviation",
    "overview_of",
    "restrained",
    "runs_beside",
    "spread",
    "summarise_without_gaps",
    "window_steps",
]
