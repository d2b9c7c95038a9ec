"""The training loop, and the patches, masks and validation that it runs on."""

from napari_hush.training.adaptation import adapt
from napari_hush.training.batch import START, Batch, Clock
from napari_hush.training.bounds import train_bounds
from napari_hush.training.examples import simulated_batches
from napari_hush.training.history import History, Points, StartErrors
from napari_hush.training.loop import descend
from napari_hush.training.masks import USUAL_DENSITY, with_holes
from napari_hush.training.patches import Part, PatchSource
from napari_hush.training.pretraining import asymmetric_error, pretraining_loss
from napari_hush.training.stein import SteinEstimate
from napari_hush.training.validation import GLANCED_PATCHES, Validator, improvement

__all__ = [
    "GLANCED_PATCHES",
    "START",
    "USUAL_DENSITY",
    "Batch",
    "Clock",
    "History",
    "Part",
    "PatchSource",
    "Points",
    "StartErrors",
    "SteinEstimate",
    "Validator",
    "adapt",
    "asymmetric_error",
    "descend",
    "improvement",
    "pretraining_loss",
    "simulated_batches",
    "train_bounds",
    "with_holes",
]
