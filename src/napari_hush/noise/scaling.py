"""Pixel values in the units that the networks work in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from napari_hush.data import Curve, Noise, Stack
from napari_hush.nets import Context, Correlation, mean3x3
from napari_hush.noise.curve import variance_at

_MOST_PIXELS = 2**21
"""Planes are skipped beyond this, which bounds the time."""
_QUANTILE_SAMPLE, _CURVE_STRIDE = 2**15, 17
"""Values that are sorted, and the step between those looked up in the curve: both save time."""
_INLIERS = 0.001, 0.999
"""Quantiles. A hot pixel or a few very bright beads must not set the mean."""
_ROUNDING = 1e-9
"""Of the mean. Smaller detail is the rounding error of a constant area."""
_MOST_OVER_MEDIAN = 20
"""Times the median detail. Outliers raise the root mean square without limit."""
_BROAD_SHARE, _BROAD_STRIPES = 0.05, 2
"""Only fine noise can be measured. Cameras that correlate or stripe their noise add broader noise
too: about this share of the variance, and as much again as the stripes."""
_NO_NOISE = 1e-12
"""A normalised variance that the networks can still divide by."""
_MOST_DEVIATIONS = 2
"""Of the measured noise. Detail beyond that is specimen."""


@dataclass(frozen=True)
class Normalisation:
    mean: float
    unit: float
    """About the noise's deviation."""

    @classmethod
    def of(cls, stacks: Sequence[Stack], curve: Curve = ()) -> "Normalisation":
        """A measured noise `curve` keeps a sharp specimen from passing for the noise."""
        values, details = [], []
        for stack in stacks:
            planes = torch.from_numpy(stack.pixels).flatten(0, 1)[:, None]
            planes = planes[:: max(planes.numel() * len(stacks) // _MOST_PIXELS, 1)].double()
            values.append(planes.numpy().ravel())
            details.append((planes - mean3x3(planes)).abs().numpy().ravel())
        pixels, detail = np.concatenate(values), np.concatenate(details)
        pixels, detail = pixels[np.isfinite(pixels)], detail[np.isfinite(detail)]
        if not pixels.size:
            return cls(0.0, 1.0)
        limits = np.quantile(pixels[:: pixels.size // _QUANTILE_SAMPLE | 1], _INLIERS)
        mean = float(pixels.clip(*limits).mean())
        varying = detail[detail > _ROUNDING * abs(mean)]
        if not varying.size:
            return cls(mean, 1.0)
        typical = np.median(varying[:: varying.size // _QUANTILE_SAMPLE + 1])
        unit = min(np.sqrt(np.mean(detail**2)), _MOST_OVER_MEDIAN * typical)
        if curve:
            variance = variance_at(curve, pixels[::_CURVE_STRIDE]).mean()
            unit = min(unit, _MOST_DEVIATIONS * np.sqrt(variance))
        return cls(mean, float(unit))

    def __call__(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean).div_(self.unit)

    def context(self, context: Context) -> Context:
        """The activity and the footprints are made in these units."""
        still, far = (None if it is None else self(it) for it in (context.still, context.far))
        return context._replace(means=self(context.means), still=still, far=far)

    def variance(self, curve: Curve) -> "PiecewiseLinear":
        """The noise curve, from and to normalised units. Without one, nothing is removed."""
        knots = (((level - self.mean) / self.unit, value / self.unit**2) for level, value in curve)
        return PiecewiseLinear(tuple(knots) or ((0, _NO_NOISE),))

    def correlation(self, noise: Noise, device: torch.device) -> Correlation:
        stripes = _BROAD_STRIPES * np.array([noise.rows, noise.columns]) / self.unit**2
        table = noise.autocorrelation
        table = table + _BROAD_SHARE * noise.colour * (1 - table)
        parts = table[None], stripes[:, None, None]
        return Correlation(*(torch.from_numpy(it[None]).float().to(device) for it in parts))


@dataclass(frozen=True)
class PiecewiseLinear:
    """A curve as a function of tensors. As a sum of ramps it is quick, and can be exported."""

    curve: Curve

    def __call__(self, levels: Tensor) -> Tensor:
        values = torch.full_like(levels, self.curve[0][1])
        for (start, low), (end, high) in zip(self.curve, self.curve[1:], strict=False):
            if high != low:
                ramp = levels.clamp(start, end).sub_(start)
                values.add_(ramp, alpha=(high - low) / (end - start or 1))
        return values.clamp_min(min(value for _, value in self.curve))
