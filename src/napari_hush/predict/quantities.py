"""What can be worked out for each pixel: its denoised value, its noise and its uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from napari_hush.data import Preset, Purpose
from napari_hush.nets import INTERVAL_IN_DEVIATIONS, mean3x3
from napari_hush.predict.denoiser import Denoised, Denoiser
from napari_hush.predict.view import View

Quantity = Literal["denoised", "noise", "uncertainty"]

_LOST_SHARE = 0.5
"""Most peaks in what was removed are noise, so they count for less than those in the result."""

Computation = Callable[[Denoiser, View], Tensor]


def denoised_value(preset: Preset, denoiser: Denoiser, view: View) -> Tensor:
    result, (raw, _, kept) = Denoised(denoiser, view).result(preset.purpose), view.planes
    if preset.strength == 1:
        return result
    return torch.where(kept, raw, raw + preset.strength * (result - raw))


def noise_deviation(denoiser: Denoiser, view: View) -> Tensor:
    return Denoised(replace(denoiser, network=denoiser.start), view).noise


@dataclass(frozen=True)
class Interval:
    """Half the width of a 90% interval, with the factors that were calibrated on one image."""

    purpose: Purpose
    scale: float = 1.0
    peak_bias: float = 0.0
    """The share of a peak's height by which it may be too low."""

    def __call__(self, denoiser: Denoiser, view: View) -> Tensor:
        return self.of(*interval_terms(denoiser, view, self.purpose)[1:])

    def of(self, learned: Tensor, peaks: Tensor, by_method: Tensor) -> Tensor:
        return torch.hypot(torch.hypot(self.scale * learned, self.peak_bias * peaks), by_method)


def interval_terms(
    denoiser: Denoiser, view: View, purpose: Purpose
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The result; the interval learned in pretraining; the height of peaks; the method's share.

    Only pretraining knew the truth, so the interval is the shipped network's. Wherever the method
    in use gives another result than that network, one of the two is off by as much.
    """
    start, planes = Denoised(replace(denoiser, network=denoiser.start), view), view.planes
    result = Denoised(denoiser, view).result(purpose)
    known = result.nan_to_num(0, 0, 0)[:, None]
    # A spot that was smoothed away leaves no peak in the result, but one in what was removed.
    removed = (planes.usable - result).nan_to_num(0, 0, 0)[:, None]
    lost = _LOST_SHARE * mean3x3(mean3x3(removed)).clamp_min(0)
    peaks = torch.hypot(known - mean3x3(mean3x3(known), 2), lost)[:, 0]
    by_method = INTERVAL_IN_DEVIATIONS * (result - start.result("viewing")).nan_to_num(0, 0, 0)
    is_kept = planes.kept
    return result, start.uncertainty, peaks.masked_fill(is_kept, 0), by_method
