"""What can be worked out for each pixel: its denoised value, its noise and its uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import torch
from torch import Tensor

from napari_hush.errors import HushError
from napari_hush.nets import INTERVAL_IN_DEVIATIONS, Context, mean3x3
from napari_hush.predict.denoiser import Denoiser, Screened

Quantity = Literal["denoised", "noise", "uncertainty"]

_LOST_SHARE = 0.5
"""Most peaks in what was removed are noise, so they count for less than those in the result."""

Computation = Callable[[Denoiser, Screened, slice, Context | None], Tensor]
"""Of the arguments of `Denoiser.denoise`."""


def checked_strength(strength: float) -> float:
    if not isinstance(strength, Real) or not 0 <= strength <= 1:
        raise HushError(f"The strength must be from 0 to 1, not {strength!r}.")
    return strength


@dataclass(frozen=True)
class DenoisedValue:
    strength: float = 1.0

    def __call__(
        self, denoiser: Denoiser, screened: Screened, wanted: slice, context: Context | None
    ) -> Tensor:
        result, raw = (
            denoiser.denoise(screened, wanted, context).denoised,
            screened.recorded[wanted],
        )
        if self.strength == 1:
            return result
        return torch.where(screened.kept[wanted], raw, raw + self.strength * (result - raw))


def noise_deviation(
    denoiser: Denoiser, screened: Screened, wanted: slice, context: Context | None
) -> Tensor:
    return replace(denoiser, network=denoiser.start).denoise(screened, wanted, context).noise


@dataclass(frozen=True)
class Interval:
    """Half the width of a 90% interval, with the factors that were calibrated on one image."""

    scale: float = 1.0
    peak_bias: float = 0.0
    """The share of a peak's height by which it may be too low."""

    def __call__(
        self, denoiser: Denoiser, screened: Screened, wanted: slice, context: Context | None
    ) -> Tensor:
        return self.of(*interval_terms(denoiser, screened, wanted, context)[1:])

    def of(self, learned: Tensor, peaks: Tensor, by_method: Tensor) -> Tensor:
        return torch.hypot(torch.hypot(self.scale * learned, self.peak_bias * peaks), by_method)


def interval_terms(
    denoiser: Denoiser, screened: Screened, wanted: slice, context: Context | None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The result; the interval learned in pretraining; the height of peaks; the method's share.

    Only pretraining knew the truth, so the interval is the shipped network's. Wherever the method
    in use gives another result than that network, one of the two is off by as much.
    """
    start = replace(denoiser, network=denoiser.start).denoise(screened, wanted, context)
    result = denoiser.denoise(screened, wanted, context).denoised
    known = result.nan_to_num(0, 0, 0)[:, None]
    # A spot that was smoothed away leaves no peak in the result, but one in what was removed.
    removed = (screened.usable[wanted] - result).nan_to_num(0, 0, 0)[:, None]
    lost = _LOST_SHARE * mean3x3(mean3x3(removed)).clamp_min(0)
    peaks = torch.hypot(known - mean3x3(mean3x3(known), 2), lost)[:, 0]
    by_method = INTERVAL_IN_DEVIATIONS * (result - start.denoised).nan_to_num(0, 0, 0)
    is_kept = screened.kept[wanted]
    return result, start.uncertainty, peaks.masked_fill(is_kept, 0), by_method
