"""Whether a movie has a still picture to learn from, and whether it shakes."""

from dataclasses import replace

import numpy as np
import torch

from napari_hush.checks.report import Finding
from napari_hush.checks.survey import Run, Survey
from napari_hush.data import Plan, window
from napari_hush.nets import around, summarise_movie
from napari_hush.predict import Denoiser, overview_of
from napari_hush.training import improvement

_SURELY_HELPS = 200
"""With so many frames, the still picture is quiet enough to cost a moving specimen nothing."""
_TRIED = np.s_[10:20]
_TRIED_SIDE = 128


def check_motion(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    # A pattern that the frames share would be in their mean, and so be kept.
    if plan.context_axis != "T" or plan.shared_hole or plan.repeat_axis:
        return plan, []
    plan = replace(plan, uses_still=True)
    if survey.movie is None:
        return plan, []
    if not survey.is_shaking:
        length = max(image.size("T") for image in survey.images)
        helps = length >= _SURELY_HELPS or _still_helps(survey.movie, survey.denoiser)
        return replace(plan, uses_still=helps), []
    message = (
        "The movie shakes or drifts. Frames are aligned by whole pixels to inform one another, "
        "and each result stays on its own frame. There is no need to register them first."
    )
    return replace(plan, is_shaking=True), [Finding("motion", message)]


def _still_helps(run: Run, denoiser: Denoiser) -> bool:
    """Unless hidden pixels of a few frames are predicted worse with the mean of the others."""
    rows, columns = (window(size // 2, _TRIED_SIDE, size) for size in run.planes.shape[1:])
    planes = torch.as_tensor(run.planes[:, rows, columns], device=denoiser.device)
    others = summarise_movie([planes[: _TRIED.start], planes[_TRIED.stop :]])
    hidden = torch.zeros_like(planes[0], dtype=torch.bool)
    hidden[::2, ::2] = True
    screened, context = denoiser.screen(planes, hidden), around(planes, _TRIED)
    errors = []
    for it in context.with_movie(overview_of(others, denoiser)[None]), context:
        error = (denoiser.denoise(screened, _TRIED, it).denoised - planes[_TRIED])[:, hidden]
        errors.append(error.nan_to_num().flatten().square())
    gain, standard_error = improvement(*errors)
    return gain <= standard_error
