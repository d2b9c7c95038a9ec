"""One pixel that is bright in one frame is the detector's doing: no optics are that sharp."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets.context import Context
from napari_hush.nets.filters import box

_SHOULDERS = 0.15
"""A spot half a pixel wide has this share of its height on the four pixels beside it."""
_FAINTEST = 0.3
"""In noise deviations. Lower spikes do not show."""
_LASTING = 0.6
"""A spike with this share of its height in the other frames stays where it is: it may be a bead."""
_NOISE_TAIL = 7
"""In noise deviations. A photomultiplier's noise reaches this far, in any movie."""


def without_spikes(
    result: Tensor, deviation: Tensor, context: Context, is_blinking: bool
) -> Tensor:
    """Only a sensor that is known to blink explains spikes of any height."""
    beside = beside_mean(result)
    height = result - beside
    shoulders = beside - (9 * box(result, 2) - result) / 8
    is_spike = (height > _FAINTEST * deviation) & (shoulders < _SHOULDERS * height)
    if not is_blinking:
        is_spike &= height < _NOISE_TAIL * deviation
    if not is_spike.any():
        return result
    weights = context.counts / context.counts.sum(1, keepdim=True).clamp_min(1)
    others = (context.means * weights).sum(1, keepdim=True)
    is_brief = others - beside_mean(others) < _LASTING * height
    has_neighbours = context.counts.sum(1, keepdim=True) > 2
    return torch.where(is_spike & is_brief & has_neighbours, beside, result)


def beside_mean(images: Tensor) -> Tensor:
    """Of the four pixels that touch each."""
    padded = F.pad(images, (1, 1, 1, 1), mode="replicate")
    above_and_below = padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1]
    return (above_and_below + padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:]) / 4
