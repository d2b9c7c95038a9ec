"""Small fixed filters on (..., Y, X) tensors."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

CONSERVATION_SPACING = 32
"""In pixels. Intensity is restored over regions this wide, in which the noise averages out."""
_FAR_WEIGHT = 0.01
"""Pixels of the 9 x 9 surroundings fill a hole only where none of the 3 x 3 is visible."""


def mean3x3(images: Tensor, step: int = 1) -> Tensor:
    """The mean of 3 x 3 pixels that lie `step` apart. Steps 1 then 3 make a 9 x 9 mean.

    The edges are repeated. The filter of this name in `data.arrays` has zeros beyond them.
    """
    wide = F.pad(images, (step,) * 4, mode="replicate")
    rows = wide[..., : -2 * step, :] + wide[..., step:-step, :]
    rows += wide[..., 2 * step :, :]
    return (rows[..., : -2 * step] + rows[..., step:-step]).add_(rows[..., 2 * step :]).div_(9)


def fill(images: Tensor, hidden: Tensor) -> Tensor:
    """Replace hidden pixels by the mean of the visible ones nearby. No hidden value is read."""
    near = mean3x3(torch.cat([torch.where(hidden, 0, images), (~hidden).float()], 1))
    total, weight = (near + _FAR_WEIGHT * mean3x3(near, 3)).split([images.shape[1], 1], 1)
    return torch.where(hidden, total / (weight + 1e-9), images)


def conserve(
    result: Tensor, source: Tensor, deviation: Tensor, hidden: Tensor | None, widely: bool = False
) -> Tensor:
    """Give back whatever intensity `result` lost or gained, about where it did so.

    The sum over the image then equals the source's exactly, and over each region of some 64
    pixels nearly; or of 128, if it is given back `widely`, which brings a third of the noise.
    Noisy pixels take most of the correction, so dark background stays dark.
    """
    lost = source - result
    if hidden is not None:
        lost, deviation = torch.where(hidden, 0, lost), torch.where(hidden, 0, deviation)
    rows, columns = (tents(length, result) for length in result.shape[-2:])
    if widely:
        rows, columns = (_widened(it) for it in (rows, columns))
    share = (rows.T @ lost @ columns) / (rows.T @ deviation @ columns + 1e-12)
    return torch.addcmul(result, deviation, rows @ share @ columns.T)


def _widened(grid: Tensor) -> Tensor:
    """Each pixel's weights are shared with the next node on each side, and still sum to one."""
    return F.avg_pool1d(F.pad(grid, (2, 2)), 3, stride=1)


def tents(length: int, like: Tensor) -> Tensor:
    """Linear interpolation weights (length, nodes) between evenly spaced nodes."""
    # Not `arange`: an exported model would keep the device on which it was traced.
    position = (like.new_ones(length).cumsum(0) - 1)[:, None] / CONSERVATION_SPACING
    nodes = like.new_ones((length - 1) // CONSERVATION_SPACING + 2).cumsum(0) - 1
    return (1 - (position - nodes).abs()).clamp_min(0)


def padded(images: Tensor, stride: int) -> Tensor:
    """Mirror the last rows and columns until `stride` divides the size."""
    for axis in -2, -1:
        length = images.shape[axis]
        if length % stride:
            index = np.pad(np.arange(length), (0, -length % stride), mode="reflect")
            images = images.index_select(axis, torch.from_numpy(index).to(images.device))
    return images
