"""Run every check on every channel."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from napari_hush.checks.choice import choose
from napari_hush.checks.correlation import autocorrelation, correlation_finding, covering_hole
from napari_hush.checks.matching import match_all
from napari_hush.checks.noise import measure_noise
from napari_hush.checks.repeats import are_pairs, repeat_findings
from napari_hush.checks.report import Finding, NoiseMeasurement, Report
from napari_hush.checks.survey import Survey
from napari_hush.engine.plan import Plan
from napari_hush.image import Image


def examine(
    images: Sequence[Image],
    device: torch.device,
    method: str = "auto",
    *,
    repeat_axis: str | None = None,
    has_targets: bool = False,
    has_clean: bool = False,
) -> Report:
    """Check a bounded sample of the images, and plan how to denoise each channel."""
    findings: list[Finding] = []
    plans = []
    noises: list[NoiseMeasurement | None] = []
    for channel in range(images[0].size("C")):
        survey, plan, noise = Survey(images, channel, device), Plan(), None
        if survey.finite.size >= 1024 and survey.finite.min() < survey.finite.max():
            table = autocorrelation([split.residual for split in survey.splits])
            plan, noise = (
                Plan(hole=covering_hole(table, survey.splits)),
                measure_noise(survey, table),
            )
            if plan.hole != (1, 1):
                findings.append(correlation_finding(table, plan.hole))
            runs = survey.runs(repeat_axis or "R", 16, 4 * survey.budget)
            others = [match for run in runs for match in list(match_all(run, plan.hole))[1:]]
            findings += repeat_findings(others)
            plan = replace(plan, repeat_axis=(repeat_axis or "R") if are_pairs(others) else None)
        chosen, reason = choose(
            plan, method, is_measurable=bool(noise), has_targets=has_targets, has_clean=has_clean
        )
        plans.append(replace(plan, method=chosen, reason=reason))
        noises.append(noise)
    return Report(tuple(findings), tuple(plans), tuple(noises))
