"""After training: can the result be trusted, and which method did best?"""

from napari_hush.assessment import Verdict
from napari_hush.review.bioimageio import export_model
from napari_hush.review.comparison import Comparison
from napari_hush.review.figures import bar_length
from napari_hush.review.methods_text import methods_paragraph, references
from napari_hush.review.record import result_record
from napari_hush.review.report import (
    diagnostics,
    excerpts,
    html_report,
    light_report,
    result_report,
)
from napari_hush.review.verdict import assess
from napari_hush.review.wording import (
    CURVE_NAMES,
    once_for_all_channels,
)

__all__ = [
    "CURVE_NAMES",
    "Comparison",
    "Verdict",
    "assess",
    "bar_length",
    "diagnostics",
    "excerpts",
    "export_model",
    "html_report",
    "light_report",
    "methods_paragraph",
    "once_for_all_channels",
    "references",
    "result_record",
    "result_report",
]
