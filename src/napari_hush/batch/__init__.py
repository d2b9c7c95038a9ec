"""From files to files: one model for many inputs, resumable, on this machine or a cluster."""

from napari_hush.batch.jobs import Job
from napari_hush.batch.outcome import Outcome
from napari_hush.batch.run import BatchProgress, BatchRun

__all__ = ["BatchProgress", "BatchRun", "Job", "Outcome"]
