"""From files to files: one model for many inputs, resumable, on this machine or a cluster."""

from napari_hush.batch.inputs import Entry, find_inputs, open_entries, require_images
from napari_hush.batch.jobs import Job, OutputNames
from napari_hush.batch.outcome import Outcome
from napari_hush.batch.results import own_record
from napari_hush.batch.run import BatchProgress, BatchRun
from napari_hush.batch.summary import by_urgency, counts

__all__ = [
    "BatchProgress",
    "BatchRun",
    "Entry",
    "Job",
    "Outcome",
    "OutputNames",
    "by_urgency",
    "counts",
    "find_inputs",
    "open_entries",
    "own_record",
    "require_images",
]
