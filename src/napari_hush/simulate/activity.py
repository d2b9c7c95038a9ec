"""Excerpts of long recordings: cells that stay in place and light up, and things that pass by."""

from typing import NamedTuple

import torch
from torch import Tensor

from napari_hush.nets import surroundings
from napari_hush.simulate.fields import filtered, gaussian, random_field
from napari_hush.simulate.fine_detail import demanding_specimens, transients
from napari_hush.simulate.rng import Rng
from napari_hush.simulate.specimens import specimens

_TRACES = 4
_LENGTH = 96
"""Of the traces. The excerpt is their end, and all of them gives their statistics."""


class Movies(NamedTuple):
    scene: Tensor
    """(count, frames, Y, X)."""
    still: Tensor
    """(count, 1, Y, X): the mean of the whole recording."""
    activity: Tensor
    """(count, 3, Y, X): its covariances, as in `nets.activity`, but without noise."""


def active_movies(rng: Rng, count: int, frames: int, size: int) -> Movies:
    backdrop = demanding_specimens(rng, count, 1, size) * rng.log_uniform(count, 0.03, 2)
    cells = specimens(rng, count, 1, size)
    firing, swelling = _firing(rng, cells, frames), _swelling(rng, backdrop + cells, frames)
    scene, still, activity = (a + b for a, b in zip(firing, swelling, strict=True))
    scene, still = scene + backdrop + cells, still + backdrop + cells

    # What moves leaves only a haze in the mean.
    chosen = rng.subset(count, 0.22)
    passing = specimens(rng, len(chosen), frames, size) * rng.log_uniform(len(chosen), 0.3, 10)
    haze = gaussian(size, rng.log_uniform(len(chosen), 1.5, 8))
    mean = filtered(passing.mean(1, keepdim=True), haze).clamp_min(0)
    sampled = (passing - mean)[:, ::3]
    lasting = rng.uniform(len(chosen), 0.2, 1)
    scene[chosen] += passing
    still[chosen] += mean
    activity[chosen] += filtered(_covariances(sampled, 1 / sampled.shape[1], lasting), haze)
    return Movies(scene.clamp_min(0), still, activity)


def _firing(rng: Rng, cells: Tensor, frames: int) -> Movies:
    """Each trace drives its own regions. They mostly end where a bright structure does."""
    count, _, size, _ = cells.shape
    regions = torch.sigmoid(8 * (_fields(rng, count, size, 3, 14) - rng.uniform(count, 0.2, 1.5)))
    outline = torch.sigmoid((cells - cells.mean((2, 3), keepdim=True)) * 8)
    footprints = cells * regions * torch.where(rng.chance(count, 0.6), outline, 1)
    traces = transients(rng, count, _TRACES, _LENGTH)
    traces = traces * rng.log_uniform(count, 0.05, 2)[..., 0] * rng.chance(count, 0.92)[..., 0]
    # The excerpt is busier than most of its recording, and a few cells fire only now.
    busyness = rng.log_uniform(count, 0.08, 1.2) * (rng.unit(count, _TRACES, 1, 1) > 0.04)
    return _driven(footprints, traces, frames, busyness)


def _swelling(rng: Rng, scene: Tensor, frames: int) -> Movies:
    """Slow, broad change: neuropil, flicker, bleaching."""
    count, _, size, _ = scene.shape
    footprints = scene * _fields(rng, count, size, 6, 60)
    time = torch.arange(_LENGTH, device=rng.device)
    mixing = torch.exp(-0.5 * ((time - time[:, None]) / rng.log_uniform(count, 0.5, 30)) ** 2)
    traces = (rng.normal(count, _TRACES, 1, _LENGTH) @ mixing)[:, :, 0]
    size_of_change = rng.log_uniform(count, 0.005, 0.12) * rng.chance(count, 0.5)
    traces = traces / traces.std((1, 2), keepdim=True) * size_of_change[..., 0]
    return _driven(footprints, traces, frames, torch.ones_like(size_of_change))


def _fields(rng: Rng, count: int, size: int, narrowest: float, widest: float) -> Tensor:
    unrelated = 10.0 * torch.arange(_TRACES, device=rng.device).expand(count, -1)[..., None, None]
    return random_field(rng, unrelated, size, rng.log_uniform(count, narrowest, widest))


def _driven(footprints: Tensor, traces: Tensor, frames: int, busyness: Tensor) -> Movies:
    scene = torch.einsum("nkt,nkyx->ntyx", traces[..., -frames:], footprints)
    mean = traces.mean(2, keepdim=True)
    still = (mean[..., None] * busyness * footprints).sum(1, keepdim=True)
    centred = traces - mean
    variance = centred.square().mean(2)[..., None, None]
    lagged = (centred[..., 1:] * centred[..., :-1]).mean(2)[..., None, None]
    return Movies(
        scene, still, _covariances(footprints, variance * busyness, lagged / (variance + 1e-12))
    )


def _covariances(footprints: Tensor, variance: Tensor | float, lasting: Tensor) -> Tensor:
    """Of footprints whose traces are independent, with this variance and lag-1 correlation."""
    around = surroundings(footprints.flatten(0, 1)[:, None]).unflatten(0, footprints.shape[:2])
    near, wide = (footprints * variance * part for part in around.unbind(2))
    return torch.stack([near.sum(1), wide.sum(1), (wide * lasting).sum(1)], 1)
