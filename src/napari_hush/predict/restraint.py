"""What is removed never exceeds what the measured noise explains."""

import torch
from torch import Tensor

from napari_hush.nets import Variance, mean3x3

_ALLOWANCE = 1.5
"""Over 9 x 9 pixels, white noise has more than this times its variance once in 300."""
_ALLOWANCE_IN_A_MOVIE = 1.9
"""Under 2, so no region ends worse than raw. More false alarms would add a tenth to the error."""
_ALLOWANCE_IF_CORRELATED = 2.2
"""Correlated noise has fewer independent values there, so its power varies more."""
_OUTLIER, _BEYOND_NOISE = 3.5, 6
"""In noise deviations. No noise moves a single pixel by more than the second."""


def restrained(
    result: Tensor,
    source: Tensor,
    hidden: Tensor | None,
    variance: Variance,
    colour: float,
    has_still: bool = False,
) -> Tensor:
    """`result`, moved back towards `source` wherever more than noise was taken.

    All are in normalised units. `colour` is that of the `Noise`.
    """
    if hidden is not None:
        source = torch.where(hidden, result, source)
    removed = source - result
    # With few photons, the pixels' own values tell their noise better than the result does.
    noise = variance(torch.maximum(source, result))
    # One outlier is no reason to bring back the noise all around it.
    taken = _window(removed.square().minimum(_OUTLIER**2 * noise))
    if_white = _ALLOWANCE_IN_A_MOVIE if has_still else _ALLOWANCE
    allowance = if_white + colour * (_ALLOWANCE_IF_CORRELATED - if_white)
    excess = (taken / (allowance * _window(noise))).clamp_min(1)
    excess = excess.maximum(removed.square() / (_BEYOND_NOISE**2 * noise))
    # An excess shows that specimen was removed. Squaring it gives back more than the excess alone.
    return source - removed / excess.square()


def _window(values: Tensor) -> Tensor:
    return mean3x3(mean3x3(values), 3)
