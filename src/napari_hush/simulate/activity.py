"""Excerpts of long recordings: cells that stay in place and light up, and things that pass by."""

import torch
from torch import Tensor

from napari_hush.simulate.fields import filtered, gaussian, random_field
from napari_hush.simulate.fine_detail import demanding_specimens, transients
from napari_hush.simulate.rng import Rng
from napari_hush.simulate.specimens import specimens

_TRACES = 4
_FRAMES_BEFORE = 30
"""Events that began this much earlier are still fading when the excerpt starts."""


def active_movies(rng: Rng, count: int, frames: int, size: int) -> tuple[Tensor, Tensor]:
    """Scenes (count, frames, Y, X), and the mean (count, 1, Y, X) of each whole recording."""
    backdrop = demanding_specimens(rng, count, 1, size) * rng.log_uniform(count, 0.03, 2)
    cells = specimens(rng, count, 1, size)

    # Each trace drives its own regions. They mostly end where a bright structure does.
    unrelated = 10.0 * torch.arange(_TRACES, device=rng.device).expand(count, -1)[..., None, None]
    fields = random_field(rng, unrelated, size, rng.log_uniform(count, 3, 14))
    regions = torch.sigmoid(8 * (fields - rng.uniform(count, 0.2, 1.5)))
    outline = torch.sigmoid((cells - cells.mean((2, 3), keepdim=True)) * 8)
    footprints = cells * regions * torch.where(rng.chance(count, 0.6), outline, 1)

    traces = transients(rng, count, _TRACES, _FRAMES_BEFORE + frames)
    traces = traces * rng.log_uniform(count, 0.08, 3)[..., 0] * rng.chance(count, 0.85)[..., 0]
    activity = torch.einsum("nkt,nkyx->ntyx", traces[..., _FRAMES_BEFORE:], footprints)
    usual = torch.einsum("nk,nkyx->nyx", traces.mean(2), footprints)[:, None]
    scene, still = backdrop + cells + activity, backdrop + cells + usual

    # What moves leaves only a haze in the mean.
    chosen = rng.subset(count, 0.3)
    passing = specimens(rng, len(chosen), frames, size) * rng.log_uniform(len(chosen), 0.3, 10)
    haze = gaussian(size, rng.log_uniform(len(chosen), 1.5, 8))
    scene[chosen] += passing
    still[chosen] += filtered(passing.mean(1, keepdim=True), haze).clamp_min(0)
    bleached = (rng.normal(count, 1, 1, 1) * 0.15 * rng.chance(count, 0.3)).exp()
    return scene * bleached, still
