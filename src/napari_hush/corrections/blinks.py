"""Sensor pixels that flash for a moment. No optics are that sharp, so they are no specimen."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.data import Correction, Curve, Finding, Masked, Window
from napari_hush.nets import Variance
from napari_hush.noise import PiecewiseLinear

_SHOULDERS = 0.15
"""A spot with a sigma of 0.5 pixels has this share of its height on the four pixels beside it."""
_GROUND = [(down, across) for down in (-2, 0, 2) for across in (-2, 0, 2) if down or across]
_CLEAR_BLINK = 3.3
"""In noise deviations. Flattening the few peaks of noise that are this high costs nothing."""


@dataclass(frozen=True)
class Blinks(Correction):
    """Each flash becomes the mean of the pixels beside it. The network would widen it to a spot."""

    noise_curve: Curve
    flashes: int = 0
    """Among the planes examined."""

    def findings(self) -> list[Finding]:
        message = (
            f"Lone pixels flash for a moment, with no optical blur ({self.flashes:,} flashes in "
            "the planes examined). That is the detector: they are removed."
        )
        return [Finding("blinking-pixels", message)]

    def before(self, planes: Masked, where: Window) -> Masked:
        pixels = planes.usable
        if min(pixels.shape) < 2:
            return planes
        beside, height, precision = spike_heights(pixels, PiecewiseLinear(self.noise_curve))
        at = plane, row, column = (height > _CLEAR_BLINK).nonzero(as_tuple=True)
        shoulders = (beside[at] - _mean_around(pixels, at, _GROUND)) * precision[at]
        is_blink = shoulders < _SHOULDERS * height[at] + 1
        # Only the two planes on each side count, so the result does not depend on the blocks.
        near = plane + torch.arange(-2, 3, device=pixels.device)[:, None]
        existing = near.clamp(0, len(pixels) - 1)
        is_raised = (height[existing, row, column] > _CLEAR_BLINK / 2) & (near == existing)
        is_lasting = is_raised.sum(0) > 0.7 * (near == existing).sum(0)
        values = torch.where(is_blink & ~is_lasting, beside[at], pixels[at])
        return planes._replace(usable=pixels.index_put(at, values))


def spike_heights(planes: Tensor, variance: Variance) -> tuple[Tensor, Tensor, Tensor]:
    """The mean beside each pixel; its height above that, in deviations; and one over those."""
    beside = _beside_mean(planes)
    # Shot noise has a long upper tail, so a height is judged by the noise halfway up.
    precision = variance(torch.lerp(planes, beside, 0.5)).rsqrt_()
    return beside, (planes - beside).mul_(precision).nan_to_num_(), precision


def _mean_around(planes: Tensor, at: Sequence[Tensor], steps: Sequence[tuple[int, int]]) -> Tensor:
    """For some pixels of planes (count, Y, X), the mean of those so many steps away."""
    plane, row, column = at
    down, across = row.new_tensor(steps).T[..., None]
    rows = (row + down).clamp(0, planes.shape[1] - 1)
    columns = (column + across).clamp(0, planes.shape[2] - 1)
    return planes[plane, rows, columns].mean(0)


def _beside_mean(images: Tensor) -> Tensor:
    """Of the four pixels that touch each."""
    padded = F.pad(
        images, (1, 1, 1, 1), mode="reflect" if min(images.shape[-2:]) > 1 else "replicate"
    )
    total = padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1]
    return total.add_(padded[..., 1:-1, :-2]).add_(padded[..., 1:-1, 2:]).div_(4)
