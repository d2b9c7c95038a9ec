"""What specimens are made of. Each takes `change` (see `random_field`) and gives densities."""

import math

import torch
from torch import Tensor

from napari_hush.simulate.fields import filtered, gaussian, random_field
from napari_hush.simulate.rng import Rng


def texture(rng: Rng, change: Tensor, size: int) -> Tensor:
    count = len(change)
    stretch = torch.where(rng.chance(count, 0.3), rng.log_uniform(count, 1, 12), 1)
    scale = rng.log_uniform(count, 1, 16)
    field = random_field(rng, change, size, scale, stretch, rng.uniform(count, 1, 3.5))
    return torch.exp(field * rng.log_uniform(count, 0.05, 0.8))


def bodies(rng: Rng, change: Tensor, size: int) -> Tensor:
    """Textured blobs, some with a bright rim."""
    count = len(change)
    scale = rng.log_uniform(count, 2, 20)
    field = random_field(rng, change, size, scale, rng.log_uniform(count, 1, 2))
    depth = (field - rng.uniform(count, -0.6, 1.6)) * scale
    inside = torch.sigmoid(depth / rng.log_uniform(count, 0.15, 3))
    rim = inside * (1 - inside) * rng.chance(count, 0.25) * rng.log_uniform(count, 1, 12)
    return (inside + rim) * texture(rng, change, size)


def ridges(rng: Rng, change: Tensor, size: int) -> Tensor:
    """Thin lines along a field's level sets: networks, or fibres when stretched."""
    count = len(change)
    stretch = torch.where(rng.chance(count, 0.6), rng.log_uniform(count, 2, 20), 1)
    field = random_field(rng, change, size, rng.log_uniform(count, 1.2, 10), stretch)
    slope = torch.hypot(*(field.roll(1, axis) - field.roll(-1, axis) for axis in (-1, -2))) / 2
    lines = torch.exp(-0.5 * (field / (slope * rng.log_uniform(count, 0.5, 2) + 1e-3)) ** 2)
    return lines * _patchiness(rng, change, size)


def cells(rng: Rng, change: Tensor, size: int) -> Tensor:
    """A warped Voronoi tiling, drawn as membranes, as flat tiles or as nuclei."""
    count, seeds = len(change), 40
    spacing = rng.log_uniform(count, 0.16, 0.5) * size
    extent = spacing * math.sqrt(seeds)
    centres = (rng.unit(count, 1, seeds, 2) - 0.5) * extent + size / 2
    centres = centres + change * rng.normal(count, 1, seeds, 2) * 3
    grid = torch.arange(size, device=rng.device, dtype=torch.float32)
    warp = rng.log_uniform(count, 0.003, 0.15) * spacing
    y = grid[:, None] + warp * random_field(rng, change, size, spacing / 4)
    x = grid[None, :] + warp * random_field(rng, change, size, spacing / 4)
    nearest = second = torch.full_like(x, math.inf)
    brightness = torch.zeros_like(x)
    for centre in centres.unbind(2):
        distance = torch.hypot(y - centre[..., 0, None, None], x - centre[..., 1, None, None])
        brightness = torch.where(distance < nearest, rng.uniform(count, 0.1, 1), brightness)
        second = torch.minimum(second, torch.maximum(nearest, distance))
        nearest = torch.minimum(nearest, distance)
    gap = second - nearest
    membranes = torch.exp(-0.5 * (gap / rng.log_uniform(count, 0.8, 4)) ** 2)
    radius = spacing * rng.uniform(count, 0.12, 0.5) * (0.7 + 0.5 * brightness)
    nuclei = torch.sigmoid((radius - nearest) * 2) * (1 - membranes) * brightness
    kind = rng.uniform(count, 0, 1)
    tiles = brightness + membranes * rng.chance(count, 0.3)
    drawn = torch.where(kind < 0.35, membranes, torch.where(kind < 0.7, nuclei, tiles))
    return drawn * texture(rng, change, size)


