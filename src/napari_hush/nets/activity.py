"""Where a movie changes, from how each pixel varies with those around it (as in CellMincer).

Noise that pixels do not share adds nothing to these covariances, so they need no noise model.
"""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from napari_hush.nets.filters import mean3x3

MAPS = 3
"""With the 8 pixels around; with the 80 around; and with those 80 in the next frame."""
NEIGHBOURS = 8, 80, 80
_FAINTEST = 0.004
"""In noise variances: the weakest covariance that a thousand frames show."""


def surroundings(planes: Tensor) -> Tensor:
    """For planes (count, 1, Y, X): the mean of the 8 and of the 80 pixels around each."""
    near = mean3x3(planes)
    return torch.cat([(9 * near - planes) / 8, (81 * mean3x3(near, 3) - planes) / 80], 1)


def normalised(activity: Tensor, unit: Tensor | float) -> Tensor:
    return torch.cat([activity[:, :MAPS] / unit**2, activity[:, MAPS:]], 1)


def as_inputs(activity: Tensor, scale: Tensor) -> list[Tensor]:
    """`activity` has the maps, and then one over the root of the number of frames behind them."""
    maps, uncertainty = activity.split([MAPS, 1], 1)
    size = maps / (_FAINTEST * scale.square())
    return [
        0.4 * size.sign() * size.abs().log1p(),
        (3 * uncertainty.clamp_min(0).sqrt()).expand_as(scale),
    ]


class Summary(NamedTuple):
    """What is known of many frames."""

    mean: Tensor
    """(Y, X); NaN where no frame has a value."""
    frames: int
    activity: Tensor
    """(MAPS + 1, Y, X)."""


def summarise_movie(runs: Iterable[Tensor]) -> Summary:
    """Of runs of consecutive frames (count, Y, X), with one run in memory at a time."""
    frames = pairs = 0
    for run in runs:
        if not frames:
            # Sums of differences from a first mean keep their precision.
            centre = run.nanmean(0).nan_to_num(float(run.nanmean().nan_to_num()))
            total, known, *products = run.new_zeros(MAPS + 2, *centre.shape)
        values = (run - centre).nan_to_num()
        near, wide = surroundings(values[:, None]).unbind(1)
        total += values.sum(0)
        known += (~run.isnan()).sum(0)
        for product, pair in zip(
            products, (values * near, values * wide, values[:-1] * wide[1:]), strict=True
        ):
            product += pair.sum(0)
        frames, pairs = frames + len(run), pairs + len(run) - 1
    # Where few frames reach, as at the edges of a shaking movie, the sums hold only those.
    seen = known.clamp_min(1)
    mean = total / seen
    expected = mean * surroundings(mean[None, None])[0, [0, 1, 1]]
    maps = torch.stack(products) / (
        seen * mean.new_tensor([1, 1, max(pairs, 1) / frames])[:, None, None]
    )
    activity = torch.cat([maps - expected, seen.rsqrt()[None]])
    return Summary(total / known + centre, frames, activity)
