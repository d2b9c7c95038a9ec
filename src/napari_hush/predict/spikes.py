"""One pixel that is bright in one frame is the detector's doing: no optics are that sharp."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets import Context, Variance

_SHOULDERS = {False: 0.15, True: 0.3}
"""A spot with a sigma of 0.5 or 0.6 pixels has these shares of its height on the four beside it.
The network gives a spike shoulders too, so more are allowed if the sensor is known to blink."""
_BESIDE = (-1, 0), (1, 0), (0, -1), (0, 1)
_GROUND = [(down, across) for down in (-2, 0, 2) for across in (-2, 0, 2) if down or across]
_CLEAR_BLINK = 3.3
"""In noise deviations. Flattening the few peaks of noise that are this high costs nothing."""
_FAINTEST = 0.3
"""In noise deviations. Lower spikes do not show."""
_LASTING = 0.4
"""A spike with this share of its height in the other frames stays where it is: it may be a bead."""
_NOISE_TAIL = 7
"""In noise deviations. A photomultiplier's noise reaches this far, in any movie."""


def spike_heights(planes: Tensor, variance: Variance) -> tuple[Tensor, Tensor, Tensor]:
    """The mean beside each pixel; its height above that, in deviations; and one over those."""
    beside = beside_mean(planes)
    # Shot noise has a long upper tail, so a height is judged by the noise halfway up.
    precision = variance(torch.lerp(planes, beside, 0.5)).rsqrt_()
    return beside, (planes - beside).mul_(precision).nan_to_num_(), precision


def without_blinks(planes: Tensor, variance: Variance) -> Tensor:
    """Consecutive raw planes of a sensor that blinks. The network would widen what is left."""
    beside, height, precision = spike_heights(planes, variance)
    at = plane, row, column = (height > _CLEAR_BLINK).nonzero(as_tuple=True)
    shoulders = (beside[at] - _mean_around(planes, at, _GROUND)) * precision[at]
    is_blink = shoulders < _SHOULDERS[False] * height[at] + 1
    # Only the two planes on each side count, so the result does not depend on the blocks.
    near = plane + torch.arange(-2, 3, device=planes.device)[:, None]
    existing = near.clamp(0, len(planes) - 1)
    is_raised = (height[existing, row, column] > _CLEAR_BLINK / 2) & (near == existing)
    is_lasting = is_raised.sum(0) > 0.7 * (near == existing).sum(0)
    return planes.index_put(at, torch.where(is_blink & ~is_lasting, beside[at], planes[at]))


def without_spikes(
    result: Tensor, deviation: Tensor, context: Context, is_blinking: bool
) -> Tensor:
    """Only a sensor that is known to blink explains spikes of any height."""
    planes, deviation = result[:, 0], deviation[:, 0]
    beside = beside_mean(planes)
    height = planes - beside
    # Few pixels stand out at all, so only those are looked at further.
    at = (height > _FAINTEST * deviation).nonzero(as_tuple=True)
    is_spike = beside[at] - _mean_around(planes, at, _GROUND) < _SHOULDERS[is_blinking] * height[at]
    if not is_blinking:
        is_spike &= height[at] < _NOISE_TAIL * deviation[at]
    at = tuple(index[is_spike] for index in at)
    others, counts = context.means.movedim(1, -1), context.counts[at[0], :, 0, 0]
    in_others = others[at] - _mean_around(others, at, _BESIDE)
    if is_blinking:
        # Such a pixel may be on for half of the time, but a bead is there in every frame.
        in_others = in_others.masked_fill(counts == 0, torch.inf).amin(1)
    else:
        in_others = (in_others * counts).sum(1) / counts.sum(1)
    is_spike = (in_others < _LASTING * height[at]) & (counts.sum(1) > 2)
    return planes.index_put(at, torch.where(is_spike, beside[at], planes[at]))[:, None]


def _mean_around(planes: Tensor, at: Sequence[Tensor], steps: Sequence[tuple[int, int]]) -> Tensor:
    """For some pixels of planes (count, Y, X, ...), the mean of those so many steps away."""
    plane, row, column = at
    down, across = row.new_tensor(steps).T[..., None]
    rows = (row + down).clamp(0, planes.shape[1] - 1)
    columns = (column + across).clamp(0, planes.shape[2] - 1)
    return planes[plane, rows, columns].mean(0)


def beside_mean(images: Tensor) -> Tensor:
    """Of the four pixels that touch each."""
    padded = F.pad(
        images, (1, 1, 1, 1), mode="reflect" if min(images.shape[-2:]) > 1 else "replicate"
    )
    total = padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1]
    return total.add_(padded[..., 1:-1, :-2]).add_(padded[..., 1:-1, 2:]).div_(4)
