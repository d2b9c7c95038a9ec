"""Drift between two exposures, in whole pixels: interpolation would correlate their noise.

Values called tuned were set on the simulations of benchmarks/checks.py.
"""

import numpy as np
import torch

from napari_hush.data import WHOLE_LINE, Hole, binned, mean3x3, overlap, standardised, structure

SIGNIFICANCE = 2.0
"""In standard errors: how much better than no shift a small one must fit."""
_SEARCH_SLOPE, _SEARCH_OFFSET = 1.7, 1.4
"""Tuned: that rises by slope * log(distance) - offset, since far shifts are the best of many."""
_FEW_BLOCKS = 4
"""With about so few blocks the standard error is itself unsure, so twice as much is asked."""
_BLOCK = 8
"""About the width of the smoothing, so that blocks have nearly independent noise."""
_BLOCK_ERROR, _PIXEL_ERROR = 1.2, 0.9
"""Tuned: they scale two estimates of a block's noise, from the blocks and from the pixels."""
_MARGIN = 13
"""The reach of `structure`, whose values nearer to an edge depend on where the edge is."""
_COMPRESSED_FROM = 4
"""In mean deviations. Stronger features grow only with their square root."""
_SMALLEST_SIDE = 12
"""A smaller plane has no room for both a shift and a block."""
_REFINEMENTS = 3
"""Each moves the shift by a pixel at most, from a peak that is already close."""
_STEPS = [(y, x) for y in (0, -1, 1) for x in (0, -1, 1)]


def landmarks(plane: np.ndarray, hole: Hole = (1, 1)) -> np.ndarray:
    """The specimen's features, compressed so that no single bright object decides the shift."""
    margin = min(_MARGIN, min(plane.shape) // 16)
    inner = slice(margin, -margin or None)
    features = mean3x3(mean3x3(structure(plane)), 2)[inner, inner]
    if WHOLE_LINE in hole:
        features = features - features.mean(hole.index(WHOLE_LINE), keepdims=True)
    features = standardised(features)
    return features / np.sqrt(1 + np.abs(features) / _COMPRESSED_FROM)


def find_shift(
    first: np.ndarray, other: np.ndarray, hole: Hole = (1, 1), significance: float = SIGNIFICANCE
) -> tuple[int, int]:
    """How far the `landmarks` of another exposure lie from the first's.

    The best match of two noisy images partly matches their noise, which Noise2Noise would learn.
    So only smoothed features count, and a shift must fit far better than noise could make it.
    """
    if min(first.shape) < _SMALLEST_SIDE:
        return 0, 0
    mismatches: dict[tuple[int, int], float] = {}

    def difference(shift: tuple[int, int]) -> np.ndarray:
        here, there = overlap(first.shape, shift)
        return first[here] - other[there]

    def mismatch(shift: tuple[int, int]) -> float:
        if shift not in mismatches:
            mismatches[shift] = float(np.abs(difference(shift)).mean())
        return mismatches[shift]

    best = _correlation_peak(first, other)
    # The peak leans towards zero in smooth scenes, because the overlap shrinks with the shift.
    for _ in range(_REFINEMENTS):
        best = min(((best[0] + y, best[1] + x) for y, x in _STEPS), key=mismatch)
    if best == (0, 0):
        return best
    here = overlap(first.shape, best)[0]
    residual = np.abs(difference(best))
    gained = binned(np.abs(first[here] - other[here]) - residual, _BLOCK)
    # Both estimates are too high at times: the first in sparse scenes, the second for small shifts.
    # Noise that is correlated over more than the 3 x 3 smoothing averages out more slowly.
    inflation = np.sqrt(max(hole[0] * hole[1] / 9, 1))
    deviation = min(_BLOCK_ERROR * gained.std(), residual.std() * inflation * _PIXEL_ERROR)
    for_search = max(_SEARCH_SLOPE * np.log(np.hypot(*best)) - _SEARCH_OFFSET, 0)
    needed = (significance + for_search) * (1 + _FEW_BLOCKS / gained.size)
    return best if gained.mean() > needed * deviation / np.sqrt(gained.size) else (0, 0)


def _correlation_peak(first: np.ndarray, other: np.ndarray) -> tuple[int, int]:
    """The shift, up to a third of the field, at which the cross-correlation is highest.

    scikit-image's `phase_cross_correlation` cannot limit its search, and a larger shift leaves
    too little overlap to test.
    """
    # Multiples of 32 are quick to transform.
    shape = [-(-size // 32) * 32 for size in first.shape]
    spectra = torch.fft.rfft2(torch.from_numpy(np.stack([first, other])), shape)
    surface = torch.fft.irfft2(spectra[0].conj() * spectra[1], shape).numpy()
    rows, columns = (np.arange(-(size // 3), size // 3 + 1) for size in first.shape)
    row, column = divmod(int(surface[rows][:, columns].argmax()), len(columns))
    return int(rows[row]), int(columns[column])
