"""What the data is like, and which method suits it."""

from napari_hush.checks.choice import with_method
from napari_hush.checks.examination import examine
from napari_hush.checks.pairs import mend_pair
from napari_hush.checks.repeats import are_still
from napari_hush.checks.report import Report, channel_label
from napari_hush.checks.survey import Survey
from napari_hush.data import Finding

__all__ = [
    "Finding",
    "Report",
    "Survey",
    "are_still",
    "channel_label",
    "examine",
    "mend_pair",
    "with_method",
]
