"""Light that a whole line lost. In a line scan that is an event, one line long."""

import torch
from torch import Tensor

from napari_hush.nets import tents

_CLEAR = 4.5, 6
"""In standard errors: a line's loss is given back from the first, and wholly from the second."""


def with_lines_restored(
    result: Tensor,
    source: Tensor,
    deviation: Tensor,
    hidden: Tensor | None,
    always: tuple[int, ...],
    axes: tuple[int, ...],
) -> Tensor:
    """Give back to each line along the `axes` what it clearly lost or gained, where the light is.

    Lines that run along an axis in `always` (1 for rows, 0 for columns) get all of it back.
    """
    lost, variance = source - result, deviation.square()
    if hidden is not None:
        lost, variance = torch.where(hidden, 0, lost), torch.where(hidden, 0, variance)
    for along in axes:
        line_lost, line_variance = (it.mT if along else it for it in (lost, variance))
        # Lines are columns here, as a CPU multiplies a few long rows much faster.
        windows = tents(line_lost.shape[-2], result).T
        total = windows @ line_lost
        share = total / (windows @ line_variance + 1e-12)
        if along not in always:
            errors = total.abs() / (windows.square() @ line_variance + 1e-12).sqrt()
            share = share * ((errors - _CLEAR[0]) / (_CLEAR[1] - _CLEAR[0])).clamp(0, 1)
        if not share.any():
            continue
        given = line_variance * (windows.T @ share)
        given = given.mT if along else given
        result, lost = result + given, lost - given
    return result
