"""The training loop, and the patches, masks and validation that it runs on."""

from napari_hush.training.adaptation import History, adapt
from napari_hush.training.batch import START, Batch, Clock
from napari_hush.training.loop import descend
from napari_hush.training.masks import USUAL_DENSITY, with_holes
from napari_hush.training.patches import Part, PatchSource
from napari_hush.training.pretraining import asymmetric_error, pretraining_loss, simulated_batches
from napari_hush.training.self_test import choose_device
from napari_hush.training.validation import Validator, improvement

__all__ = [
    "START",
    "USUAL_DENSITY",
    "Batch",
    "Clock",
    "History",
    "Part",
    "PatchSource",
    "Validator",
    "adapt",
    "asymmetric_error",
    "choose_device",
    "descend",
    "improvement",
    "pretraining_loss",
    "simulated_batches",
    "with_holes",
]
