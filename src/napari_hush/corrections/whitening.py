"""Noise that neighbouring pixels share, undone for the network and put back in its result."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from napari_hush.data import Correction, Masked, Window
from napari_hush.nets import fill

_REACH = 8
"""Of the filters, in pixels. Their tails beyond are under a hundredth."""
_LEAST_POWER = 0.06
"""Of the noise's power at low frequencies. The measured spectrum is too unsure below this."""

Filter = tuple[float, ...]


@dataclass(frozen=True)
class Whitening(Correction):
    """A sharpening filter along each axis makes the noise white, and keeps broad areas' means."""

    sharpening: tuple[Filter, Filter]
    smoothing: tuple[Filter, Filter]
    variance_ratio: float
    """The white noise's variance over the recorded noise's."""

    @classmethod
    def of(cls, autocorrelation: np.ndarray, strength: float) -> "Whitening":
        """From a square table, with lag 0 in the middle. A `strength` of 0 filters nothing."""
        middle, waves = len(autocorrelation) // 2, 2 * np.pi * np.fft.rfftfreq(64)
        lags = np.abs(np.arange(len(autocorrelation)) - middle)
        lines = np.stack([autocorrelation[:, middle], autocorrelation[middle]])
        # The farther lags are the least sure, and the likeliest to hold specimen.
        power = (
            lines * np.cos(lags * np.pi / (2 * middle + 2)) ** 0.5 @ np.cos(lags[:, None] * waves)
        )
        gain = np.sqrt(np.maximum(power / power[:, :1], _LEAST_POWER)) ** strength

        def filters(response: np.ndarray) -> tuple[Filter, Filter]:
            taps = np.fft.irfft(response)[:, np.arange(-_REACH, _REACH + 1)]
            down, across = (taps / taps.sum(1, keepdims=True)).tolist()
            return tuple(down), tuple(across)

        return cls(filters(1 / gain), filters(gain), float(power[:, 0].prod()))

    def before(self, planes: Masked, where: Window) -> Masked:
        usable, hidden = planes.usable, planes.usable.isnan()
        if hidden.any():
            usable = fill(usable[:, None], hidden[:, None])[:, 0]
        return planes._replace(
            usable=_filtered(usable, self.sharpening).masked_fill(hidden, torch.nan)
        )

    def after(self, result: Tensor, planes: Masked, where: Window) -> Tensor:
        return _filtered(result, self.smoothing)

    def deviations(self, maps: Tensor, where: Window) -> Tensor:
        return maps / self.variance_ratio**0.5


def _filtered(planes: Tensor, filters: tuple[Filter, Filter]) -> Tensor:
    """The edges are mirrored, under which a symmetric filter has the same inverse as elsewhere."""
    for axis, taps in zip((1, 2), filters, strict=True):
        size = planes.shape[axis]
        index = np.pad(np.arange(size), _REACH, mode="symmetric")
        wide = planes.index_select(axis, torch.from_numpy(index).to(planes.device))
        planes = torch.zeros_like(planes)
        for start, tap in enumerate(taps):
            planes.add_(wide.narrow(axis, start, size), alpha=tap)
    return planes
