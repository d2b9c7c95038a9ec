"""BM3D for images and BM4D for stacks, told the true noise.

They expect Gaussian noise of one level, so they work under a generalised Anscombe transform.
"""

import bm3d
import bm4d
import numpy as np
from scipy import ndimage

LEVELS = 32
"""Equally full ranges of brightness, in each of which the noise is measured."""
CORRELATED = 0.1
"""Above this correlation between neighbours, BM3D is given the noise's spectrum."""


def means_by_level(truth, *arrays):
    groups = np.array_split(np.argsort(truth, axis=None), LEVELS)
    return [np.array([array.flat[group].mean() for group in groups]) for array in arrays]


def denoise(run):
    # A real reference may be a little brighter or darker than the exposure.
    noisy = run.noisy.astype(float)
    truth = np.polyval(np.polyfit(run.truth.ravel().astype(float), noisy.ravel(), 1), run.truth)
    levels, variances = means_by_level(truth, truth, (noisy - truth) ** 2)
    slope, intercept = np.polyfit(levels, variances, 1, w=1 / (variances + 0.1 * variances.mean()))
    if slope <= 0:  # The noise is even, and the transform should be all but straight.
        slope, intercept = 1e-6 * variances.mean() / np.ptp(levels), variances.mean()
    offset = intercept + 3 / 8 * slope**2

    def forward(values):
        return 2 / slope * np.sqrt((slope * values + offset).clip(0))

    # The mean of transformed values is not the transform of their mean. That bias is measured too.
    stable = forward(noisy)
    stable_means, means, expected = means_by_level(truth, stable, noisy, forward(truth))
    noise = stable - forward(truth) - np.interp(truth, levels, stable_means - expected)
    result = filtered(stable, noise, run.threads)

    def inverse(values):
        return ((slope * values / 2) ** 2 - offset) / slope

    order = np.argsort(stable_means)
    bias = (means - inverse(stable_means))[order]
    return inverse(result) + np.interp(result, stable_means[order], bias)


def filtered(image, noise, threads):
    profile = bm3d.BM3DProfile() if image.ndim == 2 else bm4d.BM4DProfile()
    profile.num_threads = threads
    offset, unit = image.min(), np.ptp(image)
    image, noise = (image - offset) / unit, noise / unit
    if image.ndim == 3:
        return offset + unit * bm4d.bm4d(image, noise.std(), profile)
    neighbours = max(np.mean(noise * np.roll(noise, 1, axis)) for axis in (0, 1)) / noise.var()
    spectrum = ndimage.gaussian_filter(np.abs(np.fft.fft2(noise)) ** 2, 3, mode="wrap")
    told = spectrum if neighbours > CORRELATED else noise.std()
    return offset + unit * bm3d.bm3d(image, told, profile)
