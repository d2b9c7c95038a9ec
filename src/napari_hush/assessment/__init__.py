"""Whether a result can be trusted, found by experiments on the user's own image."""

from napari_hush.assessment.assess import assess_result
from napari_hush.assessment.intervals import calibrated_interval
from napari_hush.assessment.verdict import Evidence, Excerpt, Verdict

__all__ = ["Evidence", "Excerpt", "Verdict", "assess_result", "calibrated_interval"]
