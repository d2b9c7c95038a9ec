"""Results within the detector's range, without the bias that clipping gave their means."""

import torch
from torch import Tensor

from napari_hush.data import Plan
from napari_hush.nets import conserve
from napari_hush.noise import PiecewiseLinear


def within_detector_limits(
    image: Tensor, source: Tensor, hidden: Tensor | None, plan: Plan
) -> Tensor:
    """A pixel that was recorded beyond a limit has its own value as that limit."""
    known = source if hidden is None else torch.where(hidden, image, source)
    floor = None if plan.floor is None else known.clamp_max(plan.floor)
    ceiling = None if plan.ceiling is None else known.clamp_min(plan.ceiling)
    limited = image
    if floor is not None:
        # Raising pixels to the floor adds light, which the others give back by their heights.
        limited = image.maximum(floor)
        limited = conserve(limited, image, limited - floor, hidden)
    if plan.unclipping:
        correction = PiecewiseLinear(tuple((mean, light - mean) for mean, light in plan.unclipping))
        limited = limited + correction(limited)
    return limited.clamp(floor, ceiling)
