"""What can be worked out for each pixel: its denoised value, its noise and its uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from napari_hush.data import Masked
from napari_hush.nets import INTERVAL_IN_DEVIATIONS, Context, mean3x3
from napari_hush.predict.denoiser import Denoiser

Quantity = Literal["denoised", "noise", "uncertainty"]

_LOST_SHARE = 0.5
"""Most peaks in what was removed are noise, so they count for less than those in the result."""

Computation = Callable[[Denoiser, Masked, Context | None], Tensor]
"""Of the arguments of `Denoiser.denoise`."""


@dataclass(frozen=True)
class DenoisedValue:
    strength: float = 1.0

    def __call__(self, denoiser: Denoiser, planes: Masked, context: Context | None) -> Tensor:
        result, raw = (
            denoiser.denoise(planes, context).denoised,
            planes.recorded,
        )
        if self.strength == 1:
            return result
        return torch.where(planes.kept, raw, raw + self.strength * (result - raw))


def noise_deviation(denoiser: Denoiser, planes: Masked, context: Context | None) -> Tensor:
    return replace(denoiser, network=denoiser.start).denoise(planes, context).noise


@dataclass(frozen=True)
class Interval:
    """Half the width of a 90% interval, with the factors that were calibrated on one image."""

    scale: float = 1.0
    peak_bias: float = 0.0
    """The share of a peak's height by which it may be too low."""

    def __call__(self, denoiser: Denoiser, planes: Masked, context: Context | None) -> Tensor:
        return self.of(*interval_terms(denoiser, planes, context)[1:])

    def of(self, learned: Tensor, peaks: Tensor, by_method: Tensor) -> Tensor:
        return torch.hypot(torch.hypot(self.scale * learned, self.peak_bias * peaks), by_method)


def interval_terms(
    denoiser: Denoiser, planes: Masked, context: Context | None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The result; the interval learned in pretraining; the height of peaks; the method's share.

    Only pretraining knew the truth, so the interval is the shipped network's. Wherever the method
    in use gives another result than that network, one of the two is off by as much.
    """
    start = replace(denoiser, network=denoiser.start).denoise(planes, context)
    result = denoiser.denoise(planes, context).denoised
    known = result.nan_to_num(0, 0, 0)[:, None]
    # A spot that was smoothed away leaves no peak in the result, but one in what was removed.
    removed = (planes.usable - result).nan_to_num(0, 0, 0)[:, None]
    lost = _LOST_SHARE * mean3x3(mean3x3(removed)).clamp_min(0)
    peaks = torch.hypot(known - mean3x3(mean3x3(known), 2), lost)[:, 0]
    by_method = INTERVAL_IN_DEVIATIONS * (result - start.denoised).nan_to_num(0, 0, 0)
    is_kept = planes.kept
    return result, start.uncertainty, peaks.masked_fill(is_kept, 0), by_method
