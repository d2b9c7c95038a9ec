"""Drift between two exposures, in whole pixels: interpolation would correlate their noise."""

import numpy as np
import torch

from napari_hush.data.arrays import mean3x3, overlap, standardised, structure
from napari_hush.data.plan import WHOLE_LINE, Hole
from napari_hush.data.sampling import binned

SIGNIFICANCE = 2.0
_STEPS = [(y, x) for y in (0, -1, 1) for x in (0, -1, 1)]


def landmarks(plane: np.ndarray, hole: Hole = (1, 1)) -> np.ndarray:
    """The specimen's features, compressed so that no single bright object decides the shift."""
    margin = min(13, min(plane.shape) // 16)
    features = mean3x3(mean3x3(structure(plane)), 2)[
        margin : -margin or None, margin : -margin or None
    ]
    if WHOLE_LINE in hole:
        features = features - features.mean(hole.index(WHOLE_LINE), keepdims=True)
    features = standardised(features)
    return features / np.sqrt(1 + np.abs(features) / 4)


def find_shift(
    first: np.ndarray, other: np.ndarray, hole: Hole = (1, 1), significance: float = SIGNIFICANCE
) -> tuple[int, int]:
    """How far the `landmarks` of another exposure lie from the first's.

    The best match of two noisy images partly matches their noise, which Noise2Noise would learn.
    So only smoothed features vote, and a shift must fit far better than noise could make it.
    """
    if min(first.shape) < 12:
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
    for _ in range(3):
        best = min(((best[0] + y, best[1] + x) for y, x in _STEPS), key=mismatch)
    if best == (0, 0):
        return best
    here = overlap(first.shape, best)[0]
    left = np.abs(difference(best))
    gained = binned(np.abs(first[here] - other[here]) - left, 8)
    # Both overstate the noise: the first in sparse scenes, the second for small shifts.
    chance = min(1.2 * gained.std(), left.std() * np.sqrt(max(hole[0] * hole[1] / 9, 1)) * 0.9)
    # The further the shift, the more there were to choose from. Few blocks misjudge `chance`.
    needed = (significance + max(1.7 * np.log(np.hypot(*best)) - 1.4, 0)) * (1 + 4 / gained.size)
    return best if gained.mean() > needed * chance / np.sqrt(gained.size) else (0, 0)


def _correlation_peak(first: np.ndarray, other: np.ndarray) -> tuple[int, int]:
    shape = [-(-size // 32) * 32 for size in first.shape]
    spectra = torch.fft.rfft2(torch.from_numpy(np.stack([first, other])), shape)
    surface = torch.fft.irfft2(spectra[0].conj() * spectra[1], shape).numpy()
    rows, columns = (np.arange(-(size // 3), size // 3 + 1) for size in first.shape)
    row, column = divmod(int(surface[rows][:, columns].argmax()), len(columns))
    return int(rows[row]), int(columns[column])
