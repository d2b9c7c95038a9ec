"""How each repeat relates to the first: where it lies, how bright it is and what changed.

Values called tuned were set on the simulations of benchmarks/checks.py.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from napari_hush.align.change import Difference, NoiseLine
from napari_hush.align.drift import SIGNIFICANCE, find_shift, landmarks
from napari_hush.data import (
    TINY,
    WHOLE_LINE,
    Hole,
    average,
    binned,
    correlation,
    fit_line,
    quarters,
    shifted,
)

_SMALLEST_SIDE = 16
"""Smaller planes have under 16 blocks of 4 x 4, too few to compare, and are taken to match."""
_FEWEST_BLOCKS = 8
"""With fewer blocks in common, no line can be fitted to their brightness."""
_USABLE_SHARE = 0.5
"""A repeat in which most of the specimen differs shows another scene."""
_SAME_NOISE = 0.93
"""Tuned: fingerprints correlate more than this only in copies, even rounded or dimmed ones."""
_FINGERPRINT_PIXELS = 8192
"""They give that correlation to about 0.01."""
_REMEMBERED = 32
"""Copies are sought among so many earlier repeats, so time grows only with their number."""
_LEAST_ERROR = 0.0075
"""However many pixels there are, a tiny change of brightness stays insignificant."""
_GAIN_RANGE = 0.1, 10
"""A fit beyond a tenfold change of brightness is taken to have failed."""
_INFLATION_OF_STRIPES, _INFLATION_FACTOR, _INFLATION_POWER = 100.0, 1.5, 1.5
"""Tuned: the most that noise may inflate a difference, with stripes or by the area of the hole."""
_DIMMING_BY_CHANCE = 40
"""Over the pixel count. Tuned: a fit to noise alone removes less than this."""
_FIT_ROUNDS = 5
"""Each fit gives the weights of the next."""
_OUTLIER_DEVIATIONS = 3
"""A block this far from the line has a quarter of the weight: it has probably changed."""
_GAIN_DEVIATIONS = 3
"""In standard errors. A gain nearer to 1 is chance, as in a flat scene, and is not applied."""


@dataclass(frozen=True)
class Match:
    """Once shifted, the repeat is `gain * first + offset`."""

    shift: tuple[int, int] = (0, 0)
    gain: float = 1.0
    offset: float = 0.0
    noise_line: NoiseLine | None = None
    inflation: tuple[float, ...] = (1.0, 1.0, 1.0)
    """How much more than independent noise the difference varies, at each scale."""
    changed: float = 0.0
    """The share of the specimen that changed."""
    unlike: float = 0.0
    """The share of the rest that differs, though too faintly to say where."""
    dimming: float = 0.0
    """The mean square that matching the brightness removes, in noise variances."""
    rise: float = 0.0
    """Of the mean where nothing changed, in standard errors. Zero under correlated noise."""
    is_duplicate: bool = False

    @property
    def is_usable(self) -> bool:
        return not self.is_duplicate and (1 - self.changed) * (1 - self.unlike) > _USABLE_SHARE

    def mended(self, first: np.ndarray, aligned: np.ndarray) -> np.ndarray:
        """The shifted repeat at the first's brightness, with NaN where the scene changed."""
        other = (aligned - self.offset) / self.gain
        if self.noise_line is not None:
            blocks, _ = Difference(first, other).changes(self.noise_line, self.inflation)
            changed = blocks.repeat(2, 0).repeat(2, 1)
            odd = [(0, size % 2) for size in other.shape]
            other[np.pad(changed, odd, mode="edge")] = np.nan
        return other


def match_all(
    planes: Iterable[np.ndarray], hole: Hole, significance: float = SIGNIFICANCE
) -> Iterator[Match]:
    """One match for each plane, the first included. Holds two planes in memory at a time."""
    planes = iter(planes)
    first = next(planes)
    yield Match()
    is_small = min(first.shape) < _SMALLEST_SIDE
    marks, seen = landmarks(first, hole), deque([_fingerprint(first)], _REMEMBERED)
    for other in planes:
        other_marks = landmarks(other, hole)
        shift = find_shift(marks, other_marks, hole, significance)
        aligned = shifted(other, shift)
        fingerprint = _fingerprint(aligned)
        if any(_is_same_noise(fingerprint, earlier) for earlier in seen):
            yield Match(shift, is_duplicate=True)
        else:
            seen.append(fingerprint)
            yield Match() if is_small else replace(_compare(first, aligned, hole), shift=shift)


