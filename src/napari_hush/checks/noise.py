"""The noise's level and kind: whether grain, stripes and waves are noise or specimen."""

from dataclasses import replace

import numpy as np

from napari_hush.checks.survey import Survey
from napari_hush.corrections import Ripples
from napari_hush.data import Finding, Hole, Plan
from napari_hush.noise import NoiseMeasurement, Stripes, find_ripples

_WORTH_HIDING = 0.1
"""Pixels whose noise correlates less than this give away under 1% of each other's."""
_TRACE = 0.5
"""Of the stronger direction's correlation. Less is not hidden in the other direction."""
_ISOTROPIC = 0.1
"""Correlations along rows and columns that differ by less may be swapped."""
_STRONG_STRIPES = 0.06
"""Of the variance. A line that keeps all of its light keeps 2% of its noise too."""
_ASSUMED = (
    "{} removed because you chose so. The image does not show that this is noise, so look at what "
    "was removed for features of your specimen."
)
_SHARP = "The specimen has detail down to single pixels nearly everywhere"
_SMOOTH = "The image is smooth from pixel to pixel, as after filtering, enlarging or denoising"
_UNDECIDED_GRAIN = (
    "The whole image is grainy, and nothing shows whether that is specimen or noise. It is kept. "
    "If you know that it is noise, set Grain to noise."
)


def check_noise(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    noise = survey.noise
    assert noise is not None
    plan = replace(
        plan,
        noise=noise.lower,
        unmeasured=noise.unmeasured,
        is_sharp=noise.has_fine_specimen,
    )
    findings = [_bounded_finding(noise, is_stack=bool(survey.axis))] if noise.is_bounded else []
    if noise.has_undecided_grain:
        findings.append(Finding("undecided-grain", _UNDECIDED_GRAIN))
    if noise.origin == "choice":
        findings.append(Finding("assumed-noise", _ASSUMED.format("The grain is")))
    if not plan.is_white:
        table, hole = noise.autocorrelation, covering_hole(noise)
        is_isotropic = hole[0] == hole[1] and np.abs(table - table.T).max() < _ISOTROPIC
        plan = replace(plan, hole=hole, isotropic=bool(is_isotropic))
        findings.append(_correlation_finding(noise, hole))
    return plan, findings


def check_ripples(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    if not survey.frames or survey.noise is None:
        return plan, []
    ripples = find_ripples(survey.frames[0], survey.noise, survey.choices.stripes)
    return plan.with_correction(Ripples(ripples)) if ripples else plan, []


def check_stripes(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    """The camera's stripes go, and all others stay."""
    findings = []
    # In a stack the result is so quiet that faint stripes are not worth their lines' noise.
    kept = {
        it.along
        for it in survey.stripes
        if it.reading != "noise"
        and (not survey.frames or it.is_periodic or it.share > _STRONG_STRIPES)
    }
    if "T" in survey.images[0].plane_axes and not survey.camera_stripes:
        kept.add(1)
    plan = replace(plan, kept_lines=tuple(sorted(kept)))
    if undecided := [it for it in survey.stripes if it.reading == "undecided"]:
        message = (
            f"Whole {_lines(undecided)} are brighter or darker than their neighbours, and nothing "
            "shows whether that is the specimen or the camera. They are kept. If you know that "
            "they are noise, set Stripes to noise."
        )
        findings.append(Finding("undecided-stripes", message))
    if noise := survey.camera_stripes:
        share = min(sum(stripes.share for stripes in noise), 1)
        message = (
            f"Whole {_lines(noise)} are slightly brighter or darker than their neighbours (at "
            f"least {share:.0%} of the noise). They are taken for the camera's, and removed."
        )
        findings.append(Finding("stripes", message))
        if any(stripes.is_assumed for stripes in noise):
            findings.append(Finding("assumed-noise", _ASSUMED.format("The stripes are")))
        variances = {it.along: it.variance for it in noise}
        striped = replace(plan.noise, rows=variances.get(1, 0), columns=variances.get(0, 0))
        # Hiding whole rows and whole columns at once would hide everything.
        hole = noise[0].widened(plan.hole)
        plan = replace(plan, noise=striped, hole=hole, isotropic=False)
    return plan, findings


def _lines(found: list[Stripes]) -> str:
    return " and ".join("rows" if stripes.along else "columns" for stripes in found)


def covering_hole(noise: NoiseMeasurement) -> Hole:
    """The smallest odd rectangle that holds every lag at which the noise is correlated."""
    if noise.lower.is_white:
        return 1, 1
    table = noise.autocorrelation
    middle = len(table) // 2
    lines = table[middle + 1 :, middle], table[middle, middle + 1 :]
    limit = min(_WORTH_HIDING, max(line[0] for line in lines))
    # A trace of the specimen lifts the weaker direction's correlation.
    weakest = _TRACE * max(line[0] for line in lines)
    height, width = (2 * int(np.cumprod(it >= limit).sum() * (it[0] > weakest)) + 1 for it in lines)
    return height, width


def _bounded_finding(noise: NoiseMeasurement, is_stack: bool) -> Finding:
    if not noise.has_fine_specimen:
        cause, advice = _SMOOTH, " Use the raw image, if you have it."
    elif is_stack:
        cause, advice = f"{_SHARP}, and it differs from plane to plane", " Repeats would show it."
    else:
        cause, advice = _SHARP, " A second exposure, or a stack, would show the noise."
    message = f"{cause}, so the noise cannot be measured, and little is removed.{advice}"
    return Finding("noise-bounded", message)


def _correlation_finding(noise: NoiseMeasurement, hole: Hole) -> Finding:
    middle = len(noise.autocorrelation) // 2
    strongest = max(noise.autocorrelation[[middle, middle + 1], [middle + 1, middle]], key=abs)
    where, cause = "between neighbouring pixels", "colour interpolation, resampling or compression"
    if 1 in hole:
        where, cause = f"along {'rows' if hole[0] == 1 else 'columns'}", "a fast line scan"
    return Finding(
        "spatial-correlation",
        f"The noise is shared {where} (correlation {strongest:.2f}), as after {cause}, so it "
        "looks like fine grain. That grain is removed. If it is your specimen, set Grain "
        "to specimen.",
    )
