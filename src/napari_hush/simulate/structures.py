"""What specimens are made of. Each takes `change` (see `random_field`) and gives densities."""

import math

import torch
from torch import Tensor

from napari_hush.simulate.dice import Dice
from napari_hush.simulate.fields import filtered, gaussian, random_field


def texture(dice: Dice, change: Tensor, size: int) -> Tensor:
    count = len(change)
    stretch = torch.where(dice.chance(count, 0.3), dice.log_uniform(count, 1, 12), 1)
    scale = dice.log_uniform(count, 1, 16)
    field = random_field(dice, change, size, scale, stretch, dice.uniform(count, 1, 3.5))
    return torch.exp(field * dice.log_uniform(count, 0.05, 0.8))


def bodies(dice: Dice, change: Tensor, size: int) -> Tensor:
    """Textured blobs, some with a bright rim."""
    count = len(change)
    scale = dice.log_uniform(count, 2, 20)
    field = random_field(dice, change, size, scale, dice.log_uniform(count, 1, 2))
    depth = (field - dice.uniform(count, -0.6, 1.6)) * scale
    inside = torch.sigmoid(depth / dice.log_uniform(count, 0.15, 3))
    rim = inside * (1 - inside) * dice.chance(count, 0.25) * dice.log_uniform(count, 1, 12)
    return (inside + rim) * texture(dice, change, size)


def ridges(dice: Dice, change: Tensor, size: int) -> Tensor:
    """Thin lines along a field's level sets: networks, or fibres when stretched."""
    count = len(change)
    stretch = torch.where(dice.chance(count, 0.6), dice.log_uniform(count, 2, 20), 1)
    field = random_field(dice, change, size, dice.log_uniform(count, 1.2, 10), stretch)
    slope = torch.hypot(*(field.roll(1, axis) - field.roll(-1, axis) for axis in (-1, -2))) / 2
    lines = torch.exp(-0.5 * (field / (slope * dice.log_uniform(count, 0.5, 2) + 1e-3)) ** 2)
    return lines * _patchiness(dice, change, size)


def cells(dice: Dice, change: Tensor, size: int) -> Tensor:
    """A warped Voronoi tiling, drawn as membranes, as flat tiles or as nuclei."""
    count, seeds = len(change), 40
    spacing = dice.log_uniform(count, 0.16, 0.5) * size
    extent = spacing * math.sqrt(seeds)
    centres = (dice.unit(count, 1, seeds, 2) - 0.5) * extent + size / 2
    centres = centres + change * dice.normal(count, 1, seeds, 2) * 3
    grid = torch.arange(size, device=dice.device, dtype=torch.float32)
    warp = dice.log_uniform(count, 0.003, 0.15) * spacing
    y = grid[:, None] + warp * random_field(dice, change, size, spacing / 4)
    x = grid[None, :] + warp * random_field(dice, change, size, spacing / 4)
    nearest = second = torch.full_like(x, math.inf)
    brightness = torch.zeros_like(x)
    for centre in centres.unbind(2):
        distance = torch.hypot(y - centre[..., 0, None, None], x - centre[..., 1, None, None])
        brightness = torch.where(distance < nearest, dice.uniform(count, 0.1, 1), brightness)
        second = torch.minimum(second, torch.maximum(nearest, distance))
        nearest = torch.minimum(nearest, distance)
    gap = second - nearest
    membranes = torch.exp(-0.5 * (gap / dice.log_uniform(count, 0.8, 4)) ** 2)
    radius = spacing * dice.uniform(count, 0.12, 0.5) * (0.7 + 0.5 * brightness)
    nuclei = torch.sigmoid((radius - nearest) * 2) * (1 - membranes) * brightness
    kind = dice.uniform(count, 0, 1)
    tiles = brightness + membranes * dice.chance(count, 0.3)
    drawn = torch.where(kind < 0.35, membranes, torch.where(kind < 0.7, nuclei, tiles))
    return drawn * texture(dice, change, size)


