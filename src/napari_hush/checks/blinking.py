"""Sensor pixels that flash for a moment. Denoised, they would pass for puncta."""

import numpy as np
import torch

from napari_hush.checks.survey import Survey
from napari_hush.corrections import Blinks, Shading, is_brief
from napari_hush.data import Finding, Plan
from napari_hush.noise import PiecewiseLinear, Spikes

_CLEAR = 4.0
"""In deviations of the noise halfway up."""
_FEWEST = 5
_FEWEST_PHOTONS = 3
"""With less noise than so many have, single photons make spikes too."""
_BY_CHANCE = 5e-5
"""Of the pixels. Gaussian noise makes half as many spikes."""
_SHARE_WITHOUT_BLUR = 0.75
"""Where more of the flashes have a blur, the few without are spots too."""
_BLUR, _BLUR_DEVIATIONS = 0.1, 2.2
"""No neighbour of a blink is lit by more than this share of it, plus so many deviations."""


def check_blinking(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    """It takes a stack: in one image, such a pixel could be a bead."""
    if not plan.context_axis or not plan.is_white or plan.is_sharp or plan.correction(Shading):
        return plan, []
    noise = survey.noise
    if not noise or np.median(noise.variances) < _FEWEST_PHOTONS * noise.gain**2:
        return plan, []
    variance = PiecewiseLinear(plan.noise_curve)
    brief = unblurred = pixels = 0
    for frames in map(torch.from_numpy, survey.frames):
        spikes = Spikes.find(frames, variance, _CLEAR)
        is_flash = is_brief(frames, spikes, variance) & (spikes.value > spikes.brightest_beside)
        # A sharp peak of the specimen stands out in every frame, and has more noise too.
        always = Spikes.of(frames, (torch.arange(len(frames))[:, None], *spikes.at[1:]))
        usual = spikes.beside + always.height.nanmedian(0).values.clamp_min(0)
        is_flash &= spikes._replace(beside=usual).clearance(variance) > _CLEAR
        # An undersampled bead mostly lies off a pixel's centre, and lights one neighbour too.
        allowed = _BLUR * spikes.height + _BLUR_DEVIATIONS * variance(spikes.ground).sqrt()
        brief += int(is_flash.sum())
        unblurred += int((is_flash & (spikes.brightest_beside - spikes.ground < allowed)).sum())
        pixels += frames.numel()
    if unblurred < max(_SHARE_WITHOUT_BLUR * brief, _FEWEST + _BY_CHANCE * pixels):
        return plan, []
    return plan.with_correction(Blinks(plan.noise_curve, unblurred)), []
