"""One pixel that is bright in one frame is the detector's doing: no optics are that sharp."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets.context import Context
from napari_hush.nets.filters import mean3x3

_SHOULDERS = {False: 0.15, True: 0.3}
"""A spot with a sigma of 0.5 or 0.6 pixels has these shares of its height on the four beside it.
The network gives a spike shoulders too, so more are allowed if the sensor is known to blink."""
_FAINTEST = 0.3
"""In noise deviations. Lower spikes do not show."""
_LASTING = 0.4
"""A spike with this share of its height in the other frames stays where it is: it may be a bead."""
_NOISE_TAIL = 7
"""In noise deviations. A photomultiplier's noise reaches this far, in any movie."""


def without_spikes(
    result: Tensor, deviation: Tensor, context: Context, is_blinking: bool
) -> Tensor:
    """Only a sensor that is known to blink explains spikes of any height."""
    beside = beside_mean(result)
    height = result - beside
    shoulders = beside - (9 * mean3x3(result, 2) - result) / 8
    is_spike = (height > _FAINTEST * deviation) & (shoulders < _SHOULDERS[is_blinking] * height)
    if not is_blinking:
        is_spike &= height < _NOISE_TAIL * deviation
    if not is_spike.any():
        return result
    in_others = context.means - beside_mean(context.means)
    if is_blinking:
        # Such a pixel may be on for half of the time, but a bead is there in every frame.
        in_others = in_others.masked_fill(context.counts == 0, torch.inf).amin(1, keepdim=True)
    else:
        weights = context.counts / context.counts.sum(1, keepdim=True).clamp_min(1)
        in_others = (in_others * weights).sum(1, keepdim=True)
    is_brief = in_others < _LASTING * height
    has_neighbours = context.counts.sum(1, keepdim=True) > 2
    return torch.where(is_spike & is_brief & has_neighbours, beside, result)


def beside_mean(images: Tensor) -> Tensor:
    """Of the four pixels that touch each."""
    padded = F.pad(
        images, (1, 1, 1, 1), mode="reflect" if min(images.shape[-2:]) > 1 else "replicate"
    )
    above_and_below = padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1]
    return (above_and_below + padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:]) / 4
