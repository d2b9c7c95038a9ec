"""The specimen's own bright features, and which of them another picture shows.

A feature is a peak of the Laplacian of Gaussian across place and scale (Lindeberg, 1998): a spot,
a knot in a filament or a small nucleus.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_hush.data import Noise

_SCALES = np.array([1.4, 2, 2.8, 4, 5.6])
"""The Gaussians' standard deviations, in pixels."""
_CERTAIN = 5
"""In standard errors of the raw pixels. Noise alone does this about once in a megapixel."""
_KEPT = 0.5
"""A feature is there if it has at least this share of its contrast."""
_FAINT = 0.25
"""This quantile of the true features' contrasts is the least that an invented one must have."""


@dataclass(frozen=True, eq=False)
class Features:
    """Those of some planes that were denoised from a good exposure."""

    responses: np.ndarray
    """Axes: plane, scale, Y, X."""
    peaks: np.ndarray
    """A row of indices into `responses` for each feature that the raw pixels prove."""

    @classmethod
    def of(cls, raw: np.ndarray, denoised: np.ndarray, noise: Noise) -> "Features":
        responses = _responses(denoised)
        peaks = _peaks(responses, 0)
        plane, scale, row, column = peaks.T
        levels = ndimage.gaussian_filter(np.nan_to_num(denoised), (0, 1, 1))[plane, row, column]
        errors = np.sqrt(noise.variance(levels) * _noise_gains(noise.autocorrelation)[scale])
        # The result must show the feature too, or a hot pixel would count.
        least = np.minimum(_responses(raw), responses / _KEPT)[tuple(peaks.T)]
        return cls(responses, peaks[least > _CERTAIN * errors])

    def compare(self, other: np.ndarray) -> tuple[int, int]:
        """How many of them `other` shows, on the same scale, and how many it has invented."""
        contrasts, responses = self.responses[tuple(self.peaks.T)], _responses(other)
        if not len(contrasts):
            return 0, 0
        seen = _peaks(responses, _KEPT * contrasts.min())
        heights = responses[tuple(seen.T)]
        near = KDTree(_apart(seen)).query_ball_point(_apart(self.peaks), _reach(self.peaks))
        found = sum(
            bool((heights[rows] >= _KEPT * contrast).any())
            for rows, contrast in zip(near, contrasts, strict=True)
        )
        # A peak that has slid along a true filament is misplaced, and not invented.
        there = ndimage.maximum_filter(self.responses, (1, 3, 3, 3))[tuple(seen.T)]
        is_plain = heights >= _KEPT * np.quantile(contrasts, _FAINT)
        return found, int((is_plain & (there < _KEPT * heights)).sum())


def _responses(planes: np.ndarray) -> np.ndarray:
    """Normalised, so that a spot responds with half its height at its own scale."""
    planes = np.where(np.isfinite(planes), planes, np.median(planes[np.isfinite(planes)]))
    planes = planes - planes.mean()  # The truncated kernel does not quite sum to zero.
    return np.array(
        [[-(it**2) * ndimage.gaussian_laplace(plane, it) for it in _SCALES] for plane in planes]
    )


def _peaks(responses: np.ndarray, least: float) -> np.ndarray:
    is_peak = (responses == ndimage.maximum_filter(responses, (1, 3, 5, 5))) & (responses > least)
    peaks = np.argwhere(is_peak)
    # At the edge the filter sees the noise twice, in its mirror image.
    room = np.minimum(peaks[:, 2:], np.subtract(responses.shape[2:], 1 + peaks[:, 2:])).min(1)
    return peaks[room >= 2 * _SCALES[peaks[:, 1]]]


def _noise_gains(autocorrelation: np.ndarray) -> np.ndarray:
    """At each scale: the variance of the response, over that of a pixel."""
    kernels = _responses(np.pad([[[1.0]]], ((0, 0), (32, 32), (32, 32))))[0]
    return np.array([(it * ndimage.correlate(it, autocorrelation)).sum() for it in kernels])


def _reach(peaks: np.ndarray) -> np.ndarray:
    """How far a feature may have moved: the radius of a disc of its scale."""
    return np.sqrt(2) * _SCALES[peaks[:, 1]] + 0.5


def _apart(peaks: np.ndarray) -> np.ndarray:
    """Positions at which different planes lie out of each other's reach."""
    return peaks[:, [0, 2, 3]] * (100, 1, 1)
