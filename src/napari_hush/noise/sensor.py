"""Pixels that hold no measurement of the specimen, in planes (count, Y, X)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets.filters import mean3x3

_SHORTEST_BAND = 24
"""So many equal pixels in a row do not happen by chance where there is light, and so noise."""


def is_lone(marked: Tensor) -> Tensor:
    """The marked pixels that touch no other."""
    return marked & (mean3x3(marked.float()) < 1.5 / 9)


def saturated_bands(planes: Tensor, lowest: float) -> Tensor:
    """Stretches of a line that have one value above `lowest`, as photostimulation leaves them."""
    coarse = planes[..., :: _SHORTEST_BAND // 2]
    is_possible = ((coarse[..., 1:] == coarse[..., :-1]) & (coarse[..., 1:] > lowest)).any()
    if planes.shape[-1] < _SHORTEST_BAND or not is_possible:
        return torch.zeros_like(planes, dtype=torch.bool)
    is_equal = (planes[..., 1:] == planes[..., :-1]) & (planes[..., 1:] > lowest)
    starts = is_equal.unfold(-1, _SHORTEST_BAND - 1, 1).all(-1)
    return F.pad(starts, (_SHORTEST_BAND - 1,) * 2).unfold(-1, _SHORTEST_BAND, 1).any(-1)
