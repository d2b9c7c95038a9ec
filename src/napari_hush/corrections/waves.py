"""Periodic specimens and illumination. They show best in windows wider than the network's view."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.data import Correction, Curve, Masked, Window
from napari_hush.noise import PiecewiseLinear

_SIDE, _STEP = 64, 32
"""Of the windows. Tiles start at multiples of the step, so they all have the same windows."""
_CLEAR_PEAK = 14, 20
"""Times the noise's power, which passes the first once in 500 windows. From there to the second,
a wave is ever more fully given back."""
_RAW_PEAK, _HEAD_START = (20, 35), 13
"""A raw wave that stands so far over the others of its frequency counts as this much more power."""
_SLOWEST = 4
"""Cycles a window. Slower waves are the outline of any specimen."""
_MOST_CONTRAST = 5
"""No pixel gets more than this many times the waves of its surroundings."""
_DOUBT, _WIENER_SHARE = 5, 0.7
"""The result's spectrum holds its errors too, so the filter counts the noise so many times. Its
errors differ from the network's, so a mean of the two, with this share of it, beats both."""


@dataclass(frozen=True)
class Waves(Correction):
    """A wave that the network took for noise is given back, in proportion to the light.

    A plane without context then gets a Wiener filter, whose spectrum is that of the result (the
    second stage of BM3D, Dabov et al. 2007, doi:10.1109/TIP.2007.901238).
    """

    noise_curve: Curve
    filtering: float
    """From 0 to 1: how much of the Wiener filter is used."""
    traces: tuple[int, ...]
    """The axes (1 for rows) of lines that each have their own brightness, as in a line scan."""

    def after(self, result: Tensor, planes: Masked, where: Window) -> Tensor:
        source = planes.usable.where(~planes.usable.isnan(), result)
        variance, rings = PiecewiseLinear(self.noise_curve)(result), _rings(result.device)
        # The square root of a Hann window, applied before and after, overlaps to 1.
        taper = _hann(result.device).sqrt()

        def spectra(values: Tensor, is_mirrored: bool = False) -> Tensor:
            return torch.fft.rfft2(_windows(values, is_mirrored) * taper)

        def joined(windows: Tensor) -> Tensor:
            return _overlapped(torch.fft.irfft2(windows) * taper, result.shape)

        noise = (_windows(variance, is_mirrored=True) * taper.square()).sum((2, 3), keepdim=True)
        lost = spectra(source - result)
        # Where the raw plane shows a wave, even the small part of it that was lost is no chance.
        head_start = _ramp(_over_its_ring(spectra(source - self.noise_curve[0][0])), _RAW_PEAK)
        peaks = _ramp(lost.abs().square() / noise + _HEAD_START * head_start, _CLEAR_PEAK)
        # A peak spills into the frequencies beside it.
        waves = joined(lost * F.max_pool2d(peaks * (rings >= _SLOWEST), 5, 1, 2))
        # So narrow a band holds the waves' broad strength. The light shows how that is shared out.
        light = (result - self.noise_curve[0][0]).clamp_min(0) + 0.1 * variance.sqrt()
        broad_light = joined(spectra(light) * (rings <= 2))
        result = result + waves * light / broad_light.maximum(light / _MOST_CONTRAST)
        if not self.filtering:
            return result

        pilot, raw = (spectra(it, is_mirrored=True) for it in (result, source))
        gain = 1 / (1 + _DOUBT * noise / pilot.abs().square())
        # Broad areas and whole lines must keep their light. They lie on the spectrum's axes.
        is_filtered = rings > 1
        is_filtered[[-1, 0, 1] if 0 in self.traces else 0] = False
        is_filtered[:, : 2 if 1 in self.traces else 1] = False
        change = (gain * raw - pilot) * is_filtered
        return result + self.filtering * _WIENER_SHARE * joined(change)


def prominence(planes: Tensor) -> float:
    """How far a typical window's strongest wave stands above the others of its frequency."""
    if min(planes.shape[1:]) < _SIDE:
        return 1.0
    windows = planes.unfold(1, _SIDE, _SIDE).unfold(2, _SIDE, _SIDE)
    windows = (windows - windows.nanmean((-2, -1), keepdim=True)).nan_to_num() * _hann(
        planes.device
    )
    return float(_over_its_ring(torch.fft.rfft2(windows)).amax((-2, -1)).quantile(0.5))


def _over_its_ring(spectra: Tensor) -> Tensor:
    """Each coefficient's power, over the geometric mean of those with its frequency."""
    rings = torch.arange(_SLOWEST, _SIDE * 2 // 3, device=spectra.device)
    members = 1.0 * (_rings(spectra.device).view(-1, 1) == rings)
    power = (spectra.abs().square().flatten(-2) + 1e-30).log()
    excess = (power - power @ (members / members.sum(0)) @ members.T) * members.sum(1)
    return excess.exp().view(spectra.shape)


def _ramp(values: Tensor, ends: tuple[float, float]) -> Tensor:
    return ((values - ends[0]) / (ends[1] - ends[0])).clamp(0, 1)


def _hann(device: torch.device) -> Tensor:
    window = torch.hann_window(_SIDE, device=device)
    return window[:, None] * window


def _rings(device: torch.device) -> Tensor:
    """Each coefficient's frequency, in whole cycles a window."""
    cycles = torch.fft.fftfreq(_SIDE, 1 / _SIDE)
    return torch.hypot(cycles[:, None], cycles[: _STEP + 1]).round().to(device)


def _windows(planes: Tensor, is_mirrored: bool) -> Tensor:
    """(count, windows, side, side). Beyond their edges the planes are mirrored, or else zero."""
    for axis in 1, 2:
        margins = _STEP, _STEP + -planes.shape[axis] % _STEP
        if is_mirrored:
            index = np.pad(np.arange(planes.shape[axis]), margins, "symmetric")
            planes = planes.index_select(axis, torch.from_numpy(index).to(planes.device))
        else:
            planes = F.pad(planes, (0, 0) * (2 - axis) + margins)
    return planes.unfold(1, _SIDE, _STEP).unfold(2, _SIDE, _STEP).flatten(1, 2)


def _overlapped(windows: Tensor, shape: torch.Size) -> Tensor:
    _, height, width = shape
    padded = height + _SIDE + -height % _STEP, width + _SIDE + -width % _STEP
    planes = F.fold(windows.flatten(2).mT, padded, _SIDE, stride=_STEP)
    return planes[:, 0, _STEP : _STEP + height, _STEP : _STEP + width]
