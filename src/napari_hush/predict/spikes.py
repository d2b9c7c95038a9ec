"""One pixel that is bright in one frame is the detector's doing: no optics are that sharp."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets import Context, Variance, mean3x3

_SHOULDERS = {False: 0.15, True: 0.3}
"""A spot with a sigma of 0.5 or 0.6 pixels has these shares of its height on the four beside it.
The network gives a spike shoulders too, so more are allowed if the sensor is known to blink."""
_BESIDE = (-1, 0), (1, 0), (0, -1), (0, 1)
_CLEAR_BLINK = 3.3
"""In noise deviations. Flattening the few peaks of noise that are this high costs nothing."""
_FAINTEST = 0.3
"""In noise deviations. Lower spikes do not show."""
_LASTING = 0.4
"""A spike with this share of its height in the other frames stays where it is: it may be a bead."""
_NOISE_TAIL = 7
"""In noise deviations. A photomultiplier's noise reaches this far, in any movie."""


def spike_heights(planes: Tensor, variance: Variance) -> tuple[Tensor, Tensor, Tensor]:
    """The mean beside each pixel; in deviations, its height above that, and that above ground."""
    beside = beside_mean(planes)
    ground = (9 * mean3x3(planes, 2) - planes) / 8
    # Shot noise has a long upper tail, so a height is judged by the noise halfway up.
    deviation = variance((planes + beside) / 2).sqrt()
    return beside, ((planes - beside) / deviation).nan_to_num(), (beside - ground) / deviation


def without_blinks(planes: Tensor, variance: Variance) -> Tensor:
    """Consecutive raw planes of a sensor that blinks. The network would widen what is left."""
    beside, height, shoulders = spike_heights(planes, variance)
    is_blink = (height > _CLEAR_BLINK) & (shoulders < _SHOULDERS[False] * height + 1)
    # Only the two planes on each side count, so the result does not depend on the blocks.
    is_raised = F.pad((height > _CLEAR_BLINK / 2).float(), (0, 0, 0, 0, 2, 2), value=torch.nan)
    is_lasting = is_raised.unfold(0, 5, 1).nanmean(-1) > 0.7
    return torch.where(is_blink & ~is_lasting, beside, planes)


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
    is_spike &= context.counts.sum(1, keepdim=True) > 2
    plane, _, row, column = is_spike.nonzero(as_tuple=True)
    rows, columns = result.shape[-2:]

    def in_context(down: int, across: int) -> Tensor:
        return context.means[
            plane, :, (row + down).clamp(0, rows - 1), (column + across).clamp(0, columns - 1)
        ]

    in_others = in_context(0, 0) - sum(in_context(*step) for step in _BESIDE) / len(_BESIDE)
    counts = context.counts[plane, :, 0, 0]
    if is_blinking:
        # Such a pixel may be on for half of the time, but a bead is there in every frame.
        in_others = in_others.masked_fill(counts == 0, torch.inf).amin(1)
    else:
        in_others = (in_others * counts).sum(1) / counts.sum(1)
    is_spike[plane, 0, row, column] = in_others < _LASTING * height[plane, 0, row, column]
    return torch.where(is_spike, beside, result)


def beside_mean(images: Tensor) -> Tensor:
    """Of the four pixels that touch each."""
    padded = F.pad(
        images, (1, 1, 1, 1), mode="reflect" if min(images.shape[-2:]) > 1 else "replicate"
    )
    above_and_below = padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1]
    return (above_and_below + padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:]) / 4
