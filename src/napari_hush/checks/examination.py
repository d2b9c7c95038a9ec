"""Run every check on every channel."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from napari_hush.align import Match, match_all
from napari_hush.checks.alternation import check_alternation
from napari_hush.checks.bands import check_bands
from napari_hush.checks.blinking import check_blinking
from napari_hush.checks.choice import choose, with_method
from napari_hush.checks.clipping import check_clipping
from napari_hush.checks.hot_pixels import check_hot_pixels
from napari_hush.checks.movies import check_movie
from napari_hush.checks.neighbours import RELATED, likeness
from napari_hush.checks.noise import check_noise, check_ripples, check_stripes, covering_hole
from napari_hush.checks.precedent import check_precedent
from napari_hush.checks.repeats import are_pairs, are_still, no_pairs_error, repeat_findings
from napari_hush.checks.report import Report, channel_label
from napari_hush.checks.shading import check_shading
from napari_hush.checks.sharing import (
    LEAKING_SHARE,
    LEAKING_THROUGH_WIDE_HOLES,
    measure_sharing,
    sharing_findings,
)
from napari_hush.checks.survey import Run, Survey
from napari_hush.checks.volumes import with_both_axes
from napari_hush.checks.waves import check_waves
from napari_hush.corrections import Blinks
from napari_hush.data import LARGEST_VALUE, Choice, Choices, Finding, Image, Noise, Plan, has_run
from napari_hush.errors import HushError
from napari_hush.noise import NoiseMeasurement, NoiseModel, Precedent, Stripes
from napari_hush.predict import FEWEST_FRAMES

Check = Callable[[Survey, Plan], tuple[Plan, list[Finding]]]
"""It gets the plan so far, and gives it back with its own decisions."""
NOISE_CHECKS: tuple[Check, ...] = (
    check_bands,
    check_ripples,
    check_shading,
    check_noise,
    check_stripes,
)
"""These need no network. They say what the noise is, which the others' network is given."""
SENSOR_CHECKS: tuple[Check, ...] = check_hot_pixels, check_clipping
STACK_CHECKS: tuple[Check, ...] = check_alternation, check_blinking, check_movie

_SMALLEST_SIDE = 32
"""A smaller image holds too few pixels to learn from, or to find faults in."""
_NARROWEST_STRIP = 8
"""Of a long movie, as in voltage imaging. The noise is measured in blocks of this size."""
_MOST_REPEATS, _MOST_PLANES = 16, 8
"""Of one run. Each repeat may have a fault of its own; a few planes show what a stack is like."""
_MAY_BE_STILL = 0.5
"""Planes that are less alike than this are no repeats, so matching them would waste time."""
_STRIPE_SIDE = 256
"""In pixels. So many lines are enough to tell whether two planes have the same stripes."""


def examine(
    images: Sequence[Image],
    device: torch.device,
    method: str = "auto",
    *,
    repeat_axis: str | None = None,
    has_targets: bool = False,
    has_clean: bool = False,
    choices: Choices = Choices(),  # noqa: B008
    context: bool = True,
    data_sheet: NoiseModel | None = None,
    precedents: Sequence[Precedent] = (),
) -> Report:
    """Check a bounded sample of the images, and plan how to denoise each channel.

    This is the only planner. A model that is to be used gives a precedent for each channel.
    """
    if repeat_axis and not any(repeat_axis in image.axes for image in images):
        raise HushError(
            f"The repeats are said to lie along {repeat_axis}, but the axes are {images[0].axes}."
        )
    large = list(filter(_is_large, images))
    channels = []
    for index, precedent in enumerate(precedents or [None] * images[0].size("C")):
        survey = Survey(large or images, index, device, choices, repeat_axis or "R", precedent)
        channels.append(_Channel(survey, context))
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
            is_bounded=bool(channel.noise and channel.noise.is_bounded),
            has_targets=has_targets,
            has_clean=has_clean,
        )
        plan = _as_given(channel.plan, channel.noise, data_sheet, has_targets)
        plans.append(with_method(plan, chosen, reason))
        corrected = [found for it in plan.corrections for found in it.findings()]
        findings += [
            Finding(found.code, label + found.message, index if label else None)
            for found in dict.fromkeys([*channel.findings, *corrected])
        ]
    offers = [axis for axis in "TZF" if measured and all(axis in it.still_axes for it in measured)]
    noise = tuple(channel.noise for channel in channels)
    return Report(tuple(findings), tuple(plans), noise, offers[0] if offers else None)


def _as_given(
    plan: Plan, measured: NoiseMeasurement | None, data_sheet: NoiseModel | None, has_targets: bool
) -> Plan:
    """A data sheet, or clean references, know more about the noise than any measurement."""
    if measured and data_sheet:
        curve = data_sheet.curve(float(measured.levels[-1]))
        return replace(plan, noise=Noise(curve), unmeasured=(), is_given=True)
    if measured and has_targets and (measured.is_bounded or not measured.upper.is_white):
        noise = replace(measured.upper, rows=plan.noise.rows, columns=plan.noise.columns)
        return replace(plan, noise=noise, unmeasured=(), is_given=True).without(Blinks)
    return plan


def _is_large(image: Image) -> bool:
    narrow, wide = sorted(map(image.size, image.plane_axes))
    is_movie = has_run(image, "T") and image.size("T") >= FEWEST_FRAMES
    return narrow >= _SMALLEST_SIDE or (
        is_movie and narrow >= _NARROWEST_STRIP and narrow * wide >= _SMALLEST_SIDE**2 // 2
    )


