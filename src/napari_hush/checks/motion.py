"""Whether a movie has a still picture to learn from, and whether it shakes."""

from dataclasses import replace

import numpy as np

from napari_hush.align.motion import is_shaking
from napari_hush.checks.report import Finding
from napari_hush.checks.survey import Survey
from napari_hush.data.plan import Plan
from napari_hush.predict.recording import FEWEST_FRAMES

_FRAMES = 64
_SIDE = 192


def check_motion(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    # A pattern that the frames share would be in their mean, and so be kept.
    if plan.context_axis != "T" or plan.shared_hole or plan.repeat_axis:
        return plan, []
    plan = replace(plan, uses_still=True)
    if max(image.size("T") for image in survey.images) < FEWEST_FRAMES:
        return plan, []
    frames = survey.runs("T", plan, _FRAMES, _FRAMES * _SIDE**2, places=1)[0].planes
    # Each frame is compared with a mean of others, which must span the same time.
    if min(frames.shape[1:]) < 48 or not is_shaking(np.ascontiguousarray(frames)):
        return plan, []
    message = (
        "The movie shakes or drifts. Frames are aligned by whole pixels to inform one another, "
        "and each result stays on its own frame. There is no need to register them first."
    )
    return replace(plan, is_shaking=True), [Finding("motion", message)]
