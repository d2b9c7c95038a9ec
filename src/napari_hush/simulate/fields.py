"""Gaussian random fields and blurs, made in the frequency domain on square periodic images."""

import math

import torch
from torch import Tensor

from napari_hush.simulate.rng import Rng


def frequencies(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Angular frequencies along Y and X, in the layout of `rfft2`."""
    along_y = torch.fft.fftfreq(size, device=device)[:, None]
    along_x = torch.fft.rfftfreq(size, device=device)[None, :]
    return 2 * math.pi * along_y, 2 * math.pi * along_x


def gaussian(size: int, width: Tensor) -> Tensor:
    """The frequency response of a Gaussian blur."""
    ky, kx = frequencies(size, width.device)
    return torch.exp(-0.5 * width**2 * (ky**2 + kx**2))


def smoothing(rng: Rng, size: int, width: Tensor) -> Tensor:
    """As `gaussian`, but most are sampled at whole pixels, which flattens the finest frequencies.

    Specimens and noises share this, so that its exact shape tells neither from the other.
    """
    distance = torch.fft.fftfreq(size, 1 / size, device=rng.device)
    kernel = torch.exp(-0.5 * (distance / width) ** 2)
    sampled = torch.fft.fft(kernel / kernel.sum(3, keepdim=True)).real
    sampled = sampled.mT * sampled[..., : size // 2 + 1]
    return torch.where(rng.chance(len(width), 0.65), sampled, gaussian(size, width))


def filtered(images: Tensor, response: Tensor) -> Tensor:
    return torch.fft.irfft2(torch.fft.rfft2(images) * response, s=images.shape[-2:])


def random_field(
    rng: Rng,
    change: Tensor,
    size: int,
    scale: Tensor,
    stretch: Tensor | float = 1.0,
    roughness: Tensor | None = None,
) -> Tensor:
    """Unit-variance fields with features `scale` pixels wide and `stretch` times as long.

    `change` (count, frames, 1, 1) is how far each frame has evolved; 1 decorrelates it.
    With `roughness`, the spectrum has a power-law tail of that exponent: detail at every scale.
    """
    count = len(change)
    ky, kx = frequencies(size, rng.device)
    angle = rng.uniform(count, 0, math.pi)
    along = (ky * angle.sin() + kx * angle.cos()) * stretch
    across = ky * angle.cos() - kx * angle.sin()
    radius2 = scale**2 * (along**2 + across**2)
    amplitude = torch.exp(-radius2 / 2) if roughness is None else (1 + radius2) ** (-roughness / 2)
    spectrum = torch.fft.rfft2(rng.normal(count, 1, size, size)) * (amplitude + 1e-12)
    spectrum[..., 0, 0] = 0
    if change.shape[1] > 1:
        phase = change * rng.normal(*spectrum.shape)
        spectrum = spectrum * torch.polar(torch.ones_like(phase), phase)
    field = torch.fft.irfft2(spectrum, s=(size, size))
    return field / field.square().mean((1, 2, 3), keepdim=True).sqrt().clamp_min(1e-20)
