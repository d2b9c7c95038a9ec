"""The best Gaussian filter. The truth chooses one width within planes, and one across them."""

import math

import numpy as np
from scipy import ndimage

WITHIN = 0, 0.4, 0.5, 0.6, 0.7, 0.85, 1, 1.2, 1.4, 1.7, 2, 2.5, 3, 4
ACROSS = 0, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 20, 50
TRIAL_PIXELS = 2**21
"""Widths are tried on a corner of larger data."""


def denoise(run):
    is_stack = run.noisy.ndim == 3
    side = math.isqrt(TRIAL_PIXELS // len(run.noisy)) if is_stack else None
    noisy, truth = (array[..., :side, :side] for array in (run.noisy, run.truth))
    errors = {}
    for across in [(width,) for width in ACROSS] if is_stack else [()]:
        partly = ndimage.gaussian_filter(noisy, (*across, 0, 0))
        for within in WITHIN:
            blurred = ndimage.gaussian_filter(partly, within, axes=(-2, -1))
            errors[*across, within, within] = np.mean((blurred - truth) ** 2)
    return ndimage.gaussian_filter(run.noisy, min(errors, key=errors.get))
