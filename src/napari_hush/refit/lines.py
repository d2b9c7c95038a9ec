"""Light that a whole line lost. In a line scan that is an event, one line long."""

from torch import Tensor

from napari_hush.nets import tents

_CLEAR = 4.5, 6
"""In standard errors: a line's loss is given back from the first, and wholly from the second."""


def lines_in(residual: Tensor, deviation: Tensor, along: int, are_specimen: bool) -> Tensor:
    """What the lines `along` an axis (1 for rows) clearly lost or gained, put where the light is.

    Lines that are known to be specimen get all of it back.
    """
    # Lines are columns here, as a CPU multiplies a few long rows much faster.
    lost, variance = (it.mT if along else it for it in (residual, deviation.square()))
    windows = tents(lost.shape[-2], lost).T
    total = windows @ lost
    share = total / (windows @ variance + 1e-12)
    if not are_specimen:
        errors = total.abs() / (windows.square() @ variance + 1e-12).sqrt()
        share = share * ((errors - _CLEAR[0]) / (_CLEAR[1] - _CLEAR[0])).clamp(0, 1)
    given = variance * (windows.T @ share)
    return given.mT if along else given
