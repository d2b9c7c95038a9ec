"""How a movie changes, from how each pixel varies with those around it (as in CellMincer).

Noise that pixels do not share adds nothing to these covariances, so they need no noise model.
"""

from collections.abc import Iterable
from functools import partial, reduce
from itertools import chain
from operator import add
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets.filters import mean3x3
from napari_hush.runtime import cores, in_order

ACTIVITY = 4
"""The first statistics are enough to say where a movie changes."""
STATISTICS = 18
"""Of each pixel, in this order. "Near" is the mean of the 8 pixels around, "wide" of the 80.

- its covariance with near, with wide, and with wide in the next frame;
- one over the root of the number of frames behind these;
- its variance, and its coskewness with wide, which marks rare events;
- in means of 4 frames: its covariance with near, with wide, with itself in the next mean and
  with wide in the next but one;
- in those means: with wide 6 pixels away in 8 directions, which parts cells that touch.
"""
RUN = 32
"""Frames that are summarised at once."""
_MOST_WORKERS = 4
"""Each holds about eight copies of a run."""
_UNCERTAINTY = 3
_SLOW = 4
"""Means of so many frames show slow signals through half the noise, at a quarter of the cost."""
_AWAY = 6
_DIRECTIONS = (-6, 0), (6, 0), (0, -6), (0, 6), (-5, -5), (-5, 5), (5, -5), (5, 5)
_FAINTEST = 0.004
"""In noise variances: the weakest covariance that a thousand frames show."""


class Summary(NamedTuple):
    """What is known of many frames."""

    mean: Tensor
    """(movies, 1, Y, X); NaN where no frame has a value."""
    frames: int
    statistics: Tensor
    """(movies, STATISTICS, Y, X)."""


def summarise_movies(runs: Iterable[Tensor]) -> Summary:
    """Of runs of consecutive frames (movies, count, Y, X), with few runs in memory at a time."""
    first = next(runs := iter(runs))
    # Sums of differences from a first mean keep their precision.
    centre = first.nanmean(1, keepdim=True)
    centre = torch.where(centre.isnan(), centre.nanmean().nan_to_num(), centre)
    tasks = (partial(_sums, run, centre) for run in chain([first], runs))
    parts = in_order(tasks, workers := min(cores(first.device), _MOST_WORKERS), workers)
    frames, known, total, sums, terms = reduce(lambda a, b: tuple(map(add, a, b)), parts)
    # Where few frames reach, as at the edges of a shaking movie, the sums hold only those.
    seen = known.clamp_min(1)
    mean = total / seen
    moments = sums * frames / (seen * terms.clamp_min(1)[:, None, None])
    expected = torch.cat([a * b for a, b in _pairs(mean, mean, lag=0)], 1)
    near, wide, lagged, own, cubed, spread, *slow = (moments - expected).split(1, 1)
    cubed = cubed - 2 * _surroundings(mean)[1] * wide - mean * spread
    coskewness = cubed / (spread.clamp_min(0).sqrt() + 1e-20)
    statistics = torch.cat([near, wide, lagged, seen.rsqrt(), own, coskewness, *slow], 1)
    return Summary(total / known + centre, frames, statistics)


def _sums(run: Tensor, centre: Tensor) -> tuple[Any, ...]:
    """The number of frames; each pixel's count and sum; the sums of products, and their counts."""
    values = run - centre
    known = run.shape[1] - values.isnan().sum(1, keepdim=True).to(values.dtype)
    total = values.nan_to_num_().sum(1, keepdim=True)
    pairs = _pairs(values, _in_means(values), lag=1)
    sums = torch.stack([(a * b).sum(1) for a, b in pairs], 1)
    return run.shape[1], known, total, sums, run.new_tensor([a.shape[1] for a, _ in pairs])


def _pairs(fast: Tensor, slow: Tensor, lag: int) -> list[tuple[Tensor, Tensor]]:
    """The factors of every product that is summed over time."""

    def later(first: Tensor, second: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        return first[:, : -steps * lag or None], second[:, steps * lag :]

    (near, wide), (slow_near, slow_wide) = _surroundings(fast), _surroundings(slow)
    height, width = slow.shape[2:]
    padded = F.pad(slow_wide, (_AWAY,) * 4)
    return [
        (fast, near),
        (fast, wide),
        later(fast, wide, 1),
        (fast, fast),
        (fast, wide * wide),
        (wide, wide),
        (slow, slow_near),
        (slow, slow_wide),
        later(slow, slow, 1),
        later(slow, slow_wide, 2),
        *(
            (slow, padded.narrow(2, _AWAY + down, height).narrow(3, _AWAY + across, width))
            for down, across in _DIRECTIONS
        ),
    ]


def _in_means(values: Tensor) -> Tensor:
    length = min(_SLOW, values.shape[1])
    return values[:, : values.shape[1] // length * length].unflatten(1, (-1, length)).mean(2)


def _surroundings(planes: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of the 8 and of the 80 pixels around each."""
    near = mean3x3(planes)
    return torch.lerp(planes, near, 9 / 8), torch.lerp(planes, mean3x3(near, 3), 81 / 80)


def normalised(statistics: Tensor, unit: Tensor | float) -> Tensor:
    scaled = statistics / unit**2
    scaled[:, _UNCERTAINTY] = statistics[:, _UNCERTAINTY]
    return scaled


def as_inputs(statistics: Tensor, scale: Tensor) -> list[Tensor]:
    """All of the normalised statistics or the first few, on a scale that suits a network."""
    first, uncertainty, rest = statistics.tensor_split([_UNCERTAINTY, _UNCERTAINTY + 1], 1)
    sizes = [maps / (_FAINTEST * scale.square()) for maps in (first, rest)]
    first, rest = (0.4 * size.sign() * size.abs().log1p() for size in sizes)
    return [first, (3 * uncertainty.clamp_min(0).sqrt()).expand_as(scale), rest]
