"""Random specimens recorded by random instruments, with the truth that a denoiser should find."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from napari_hush.nets import RUN, Summary, summarise_movies
from napari_hush.simulate.activity import EXCERPT, active_movies
from napari_hush.simulate.camera import Camera, jpeg, random_camera
from napari_hush.simulate.fields import filtered, gaussian
from napari_hush.simulate.fine_detail import demanding_specimens
from napari_hush.simulate.rng import Rng
from napari_hush.simulate.specimens import specimens
from napari_hush.simulate.structures import splat

_EXPOSURES_FOR_TRUTH = 24


class Acquisitions(NamedTuple):
    noisy: Tensor
    """Shape (count, frames, Y, X). The other fields describe the middle frame."""
    truth: Tensor
    deviation: Tensor
    exact: Tensor
    """False where the truth is a mean of exposures, because processing was not linear."""


class Recordings(NamedTuple):
    """The first frames of long movies, each (count, EXCERPT, Y, X), and what all frames show."""

    noisy: Tensor
    truth: Tensor
    deviation: Tensor
    summary: Summary


def acquire(rng: Rng, count: int, frames: int, size: int) -> Acquisitions:
    """Ordinary specimens under noise of any kind: correlated, striped or compressed too."""
    scene = specimens(rng, count, frames, size) + _background(rng, count)
    visibility = rng.log_uniform(count, 0.35, 9)
    visibility = visibility * torch.where(
        rng.chance(count, 0.12), rng.log_uniform(count, 0.3, 6), 1
    )
    return _record(rng, scene * _exposure(scene, visibility, 1e4), is_white=False)


def acquire_white(rng: Rng, count: int, frames: int, size: int) -> Acquisitions:
    """Specimens of any kind, those that look like noise too, under noise that is white."""
    photons = _exposed(rng, demanding_specimens(rng, count, frames, size))
    return _record(rng, photons, is_white=True)


def record_movies(rng: Rng, count: int, frames: int, size: int, moving: float) -> Recordings:
    """Under white noise. In the share `moving` of the movies, a specimen moves."""
    photons = _exposed(rng, active_movies(rng, count, max(frames, EXCERPT), size, moving))
    camera = _camera_for(rng, photons, is_white=True)
    first = photons[:, :EXCERPT]
    before = camera.deviation(first[:, :1])
    photons += before * _still_spots(rng, count, size)
    first += before * flashes(rng, count, EXCERPT, size) * rng.chance(count, 0.3)
    noisy = camera.expose(rng, photons)
    summary = summarise_movies(noisy[:, :frames].split(RUN, 1))
    return Recordings(
        noisy[:, :EXCERPT].clone(), camera.expected(first), camera.deviation(first), summary
    )


def _exposed(rng: Rng, scene: Tensor) -> Tensor:
    """In photons: mostly dim, and sometimes so bright that the noise hardly shows."""
    count = len(scene)
    scene = scene + _background(rng, count)
    visibility = rng.log_uniform(count, 0.3, 8)
    visibility = visibility * torch.where(rng.chance(count, 0.2), rng.log_uniform(count, 1, 60), 1)
    return scene * _exposure(scene, visibility, 1e5)


def _camera_for(rng: Rng, photons: Tensor, is_white: bool) -> Camera:
    shot_noise = photons.mean((1, 2, 3), keepdim=True).sqrt()
    return random_camera(rng, photons.shape[-1], shot_noise, is_white)


def _still_spots(rng: Rng, count: int, size: int) -> Tensor:
    """Beads that may fill a single pixel, in noise deviations."""
    beads = spots(rng, count, 1, size, rng.uniform(count, 0, 0.5))
    return beads * rng.log_uniform(count, 1, 6) * rng.chance(count, 0.15)


def _background(rng: Rng, count: int) -> Tensor:
    return rng.log_uniform(count, 0.02, 20) * rng.chance(count, 0.45)


def _exposure(scene: Tensor, visibility: Tensor, most_photons: float) -> Tensor:
    """The factor at which the scene's contrast is `visibility` times its shot noise."""
    contrast, mean = torch.var_mean(scene, (1, 2, 3), keepdim=True)
    return (visibility**2 * mean / contrast).clamp(0.05 / mean, most_photons / mean)


