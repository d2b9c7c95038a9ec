"""Sensor pixels that flash for a moment. Denoised, they would pass for puncta."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.checks.survey import Survey
from napari_hush.corrections import Blinks, spike_heights
from napari_hush.data import Finding, Plan
from napari_hush.noise import PiecewiseLinear

_CLEAR = 4.5
"""In deviations of the noise halfway up."""
_FEWEST = 5
_BY_CHANCE = 2e-5
"""Of the pixels. Where the noise is measured a tenth too low, it makes this many spikes."""
_SHARE_WITHOUT_BLUR = 0.75
"""An undersampled bead mostly lies off a pixel's centre, and lights a neighbour too."""


def check_blinking(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    """It takes a stack: in one image, such a pixel could be a bead."""
    if not plan.context_axis or not plan.is_white or plan.is_sharp:
        return plan, []
    variance = PiecewiseLinear(plan.noise_curve)
    brief = unblurred = pixels = 0
    for frames in map(torch.from_numpy, survey.frames):
        height = spike_heights(frames, variance)[1]
        is_lasting = (height > _CLEAR / 2).float().mean(0) > 0.7
        is_brief = (height > _CLEAR) & ~is_lasting & (height == F.max_pool2d(height, 3, 1, 1))
        is_flash = _have_no_blur(frames, is_brief, variance)
        brief, unblurred = brief + len(is_flash), unblurred + int(is_flash.sum())
        pixels += frames.numel()
    if unblurred < max(_SHARE_WITHOUT_BLUR * brief, _FEWEST + _BY_CHANCE * pixels):
        return plan, []
    return plan.with_correction(Blinks(plan.noise_curve, unblurred)), []


def _have_no_blur(frames: Tensor, is_spike: Tensor, variance: PiecewiseLinear) -> Tensor:
    around = F.pad(frames, (2,) * 4, mode="reflect").unfold(1, 5, 1).unfold(2, 5, 1)[is_spike]
    ground = around.flatten(1).median(1).values
    brightest_neighbour = around[:, [1, 2, 2, 3], [2, 1, 3, 2]].amax(1) - ground
    return brightest_neighbour < 0.1 * (around[:, 2, 2] - ground) + 1.8 * variance(ground).sqrt()
