"""Offsets that a whole row or column shares, and whether they are the camera's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_hush.data import TINY, WHOLE_LINE, Hole, average, correlation, known
from napari_hush.noise.additive import Areas, local_level
from napari_hush.noise.grain import Reading
from napari_hush.noise.measurement import NoiseMeasurement

_SEGMENTS = 4
_SIGNIFICANCE = 4.5
"""In standard errors. Neighbouring lines' steps are not independent, so it is set high."""
_NOTABLE_SHARE = 0.005
"""Of the noise's variance. Weaker stripes cost no measurable quality."""
_PERIODIC = 0.4
"""A profile with this share of its power at one frequency is a grating."""
_FEWEST_LINES = 12


@dataclass(frozen=True)
class Stripes:
    along: int
    """The axis of a plane that each stripe runs along: 1 for rows, 0 for columns."""
    share: float
    """Of the noise's variance."""
    variance: float
    reading: Reading
    is_periodic: bool
    is_assumed: bool = False
    """Whether the user chose the reading, and the image does not bear it out."""

    def widened(self, hole: Hole) -> Hole:
        return (hole[0], WHOLE_LINE) if self.along else (WHOLE_LINE, hole[1])

    def shared(self, residuals: np.ndarray) -> float:
        """The share of the noise that is the same stripes in both of two planes."""
        first, second = np.diff(residuals.mean(self.along + 1))
        likeness = correlation(first, second)
        share = self.share * likeness
        return share if likeness > 4 / np.sqrt(first.size) and share > _NOTABLE_SHARE else 0.0


def find_stripes(
    planes: np.ndarray, runs: Sequence[np.ndarray], noise: NoiseMeasurement, rows_are_time: bool
) -> list[Stripes]:
    """In planes (count, Y, X), the stronger direction first. `runs` are consecutive frames."""
    found = []
    levels = local_level(planes)
    for along in 1, 0:
        lines, level = (it if along else it.swapaxes(1, 2) for it in (planes, levels))
        if min(lines.shape[1:]) < 2 * _FEWEST_LINES:
            continue
        steps, level = _steps(lines), level[:, 2:-2]
        if (share := _share(steps, noise.variance(level))) < _NOTABLE_SHARE:
            continue
        profile = average(steps, 2)
        reading = _by_brightness(steps, Areas.of(level, noise))
        if reading == "undecided" and rows_are_time:
            reading = "specimen"
        elif reading == "undecided" and not _is_periodic(profile):
            frames = [run if along else run.swapaxes(1, 2) for run in runs]
            reading = "noise" if _change(frames, share) else reading
        # The median leaves out the specimen's edges; 0.455 is that of a squared normal.
        found.append(
            Stripes(
                along, share, float(np.median(profile**2)) / 0.455, reading, _is_periodic(profile)
            )
        )
    return sorted(found, key=lambda stripes: -stripes.share)


def _steps(lines: np.ndarray) -> np.ndarray:
    """Each line less its neighbours, scaled so that white noise keeps its variance."""
    return np.diff(lines.astype(float), 4, 1) / np.sqrt(70)


def _share(steps: np.ndarray, variance: np.ndarray | float) -> float:
    """A stripe makes far-apart segments of its line step up or down together."""
    steps = known(steps / np.sqrt(variance + 0.2 * np.mean(variance) + TINY))
    steps = steps.clip(*np.array([-3, 3]) * steps.std())
    means = np.stack([part.mean(2).ravel() for part in np.array_split(steps, _SEGMENTS, 2)])
    # One straight edge of the specimen is not a pattern of stripes.
    limit = np.quantile(np.abs(means), 0.9)
    means = means.clip(-limit, limit)
    pairs = np.triu_indices(_SEGMENTS, 1)
    covariance = (means[pairs[0]] * means[pairs[1]]).mean()
    chance = 1.25 * np.square(means).mean() / np.sqrt(len(pairs[0]) * means.shape[1])
    return float(covariance / (steps.var() + TINY)) if covariance > _SIGNIFICANCE * chance else 0.0


def _by_brightness(steps: np.ndarray, areas: Areas) -> Reading:
    """Compares each line's offset where it crosses bright areas with that where it is dark."""
    is_known = ~np.isnan(steps)
    # Two independent halves of the dark pixels tell the stripes' own strength from their noise.
    is_first = np.arange(steps.shape[2]) // 8 % 2 == 0
    parts = areas.is_dark & is_first, areas.is_dark & ~is_first, areas.is_bright
    counts = np.stack([(part & is_known).sum(2).ravel() for part in parts])
    sums = np.stack([(known(steps) * part).sum(2).ravel() for part in parts])
    crosses = counts.min(0) >= 4
    if crosses.sum() < _FEWEST_LINES:
        return "undecided"
    first, second, bright = sums[:, crosses] / counts[:, crosses]
    dark, weights = (first + second) / 2, 1 / (1 / counts[:, crosses]).sum(0)
    in_dark = weights * first * second
    if in_dark.sum() < 2 * np.linalg.norm(in_dark - in_dark.mean()) + TINY:
        is_only_in_bright = np.mean(bright**2) > 4 * areas.light * np.mean(dark**2)
        return "specimen" if is_only_in_bright else "undecided"
    ratio = (weights * bright) @ dark / in_dark.sum()
    error = np.linalg.norm(weights * bright * dark - ratio * in_dark) / in_dark.sum()
    return areas.reading(float(ratio), float(error))


def _is_periodic(profile: np.ndarray) -> bool:
    power = (np.abs(np.fft.rfft(profile)) ** 2).mean(0)
    return bool(np.convolve(power, np.ones(3)).max() > _PERIODIC * power.sum())


def _change(runs: Sequence[np.ndarray], share: float) -> bool:
    """Whether the stripes differ from one frame to the next."""
    shares = [_share(_steps(np.diff(run[:4], axis=0)), 1.0) for run in runs]
    return bool(shares) and float(np.mean(shares)) > share / 2
