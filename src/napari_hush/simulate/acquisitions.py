"""Random specimens recorded by random instruments, with the truth that a denoiser should find."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from napari_hush.nets import NEIGHBOURS
from napari_hush.simulate.activity import Movies, active_movies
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
    still: Tensor | None = None
    """The mean of a long recording, of which these frames are a part."""
    activity: Tensor | None = None
    """Its covariances, as `nets.activity` describes them."""


def acquire(rng: Rng, count: int, frames: int, size: int) -> Acquisitions:
    """Ordinary specimens under noise of any kind: correlated, striped or compressed too."""
    scene = specimens(rng, count, frames, size) + _background(rng, count)
    visibility = rng.log_uniform(count, 0.35, 9)
    visibility = visibility * torch.where(
        rng.chance(count, 0.12), rng.log_uniform(count, 0.3, 6), 1
    )
    return _record(rng, scene * _exposure(scene, visibility, 1e4), is_white=False)


def acquire_white(
    rng: Rng, count: int, frames: int, size: int, has_still: bool = False
) -> Acquisitions:
    """Specimens of any kind, those that look like noise too, under noise that is white."""
    background = _background(rng, count)
    movies = active_movies(rng, count, frames, size) if has_still else None
    scene = movies.scene if movies else demanding_specimens(rng, count, frames, size)
    visibility = rng.log_uniform(count, 0.3, 8)
    visibility = visibility * torch.where(rng.chance(count, 0.2), rng.log_uniform(count, 1, 60), 1)
    exposure = _exposure(scene + background, visibility, 1e5)
    photons = (scene + background) * exposure
    if movies:
        movies = Movies(
            photons, (movies.still + background) * exposure, movies.activity * exposure**2
        )
    return _record(rng, photons, is_white=True, movies=movies)


def _background(rng: Rng, count: int) -> Tensor:
    return rng.log_uniform(count, 0.02, 20) * rng.chance(count, 0.45)


def _exposure(scene: Tensor, visibility: Tensor, most_photons: float) -> Tensor:
    """The factor at which the scene's contrast is `visibility` times its shot noise."""
    contrast, mean = torch.var_mean(scene, (1, 2, 3), keepdim=True)
    return (visibility**2 * mean / contrast).clamp(0.05 / mean, most_photons / mean)


def _record(
    rng: Rng, photons: Tensor, is_white: bool, movies: Movies | None = None
) -> Acquisitions:
    count, frames, size, _ = photons.shape
    camera = random_camera(rng, size, photons.mean((1, 2, 3), keepdim=True).sqrt(), is_white)
    before = camera.deviation(photons[:, frames // 2, None])
    still_spots = spots(rng, count, 1, size, rng.uniform(count, 0, 0.5)) * rng.log_uniform(
        count, 1, 6
    )
    still_spots = before * still_spots * rng.chance(count, 0.15)
    photons = photons + still_spots
    if frames > 1:
        photons = photons + before * flashes(rng, count, frames, size) * rng.chance(
            count, 0.25 if movies else 0.45
        )

    middle = photons[:, frames // 2, None]
    noisy, truth, deviation = (
        camera.expose(rng, photons),
        camera.expected(middle),
        camera.deviation(middle),
    )
    typical = deviation.mean((1, 2, 3), keepdim=True)

    exact = torch.ones_like(typical, dtype=torch.bool)
    if movies:
        still = (movies.still + still_spots).clamp_min(0)
        return Acquisitions(
            noisy, truth, deviation, exact, *_measured(rng, camera, still, movies.activity)
        )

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


def _measured(rng: Rng, camera: Camera, still: Tensor, activity: Tensor) -> tuple[Tensor, Tensor]:
    """The still picture and the activity, with the errors that 30 to 1,500 frames leave."""
    count, deviation = len(still), camera.deviation(still)
    uncertainty = rng.log_uniform(count, 30, 1500).rsqrt()
    uncertainty = torch.where(
        rng.chance(count, 0.4), rng.uniform(count, 500, 1500).rsqrt(), uncertainty
    )
    # The mean is denoised, which takes away some of its noise.
    leftover = deviation * uncertainty * rng.uniform(count, 0.2, 0.9)
    still = camera.expected(still) + leftover * rng.normal(*still.shape)
    neighbours = still.new_tensor(NEIGHBOURS).view(1, -1, 1, 1)
    spread = deviation * (1.7 * deviation**2 / neighbours + activity[:, 1:2].abs()).sqrt()
    # A scanner's slight lag makes a pixel vary with the two beside it.
    lag = (
        rng.uniform(count, -0.03, 0.12)
        * rng.chance(count, 0.3)
        * still.new_tensor([1, 1, 0]).view(1, -1, 1, 1)
    )
    activity = (
        activity
        + 2 * lag * deviation**2 / neighbours
        + spread * uncertainty * rng.normal(*activity.shape)
    )
    return still, torch.cat([activity, uncertainty.expand_as(still)], 1)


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
