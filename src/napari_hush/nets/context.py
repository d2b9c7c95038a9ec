"""What the network is told of the slices or frames around the one it denoises."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets.activity import ACTIVITY
from napari_hush.nets.filters import padded

REACH = 7
WINDOW = 2 * REACH + 1
# Near neighbours count singly, far ones as means: cheap, and enough for a still scene.
_GROUPS = [
    [REACH + side * distance for distance in distances]
    for distances in ([1], [2], [3, 4], [5, 6, 7])
    for side in (-1, 1)
]
GROUPS = len(_GROUPS)
FAR = 16
"""The movie network sees so many frames on each side, one by one but binned."""
BIN = 4
"""In pixels: smaller than a cell's body, and enough to make 32 frames as cheap as two."""


class Context(NamedTuple):
    means: Tensor
    """(count, GROUPS, Y, X): means of neighbours, nearest first, alternately before and after."""
    counts: Tensor
    """(count, GROUPS, 1, 1): how many frames each mean holds; 0 beyond a stack's ends."""
    still: Tensor | None = None
    """(count, 1, Y, X): the mean of many frames. The network then denoises what differs from it."""
    activity: Tensor | None = None
    """(count, ACTIVITY, Y, X): where those frames change; see `nets.activity`."""
    footprints: Tensor | None = None
    """(count, 8, Y, X): which pixels change together, in the movie network's own terms."""
    far: Tensor | None = None
    """(count, 2 FAR, Y / BIN, X / BIN): the frames around, in order; NaN where there are none."""

    def with_movie(self, overview: Tensor) -> "Context":
        """`overview` (count, maps, Y, X) is the still picture, the activity and any footprints."""
        still, activity, footprints = overview.tensor_split([1, 1 + ACTIVITY], 1)
        return self._replace(
            still=still, activity=activity, footprints=footprints if footprints.numel() else None
        )

    def padded(self, stride: int) -> "Context":
        strides = stride, 1, stride, stride, stride, stride // BIN
        pairs = zip(self, strides, strict=True)
        return Context(*(it if it is None else padded(it, step) for it, step in pairs))  # type: ignore[arg-type]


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


def binned(planes: Tensor) -> Tensor:
    """Means of the known pixels in each BIN x BIN of planes (..., count, Y, X)."""
    means = F.avg_pool2d(planes, BIN, ceil_mode=True)
    if not means.isnan().any():
        return means
    parts = planes.nan_to_num(), (~planes.isnan()).float()
    total, known = (F.avg_pool2d(part, BIN, ceil_mode=True) for part in parts)
    return total / known


def far_from(bins: Tensor, wanted: slice) -> Tensor:
    """`Context.far` for `bins[wanted]`, among consecutive `binned` planes."""
    windows = F.pad(bins, (0, 0, 0, 0, FAR, FAR), value=torch.nan).unfold(0, 2 * FAR + 1, 1)
    return without_middle(windows[wanted].movedim(3, 1))


def without_middle(window: Tensor) -> Tensor:
    """Of windows (count, 2 FAR + 1, ...). A frame's own pixels must not show through its holes."""
    return torch.cat([window[:, :FAR], window[:, FAR + 1 :]], 1)
