"""Pixel values in the units that the networks work in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from napari_hush.data import Curve, Stack
from napari_hush.nets import Context, mean3x3, normalised
from napari_hush.noise.curve import variance_at

_MOST_PIXELS = 2**21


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
        # A hot pixel or a few very bright beads must not set the scale for everything else.
        limits = (
            np.quantile(pixels[:: pixels.size // 2**15 | 1], [0.001, 0.999])
            if pixels.size
            else (0, 0)
        )
        mean = float(pixels.clip(*limits).mean()) if pixels.size else 0.0
        varying = detail[detail > 1e-9 * abs(mean)]
        if not varying.size:
            return cls(mean, 1.0)
        typical = np.median(varying[:: varying.size // 2**15 + 1])
        unit = min(np.sqrt(np.mean(detail**2)), 20 * typical)
        if curve:
            unit = min(unit, 2 * np.sqrt(variance_at(curve, pixels[::17]).mean()))
        return cls(mean, float(unit))

    def __call__(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) / self.unit

    def context(self, context: Context) -> Context:
        means, counts, still, activity = context
        if still is None or activity is None:
            return Context(self(means), counts)
        return Context(self(means), counts, self(still), normalised(activity, self.unit))

    def variance(self, curve: Curve) -> "PiecewiseLinear":
        """The noise curve, from and to normalised units."""
        return PiecewiseLinear(
            tuple(((level - self.mean) / self.unit, value / self.unit**2) for level, value in curve)
        )


@dataclass(frozen=True)
class PiecewiseLinear:
    """A curve as a function of tensors. As a sum of ramps it is quick, and can be exported."""

    curve: Curve

    def __call__(self, levels: Tensor) -> Tensor:
        values = torch.full_like(levels, self.curve[0][1])
        for (start, low), (end, high) in zip(self.curve, self.curve[1:], strict=False):
            values.add_(levels.clamp(start, end) - start, alpha=(high - low) / (end - start or 1))
        return values.clamp_min(min(value for _, value in self.curve))
