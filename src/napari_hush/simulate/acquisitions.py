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
from napari_hush.simulate.structures import splat

_EXPOSURES_FOR_TRUTH = 16
_STRIPED = 0.2
"""Of the acquisitions whose noise is not white."""


class Acquisitions(NamedTuple):
    noisy: Tensor
    """Shape (count, frames, Y, X). The other fields describe the middle frame."""
    truth: Tensor
    deviation: Tensor
    exact: Tensor
    """False where the truth is a mean of exposures, because processing was not linear."""
    stripes: Tensor
    """(count, 2, 1, 1): the variance of the rows' offsets, and of the columns'."""
    offsets: Tensor
    """What those stripes add to each frame."""


class Recordings(NamedTuple):
    """The first frames of long movies, each (count, EXCERPT, Y, X), and what all frames show."""

    noisy: Tensor
    truth: Tensor
    deviation: Tensor
    summary: Summary


def acquire(rng: Rng, count: int, frames: int, size: int, white_share: float) -> Acquisitions:
    """Specimens of any kind, those that look like noise too."""
    return record(rng, demanding_specimens(rng, count, frames, size), white_share)


def record(rng: Rng, scenes: Tensor, white_share: float, bright_share: float = 0.2) -> Acquisitions:
    """The noise of all but the `white_share` of the scenes is correlated or striped."""
    photons = _exposed(rng, scenes, bright_share)
    camera = _camera_for(rng, photons, white_share + _STRIPED * (1 - white_share))
    return _record(rng, photons, camera, 1 - white_share)


def record_movies(rng: Rng, count: int, frames: int, size: int, moving: float) -> Recordings:
    """Under white noise. In the share `moving` of the movies, a specimen moves."""
    photons = _exposed(rng, active_movies(rng, count, max(frames, EXCERPT), size, moving))
    camera = _camera_for(rng, photons, white_share=1)
    first = photons[:, :EXCERPT]
    before = camera.deviation(first[:, :1])
    photons += before * _still_spots(rng, count, size)
    first += before * flashes(rng, count, EXCERPT, size) * rng.chance(count, 0.3)
    noisy = camera.expose(rng, photons)
    summary = summarise_movies(noisy[:, :frames].split(RUN, 1))
    return Recordings(
        noisy[:, :EXCERPT].clone(), camera.expected(first), camera.deviation(first), summary
    )


def _exposed(rng: Rng, scene: Tensor, bright_share: float = 0.2) -> Tensor:
    """In photons: mostly dim, but the `bright_share` so bright that the noise hardly shows."""
    count = len(scene)
    scene = scene + _background(rng, count)
    visibility = rng.log_uniform(count, 0.3, 8)
    visibility = visibility * rng.log_uniform(count, 1, 60) ** rng.chance(count, bright_share)
    visibility = visibility * rng.log_uniform(count, 1, 300) ** rng.chance(count, bright_share / 5)
    sparse = rng.log_uniform(count, 0.03, 1) / scene.mean((1, 2, 3), keepdim=True)
    return scene * torch.where(rng.chance(count, 0.09), sparse, _exposure(scene, visibility, 1e7))


def _camera_for(rng: Rng, photons: Tensor, white_share: float) -> Camera:
    shot_noise = photons.mean((1, 2, 3), keepdim=True).sqrt()
    return random_camera(rng, photons.shape[-1], shot_noise, white_share)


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


def _record(rng: Rng, photons: Tensor, camera: Camera, faults: float) -> Acquisitions:
    """`faults`, from 0 to 1, scales how many images get stripes, a fixed pattern or JPEG."""
    count, frames, size, _ = photons.shape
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
    chosen = rng.subset(count, 0.12)
    process = _random_processing(rng, truth[chosen], typical[chosen], 0.2 * faults)
    again = middle[chosen].expand(-1, _EXPOSURES_FOR_TRUTH, -1, -1)
    exposures = process(camera[chosen].expose(rng, again))
    noisy[chosen] = process(noisy[chosen])
    truth[chosen] = exposures.mean(1, keepdim=True)
    variance = filtered(
        exposures.var(1, keepdim=True), gaussian(size, torch.ones_like(typical[chosen]))
    )
    deviation[chosen] = variance.clamp_min(0).sqrt() + 0.02 * typical[chosen]
    exact[chosen] = False

    typical = deviation.mean((1, 2, 3), keepdim=True)
    fixed = typical * rng.log_uniform(count, 0.1, 0.8) * rng.chance(count, 0.08 * faults)
    offsets, stripes = _stripes(rng, noisy, typical, _STRIPED * faults)
    noisy = noisy + fixed * rng.normal(count, 1, size, size) + offsets
    deviation = (deviation**2 + fixed**2 + stripes.sum(1, keepdim=True)).sqrt()
    return Acquisitions(noisy, truth, deviation, exact, stripes, offsets)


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
    rng: Rng, truth: Tensor, typical: Tensor, compressed_share: float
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
        rng.chance(count, compressed_share),
        typical * rng.log_uniform(count, 0.15, 1),
    )

    def process(images: Tensor) -> Tensor:
        images = ((images - black) / span).clamp(0, 1) ** gamma * span
        images = torch.where(compressed, jpeg(images, coarseness), images)
        return (images / step).round() * step

    return process


def _stripes(rng: Rng, noisy: Tensor, typical: Tensor, share: float) -> tuple[Tensor, Tensor]:
    count, frames, size, _ = noisy.shape
    patterns, variances = [], []
    for shape in (size, 1), (1, size):
        strength = typical * rng.log_uniform(count, 0.1, 1.8) * rng.chance(count, 0.6 * share)
        offsets = rng.normal(count, frames, *shape)
        patterns.append(strength * torch.where(rng.chance(count, 0.4), offsets[:, :1], offsets))
        variances.append(strength**2)
    return patterns[0] + patterns[1], torch.cat(variances, 1)
