"""Raw planes, corrected for the network. Training, prediction and the checks all read them so."""

import torch
from torch import Tensor

from napari_hush.data import LARGEST_VALUE, Masked, Plan, Window
from napari_hush.noise import is_noiseless


def masked(planes: Tensor, plan: Plan, where: Window | None = None) -> Masked:
    """Consecutive planes (count, Y, X), which lie `where` on the sensor; by default, whole ones."""
    kept = ~(planes.abs() <= LARGEST_VALUE) | is_noiseless(planes, plan.noise_curve)
    result = Masked(planes, planes.masked_fill(kept, torch.nan) if kept.any() else planes, kept)
    for correction in plan.corrections:
        result = correction.before(
            result, where or (range(planes.shape[1]), range(planes.shape[2]))
        )
    return result