def _record(rng: Rng, photons: Tensor, is_white: bool) -> Acquisitions:
    count, frames, size, _ = photons.shape
    camera = _camera_for(rng, photons, is_white)
    before = camera.deviation(photons[:, frames // 2, None])
    photons = photons + before * _still_spots(rng, count, size)
    if frames > 1:
        photons = photons + before * flashes(rng, count, frames, size) * rng.chance(count, 0.45)

    middle = photons[:, frames // 2, None]
    noisy, truth, deviation = (
        camera.expose(rng, photons),
        camera.expected(middle),
        camera.deviation(middle),
    )
    typical = deviation.mean((1, 2, 3), keepdim=True)

    exact = torch.ones_like(typical, dtype=torch.bool)
    chosen = rng.subset(count, 0.1 if is_white else 0.17)
    process = _random_processing(rng, truth[chosen], typical[chosen], is_white)
    again = middle[chosen].expand(-1, _EXPOSURES_FOR_TRUTH, -1, -1)
    exposures = process(camera[chosen].expose(rng, again))
    noisy[chosen] = process(noisy[chosen])
    truth[chosen] = exposures.mean(1, keepdim=True)
    variance = filtered(
        exposures.var(1, keepdim=True), gaussian(size, torch.ones_like(typical[chosen]))
    )
    deviation[chosen] = variance.clamp_min(0).sqrt() + 0.02 * typical[chosen]
    exact[chosen] = False
    if is_white:
        return Acquisitions(noisy, truth, deviation, exact)

    pattern, pattern_variance = _stripes_and_fixed_pattern(
        rng, noisy, deviation.mean((1, 2, 3), keepdim=True)
    )
    return Acquisitions(noisy + pattern, truth, (deviation**2 + pattern_variance).sqrt(), exact)


def flashes(rng: Rng, count: int, frames: int, size: int) -> Tensor:
    """Spots that light up for one frame each, in noise deviations."""
    width = rng.log_uniform(count, 0.5, 3) * rng.chance(count, 0.8)
    return spots(rng, count, frames, size, width)


def spots(rng: Rng, count: int, frames: int, size: int, width: Tensor) -> Tensor:
    """A few spots, 3 to 15 high. With no width, each fills one pixel."""
    shape = count, frames, max(size * size // 1500, 1)
    heights = (3 + 12 * rng.unit(*shape)) * (rng.unit(*shape) < 0.5)
    drawn = splat(rng.below(size, *shape, 2).float(), heights, size)
    blur = gaussian(size, width)
    peak = torch.fft.irfft2(blur, s=(size, size))[..., :1, :1]
    return filtered(drawn, blur / peak).clamp_min(0)


def _random_processing(
    rng: Rng, truth: Tensor, typical: Tensor, is_white: bool
) -> Callable[[Tensor], Tensor]:
    """Clipping at either end, a response curve, rounding and JPEG, each for some images."""
    count = len(truth)
    darkest, brightest = truth.amin((2, 3), keepdim=True), truth.amax((2, 3), keepdim=True)
    curved = rng.chance(count, 0.2)
    black = darkest + typical * rng.uniform(count, -1.5, 0.5)
    black = torch.where(rng.chance(count, 0.55) | curved, black, darkest - 10 * typical)
    white = torch.lerp(truth.mean((2, 3), keepdim=True), brightest, rng.uniform(count, 0.2, 1))
    white = torch.where(rng.chance(count, 0.5), white + typical, brightest + 30 * typical)
    span = (white - black).maximum(2 * typical)
    gamma = torch.where(curved, rng.uniform(count, 0.4, 0.9), 1)
    step = typical * rng.log_uniform(count, 0.02, 1.2)
    compressed, coarseness = (
        rng.chance(count, 0 if is_white else 0.25),
        typical * rng.log_uniform(count, 0.15, 1),
    )

    def process(images: Tensor) -> Tensor:
        images = ((images - black) / span).clamp(0, 1) ** gamma * span
        images = torch.where(compressed, jpeg(images, coarseness), images)
        return (images / step).round() * step

    return process


def _stripes_and_fixed_pattern(rng: Rng, noisy: Tensor, typical: Tensor) -> tuple[Tensor, Tensor]:
    count, frames, size, _ = noisy.shape
    fixed = typical * rng.log_uniform(count, 0.1, 0.8) * rng.chance(count, 0.12)
    pattern, variance = fixed * rng.normal(count, 1, size, size), fixed**2
    for shape in (size, 1), (1, size):
        strength = typical * rng.log_uniform(count, 0.08, 1.8) * rng.chance(count, 0.07)
        offsets = rng.normal(count, frames, *shape)
        offsets = torch.where(rng.chance(count, 0.4), offsets[:, :1], offsets)
        pattern, variance = pattern + strength * offsets, variance + strength**2
    return pattern, variance
