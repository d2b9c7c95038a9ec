"""Noise like a particular instrument's: signal-dependent variance, and its correlation."""

from dataclasses import dataclass

import torch
from torch import Tensor

from napari_hush.simulate.acquisitions import spots
from napari_hush.simulate.fields import filtered
from napari_hush.simulate.rng import Rng

_FLASH_WIDTHS = 0.3, 1.2
"""Sigmas in pixels: from a spot that fills one pixel to a well sampled one."""
_FAINTEST_FLASH = 0.3
"""In noise deviations. Fainter tails are cut off, so that a flash marks only its own pixels."""


def interpolate(values: Tensor, inputs: Tensor, outputs: Tensor) -> Tensor:
    """`numpy.interp` for tensors: linear between the rising `inputs`, and level beyond them."""
    upper = torch.bucketize(values.contiguous(), inputs.contiguous()).clamp(1, len(inputs) - 1)
    low, high = inputs[upper - 1], inputs[upper]
    part = ((values - low) / (high - low)).nan_to_num().clamp(0, 1)
    return torch.lerp(outputs[upper - 1], outputs[upper], part)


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
        levels, variances = self.levels.to(clean.device), self.variances.to(clean.device)
        within = interpolate(clean, levels, variances)
        return within + self.gain * (clean - levels[-1]).clamp_min(0)

    def draw(self, rng: Rng, clean: Tensor) -> Tensor:
        """Noise of mean zero for these clean patches."""
        variance = self.variance(clean)
        shot = (self.gain * (clean - self.levels[0]).clamp_min(0)).minimum(variance)
        noise = (variance - shot).sqrt() * rng.normal(*clean.shape)
        if self.gain > 0:
            photons = shot / self.gain**2
            noise = noise + self.gain * (rng.poisson(photons) - photons)
        return filtered(noise, self.power[:, : len(self.power) // 2 + 1].sqrt())

    def flashes(self, rng: Rng, clean: Tensor) -> Tensor:
        """A few narrow spots that stand clear of this noise, and exactly 0 elsewhere."""
        count, _, size, _ = clean.shape
        heights = spots(rng, count, 1, size, rng.uniform(count, *_FLASH_WIDTHS))
        return torch.where(heights > _FAINTEST_FLASH, heights * self.variance(clean).sqrt(), 0)
