"""After training: can the result be trusted, and which method did best?"""

from napari_hush.assessment import Verdict
from napari_hush.review.comparison import Comparison
from napari_hush.review.methods_text import methods_paragraph
from napari_hush.review.report import html_report, result_report
from napari_hush.review.verdict import assess

__all__ = ["Comparison", "Verdict", "assess", "html_report", "methods_paragraph", "result_report"]
