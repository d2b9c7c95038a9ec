"""How each repeat relates to the first: where it lies, how bright it is and what changed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from napari_hush.checks.arrays import (
    TINY,
    average,
    box,
    correlation,
    fit_line,
    known,
    quarters,
    shifted,
)
from napari_hush.checks.drift import find_shift, landmarks
from napari_hush.engine.masks import WHOLE_LINE, Hole
from napari_hush.engine.sampling import binned

CHANGE_REACH = 32
"""No pixel further away than this affects whether a pixel counts as changed."""
SMALLEST_SIDE = 16
_SIGNIFICANCE = 5.5
_SAME_NOISE = 0.93
_MOSTLY = 0.5


@dataclass(frozen=True)
class Match:
    """Once shifted, the repeat is `gain * first + offset`."""

    shift: tuple[int, int] = (0, 0)
    gain: float = 1.0
    offset: float = 0.0
    noise_line: tuple[float, float] | None = None
    """Slope and intercept of the variance of the two's difference, against their level."""
    inflation: tuple[float, ...] = (1.0, 1.0, 1.0)
    """How much more than independent noise the difference varies, at each scale."""
    changed: float = 0.0
    """The share of the specimen that changed."""
    dimming: float = 0.0
    """The mean square that matching the brightness removes, in noise variances."""
    is_duplicate: bool = False

    @property
    def is_usable(self) -> bool:
        return not self.is_duplicate and self.changed < _MOSTLY

    def mended(self, first: np.ndarray, aligned: np.ndarray) -> np.ndarray:
        """The shifted repeat at the first's brightness, with NaN where the scene changed."""
        other = (aligned - self.offset) / self.gain
        if self.noise_line is not None and self.changed:
            blocks, _ = _changes(first, other, self.noise_line, self.inflation)
            changed = blocks.repeat(2, 0).repeat(2, 1)
            odd = [(0, size % 2) for size in other.shape]
            other[np.pad(changed, odd, mode="edge")] = np.nan
        return other


def match_all(planes: Iterable[np.ndarray], hole: Hole) -> Iterator[Match]:
    """One match for each plane, the first included. Holds two planes in memory at a time."""
    planes = iter(planes)
    first = next(planes)
    yield Match()
    is_small = min(first.shape) < SMALLEST_SIDE
    marks, seen = landmarks(first, hole), [_fingerprint(first)]
    for other in planes:
        other_marks = landmarks(other, hole)
        shift = find_shift(marks, other_marks, hole)
        aligned = shifted(other, shift)
        fingerprint = _fingerprint(aligned)
        if any(_is_same_noise(fingerprint, earlier) for earlier in seen):
            yield Match(shift, is_duplicate=True)
        else:
            seen.append(fingerprint)
            yield Match() if is_small else replace(_compare(first, aligned, hole), shift=shift)


def _fingerprint(plane: np.ndarray) -> np.ndarray:
    """The signs of the finest detail, which is noise. They survive a change of brightness."""
    rows = plane[:: max(plane.size // 8192, 1)]
    return np.sign(np.diff(rows, 2 if plane.shape[1] > 2 else 0))


def _is_same_noise(one: np.ndarray, other: np.ndarray) -> bool:
    return np.array_equal(one, other) or correlation(one + 0 * other, other + 0 * one) > _SAME_NOISE


def _compare(first: np.ndarray, aligned: np.ndarray, hole: Hole) -> Match:
    before, after = (binned(quarters(plane)[0], 2) for plane in (first, aligned))
    both = ~np.isnan(before + after)
    if both.sum() < 8:
        return Match(changed=1.0)
    gain, offset = _brightness(before[both].astype(float), after[both].astype(float))
    if not 0.1 < gain < 10:
        return Match(changed=1.0)
    other = (aligned - offset) / gain
    level, noise = quarters(first + other)[0], quarters(first - other)[1] ** 2
    line = _noise_line(level, noise)
    # Correlated noise has more coarse variation than its finest detail suggests.
    most = 100.0 if WHOLE_LINE in hole else 1.5 * (hole[0] * hole[1]) ** 1.5
    blocks, inflation = _changes(first, other, line, (most,) * 3, measure=True)
    dimming = average(((gain - 1) * before + offset) ** 2) / (2 * average(noise) + TINY)
    chance = 40 * inflation[-1] / first.size
    changed = _share_of_specimen(blocks, level, float(average(noise)) * inflation[1])
    return Match((0, 0), gain, offset, line, inflation, changed, max(float(dimming) - chance, 0))


def _brightness(before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
    """A straight line, not a ratio, since the camera's offset does not bleach.

    Both sides are noisy, so their sum is the instrument. Changed regions are weighted down.
    """
    weights = np.ones_like(before)
    for _ in range(5):
        (rise, start), (run, origin) = (
            fit_line(before + after, side, weights) for side in (after, before)
        )
        gain = rise / run if run > 1e-6 else 1.0 if rise < 1e-6 else np.inf
        if not np.isfinite(gain):
            return gain, 0.0
        offset = start - gain * origin
        misfit = (after - gain * before - offset) ** 2
        weights = 1 / (1 + misfit / (9 * np.average(misfit, weights=weights) + TINY)) ** 2
    return gain, offset


def _noise_line(level: np.ndarray, noise: np.ndarray) -> tuple[float, float]:
    both = ~np.isnan(level)
    stride = level.size // 20000 | 1
    level, noise = level[both][::stride].astype(float), noise[both][::stride].astype(float)
    expected = np.full_like(noise, noise.mean() + TINY)
    for _ in range(3):
        weights = (expected.mean() / expected) ** 2
        slope, intercept = fit_line(level, np.minimum(noise, 25 * expected), weights)
        expected = np.maximum(slope * level + intercept, 0.2 * noise.mean() + TINY)
    return slope, intercept


def _changes(
    first: np.ndarray,
    other: np.ndarray,
    line: tuple[float, float],
    inflation: tuple[float, ...],
    measure: bool = False,
) -> tuple[np.ndarray, tuple[float, ...]]:
    """The 2 x 2 blocks that differ beyond their noise, seen over 2, 6 or 18 pixels.

    With `measure`, `inflation` is only an upper limit, and the measured one is returned.
    """
    difference, contrast = (known(part) for part in quarters(first - other))
    level = quarters(first + other)[0]
    variance = np.maximum(known(line[0] * level + line[1]), box(box(contrast**2), 3)) + TINY
    changed, used = np.zeros(difference.shape, bool), []
    for scale, factor in enumerate(inflation):
        mean, spread = np.where(changed, 0, difference), variance
        for step in (1, 3)[:scale]:
            mean, spread = box(mean, step), box(spread, step) / 9
        surprise = mean**2 / spread
        if measure:
            seen = surprise[::2, ::2][~np.isnan(level[::2, ::2])]
            factor = float(np.clip(np.median(seen) / 0.455, 1, factor)) if seen.size else 1.0
        used.append(factor)
        if (clear := surprise > _SIGNIFICANCE**2 * factor).any():
            changed |= box(box(clear.astype(np.float32))) > 0
    return changed, tuple(used)


def _share_of_specimen(changed: np.ndarray, level: np.ndarray, noise: float) -> float:
    """Empty background never changes, so area alone would flatter a sparse, moving specimen."""
    if not changed.any():
        return 0.0
    smooth = box(known(level - np.nanmedian(level[::2, ::2])))
    specimen = np.clip(smooth**2 / (noise + TINY) - 1, 0.02, 4)
    return float(specimen[changed].sum() / specimen.sum())
