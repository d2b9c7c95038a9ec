"""Sensor pixels that flash for a moment. No optics are that sharp, so they are no specimen."""

from dataclasses import dataclass

import torch
from torch import Tensor

from napari_hush.data import Correction, Curve, Finding, Masked, Window
from napari_hush.nets import Variance
from napari_hush.noise import PiecewiseLinear, Spikes

_SHOULDERS = 0.15
"""A spot with a sigma of 0.5 pixels has this share of its height on the four pixels beside it."""
_CLEAR_BLINK = 3.3
"""In noise deviations. Flattening the few peaks of noise that are this high costs nothing."""
_FAINTEST = 0.3
"""In noise deviations. Lower spikes do not show in a result."""
_DIMMED = 2
"""In noise deviations. A lasting feature is so much higher in one raw plane of forty."""
_RAISED, _LASTING = 1.65, 0.7
"""A spike lasts if it stands so many deviations high in this share of the planes around."""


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
        pixels, variance = planes.usable, PiecewiseLinear(self.noise_curve)
        if min(pixels.shape) < 2:
            return planes
        spikes = Spikes.find(pixels, variance, _CLEAR_BLINK)
        is_sharp = spikes.blur < _SHOULDERS * spikes.height + variance(spikes.ground).sqrt()
        is_blink = is_sharp & is_brief(pixels, spikes, variance)
        values = torch.where(is_blink, spikes.beside, spikes.value)
        return planes._replace(usable=pixels.index_put(spikes.at, values))

    def after(self, result: Tensor, planes: Masked, where: Window) -> Tensor:
        """Fainter blinks pass for noise in the raw planes, but stand out once that is gone."""
        variance = PiecewiseLinear(self.noise_curve)
        spikes = Spikes.find(result, variance, _FAINTEST)
        # A higher one was spared by `before`, because it lasts.
        is_faint = spikes.clearance(variance) < _CLEAR_BLINK
        # The network dims a blink. A sharp feature that lasts keeps about its raw height.
        is_faint &= (
            planes.usable[spikes.at] - spikes.value > _DIMMED * variance(spikes.ground).sqrt()
        )
        is_blink = is_faint & (spikes.blur < 2 * _SHOULDERS * spikes.height)
        return result.index_put(spikes.at, torch.where(is_blink, spikes.beside, spikes.value))


def is_brief(planes: Tensor, spikes: Spikes, variance: Variance) -> Tensor:
    """Which spikes are missing from the planes nearby. Those that last may be beads."""
    plane, *place = spikes.at
    # Only the two planes on each side count, so the result does not depend on the blocks.
    near = plane + torch.arange(-2, 3, device=planes.device)[:, None]
    existing = near.clamp(0, len(planes) - 1)
    there = Spikes.of(planes, (existing, *place))
    is_raised = (there.clearance(variance) > _RAISED) | (there.height > spikes.height / 2)
    return (is_raised & (near == existing)).sum(0) <= _LASTING * (near == existing).sum(0)
