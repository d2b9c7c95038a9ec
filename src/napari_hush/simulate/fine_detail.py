"""Specimens that look like noise: undersampled, grainy, crowded, periodic, or scanned lines.

Each kind of detail takes scenes (count, frames, Y, X) and gives them back with that detail.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.simulate.fields import filtered, frequencies, gaussian, random_field, smoothing
from napari_hush.simulate.rng import Rng
from napari_hush.simulate.specimens import specimens, unit_rms


def demanding_specimens(rng: Rng, count: int, frames: int, size: int) -> Tensor:
    """As `specimens`, but about half of them have detail down to single pixels."""
    scene = specimens(rng, count, frames, size)
    if frames == 1:
        chosen = rng.subset(count, 0.1)
        scene[chosen] = unit_rms(F.avg_pool2d(specimens(rng, len(chosen), 1, 3 * size), 3))
    for detail, share in _DETAILS:
        chosen = rng.subset(count, share)
        scene[chosen] = unit_rms(detail(rng, scene[chosen]))
    return scene


def confusing_specimens(rng: Rng, count: int, frames: int, size: int) -> Tensor:
    """As `demanding_specimens`, but still more have detail that could be taken for noise."""
    scene = demanding_specimens(rng, count, frames, size)
    # Detail on a plain specimen, with or without empty areas, is the hardest to tell from noise.
    plain = rng.subset(count, 0.4)
    edges = _coverage(rng, len(plain), size, everywhere=0.1)
    scene[plain] = edges * rng.log_uniform(len(plain), 0.1, 10) + 0.02
    for index, chosen in enumerate(plain[:, None]):
        detail = (grain, rough, crowd, grain, rough, grating, lambda _, it: it)[index % 7]
        scene[chosen] = unit_rms(detail(rng, scene[chosen]))
    for detail, share in (rough, 0.1), (creased, 0.05):
        chosen = rng.subset(count, share)
        scene[chosen] = unit_rms(detail(rng, scene[chosen]))
    return scene


def creased(rng: Rng, scene: Tensor) -> Tensor:
    """Bumps that start abruptly from an even ground. Their creases reach the finest scale."""
    count, _, size, _ = scene.shape
    field = random_field(rng, scene.new_zeros(count, 1, 1, 1), size, rng.log_uniform(count, 1, 5))
    bumps = (field - rng.uniform(count, -1, 1)).clamp_min(0)
    return bumps + scene * rng.log_uniform(count, 1e-3, 1) + rng.log_uniform(count, 0.01, 1)


def rough(rng: Rng, scene: Tensor) -> Tensor:
    """Texture at every scale down to the pixel, as at a low magnification."""
    count, _, size, _ = scene.shape
    unchanging = scene.new_zeros(count, 1, 1, 1)
    # Aliasing flattens the spectrum towards the finest frequencies, as these sines do.
    down, across = (2 * torch.sin(it / 2) for it in frequencies(size, rng.device))
    stretch = (0.4 * rng.normal(count, 1, 1, 1)).exp()
    radius2 = rng.log_uniform(count, 0.7, 10) ** 2 * (down**2 * stretch + across**2 / stretch)
    amplitude = (1 + radius2) ** -rng.uniform(count, 0.4, 1.3)
    amplitude = amplitude + amplitude[..., size // 2, -1, None, None] * rng.uniform(count, 0, 1)
    field = filtered(rng.normal(count, 1, size, size), amplitude)
    patchiness = random_field(rng, unchanging, size, rng.log_uniform(count, 1, 12))
    field = field * (patchiness * rng.uniform(count, 0, 0.7)).exp()
    contrast = rng.log_uniform(count, 0.03, 0.6) * field / field.std((2, 3), keepdim=True)
    return (scene + rng.log_uniform(count, 0.01, 3)) * contrast.clamp_max(2).exp()


def grain(rng: Rng, scene: Tensor) -> Tensor:
    """Texture of a pixel or two, as in brightfield and electron micrographs."""
    count, frames, size, _ = scene.shape
    time = torch.arange(frames, device=rng.device).view(1, -1, 1, 1)
    change = time * rng.log_uniform(count, 0.02, 2) * rng.chance(count, 0.6)
    white = random_field(rng, change, size, 0 * change[:, :1])
    field = unit_rms(filtered(white, smoothing(rng, size, rng.log_uniform(count, 0.45, 1.6))))
    contrast = rng.log_uniform(count, 0.05, 0.5) * _coverage(rng, count, size)
    background = rng.log_uniform(count, 0.02, 10)
    # In transmitted light, weak absorbers add up. So their grain is the same at every brightness.
    even = background.clamp_min(0.7) * scene.mean((1, 2, 3), keepdim=True) * 2
    return torch.where(
        rng.chance(count, 0.3),
        scene + even * (1 + contrast * field),
        (scene + background) * (1 + contrast * field),
    ).clamp_min(0)


def crowd(rng: Rng, scene: Tensor) -> Tensor:
    """Spots so many that they touch. In some movies each frame has its own, as in STORM."""
    count, _, size, _ = scene.shape
    lots = rng.unit(*scene.shape)
    lots = torch.where(rng.chance(count, 0.3), lots, lots[:, :1])
    present = lots < rng.log_uniform(count, 0.003, 0.25) * _coverage(rng, count, size)
    brightness = (rng.normal(count, 1, size, size) * rng.uniform(count, 0.1, 0.7)).exp()
    spots = filtered(present * brightness, smoothing(rng, size, rng.log_uniform(count, 0.3, 1.6)))
    return scene * rng.log_uniform(count, 0.03, 2) + unit_rms(spots.clamp_min(0))


def grating(rng: Rng, scene: Tensor) -> Tensor:
    """Sarcomeres, or structured illumination, whose phase and angle step from frame to frame."""
    count, frames, size, _ = scene.shape
    steps = rng.chance(count, 0.6)
    time = torch.arange(frames, device=rng.device).view(1, -1, 1, 1) * steps
    angle = torch.where(
        rng.chance(count, 0.4), rng.chance(count, 0.5) * math.pi / 2, rng.uniform(count, 0, math.pi)
    )
    angle = angle + (time // 3) * rng.uniform(count, 0, 2) * rng.chance(count, 0.5)
    grid = torch.arange(size, device=rng.device)
    position = grid[:, None] * angle.sin() + grid * angle.cos()
    bend = random_field(rng, time[:, :1] * 0.0, size, rng.log_uniform(count, 8, 30))
    phase = time * rng.uniform(count, 1, 3) + bend * rng.uniform(count, -3, 3).clamp_min(0)
    wave = torch.cos(2 * math.pi * position / rng.log_uniform(count, 1.7, 14) + phase)
    depth = rng.log_uniform(count, 0.1, 1) * _coverage(rng, count, size)
    return (scene + rng.log_uniform(count, 0.05, 10)) * (1 + depth * wave)


def line_scan(rng: Rng, scene: Tensor) -> Tensor:
    """One line of the scene over time, with transients that may last a single line."""
    count, frames, size, _ = scene.shape
    line = torch.where(rng.chance(count, 0.7), scene[:, :, :1], scene)
    trace = transients(rng, count, frames, size)[..., None] * rng.log_uniform(count, 0.1, 2)
    reach = _coverage(rng, count, size)[:, :, :1]
    scan = (line + rng.log_uniform(count, 0.03, 5)) * (1 + trace * reach)
    return torch.where(rng.chance(count, 0.3), scan.transpose(2, 3), scan)


def transients(rng: Rng, count: int, traces: int, length: int) -> Tensor:
    """(count, traces, length): events about 1 high, which start at once and decay or end."""
    starts = rng.unit(count, traces, 1, length) < rng.log_uniform(count, 0.02, 0.25)
    heights = starts * (0.5 * rng.normal(count, traces, 1, length)).exp()
    time = torch.arange(length, device=rng.device)
    elapsed = time - time[:, None]
    decay = torch.exp(-elapsed.clamp_min(0) / rng.log_uniform(count, 0.1, 25)) * (elapsed >= 0)
    return (heights @ decay)[:, :, 0]


def lattice(rng: Rng, scene: Tensor) -> Tensor:
    """One small motif that repeats: a colour mosaic, a crystal, or a grid of illumination."""
    count, _, size, _ = scene.shape
    period, grid = 2 + rng.below(7, count, 1) * rng.below(2, count, 1), torch.arange(size)
    phase = grid.to(rng.device) % period
    motif = rng.unit(count, 64).gather(1, (8 * phase[:, :, None] + phase[:, None]).flatten(1))
    depth = rng.log_uniform(count, 0.15, 1)
    return (scene + rng.log_uniform(count, 0.05, 5)) * (1 - depth * motif.view(-1, 1, size, size))


def dim_dots(rng: Rng, scene: Tensor) -> Tensor:
    """The specimen as dense round dots, which a denoiser must not join into lines."""
    count, _, size, _ = scene.shape
    width = rng.log_uniform(count, 0.8, 2.2)
    present = rng.unit(count, 1, size, size) < rng.log_uniform(count, 0.01, 0.12) / width**2
    dots = unit_rms(filtered(present * scene, gaussian(size, width)).clamp_min(0))
    return scene * rng.log_uniform(count, 0.1, 3) + dots


_DETAILS = (
    (grain, 0.14),
    (crowd, 0.08),
    (dim_dots, 0.06),
    (grating, 0.08),
    (lattice, 0.03),
    (line_scan, 0.06),
)
"""Each kind of detail, and the share of the scenes that get it."""


def _coverage(rng: Rng, count: int, size: int, everywhere: float = 0.5) -> Tensor:
    """From 0 to 1: the whole field in the share `everywhere`, and patches in the other scenes."""
    unchanging = torch.zeros(count, 1, 1, 1, device=rng.device)
    field = random_field(rng, unchanging, size, rng.log_uniform(count, 4, 20))
    return torch.where(rng.chance(count, everywhere), 1, torch.sigmoid(6 * field))