class _Channel:
    """What is learned about one channel, check by check."""

    def __init__(self, survey: Survey, context: bool) -> None:
        self.findings: list[Finding] = []
        self.noise: NoiseMeasurement | None = None
        self.others: list[Match] = []
        self.still_axes: list[str] = []
        self.plan = survey.plan
        has_values = self._check_values(survey)
        if (noise := survey.noise) is None:
            return
        if has_values and _is_large(survey.images[0]):
            survey = self._check_noise(survey)
            self._run(survey, SENSOR_CHECKS)
            self.noise = survey.noise
            if any(has_run(image, axis) for image in survey.images for axis in "RTZF"):
                self._check_planes(survey, context)
            self._run(survey, [check_waves])
        else:
            # Too little to find faults in, but the network is still held to the noise.
            self.plan = replace(self.plan, noise=noise.lower, unmeasured=noise.unmeasured)
        self._run(survey, [check_precedent])

    def _run(self, survey: Survey, checks: Sequence[Check]) -> None:
        for check in checks:
            self.plan, findings = check(survey, self.plan)
            self.findings += findings
            survey.follow(self.plan)

    def _check_noise(self, survey: Survey) -> Survey:
        """What the training data showed to be noise stays noise where this image cannot tell."""
        before, known = (self.plan, list(self.findings)), survey.precedent
        self._run(survey, NOISE_CHECKS)
        undecided = Report(tuple(self.findings), (), ()).undecided
        if undecided and known and known.noise.curve and not known.is_white:
            settled: dict[str, Choice] = dict.fromkeys(undecided, "noise")
            survey = survey.with_choices(survey.choices._replace(**settled))
            self.plan, self.findings = before
            self._run(survey, NOISE_CHECKS)
            self.findings = [it for it in self.findings if it.code != "assumed-noise"]
        return survey

    def _check_planes(self, survey: Survey, context: bool) -> None:
        """The checks that compare planes with one another."""
        assert survey.noise is not None
        self._local_hole = covering_hole(survey.noise)
        self._check_repeats(survey, survey.repeat_axis)
        self._check_stacks(survey, survey.repeat_axis)
        if not context:
            self.plan = replace(self.plan, context_axis=None, context_steps=())
        self._run(survey, STACK_CHECKS)

    def _check_values(self, survey: Survey) -> bool:
        """Whether there is any noise to measure."""
        values = survey.finite
        if survey.missing:
            message = (
                f"{survey.missing:,} of the {survey.size:,} pixels examined are NaN, infinite or "
                f"beyond {LARGEST_VALUE:g}. They are ignored, and stay as they are."
            )
            self.findings.append(Finding("non-finite", message))
        if values.size and values.min() == values.max():
            message = f"Every pixel examined is {values[0]:g}, so there is no noise to remove."
            self.findings.append(Finding("constant", message))
            return False
        return values.size >= _SMALLEST_SIDE**2 // 2

    def _check_repeats(self, survey: Survey, axis: str) -> None:
        runs = survey.runs(axis, self.plan, _MOST_REPEATS, 4 * survey.budget, from_first=True)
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
        sharing = measure_sharing(runs, survey.noise, are_repeats=True)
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
        best, usable = RELATED, set()
        for axis in dict.fromkeys(["T", "Z", "F", repeat_axis]):
            can_be_offered = axis != repeat_axis and not self.plan.repeat_axis
            if axis in (self.plan.repeat_axis, *survey.periods) or (
                axis == "F" and not can_be_offered
            ):
                continue
            if not (runs := survey.runs(axis, self.plan, _MOST_PLANES, 3 * survey.budget // 2)):
                continue
            sharing = measure_sharing(runs, survey.noise)
            # A long movie always gains from time, however dim it is or far it shakes.
            is_movie = axis == "T" and survey.movie is not None
            alike = max(likeness(survey, runs), 2 * RELATED * is_movie)
            if is_movie:
                sharing = replace(sharing, fixed=0.0)  # It is taken out of the still picture.
            if axis != "F" and alike > RELATED:
                told = {finding.code for finding in self.findings}
                findings = sharing_findings(sharing, are_repeats=False, is_acted_on=sharing.leaks())
                self.findings += [finding for finding in findings if finding.code not in told]
                leaks = sharing.leaks() or self._shared_stripes(survey, runs[0], LEAKING_SHARE)
                if not leaks:
                    usable.add(axis)
                if alike > best and not leaks:
                    best, self.plan = alike, replace(self.plan, context_axis=axis)
                    if sharing.fixed and not self.plan.repeat_axis:
                        self.plan = replace(self.plan, shared_hole=self._local_hole)
            has_own_noise = not (sharing.carried or sharing.has_copies)
            if can_be_offered and alike > _MAY_BE_STILL and has_own_noise:
                planes = (run.planes[[0, *range(1, len(run.planes), 2)]] for run in runs)
                if all(are_still(list(match_all(it, self.plan.hole))[1:]) for it in planes):
                    self.still_axes.append(axis)
        if usable == {"T", "Z"} and not self.plan.repeat_axis:
            self.plan = with_both_axes(survey, self.plan)

    def _shared_stripes(self, survey: Survey, run: Run, least: float) -> Stripes | None:
        if not survey.camera_stripes:
            return None
        residuals = survey.split(run.planes[[0, -1], :_STRIPE_SIDE, :_STRIPE_SIDE]).residual
        return next((it for it in survey.camera_stripes if it.shared(residuals) > least), None)
