"""What is removed never exceeds what the measured noise explains."""

import torch
from torch import Tensor

from napari_hush.nets import Variance, mean3x3, sharpness_gate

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
    is_white: bool,
    has_still: bool = False,
) -> Tensor:
    """`result`, moved back towards `source` wherever more than noise was taken. All normalised."""
    if hidden is not None:
        source = torch.where(hidden, result, source)
    removed = source - result
    # With few photons, the pixels' own values tell their noise better than the result does.
    noise = variance(torch.maximum(source, result))
    # One outlier is no reason to bring back the noise all around it.
    taken = _window(removed.square().minimum(_OUTLIER**2 * noise))
    if_white = _ALLOWANCE_IN_A_MOVIE if has_still else _ALLOWANCE
    allowance = if_white if is_white else _ALLOWANCE_IF_CORRELATED
    excess = (taken / (allowance * _window(noise))).clamp_min(1)
    excess = excess.maximum(removed.square() / (_BEYOND_NOISE**2 * noise))
    # Specimen was taken there, so the allowance is withdrawn too.
    return source - removed / excess.square()


def spared_where_sharp(result: Tensor, source: Tensor, variance: Variance) -> Tensor:
    """For what cannot be told the noise: leave detail alone that stands far above it."""
    sharpness = mean3x3((source - mean3x3(source)).square()) / variance(mean3x3(source))
    return torch.lerp(result, source, torch.sigmoid(sharpness_gate(sharpness)))


def _window(values: Tensor) -> Tensor:
    return mean3x3(mean3x3(values), 3)
