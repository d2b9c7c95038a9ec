"""Detectors: from expected photons to pixel values."""

import math
from dataclasses import dataclass, fields

import torch
from torch import Tensor

from napari_hush.simulate.fields import filtered, frequencies, gaussian, random_field, smoothing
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
    blur: Tensor
    """The same for the specimen. It is 1 for some, whose specimen is then finer than the noise."""
    seam: Tensor
    """1 in the tiles of a mosaic that have `other_response`, and 0 in the rest."""
    other_response: Tensor
    shading: Tensor
    """Scales the noise from place to place, as flat-fielding, blending and ratios do."""

    def __getitem__(self, chosen: Tensor) -> "Camera":
        return Camera(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def expected(self, photons: Tensor) -> Tensor:
        return filtered(photons, self.blur)

    def deviation(self, photons: Tensor) -> Tensor:
        """The standard deviation of `expose(photons)`."""
        variance = (photons * (1 + self.excess**2) + self.read**2) * self.mosaic**2
        squared = (
            torch.fft.rfft2(torch.fft.irfft2(it, s=photons.shape[-2:]) ** 2)
            for it in (self.response, self.other_response)
        )
        variance = self._mixed(variance, *squared).clamp_min(1e-6)
        return (variance * self.shading**2 + self.late_read**2).sqrt()

    def expose(self, rng: Rng, photons: Tensor) -> Tensor:
        counts = rng.poisson(photons)
        spread = torch.log1p(self.excess**2 / counts.clamp_min(1)).sqrt()
        signal = counts * torch.exp(spread * rng.normal(*photons.shape) - spread**2 / 2)
        noise = signal - photons + self.read * rng.normal(*photons.shape)
        noise = self.shading * self._mixed(noise * self.mosaic, self.response, self.other_response)
        return self.expected(photons) + noise + self.late_read * rng.normal(*photons.shape)

    def _mixed(self, images: Tensor, response: Tensor, other: Tensor) -> Tensor:
        result, has_seams = filtered(images, response), self.seam.flatten(1).any(1)
        if has_seams.any():
            there = filtered(images[has_seams], other[has_seams])
            result[has_seams] = torch.lerp(result[has_seams], there, self.seam[has_seams])
        return result


def random_camera(rng: Rng, size: int, shot_noise: Tensor, white_share: float) -> Camera:
    """Detectors whose own noise ranges from none to a few times the mean `shot_noise`.

    In the `white_share` of them, neighbouring pixels share next to no noise.
    """
    count = len(shot_noise)
    is_white, kind = rng.chance(count, white_share), rng.uniform(count, 0, 1)
    kind = torch.where(is_white, -1, kind)
    mosaic, demosaicking = _bayer(rng, count, size)
    slight_lag = rng.uniform(count, -0.04, 0.1) * rng.chance(count, 0.35)
    response = _scan_lag(rng, size, slight_lag, 0)
    for start, candidate in (
        (0, _scan_lag(rng, size, rng.uniform(count, 0.05, 0.7), 0.25)),
        (0.2, smoothing(rng, size, rng.log_uniform(count, 0.38, 1.4))),
        (0.39, _resampling(rng, count, size)),
        (0.67, _reconstruction(rng, count, size)),
        (0.74, demosaicking),
    ):
        response = torch.where(kind > start, candidate, response)
    # Cameras that interpolate often sharpen too, or smooth their colour noise.
    tone = rng.uniform(count, -0.9, 0.7) * rng.chance(count, 0.1 + 0.55 * (kind > 0.74)) * ~is_white
    response = response * (1 - tone + tone * gaussian(size, rng.log_uniform(count, 0.8, 3)))
    # Interpolation that follows edges is not linear, and leaves a floor of fine noise.
    floor = rng.log_uniform(count, 0.05, 0.3) * rng.chance(count, 0.5) * (kind > 0.74)
    floor = floor * response.abs().amax((2, 3), keepdim=True)
    response = torch.where(floor > 0, torch.hypot(response.abs(), floor), response)

    is_stitched = (kind > 0.47) & (kind <= 0.67)
    tiles = _tiles(rng, count, size)
    blending = 1 - rng.uniform(count, 0, 1.2) * tiles * (1 - tiles) * is_stitched
    vignetting = random_field(rng, 0 * kind, size, size * rng.uniform(count, 0.1, 0.4))
    vignetting *= rng.uniform(count, 0, 0.3) * rng.chance(count, 0.08)
    read = shot_noise * rng.log_uniform(count, 0.04, 3) * rng.chance(count, 0.85)
    uneven = rng.uniform(count, 0, 0.45) * rng.chance(count, 0.25)
    return Camera(
        excess=rng.uniform(count, 0, 1) * rng.chance(count, 0.55),
        read=read * (rng.normal(count, 1, size, size) * uneven).exp(),
        late_read=shot_noise * rng.log_uniform(count, 0.01, 0.3) * rng.chance(count, 0.35),
        mosaic=torch.where(kind > 0.74, mosaic, 1),
        response=response,
        blur=torch.where(rng.chance(count, 0.35), 1, response),
        seam=1.0 * (tiles > 0.5) * is_stitched,
        other_response=torch.where(rng.chance(count, 0.35), 1, _resampling(rng, count, size)),
        shading=blending * vignetting.exp(),
    )


def _scan_lag(rng: Rng, size: int, lag: Tensor, blurred_share: float) -> Tensor:
    """Slow electronics smear each pixel into the next ones along the scan line."""
    count = len(lag)
    scan = torch.where(rng.chance(count, 0.5), *frequencies(size, rng.device))
    width = rng.uniform(count, 0, 1.2) * rng.chance(count, blurred_share)
    lag = lag * ((width == 0) | rng.chance(count, 0.5))
    smear = (1 - lag) / (1 - lag * torch.exp(-1j * scan * rng.normal(count, 1, 1, 1).sign()))
    return smear * torch.exp(-0.5 * (scan * width) ** 2)


def _resampling(rng: Rng, count: int, size: int) -> Tensor:
    """Registration by a fraction of a pixel interpolates between neighbours."""
    down, across = (
        1 + rng.uniform(count, 0, 0.5) * (torch.exp(-1j * it) - 1)
        for it in frequencies(size, rng.device)
    )
    return down * across


def _reconstruction(rng: Rng, count: int, size: int) -> Tensor:
    """Tomography, deconvolution and enlarging raise some frequencies and cut off the highest."""
    ky, kx = frequencies(size, rng.device)
    one_axis = torch.where(rng.chance(count, 0.5), ky, kx).abs()
    radius = torch.where(rng.chance(count, 0.4), one_axis, torch.hypot(ky, kx))
    rise = 1 + radius * rng.log_uniform(count, 0.1, 4) * rng.chance(count, 0.7)
    beyond = (radius - rng.uniform(count, 1, 3)).clamp_min(0)
    return rise * torch.exp(-((beyond / rng.log_uniform(count, 0.2, 1.2)) ** 2))


def _tiles(rng: Rng, count: int, size: int) -> Tensor:
    """A chessboard of 0 and 1, with ramps where its squares overlap."""
    position = torch.arange(size, device=rng.device) / size
    down, across = (
        torch.sin(math.pi * (it * rng.uniform(count, 0.7, 3) + rng.uniform(count, 0, 2)))
        for it in (position[:, None], position)
    )
    steepness = rng.uniform(count, 1.5, 6)
    return (1 + (steepness * down).clamp(-1, 1) * (steepness * across).clamp(-1, 1)) / 2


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
    # Better interpolation passes more of the middle frequencies.
    interpolation = interpolation * (
        1 + rng.uniform(count, -0.5, 1.5).clamp(0) * (1 - interpolation)
    )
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
