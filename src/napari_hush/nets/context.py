"""What the network is told of the slices or frames around the one it denoises."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

REACH = 7
WINDOW = 2 * REACH + 1
# Near neighbours count singly, far ones as means: cheap, and enough for a still scene.
_GROUPS = [
    [REACH + side * distance for distance in distances]
    for distances in ([1], [2], [3, 4], [5, 6, 7])
    for side in (-1, 1)
]
GROUPS = len(_GROUPS)


class Context(NamedTuple):
    means: Tensor
    """(count, GROUPS, Y, X): means of neighbours, nearest first, alternately before and after."""
    counts: Tensor
    """(count, GROUPS, 1, 1): how many frames each mean holds; 0 beyond a stack's ends."""
    still: Tensor | None = None
    """(count, 1, Y, X): the mean of many frames. The network then denoises what differs from it."""
    activity: Tensor | None = None
    """(count, 4, Y, X): where those frames change; see `nets.activity`."""

    def with_movie(self, overview: Tensor) -> "Context":
        """`overview` (count, 5, Y, X) is the still picture, and then the activity."""
        return self._replace(still=overview[:, :1], activity=overview[:, 1:])


def summarise(window: Sequence[Tensor], present: Tensor) -> Context:
    """Group WINDOW frames, each (count, Y, X), of which only `present` (count, WINDOW) exist."""
    weights = present.float()[..., None, None]
    counts = torch.stack([weights[:, group].sum(1) for group in _GROUPS], 1)
    means = window[0].new_zeros(GROUPS, *window[0].shape)
    for mean, count, group in zip(means, counts.clamp_min(1).unbind(1), _GROUPS, strict=True):
        for frame in group:
            mean.addcmul_(window[frame], weights[:, frame] / count)
    return Context(means.transpose(0, 1), counts)


def around(planes: Tensor, wanted: slice) -> Context:
    """The context of `planes[wanted]` among consecutive `planes` (count, Y, X)."""
    first, last, _ = wanted.indices(len(planes))
    index = torch.arange(first - REACH, last + REACH, device=planes.device)
    present = (index >= 0) & (index < len(planes))
    run = (
        planes[index.clamp(0, len(planes) - 1)]
        if first < REACH or last + REACH > len(planes)
        else planes[first - REACH : last + REACH]
    )
    window = [run[start : start + last - first] for start in range(WINDOW)]
    return summarise(window, present.unfold(0, WINDOW, 1))
