"""Run every check on every channel."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from napari_hush.align.matching import Match, match_all
from napari_hush.checks import correlation
from napari_hush.checks.choice import choose
from napari_hush.checks.clipping import find_clipping
from napari_hush.checks.hot_pixels import find_hot_pixels
from napari_hush.checks.neighbours import RELATED, likeness
from napari_hush.checks.noise import measure_noise
from napari_hush.checks.repeats import are_pairs, are_still, no_pairs_error, repeat_findings
from napari_hush.checks.report import Finding, NoiseMeasurement, Report, channel_label
from napari_hush.checks.sharing import (
    LEAKING_SHARE,
    LEAKING_THROUGH_WIDE_HOLES,
    measure_sharing,
    sharing_findings,
)
from napari_hush.checks.stripes import Stripes, find_stripes, stripes_finding
from napari_hush.checks.survey import Run, Survey
from napari_hush.data.image import Image
from napari_hush.data.plan import Hole, Plan
from napari_hush.data.sampling import LARGEST_VALUE
from napari_hush.errors import HushError

_SMALLEST_SIDE = 32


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
    if repeat_axis and not any(repeat_axis in image.axes for image in images):
        raise HushError(
            f"The repeats are said to lie along {repeat_axis}, but the axes are {images[0].axes}."
        )
    channels = [
        _Channel(images, index, device, repeat_axis or "R") for index in range(images[0].size("C"))
    ]
    measured = [channel for channel in channels if channel.noise]
    findings, plans = [], []
    for index, channel in enumerate(channels):
        label = channel_label(images[0], index)
        has_pairs = channel.plan.repeat_axis is not None
        # A blank channel beside good ones is no reason to refuse.
        if method == "noise2noise" and not has_pairs and (channel.noise or not measured):
            raise no_pairs_error(channel.others, label, is_measurable=bool(channel.noise))
        chosen, reason = choose(
            channel.plan,
            method,
            is_measurable=bool(channel.noise),
            has_targets=has_targets,
            has_clean=has_clean,
        )
        plans.append(replace(channel.plan, method=chosen, reason=reason))
        findings += [
            Finding(found.code, label + found.message, index if label else None)
            for found in dict.fromkeys(channel.findings)
        ]
    offers = [axis for axis in "TZF" if measured and all(axis in it.still_axes for it in measured)]
    noise = tuple(channel.noise for channel in channels)
    return Report(tuple(findings), tuple(plans), noise, offers[0] if offers else None)


class _Channel:
    """What is learned about one channel, check by check."""

    def __init__(
        self, images: Sequence[Image], index: int, device: torch.device, repeat_axis: str
    ) -> None:
        self.findings: list[Finding] = []
        self.noise: NoiseMeasurement | None = None
        self.others: list[Match] = []
        self.still_axes: list[str] = []
        self._stripes: list[Stripes] = []
        self._local_hole: Hole = (1, 1)
        large = [it for it in images if min(map(it.size, it.plane_axes)) >= _SMALLEST_SIDE]
        survey = Survey(large or images, index, device)
        self.plan = Plan(blank=survey.blank)
        if self._check_values(survey) and large:
            self._check_planes(survey)
            self._check_repeats(survey, repeat_axis)
            self._check_stacks(survey, repeat_axis)

    def _check_values(self, survey: Survey) -> bool:
        """Whether there is any noise to measure."""
        values = survey.finite
        if survey.missing:
            message = (
                f"{survey.missing:,} of the {survey.size:,} pixels examined are NaN, infinite or "
                f"beyond {LARGEST_VALUE:g}. They are ignored, and stay as they are."
            )
            self.findings.append(Finding("non-finite", message))
        self.findings += survey.dead_pixels
        if values.size and values.min() == values.max():
            message = f"Every pixel examined is {values[0]:g}, so there is no noise to remove."
            self.findings.append(Finding("constant", message))
            return False
        return values.size >= _SMALLEST_SIDE**2 // 2

    def _check_planes(self, survey: Survey) -> None:
        residuals = plain = [split.residual for split in survey.splits]
        table = local = correlation.autocorrelation(residuals)
        self._stripes = find_stripes(residuals)
        if self._stripes:
            self.findings.append(stripes_finding(self._stripes))
            for stripes in self._stripes:
                plain = [stripes.removed(planes) for planes in plain]
            local = correlation.autocorrelation(plain)
        hole = self._local_hole = correlation.covering_hole(local, survey.finite.size)
        if hole != (1, 1):
            self.findings.append(correlation.correlation_finding(local, hole))
        # Hiding whole rows and whole columns at once would hide everything.
        hole = self._stripes[0].widened(hole) if self._stripes else hole
        self.plan = replace(self.plan, hole=hole, isotropic=correlation.is_isotropic(table, hole))
        self.noise = measure_noise(survey, table)
        for check in find_hot_pixels, find_clipping:
            self.plan, findings = check(survey, self.noise, self.plan)
            self.findings += findings

    def _check_repeats(self, survey: Survey, axis: str) -> None:
        runs = survey.runs(axis, self.plan, 16, 4 * survey.budget, from_first=True)
        matches = [list(match_all(run.planes, self.plan.hole)) for run in runs]
        self.others = [match for run in matches for match in run[1:]]
        self.findings += repeat_findings(matches)
        if not are_pairs(self.others):
            return
        runs = [
            run.only([not match.is_duplicate for match in of_run])
            for run, of_run in zip(runs, matches, strict=True)
        ]
        runs = [run for run in runs if len(run.planes) > 1]
        sharing = measure_sharing(runs, are_repeats=True)
        is_wide = self._local_hole != (1, 1)
        leaks = sharing.leaks(LEAKING_THROUGH_WIDE_HOLES if is_wide else LEAKING_SHARE)
        self.findings += sharing_findings(sharing, are_repeats=True, is_acted_on=leaks)
        shared_hole = self._local_hole if leaks else None
        if shared := self._shared_stripes(survey, runs[0], 0):
            shared_hole = shared.widened(shared_hole or (1, 1))
            message = (
                "The stripes are the same in every repeat. Whole lines are hidden while they are "
                "learned, so the stripes are treated as noise; broad bands may remain."
            )
            self.findings.append(Finding("fixed-pattern", message))
        self.plan = replace(self.plan, repeat_axis=axis, shared_hole=shared_hole)

    def _check_stacks(self, survey: Survey, repeat_axis: str) -> None:
        """Choose the axis that gives context, and note those that could serve as repeats."""
        best = RELATED
        for axis in dict.fromkeys(["T", "Z", "F", repeat_axis]):
            can_be_offered = axis != repeat_axis and not self.plan.repeat_axis
            if axis == self.plan.repeat_axis or (axis == "F" and not can_be_offered):
                continue
            if not (runs := survey.runs(axis, self.plan, 8, 3 * survey.budget // 2)):
                continue
            sharing = measure_sharing(runs)
            alike = likeness(survey, runs)
            if axis != "F" and alike > RELATED:
                told = {finding.code for finding in self.findings}
                findings = sharing_findings(sharing, are_repeats=False, is_acted_on=sharing.leaks())
                self.findings += [finding for finding in findings if finding.code not in told]
                leaks = sharing.leaks() or self._shared_stripes(survey, runs[0], LEAKING_SHARE)
                if alike > best and not leaks:
                    best, self.plan = alike, replace(self.plan, context_axis=axis)
                    if sharing.fixed and not self.plan.repeat_axis:
                        self.plan = replace(self.plan, shared_hole=self._local_hole)
            if can_be_offered and alike > 0.5 and not (sharing.carried or sharing.has_copies):
                planes = (run.planes[[0, *range(1, len(run.planes), 2)]] for run in runs)
                if all(are_still(list(match_all(it, self.plan.hole))[1:]) for it in planes):
                    self.still_axes.append(axis)

    def _shared_stripes(self, survey: Survey, run: Run, least: float) -> Stripes | None:
        if not self._stripes:
            return None
        residuals = survey.split(run.planes[[0, -1], :256, :256]).residual
        return next((it for it in self._stripes if it.shared(residuals) > least), None)
