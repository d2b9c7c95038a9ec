"""Specimens that look like noise: undersampled, grainy, crowded, periodic, or scanned lines.

Each kind of detail takes scenes (count, frames, Y, X) and gives them back with that detail.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.simulate.fields import filtered, gaussian, random_field
from napari_hush.simulate.rng import Rng
from napari_hush.simulate.specimens import specimens, unit_rms


def demanding_specimens(rng: Rng, count: int, frames: int, size: int) -> Tensor:
    """As `specimens`, but about half of them have detail down to single pixels."""
    scene = specimens(rng, count, frames, size)
    if frames == 1:
        chosen = rng.subset(count, 0.1)
        scene[chosen] = unit_rms(F.avg_pool2d(specimens(rng, len(chosen), 1, 3 * size), 3))
    for detail, share in (grain, 0.14), (crowd, 0.1), (grating, 0.07), (line_scan, 0.06):
        chosen = rng.subset(count, share)
        scene[chosen] = unit_rms(detail(rng, scene[chosen]))
    return scene


def grain(rng: Rng, scene: Tensor) -> Tensor:
    """Texture of a pixel or two, as in brightfield and electron micrographs."""
    count, frames, size, _ = scene.shape
    time = torch.arange(frames, device=rng.device).view(1, -1, 1, 1)
    change = time * rng.log_uniform(count, 0.02, 2) * rng.chance(count, 0.6)
    field = random_field(rng, change, size, rng.log_uniform(count, 0.4, 1.6))
    contrast = rng.log_uniform(count, 0.05, 0.5) * _coverage(rng, count, size)
    return (scene + rng.log_uniform(count, 0.1, 10)) * (1 + contrast * field).clamp_min(0)


def crowd(rng: Rng, scene: Tensor) -> Tensor:
    """Spots so many that they touch. In some movies each frame has its own, as in STORM."""
    count, _, size, _ = scene.shape
    lots = rng.unit(*scene.shape)
    lots = torch.where(rng.chance(count, 0.3), lots, lots[:, :1])
    present = lots < rng.log_uniform(count, 0.003, 0.12) * _coverage(rng, count, size)
    brightness = (rng.normal(count, 1, size, size) * rng.uniform(count, 0.1, 0.7)).exp()
    spots = filtered(present * brightness, gaussian(size, rng.log_uniform(count, 0.4, 1.6)))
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
    wave = torch.cos(2 * math.pi * position / rng.log_uniform(count, 2.2, 14) + phase)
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


def _coverage(rng: Rng, count: int, size: int) -> Tensor:
    """From 0 to 1: all of the field for half of the scenes, and patches of it for the others."""
    unchanging = torch.zeros(count, 1, 1, 1, device=rng.device)
    field = random_field(rng, unchanging, size, rng.log_uniform(count, 4, 20))
    return torch.where(rng.chance(count, 0.5), 1, torch.sigmoid(6 * field))