def puncta(dice: Dice, change: Tensor, size: int) -> Tensor:
    """Clustered spots that wander, and in some movies blink."""
    count, frames = change.shape[:2]
    spots = max(size * size // 32, 1)
    pace = change.diff(dim=1, prepend=change[:, :1]).abs() * dice.log_uniform(count, 1, 10)
    speed = pace * (dice.normal(count, 1, spots, 1) * 0.8).exp()
    steps = dice.normal(count, frames, spots, 2) + dice.normal(count, 1, spots, 2) * 0.6
    positions = dice.unit(count, 1, spots, 2) * size + (steps * speed).cumsum(1)
    present = dice.unit(count, 1, spots, 1) < dice.log_uniform(count, 0.004, 1)
    brightness = present * (dice.normal(count, 1, spots, 1) * dice.uniform(count, 0.1, 1)).exp()
    blinks = dice.unit(count, frames, spots, 1) < dice.uniform(count, 0, 0.4)
    brightness = brightness * (1 - 1.0 * (blinks & dice.chance(count, 0.15)))
    drawn = splat(positions, brightness[..., 0], size) * _patchiness(dice, change, size)
    return filtered(drawn, gaussian(size, dice.log_uniform(count, 0.3, 3))).clamp_min(0)


def filaments(dice: Dice, change: Tensor, size: int) -> Tensor:
    """Crossing curves: long and straight like actin, or short and thick like mitochondria."""
    count = len(change)
    curves, points = max(size * size // 160, 1), 96
    length = dice.log_uniform(count, 6, 110) * (0.3 + 0.7 * dice.unit(count, 1, curves, 1))
    bends = dice.normal(count, 1, curves, points) + dice.normal(count, 1, curves, 1) * 0.2
    heading = (
        dice.uniform(count, 0, math.pi)
        + dice.normal(count, 1, curves, 1) * dice.log_uniform(count, 0.08, 6)
        + bends.cumsum(-1) * dice.log_uniform(count, 0.002, 0.15)
        + change * dice.normal(count, 1, curves, 1) * 3 / length
    )
    strides = torch.stack([heading.sin(), heading.cos()], -1) * (length / points)[..., None]
    starts = dice.unit(count, 1, curves, 2) * size + change * dice.normal(count, 1, curves, 2) * 2
    positions = starts[..., None, :] + strides.cumsum(-2)
    present = dice.unit(count, 1, curves, 1) < dice.log_uniform(count, 0.03, 1)
    brightness = present * length * (dice.normal(count, 1, curves, 1) * 0.6).exp()
    drawn = splat(positions.flatten(2, 3), brightness.expand_as(heading).flatten(2), size)
    drawn = drawn * _patchiness(dice, change, size).sqrt()
    return filtered(drawn, gaussian(size, dice.log_uniform(count, 0.3, 2))).clamp_min(0)


def leaves(dice: Dice, change: Tensor, size: int) -> Tensor:
    """Opaque textured shapes that cover one another: sharp edges, straight or ragged."""
    count = len(change)
    scene = texture(dice, change, size).sqrt() * dice.uniform(count, 0.1, 1)
    for _ in range(5):
        scale = dice.log_uniform(count, 3, 40)
        stretch = torch.where(dice.chance(count, 0.5), dice.log_uniform(count, 1, 60), 1)
        outline = random_field(dice, change, size, scale, stretch, dice.uniform(count, 2, 7))
        cover = torch.sigmoid((outline - dice.uniform(count, 0, 1.4)) * scale * 4)
        surface = texture(dice, change, size).sqrt() * dice.uniform(count, 0.05, 1)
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


def _patchiness(dice: Dice, change: Tensor, size: int) -> Tensor:
    count = len(change)
    field = random_field(dice, change, size, dice.log_uniform(count, 3, 24))
    return torch.sigmoid(field * dice.log_uniform(count, 0.5, 8) + dice.uniform(count, -2, 1))
