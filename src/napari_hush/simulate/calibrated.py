"""Noise like a particular instrument's: signal-dependent variance, and its correlation."""

from dataclasses import dataclass

import torch
from torch import Tensor

from napari_hush.simulate.dice import Dice
from napari_hush.simulate.fields import filtered


@dataclass(frozen=True)
class CalibratedNoise:
    levels: Tensor
    variances: Tensor
    """At each of the rising `levels`; linear between them."""
    gain: float
    """Above the lowest level, this much variance per unit of signal is shot noise."""
    power: Tensor
    """The noise's power spectrum on one patch, laid out as `fft2` gives it, with mean 1."""

    def variance(self, clean: Tensor) -> Tensor:
        upper = torch.bucketize(clean.contiguous(), self.levels).clamp(1, len(self.levels) - 1)
        low, high = self.levels[upper - 1], self.levels[upper]
        part = ((clean - low) / (high - low).clamp_min(1e-6)).clamp(0, 1)
        within = torch.lerp(self.variances[upper - 1], self.variances[upper], part)
        return within + self.gain * (clean - self.levels[-1]).clamp_min(0)

    def draw(self, dice: Dice, clean: Tensor) -> Tensor:
        """Noise of mean zero for these clean patches."""
        variance = self.variance(clean)
        shot = (self.gain * (clean - self.levels[0]).clamp_min(0)).minimum(variance)
        noise = (variance - shot).sqrt() * dice.normal(*clean.shape)
        if self.gain > 0:
            photons = shot / self.gain**2
            noise = noise + self.gain * (dice.poisson(photons) - photons)
        return filtered(noise, self.power[:, : len(self.power) // 2 + 1].sqrt())