def _fingerprint(plane: np.ndarray) -> np.ndarray:
    """The signs of the finest detail, which is noise. They survive a change of brightness."""
    rows = plane[:: max(plane.size // _FINGERPRINT_PIXELS, 1)]
    return np.sign(np.diff(rows, 2 if plane.shape[1] > 2 else 0))


def _is_same_noise(one: np.ndarray, other: np.ndarray) -> bool:
    # Adding 0 * other gives each the other's NaN too.
    return np.array_equal(one, other) or correlation(one + 0 * other, other + 0 * one) > _SAME_NOISE


def _compare(first: np.ndarray, aligned: np.ndarray, hole: Hole) -> Match:
    before, after = (binned(quarters(plane)[0], 2) for plane in (first, aligned))
    both = ~np.isnan(before + after)
    if both.sum() < _FEWEST_BLOCKS:
        return Match(changed=1.0)
    noise = float(average(quarters(first - aligned)[1] ** 2)) + TINY
    gain, offset = _brightness(before[both].astype(float), after[both].astype(float), noise / 4)
    if not _GAIN_RANGE[0] < gain < _GAIN_RANGE[1]:
        return Match(changed=1.0)
    pair = Difference(first, (aligned - offset) / gain)
    line = pair.noise_line()
    # Correlated noise has more coarse variation than its finest detail suggests.
    if WHOLE_LINE in hole:
        most = _INFLATION_OF_STRIPES
    else:
        most = _INFLATION_FACTOR * (hole[0] * hole[1]) ** _INFLATION_POWER
    blocks, inflation = pair.changes(line, (most,) * 3, measure=True)
    changed, unlike = pair.shares(blocks, 1.0 if hole == (1, 1) else inflation[1])
    dimming = float(average(((gain - 1) * before + offset) ** 2)) / (2 * noise)
    # Subtract what noise alone would give. Bright blocks have most leverage, and most noise.
    leverage = (before[both] - before[both].mean()) ** 2 + TINY
    fit_noise = line.slope * 2 * np.average(before[both], weights=leverage) + line.intercept
    dimming -= _DIMMING_BY_CHANCE * inflation[-1] * max(float(fit_noise) / noise, 1) / first.size
    steps = quarters(aligned - first)[0][~blocks]
    error = max(1 / np.sqrt(steps.size + 1), _LEAST_ERROR)
    rise = float(average(steps) / np.sqrt(noise) / error) if hole == (1, 1) else 0.0
    return Match((0, 0), gain, offset, line, inflation, changed, unlike, max(dimming, 0), rise)


def _brightness(before: np.ndarray, after: np.ndarray, noise: float) -> tuple[float, float]:
    """The gain and offset from `before` to `after`. The camera's offset does not bleach.

    Both are noisy, so a plain fit would give too low a gain. Each is fitted against their sum
    instead (an instrumental variable), and regions that changed are weighted down.
    """
    weights = np.ones_like(before)
    for _ in range(_FIT_ROUNDS):
        (rise, start), (run, origin) = (
            fit_line(before + after, side, weights) for side in (after, before)
        )
        gain = rise / run if run > 1e-6 else 1.0 if rise < 1e-6 else np.inf
        if not np.isfinite(gain):
            return gain, 0.0
        offset = start - gain * origin
        misfit = (after - gain * before - offset) ** 2
        variance = max(np.average(misfit, weights=weights), noise)
        weights = 1 / (1 + misfit / (_OUTLIER_DEVIATIONS**2 * variance)) ** 2
    sum_of_squares = np.var(before + after) * len(before) + TINY
    error = np.sqrt(np.average(misfit, weights=weights) / sum_of_squares)
    if abs(rise - run) < _GAIN_DEVIATIONS * error:
        return 1.0, float(np.average(after - before, weights=weights))
    return gain, offset
