"""Bands that roll or flicker over a movie. They are too broad to pass for stripes of noise."""

import numpy as np
import torch

from napari_hush.checks.survey import Survey
from napari_hush.corrections import Bands, departures, row_offsets, segment_means
from napari_hush.data import Finding, Plan, average, known
from napari_hush.noise import adds_to_the_light

_SEGMENTS = 16
"""Of a row: enough for a median to ignore a few cells."""
_FEWEST_FRAMES = 16
"""The mean of fewer still holds a quarter of the bands, which would then stay in every frame."""
_MOST_FRAMES, _MOST_PIXELS = 64, 2**23
_CLEAR = 6
"""The bands' power over what noise and the specimen's changes add to their estimate."""
_NOTABLE = 0.03
"""Of the noise's variance. Fainter bands cost less than subtracting them does."""


def check_bands(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    if not (survey.is_one_movie and survey.noise) or survey.choices.stripes == "specimen":
        return plan, []
    # The frames at hand show whether whole ones are worth reading.
    if survey.images[0].size("T") < _FEWEST_FRAMES or not _bands_in(survey.frames[0], survey):
        return plan, []
    bands = _bands_in(survey.whole_frames(_MOST_FRAMES, _MOST_PIXELS, _FEWEST_FRAMES), survey)
    return plan.with_correction(bands) if bands else plan, []


def _bands_in(frames: np.ndarray, survey: Survey) -> Bands | None:
    assert survey.noise is not None
    if (width := frames.shape[2] // _SEGMENTS) < 2:
        return None
    segments = segment_means(torch.from_numpy(frames), width)
    # A flash in a few frames is no part of the usual picture.
    ends = segments.nan_to_num().sort(0).values[[len(frames) // 8, -1 - len(frames) // 8]]
    usual = segments.clamp(*ends).nanmean(0)
    change = departures(segments, segments.nanmedian(0).values)
    left, right = (known(row_offsets(it).numpy()) for it in change.tensor_split(2, 2))
    # Medians over the frames ignore a few flashes, which may be the experiment's.
    shared = float(np.median((left * right).mean((1, 2))))
    error = float(np.median(np.square(left - right).mean((1, 2)))) / 4
    if shared <= max(_CLEAR * error, _NOTABLE * survey.noise.variance(average(usual.numpy()))):
        return None
    offsets = (left + right) / 2
    strengths = (known(change.numpy()) * offsets).sum(0) / np.square(offsets).sum(0).clip(1e-30)
    is_noise = survey.choices.stripes == "noise" or adds_to_the_light(
        strengths, usual.numpy(), survey.noise
    )
    return Bands(usual.numpy(), width) if is_noise else None