def puncta(rng: Rng, change: Tensor, size: int) -> Tensor:
    """Clustered spots that wander, and in some movies blink."""
    count, frames = change.shape[:2]
    spots = max(size * size // 32, 1)
    pace = change.diff(dim=1, prepend=change[:, :1]).abs() * rng.log_uniform(count, 1, 10)
    speed = pace * (rng.normal(count, 1, spots, 1) * 0.8).exp()
    steps = rng.normal(count, frames, spots, 2) + rng.normal(count, 1, spots, 2) * 0.6
    positions = rng.unit(count, 1, spots, 2) * size + (steps * speed).cumsum(1)
    present = rng.unit(count, 1, spots, 1) < rng.log_uniform(count, 0.004, 1)
    brightness = present * (rng.normal(count, 1, spots, 1) * rng.uniform(count, 0.1, 1)).exp()
    blinks = rng.unit(count, frames, spots, 1) < rng.uniform(count, 0, 0.4)
    brightness = brightness * (1 - 1.0 * (blinks & rng.chance(count, 0.15)))
    drawn = splat(positions, brightness[..., 0], size) * _patchiness(rng, change, size)
    return filtered(drawn, gaussian(size, rng.log_uniform(count, 0.3, 3))).clamp_min(0)


def filaments(rng: Rng, change: Tensor, size: int) -> Tensor:
    """Crossing curves: long and straight like actin, or short and thick like mitochondria."""
    count = len(change)
    curves, points = max(size * size // 160, 1), 96
    length = rng.log_uniform(count, 6, 110) * (0.3 + 0.7 * rng.unit(count, 1, curves, 1))
    bends = rng.normal(count, 1, curves, points) + rng.normal(count, 1, curves, 1) * 0.2
    heading = (
        rng.uniform(count, 0, math.pi)
        + rng.normal(count, 1, curves, 1) * rng.log_uniform(count, 0.08, 6)
        + bends.cumsum(-1) * rng.log_uniform(count, 0.002, 0.15)
        + change * rng.normal(count, 1, curves, 1) * 3 / length
    )
    strides = torch.stack([heading.sin(), heading.cos()], -1) * (length / points)[..., None]
    starts = rng.unit(count, 1, curves, 2) * size + change * rng.normal(count, 1, curves, 2) * 2
    positions = starts[..., None, :] + strides.cumsum(-2)
    present = rng.unit(count, 1, curves, 1) < rng.log_uniform(count, 0.03, 1)
    brightness = present * length * (rng.normal(count, 1, curves, 1) * 0.6).exp()
    drawn = splat(positions.flatten(2, 3), brightness.expand_as(heading).flatten(2), size)
    drawn = drawn * _patchiness(rng, change, size).sqrt()
    return filtered(drawn, gaussian(size, rng.log_uniform(count, 0.3, 2))).clamp_min(0)


def leaves(rng: Rng, change: Tensor, size: int) -> Tensor:
    """Opaque textured shapes that cover one another: sharp edges, straight or ragged."""
    count = len(change)
    scene = texture(rng, change, size).sqrt() * rng.uniform(count, 0.1, 1)
    for _ in range(5):
        scale = rng.log_uniform(count, 3, 40)
        stretch = torch.where(rng.chance(count, 0.5), rng.log_uniform(count, 1, 60), 1)
        outline = random_field(rng, change, size, scale, stretch, rng.uniform(count, 2, 7))
        cover = torch.sigmoid((outline - rng.uniform(count, 0, 1.4)) * scale * 4)
        surface = texture(rng, change, size).sqrt() * rng.uniform(count, 0.05, 1)
        scene = torch.lerp(scene, surface, cover)
    return scene


def splat(positions: Tensor, brightness: Tensor, size: int) -> Tensor:
    """Draw points (count, frames, points, 2) bilinearly, wrapping at the edges."""
    image = positions.new_zeros(*positions.shape[:2], size * size)
    corner = positions.floor()
    part_y, part_x = (positions - corner).unbind(-1)
    top, left = corner.long().unbind(-1)
    for row, row_share in (top, 1 - part_y), (top + 1, part_y):
        for column, share in (left, 1 - part_x), (left + 1, part_x):
            image.scatter_add_(2, row % size * size + column % size, brightness * row_share * share)
    return image.unflatten(2, (size, size))


def _patchiness(rng: Rng, change: Tensor, size: int) -> Tensor:
    count = len(change)
    field = random_field(rng, change, size, rng.log_uniform(count, 3, 24))
    return torch.sigmoid(field * rng.log_uniform(count, 0.5, 8) + rng.uniform(count, -2, 1))
