"""From files to files: one model for many inputs, resumable, on this machine or a cluster."""

from napari_hush.batch.inputs import Entry, open_all
from napari_hush.batch.jobs import OutputNames
from napari_hush.batch.outcome import Outcome
from napari_hush.batch.results import own_record
from napari_hush.batch.run import BatchProgress, BatchRun, preset_of
from napari_hush.batch.summary import by_urgency, counts, methods_of, unequal_dimming

__all__ = [
    "BatchProgress",
    "BatchRun",
    "Entry",
    "Outcome",
    "OutputNames",
    "by_urgency",
    "counts",
    "methods_of",
    "open_all",
    "own_record",
    "preset_of",
    "unequal_dimming",
]
