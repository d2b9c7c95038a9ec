"""Samples made fit for training: repeats aligned and matched, and bad pixels left out."""

from dataclasses import replace

import numpy as np
import torch

from napari_hush.align.matching import match_all
from napari_hush.corrections import masked
from napari_hush.data import Plan, Stack, shifted


def mend(stack: Stack, plan: Plan) -> Stack:
    """A copy with its repeats aligned, bad pixels set to NaN, and unusable repeats dropped."""
    runs = (masked(torch.from_numpy(run), plan, stack.window).usable for run in stack.pixels)
    pixels = torch.stack(list(runs)).numpy()
    if plan.repeat_axis is None or len(pixels) < 2:
        return replace(stack, pixels=pixels)
    used = np.arange(len(pixels)) == 0
    for repeats in pixels.swapaxes(0, 1):
        for index, match in list(enumerate(match_all(repeats, plan.hole)))[1:]:
            used[index] |= match.is_usable
            aligned = shifted(repeats[index], match.shift)
            repeats[index] = match.mended(repeats[0], aligned) if match.is_usable else np.nan
    return replace(stack, pixels=pixels if used.all() else pixels[used])


def mean_of_others(repeats: np.ndarray) -> np.ndarray:
    """For each repeat, the mean of the others; NaN where none of them has a value."""
    known = ~np.isnan(repeats)
    values = np.where(known, repeats, 0)
    others = known.sum(0, dtype=np.float32) - known
    return (values.sum(0) - values) / np.where(others > 0, others, np.nan)
