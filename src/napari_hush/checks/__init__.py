"""What the data is like, which method suits it, and mending what would mislead that method."""

from napari_hush.checks.examination import examine
from napari_hush.checks.merging import merged
from napari_hush.checks.pairs import mend_pair
from napari_hush.checks.repeats import mend
from napari_hush.checks.report import Finding, NoiseMeasurement, Report

__all__ = ["Finding", "NoiseMeasurement", "Report", "examine", "mend", "mend_pair", "merged"]
