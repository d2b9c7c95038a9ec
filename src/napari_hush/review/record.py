"""The record that goes with a result. It holds all that is needed to judge and report it later."""

from dataclasses import asdict
from typing import Any

from napari_hush.assessment import Verdict
from napari_hush.checks import Report
from napari_hush.data import Plan, Preset
from napari_hush.model import Model
from napari_hush.review.methods_text import how_it_was_made
from napari_hush.review.wording import evidence_lines


def result_record(
    model: Model, preset: Preset, report: Report | None, verdict: Verdict | None, repeats: int
) -> dict[str, Any]:
    """As plain data. `model` is fitted to the raw image, which has so many `repeats`."""
    record = model.provenance | asdict(preset)
    plans = report.plans if report else [Plan()] * len(model.channels)
    record["methods"] = how_it_was_made(model, preset, plans, repeats)
    # The model's own preset and findings are about the images that it was trained on.
    for name in "preset", "findings":
        record.pop(name, None)
    if report:
        record["findings"] = sorted({finding.code for finding in report.findings})
        record["finding_messages"] = [finding.message for finding in report.findings]
    if verdict:
        lines = evidence_lines(verdict.evidence, len(verdict.excerpts))
        record |= {"verdict": verdict.summary, "is_trusted": verdict.is_trusted}
        record |= {"warnings": lines[False], "evidence": lines[True]}
        spots = (it for it in verdict.evidence if it.topic == "spots")
        record["spots_kept_from"] = {str(it.channel + 1): it.value for it in spots}
    return record
