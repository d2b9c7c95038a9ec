"""Offsets that a whole row or column shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_hush.checks.report import Finding
from napari_hush.data.arrays import TINY, correlation
from napari_hush.data.plan import WHOLE_LINE, Hole

_SEGMENTS = 4
_SIGNIFICANCE = 3.5
_NOTABLE_SHARE = 0.005


@dataclass(frozen=True)
class Stripes:
    along: int
    """The axis of a plane that each stripe runs along: 1 for rows, 0 for columns."""
    share: float
    """Of the noise's variance."""

    def widened(self, hole: Hole) -> Hole:
        return (hole[0], WHOLE_LINE) if self.along else (WHOLE_LINE, hole[1])

    def removed(self, planes: np.ndarray) -> np.ndarray:
        return planes - planes.mean(self.along + 1, keepdims=True)

    def shared(self, residuals: np.ndarray) -> float:
        """The share of the noise that is the same stripes in both of two planes."""
        first, second = np.diff(residuals.mean(self.along + 1))
        likeness = correlation(first, second)
        share = self.share * likeness
        return share if likeness > 4 / np.sqrt(first.size) and share > _NOTABLE_SHARE else 0.0


def find_stripes(residuals: Sequence[np.ndarray]) -> list[Stripes]:
    """The stronger direction first."""
    found = [Stripes(along, _share(residuals, along)) for along in (1, 0)]
    return sorted((it for it in found if it.share > _NOTABLE_SHARE), key=lambda it: -it.share)


def _share(residuals: Sequence[np.ndarray], along: int) -> float:
    """A stripe makes far-apart segments of its line step up or down together."""
    steps = []
    for planes in residuals:
        lines = planes if along else planes.swapaxes(1, 2)
        segments = [part.mean(2) for part in np.array_split(lines, _SEGMENTS, 2)]
        steps.append(np.diff(segments).reshape(_SEGMENTS, -1) / np.sqrt(2))
    step = np.concatenate(steps, 1)
    # One straight edge of the specimen is not a pattern of stripes.
    limit = np.quantile(np.abs(step), 0.9)
    step = step.clip(-limit, limit)
    pairs = np.triu_indices(_SEGMENTS, 1)
    covariance = (step[pairs[0]] * step[pairs[1]]).mean()
    chance = 1.25 * np.square(step).mean() / np.sqrt(len(pairs[0]) * step.shape[1])
    variance = np.mean([np.square(planes).mean() for planes in residuals])
    return float(covariance / (variance + TINY)) if covariance > _SIGNIFICANCE * chance else 0.0


def stripes_finding(found: Sequence[Stripes]) -> Finding:
    lines = " and ".join("rows" if stripes.along else "columns" for stripes in found)
    share = min(sum(stripes.share for stripes in found), 1)
    return Finding(
        "stripes",
        f"Whole {lines} are slightly brighter or darker than their neighbours (at least "
        f"{share:.0%} of the noise). Training treats these stripes as noise, and a blind spot "
        "hides whole lines, so they are not mistaken for specimen.",
    )
