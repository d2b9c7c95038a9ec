"""What to do about stripes: the camera's go, and all others stay."""

from dataclasses import replace

from napari_hush.checks.noise import ASSUMED
from napari_hush.checks.report import Finding
from napari_hush.checks.survey import Survey
from napari_hush.data import Plan
from napari_hush.noise import Stripes

_STRONG = 0.06
"""Of the variance. A line that keeps all of its light keeps 2% of its noise too."""
_ALLOWANCE = 2
"""A small window holds few stripes, so their power there is often twice its mean."""


def check_stripes(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    findings = []
    # In a stack the result is so quiet that faint stripes are not worth their lines' noise.
    kept = {
        it.along
        for it in survey.stripes
        if it.reading != "noise" and (not survey.frames or it.is_periodic or it.share > _STRONG)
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
            findings.append(Finding("assumed-noise", ASSUMED.format("The stripes are")))
        extra = _ALLOWANCE * sum(stripes.variance for stripes in noise)
        curve = tuple((level, variance + extra) for level, variance in plan.noise_curve)
        # Hiding whole rows and whole columns at once would hide everything.
        hole = noise[0].widened(plan.hole)
        plan = replace(plan, noise_curve=curve, is_white=False, hole=hole, isotropic=False)
    return plan, findings


def _lines(found: list[Stripes]) -> str:
    return " and ".join("rows" if stripes.along else "columns" for stripes in found)
