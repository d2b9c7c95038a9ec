"""Noise that neighbouring pixels share, which blind-spot training would take for specimen."""

from collections.abc import Sequence

import numpy as np

from napari_hush.checks.report import Finding
from napari_hush.data.arrays import TINY, overlap
from napari_hush.data.plan import Hole

_REACH = 4
_NOTABLE_LEAK = 0.005
"""The share of a pixel's noise that its neighbours give away."""
_WORTH_HIDING = 0.07
_STRONG = 0.45
_SHARPENED = -0.3


def autocorrelation(residuals: Sequence[np.ndarray]) -> np.ndarray:
    """Of planes (count, Y, X), with lag 0 in the middle."""
    table = np.zeros((2 * _REACH + 1,) * 2)
    for down in range(_REACH + 1):
        for across in range(-_REACH if down else 0, _REACH + 1):
            for planes in residuals:
                here, there = overlap(planes.shape[1:], (down, across))
                table[_REACH + down, _REACH + across] += np.einsum(
                    "nyx,nyx->", planes[:, *here], planes[:, *there]
                )
    table = table + table[::-1, ::-1]
    table[_REACH, _REACH] = table[_REACH, _REACH] / 2 + TINY
    return table / table[_REACH, _REACH]


def covering_hole(table: np.ndarray, pixels: int) -> Hole:
    """The smallest odd rectangle that holds every lag at which the noise is correlated."""
    chance = 1 / np.sqrt(pixels)
    lags = np.abs(np.indices(table.shape) - _REACH)
    nearest = lags.max(0) == 1
    # Taking out the specimen leaves even independent noise slightly anticorrelated.
    leaking = nearest & ((table > max(2.5 * chance, _WORTH_HIDING / 2)) | (table < _SHARPENED))
    if np.sum(table[leaking] ** 2) < _NOTABLE_LEAK:
        return 1, 1
    correlated = leaking | (table > max(3.5 * chance, _WORTH_HIDING))
    # The network keeps some broad noise, which hides the faint end of a strong correlation.
    reach = (lags + (table > _STRONG) * (lags > 0))[:, correlated].max(1)
    height, width = 2 * reach + 1
    return int(height), int(width)


def is_isotropic(table: np.ndarray, hole: Hole) -> bool:
    return hole[0] == hole[1] and (hole == (1, 1) or np.abs(table - table.T).max() < 0.1)


def correlation_finding(table: np.ndarray, hole: Hole) -> Finding:
    strongest = max(table[_REACH, _REACH + 1], table[_REACH + 1, _REACH], key=abs)
    where, cause = "between neighbouring pixels", "demosaicking, resampling or compression"
    if 1 in hole:
        where, cause = f"along {'rows' if hole[0] == 1 else 'columns'}", "a fast line scan"
    return Finding(
        "spatial-correlation",
        f"The noise is shared {where} (correlation {strongest:.2f}), as after {cause}, so it "
        "looks like fine structure. Training allows for it: by simulating such noise, by using "
        "repeats, or with a blind spot wide enough to cover it.",
    )
