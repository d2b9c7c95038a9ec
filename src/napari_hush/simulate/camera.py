"""Detectors: from expected photons to pixel values."""

import math
from dataclasses import dataclass, fields

import torch
from torch import Tensor

from napari_hush.simulate.fields import filtered, frequencies, gaussian
from napari_hush.simulate.rng import Rng


@dataclass
class Camera:
    """One detector per image of a batch. Amounts are in photons."""

    excess: Tensor
    """Spread of one photon's signal, as in photomultipliers and EMCCDs."""
    read: Tensor
    """Read noise of each pixel."""
    late_read: Tensor
    """Noise added after the filter, which stays white."""
    mosaic: Tensor
    """Weight of each pixel's noise: demosaicking interpolates from some pixels only."""
    response: Tensor
    """Frequency response of whatever mixes neighbouring pixels."""

    def __getitem__(self, chosen: Tensor) -> "Camera":
        return Camera(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def expected(self, photons: Tensor) -> Tensor:
        return filtered(photons, self.response)

    def deviation(self, photons: Tensor) -> Tensor:
        """The standard deviation of `expose(photons)`."""
        variance = (photons * (1 + self.excess**2) + self.read**2) * self.mosaic**2
        kernel = torch.fft.irfft2(self.response, s=photons.shape[-2:])
        variance = filtered(variance, torch.fft.rfft2(kernel**2)).clamp_min(1e-6)
        return (variance + self.late_read**2).sqrt()

    def expose(self, rng: Rng, photons: Tensor) -> Tensor:
        counts = rng.poisson(photons)
        spread = torch.log1p(self.excess**2 / counts.clamp_min(1)).sqrt()
        signal = counts * torch.exp(spread * rng.normal(*photons.shape) - spread**2 / 2)
        noise = signal - photons + self.read * rng.normal(*photons.shape)
        late = self.late_read * rng.normal(*photons.shape)
        return filtered(photons + noise * self.mosaic, self.response) + late


def random_camera(rng: Rng, size: int, shot_noise: Tensor, is_white: bool = False) -> Camera:
    """Detectors whose own noise ranges from none to a few times the mean `shot_noise`.

    If `is_white`, neighbouring pixels share no more noise than the checks let pass.
    """
    count = len(shot_noise)
    ky, kx = frequencies(size, rng.device)
    kind = rng.uniform(count, 0, 0.62 if is_white else 1)

    # Slow electronics smear each pixel into the next ones along the scan line.
    scan = torch.where(rng.chance(count, 0.5), ky, kx)
    lag = torch.where(
        rng.chance(count, 0.5), rng.uniform(count, -0.05, 0.15), rng.uniform(count, 0.1, 0.7)
    )
    lag = rng.uniform(count, -0.04, 0.1) if is_white else lag
    smear = (1 - lag) / (1 - lag * torch.exp(-1j * scan * rng.normal(count, 1, 1, 1).sign()))
    smear = smear * torch.exp(
        -0.5 * (scan * rng.uniform(count, 0, 1) * rng.chance(count, 0 if is_white else 0.2)) ** 2
    )

    # Registration by a fraction of a pixel interpolates between neighbours.
    part_y, part_x = rng.uniform(count, 0, 0.5), rng.uniform(count, 0, 0.5)
    resampling = (1 - part_y + part_y * torch.exp(-1j * ky)) * (
        1 - part_x + part_x * torch.exp(-1j * kx)
    )

    mosaic, demosaicking = _bayer(rng, count, size)
    response = torch.ones_like(smear)
    for start, candidate in (
        (0.4, smear),
        (0.62, gaussian(size, rng.uniform(count, 0.3, 1.3))),
        (0.76, resampling),
        (0.82, demosaicking),
    ):
        response = torch.where(kind > start, candidate, response)
    # Cameras that interpolate often sharpen too, or smooth their colour noise.
    tone = rng.uniform(count, -0.9, 0.6) * rng.chance(count, 0.5) * (kind > 0.62)
    response = response * (1 - tone + tone * gaussian(size, rng.log_uniform(count, 0.8, 3)))

    read = shot_noise * rng.log_uniform(count, 0.04, 3) * rng.chance(count, 0.85)
    uneven = rng.uniform(count, 0, 0.45) * rng.chance(count, 0.25)
    return Camera(
        excess=rng.uniform(count, 0, 1) * rng.chance(count, 0.55),
        read=read * (rng.normal(count, 1, size, size) * uneven).exp(),
        late_read=shot_noise * rng.log_uniform(count, 0.01, 0.3) * rng.chance(count, 0.4),
        mosaic=torch.where(kind > 0.82, mosaic, 1),
        response=response,
    )


def _bayer(rng: Rng, count: int, size: int) -> tuple[Tensor, Tensor]:
    """Pixel weights and interpolation for one colour, or a mix, of a Bayer sensor."""
    ky, kx = frequencies(size, rng.device)
    grid = torch.arange(size, device=rng.device)
    row = (grid[:, None] + rng.below(2, count, 1, 1, 1)) % 2
    column = (grid[None, :] + rng.below(2, count, 1, 1, 1)) % 2
    red, green, blue = row * column * 4, (row + column) % 2 * 2, (1 - row) * (1 - column) * 4
    shares = (rng.normal(3, count, 1, 1, 1) * 2).softmax(0)
    square = (1 + ky.cos()) * (1 + kx.cos()) / 4
    cross = (2 + ky.cos() + kx.cos()) / 4
    interpolation = torch.where(shares[1] > 0.8, cross, square)
    softness = gaussian(size, rng.uniform(count, 0, 0.6))
    return shares[0] * red + shares[1] * green + shares[2] * blue, interpolation * softness


def jpeg(images: Tensor, step: Tensor) -> Tensor:
    """Quantise 8x8 cosine coefficients, coarser at high frequencies, as JPEG does."""
    index = torch.arange(8, device=images.device)
    basis = torch.cos(math.pi / 8 * index[:, None] * (index + 0.5))
    basis = basis / basis.norm(dim=1, keepdim=True)
    blocks = images.unflatten(-1, (-1, 8)).unflatten(-3, (-1, 8)).transpose(-3, -2)
    steps = step[..., None, None] * (1 + 0.5 * (index[:, None] + index))
    coefficients = (basis @ blocks @ basis.T / steps).round() * steps
    return (basis.T @ coefficients @ basis).transpose(-3, -2).reshape(images.shape)
