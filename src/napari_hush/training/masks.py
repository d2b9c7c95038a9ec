"""Holes for blind-spot training."""

import torch.nn.functional as F
from torch import Tensor

from napari_hush.data import WHOLE_LINE, Hole
from napari_hush.nets import fill
from napari_hush.simulate import Rng
from napari_hush.training.batch import Batch

USUAL_DENSITY = 0.1
"""The share of pixels that is scored. More give more targets a step, but fewer to predict from."""
_MOST_HIDDEN = 0.25
"""Wide holes are drawn more sparsely, so that most of each patch stays visible."""


def random_holes(
    rng: Rng, allowed: Tensor, hole: Hole, density: float = USUAL_DENSITY
) -> tuple[Tensor, Tensor]:
    """Pixels to score, drawn from those `allowed` (count, 1, Y, X), and those to hide for it.

    `density` is the share to score if holes are single pixels.
    """
    height, width = max(hole[0], 1), max(hole[1], 1)
    if hole != (1, 1):
        density = min(USUAL_DENSITY, _MOST_HIDDEN / (height * width))
    if WHOLE_LINE in hole:
        lines = [
            length if extent else 1 for length, extent in zip(allowed.shape[2:], hole, strict=True)
        ]
        centres = rng.unit(len(allowed), 1, *lines) < density
    else:
        centres = allowed & (rng.unit(*allowed.shape) * allowed.float().mean() < density)
    hidden = centres
    if height * width > 1:
        hidden = F.max_pool2d(centres.float(), (height, width), 1, (height // 2, width // 2)) > 0
    return centres & allowed, hidden.expand_as(allowed)


def with_holes(
    rng: Rng, batch: Batch, hole: Hole, is_shared: bool, density: float = USUAL_DENSITY
) -> Batch:
    """The batch with some pixels hidden, and scored at the centres of the holes only.

    If frames share some of their noise, the holes go through the context too.
    """
    scored, hidden = random_holes(rng, batch.scored, hole, density)
    if is_shared and batch.context is not None:
        means = fill(batch.context.means, hidden)
        batch = batch._replace(context=batch.context._replace(means=means))
    hidden = hidden if batch.hidden is None else hidden | batch.hidden
    return batch._replace(scored=scored, hidden=hidden)
