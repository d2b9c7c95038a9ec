"""What the data is like, and which method suits it."""

from napari_hush.checks.examination import examine, plan_channel, read_noise
from napari_hush.checks.motion import check_motion
from napari_hush.checks.pairs import mend_pair
from napari_hush.checks.repeats import are_still
from napari_hush.checks.report import Finding, Report, channel_label
from napari_hush.checks.survey import Survey
from napari_hush.checks.volumes import with_both_axes

__all__ = [
    "Finding",
    "Report",
    "Survey",
    "are_still",
    "channel_label",
    "check_motion",
    "examine",
    "mend_pair",
    "plan_channel",
    "read_noise",
    "with_both_axes",
]
