"""Which way to denoise a movie: a few frames are tried, with the others as their recording."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from napari_hush.align import Tracker, aligned, sharp_mean, shifts_from
from napari_hush.checks.survey import Survey
from napari_hush.corrections import masked
from napari_hush.data import Plan, window
from napari_hush.nets import (
    RUN,
    Context,
    around,
    binned,
    far_from,
    padded,
    summarise_movies,
)
from napari_hush.predict import Denoiser, overview_of
from napari_hush.training import Batch, SteinEstimate, improvement

_SIDE = 128
_TRIED_FOR_STILL = np.s_[10:20]
_FRAMES = 160
"""Enough for the movie network to find the busier cells. With all frames it only gets better."""
_PIXELS = 2 * _FRAMES * 96**2
_TRIED_FOR_NETWORK = np.s_[RUN : RUN + 16]
_WORTH_THE_TIME = 0.1
"""The guided network takes three times as long. For that, its error must be a tenth lower."""
_WITHIN_REACH = 0.005
"""In noise variances. The movie network makes up so much once it has studied all the frames."""


def still_helps(survey: Survey) -> bool:
    """Unless hidden pixels are predicted worse with the mean of the other frames."""
    assert survey.movie is not None
    planes, tried, denoiser = survey.movie.planes, _TRIED_FOR_STILL, survey.denoiser
    rows, columns = (window(size // 2, _SIDE, size) for size in planes.shape[1:])
    planes = _unwarped(planes[:, rows, columns], survey.is_warping)
    frames = torch.as_tensor(planes, device=denoiser.device)
    hidden = torch.zeros_like(frames[0], dtype=torch.bool)
    hidden[::2, ::2] = True
    screened, errors = masked(frames[tried], denoiser.plan), []
    screened = screened._replace(usable=screened.usable.masked_fill(hidden, torch.nan))
    for context in _with_the_others(frames, tried, denoiser), around(frames, tried):
        error = denoiser.denoise(screened, context).denoised - frames[tried]
        errors.append(error[:, hidden].nan_to_num().flatten().square())
    gain, standard_error = improvement(*errors)
    return gain <= standard_error


def movie_network_suffices(survey: Survey, plan: Plan) -> bool:
    """Unless the guided network's error is clearly lower, as it is where much moves."""
    (run,) = survey.runs("T", plan, 2 * _FRAMES, _PIXELS, places=1)
    planes, tried, guided = run.planes[: run.consecutive], _TRIED_FOR_NETWORK, survey.denoiser
    if plan.is_shaking:
        planes = aligned(planes, shifts_from(sharp_mean(planes[:RUN]), planes))
    planes = _unwarped(planes, plan.is_warping)
    light = Denoiser.untrained(
        replace(guided.plan, uses_movie_network=True), guided.normalisation, guided.device
    )
    frames = torch.as_tensor(planes, device=guided.device)
    context = _with_the_others(frames, tried, light)._replace(far=far_from(binned(frames), tried))
    stride = math.lcm(light.kind.stride, guided.kind.stride)
    image = padded(guided.normalisation(frames[tried, None]), stride)
    context, missing = guided.normalisation.context(context).padded(stride), image.isnan()
    image = image.nan_to_num()
    stein = SteinEstimate(Batch(image, image, ~missing, missing, context), guided.variance)
    (risks, _), (rival, error) = stein.risks(light.network), stein.risks(guided.network)
    gain, standard_error = improvement(risks, rival)
    worthwhile = _WORTH_THE_TIME * error / float(risks.mean())
    return not gain > max(2 * standard_error, worthwhile, _WITHIN_REACH)


def _unwarped(planes: np.ndarray, is_warping: bool) -> np.ndarray:
    rigid = torch.from_numpy(planes)
    return Tracker.of(rigid[::3]).steadied(rigid).numpy() if is_warping else planes


def _with_the_others(frames: Tensor, tried: slice, denoiser: Denoiser) -> Context:
    others = frames[: tried.start], *frames[tried.stop :].split(RUN)
    summary = summarise_movies(run[None] for run in others)
    return around(frames, tried).with_movie(overview_of(summary, denoiser))
