"""Offsets that a whole row or column shares, and whether they are the camera's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_hush.data import TINY, WHOLE_LINE, Hole, average, correlation, known
from napari_hush.noise.additive import Areas, Reading, local_level
from napari_hush.noise.measurement import NoiseMeasurement

_SEGMENTS = 4
"""Of a line. A stripe runs through all of them, and a specimen's edge seldom does."""
_SIGNIFICANCE = 4.5
"""In standard errors. Neighbouring lines' steps are not independent, so it is set high."""
_NOTABLE_SHARE = 0.005
"""Of the noise's variance. Weaker stripes cost no measurable quality."""
_PERIODIC = 0.4
"""A profile with this share of its power at one frequency is a grating."""
_FEWEST_LINES = 12
"""Fewer cannot show a pattern. A plane needs twice as many, since not all cross a bright area."""
_SHARED_ERRORS = 4
"""In standard errors. Two planes' profiles must correlate by so many to be the same stripes."""
_MEDIAN_OF_A_SQUARE = 0.455
"""That of a squared normal variable. The median is used since it ignores the specimen's edges."""

# Measuring the stripes' share of the noise.
_VARIANCE_FLOOR = 0.2
"""Of the mean variance. It keeps nearly noise-free areas from outweighing the rest."""
_OUTLIER = 3
"""In deviations. Steps are clipped there, since larger ones are specimen."""
_STRONGEST_LINES = 0.9
"""Segments are clipped at this quantile, so that one straight edge does not pass for stripes."""
_DEPENDENCE = 1.25
"""Neighbouring steps share lines, so the standard error is wider than for independent ones."""

# Comparing dark areas with bright ones.
_STRETCH = 8
"""Pixels along a line that go to one half of the dark area, so that the halves share no grain."""
_FEWEST_CROSSED = 4
"""Pixels of each area that a line needs, for its offset there to be worth comparing."""
_SEEN_IN_THE_DARK = 2
"""In standard errors. Weaker stripes in the dark give no strength to compare with."""
_ONLY_IN_BRIGHT = 4
"""Times the power that shot noise would give in bright areas. Stripes beyond it are specimen."""

# Comparing frames.
_FRAMES = 4
"""Of each run. They are consecutive, so the specimen hardly changes between them."""
_CHANGING = 0.5
"""Of the stripes' share. New stripes keep all of it in a difference, and fixed ones none."""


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
        is_same = likeness > _SHARED_ERRORS / np.sqrt(first.size)
        return share if is_same and share > _NOTABLE_SHARE else 0.0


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
        variance = float(np.median(profile**2)) / _MEDIAN_OF_A_SQUARE
        found.append(Stripes(along, share, variance, reading, _is_periodic(profile)))
    return sorted(found, key=lambda stripes: -stripes.share)


def _steps(lines: np.ndarray) -> np.ndarray:
    """Each line less its neighbours. The weights 1, -4, 6, -4, 1 multiply a variance by 70."""
    return np.diff(lines.astype(float), 4, 1) / np.sqrt(70)


def _share(steps: np.ndarray, variance: np.ndarray | float) -> float:
    """A stripe makes far-apart segments of its line step up or down together."""
    steps = known(steps / np.sqrt(variance + _VARIANCE_FLOOR * np.mean(variance) + TINY))
    steps = steps.clip(*np.array([-_OUTLIER, _OUTLIER]) * steps.std())
    means = np.stack([part.mean(2).ravel() for part in np.array_split(steps, _SEGMENTS, 2)])
    limit = np.quantile(np.abs(means), _STRONGEST_LINES)
    means = means.clip(-limit, limit)
    pairs = np.triu_indices(_SEGMENTS, 1)
    covariance = (means[pairs[0]] * means[pairs[1]]).mean()
    chance = _DEPENDENCE * np.square(means).mean() / np.sqrt(len(pairs[0]) * means.shape[1])
    return float(covariance / (steps.var() + TINY)) if covariance > _SIGNIFICANCE * chance else 0.0


def _by_brightness(steps: np.ndarray, areas: Areas) -> Reading:
    """Compares each line's offset where it crosses bright areas with that where it is dark."""
    is_known = ~np.isnan(steps)
    # Two independent halves of the dark pixels tell the stripes' own strength from their noise.
    is_first = np.arange(steps.shape[2]) // _STRETCH % 2 == 0
    parts = areas.is_dark & is_first, areas.is_dark & ~is_first, areas.is_bright
    counts = np.stack([(part & is_known).sum(2).ravel() for part in parts])
    sums = np.stack([(known(steps) * part).sum(2).ravel() for part in parts])
    crosses = counts.min(0) >= _FEWEST_CROSSED
    if crosses.sum() < _FEWEST_LINES:
        return "undecided"
    first, second, bright = sums[:, crosses] / counts[:, crosses]
    dark, weights = (first + second) / 2, 1 / (1 / counts[:, crosses]).sum(0)
    in_dark = weights * first * second
    if in_dark.sum() < _SEEN_IN_THE_DARK * np.linalg.norm(in_dark - in_dark.mean()) + TINY:
        is_only_in_bright = np.mean(bright**2) > _ONLY_IN_BRIGHT * areas.light * np.mean(dark**2)
        return "specimen" if is_only_in_bright else "undecided"
    ratio = (weights * bright) @ dark / in_dark.sum()
    error = np.linalg.norm(weights * bright * dark - ratio * in_dark) / in_dark.sum()
    return areas.reading(float(ratio), float(error))


def _is_periodic(profile: np.ndarray) -> bool:
    power = (np.abs(np.fft.rfft(profile)) ** 2).mean(0)
    return bool(np.convolve(power, np.ones(3)).max() > _PERIODIC * power.sum())


def _change(runs: Sequence[np.ndarray], share: float) -> bool:
    """Whether the stripes differ from one frame to the next."""
    shares = [_share(_steps(np.diff(run[:_FRAMES], axis=0)), 1.0) for run in runs]
    return bool(shares) and float(np.mean(shares)) > _CHANGING * share
