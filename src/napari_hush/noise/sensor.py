"""Pixels that hold no measurement of the specimen, in planes (count, Y, X)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.data import Curve
from napari_hush.nets import mean3x3
from napari_hush.noise.scaling import PiecewiseLinear

_SHORTEST_BAND = 24
"""So many equal pixels in a row do not happen by chance where there is light, and so noise."""
_LEAST_LIGHT = 0.5
"""In noise deviations above the darkest level. Below it, equal pixels may have caught no photon."""
_MOST_TIES = 0.3
"""If more neighbours are equal, the noise is under a grey level, and real pixels make bands too."""
_DROPPED = 0.5
"""In noise variances. A row's mean has little noise, so a squared step this large is no chance."""


def is_lone(marked: Tensor) -> Tensor:
    """The marked pixels that touch no other."""
    count = 9 * mean3x3(F.pad(marked.float(), (1, 1, 1, 1)))[..., 1:-1, 1:-1]
    return marked & (count.round() == 1)


def is_noiseless(planes: Tensor, curve: Curve) -> Tensor:
    """Bands that have light but no noise. In the dark, equal pixels only mean no photons."""
    if not curve:
        return torch.zeros_like(planes, dtype=torch.bool)
    darkest, variance = curve[0]
    dropped = _dropped_lines(planes, PiecewiseLinear(curve))
    return _constant_runs(planes, darkest + _LEAST_LIGHT * variance**0.5) | dropped


def without_padding(planes: np.ndarray) -> np.ndarray:
    """NaN in constant stretches, which would pass for quiet areas when the noise is measured.

    This comes before there is a curve for `is_noiseless`, so the rest must be clearly noisy.
    """
    darkest = np.fmin.reduce(planes, None, initial=np.inf)
    is_constant = _constant_runs(torch.from_numpy(planes), float(darkest)).numpy()
    if not is_constant.any():
        return planes
    rest = np.where(is_constant, np.nan, planes)
    steps = np.diff(rest)
    return rest if np.sum(steps == 0) < _MOST_TIES * np.sum(~np.isnan(steps)) else planes


def _constant_runs(planes: Tensor, lowest: float) -> Tensor:
    """Stretches of a line that have one value above `lowest`: saturation, or padding."""
    if planes.shape[-1] >= _SHORTEST_BAND:
        starts = _all_of_next(planes[..., 1:] == planes[..., :-1], _SHORTEST_BAND - 1)
        if starts.any():
            starts &= planes[..., : starts.shape[-1]] > lowest
            return ~_all_of_next(~F.pad(starts, (_SHORTEST_BAND - 1,) * 2), _SHORTEST_BAND)
    return torch.zeros_like(planes, dtype=torch.bool)


def _all_of_next(marked: Tensor, length: int) -> Tensor:
    """`marked.unfold(-1, length, 1).all(-1)`, but far quicker: each step doubles the window."""
    covered = 1
    while step := min(covered, length - covered):
        marked, covered = marked[..., step:] & marked[..., :-step], covered + step
    return marked


def _dropped_lines(planes: Tensor, variance: PiecewiseLinear) -> Tensor:
    """Rows of one value between rows that have far more light: a scanner's lost lines."""
    # Along an axis, `aminmax` takes ten times as long as the two.
    lowest, highest = planes.amin(-1, keepdim=True), planes.amax(-1, keepdim=True)
    is_constant = (lowest == highest) & (planes.shape[-1] >= _SHORTEST_BAND)
    if not is_constant.any():
        return is_constant
    means = F.pad(planes.nanmean(-1), (2, 2), value=torch.nan).unfold(-1, 5, 1)
    beside = means.nanmedian(-1, keepdim=True).values
    return is_constant & ((beside - lowest).square() > _DROPPED * variance(beside))
