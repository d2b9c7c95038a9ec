"""Pixels that hold no measurement of the specimen, in planes (count, Y, X)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets import Variance, mean3x3

_SHORTEST_BAND = 24
"""So many equal pixels in a row do not happen by chance where there is light, and so noise."""


def is_lone(marked: Tensor) -> Tensor:
    """The marked pixels that touch no other."""
    return marked & (mean3x3(F.pad(marked.float(), (1, 1, 1, 1)))[..., 1:-1, 1:-1] < 1.5 / 9)


def constant_runs(planes: Tensor, lowest: float) -> Tensor:
    """Stretches of a line that have one value above `lowest`: saturation, or padding."""
    coarse = planes[..., :: _SHORTEST_BAND // 2]
    is_possible = ((coarse[..., 1:] == coarse[..., :-1]) & (coarse[..., 1:] > lowest)).any(-1)
    bands = torch.zeros_like(planes, dtype=torch.bool)
    if planes.shape[-1] < _SHORTEST_BAND or not is_possible.any():
        return bands
    # Whole numbers are equal by chance in a few lines, and searching them all is slow.
    lines = planes[is_possible]
    is_equal = (lines[:, 1:] == lines[:, :-1]) & (lines[:, 1:] > lowest)
    starts = is_equal.unfold(-1, _SHORTEST_BAND - 1, 1).all(-1)
    padded = F.pad(starts, (_SHORTEST_BAND - 1,) * 2)
    bands[is_possible] = padded.unfold(-1, _SHORTEST_BAND, 1).any(-1)
    return bands


def dropped_lines(planes: Tensor, variance: Variance) -> Tensor:
    """Rows of one value between rows that have far more light: a scanner's lost lines."""
    lowest, highest = planes.aminmax(dim=-1, keepdim=True)
    is_constant = (lowest == highest) & (planes.shape[-1] >= _SHORTEST_BAND)
    if not is_constant.any():
        return is_constant
    means = F.pad(planes.nanmean(-1), (2, 2), value=torch.nan).unfold(-1, 5, 1)
    beside = means.nanmedian(-1, keepdim=True).values
    return is_constant & ((beside - lowest).square() > variance(beside) / 2)


def without_padding(planes: np.ndarray) -> np.ndarray:
    """NaN in constant stretches, which would pass for quiet areas, if the rest is clearly noisy."""
    darkest = np.fmin.reduce(planes, None, initial=np.inf)
    is_constant = constant_runs(torch.from_numpy(planes), float(darkest)).numpy()
    if not is_constant.any():
        return planes
    rest = np.where(is_constant, np.nan, planes)
    # With less noise than a grey level, real pixels are often equal too.
    steps = np.diff(rest)
    return rest if np.sum(steps == 0) < 0.3 * np.sum(~np.isnan(steps)) else planes
