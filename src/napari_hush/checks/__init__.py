"""What the data is like, and which method suits it."""

from napari_hush.checks.examination import examine
from napari_hush.checks.pairs import mend_pair
from napari_hush.checks.report import Finding, NoiseMeasurement, Report

__all__ = ["Finding", "NoiseMeasurement", "Report", "examine", "mend_pair"]
