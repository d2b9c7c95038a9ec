"""Whether a movie has a still picture to learn from, whether it shakes, and its network."""

from dataclasses import replace

from napari_hush.checks.movie_trials import movie_network_suffices, still_helps
from napari_hush.checks.survey import Survey
from napari_hush.data import Finding, Plan

_SURELY_HELPS = 200
"""With so many frames, the still picture is quiet enough to cost a moving specimen nothing."""
_LONG = 96
"""Frames. The movie network was pretrained on no fewer."""


def check_motion(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    # A pattern that the frames share would be in their mean, and so be kept.
    if plan.context_axis != "T" or plan.shared_hole or plan.repeat_axis:
        return plan, []
    plan = replace(plan, uses_still=True)
    if survey.movie is None:
        return plan, []
    lengths = [image.size("T") for image in survey.images]
    is_in_doubt = max(lengths) < _SURELY_HELPS and not survey.is_shaking
    if is_in_doubt and not still_helps(survey):
        return replace(plan, uses_still=False), []
    plan = replace(plan, is_shaking=survey.is_moving, is_warping=survey.is_warping)
    is_long = plan.is_white and min(lengths) >= _LONG
    settled = survey.precedent.uses_movie_network if survey.precedent else None
    if is_long and (settled or (settled is None and movie_network_suffices(survey, plan))):
        plan = replace(plan, uses_movie_network=True)
    if not plan.is_shaking:
        return plan, []
    message = (
        f"The movie {'shakes or deforms' if plan.is_warping else 'shakes or drifts'}. "
        "Frames are aligned by whole pixels to inform one another, "
        "and each result stays on its own frame. There is no need to register them first."
    )
    return plan, [Finding("motion", message)]
