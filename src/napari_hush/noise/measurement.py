"""The noise of one channel: a lower and an upper bound, and what they mean for the user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from napari_hush.data import Choice, Curve, Noise
from napari_hush.noise.bounds import Bound, Bounds
from napari_hush.noise.curve import fit_line
from napari_hush.noise.spectra import FINEST, MIDDLE, SHARES, Origin, Spectra, block_spectra

Pair = tuple[np.ndarray, np.ndarray]

_ORIGINS: dict[str, Origin] = {"R": "repeats", "T": "frames", "Z": "slices"}
_MOST_PAIRS = 4
"""Of each run of frames, whose first five are consecutive."""
_LARGEST_PATTERN = 1.8, 2.4
"""A sensor's fixed pattern about doubles the noise at most. Between these ratios, what lasts from
frame to frame goes from being that pattern to being specimen."""
_CLOSE, _FAR_APART = 1.5, 2.5
"""The upper bound over the lower. Up to the first they differ by the error of measuring; from the
second, the user is told that noise may stay."""
_SHARP = 1.3
"""If the finest band has this many times the noise's power, the specimen reaches that scale."""
_SMOOTH = 100
"""The middle band's power over the finest's. A Gaussian blur of 0.8 px gives about this."""
_BEYOND_DOUBT = 0.85
"""Grain that is removed at a lower chance of being noise is in doubt."""


@dataclass(frozen=True, eq=False)
class NoiseMeasurement:
    """Variance = gain * (level - offset) + read_noise ** 2, in the image's units.

    An image cannot tell the camera's offset from background light, so `offset` is the darkest
    level seen and `read_noise` is all the noise there.
    """

    gain: float
    offset: float
    read_noise: float
    levels: np.ndarray
    variances: np.ndarray
    """At each of the `levels`. Where the noise `is_bounded`, they are its upper bound."""
    lower: Noise
    """What is surely noise. No more than this is removed."""
    upper: Noise
    """All that may be noise. Error bars allow for this."""
    origin: Literal["repeats", "frames", "spectrum", "choice"]
    is_bounded: bool
    """Whether the specimen hides even the finest noise, so that only its limit is known."""
    has_undecided_grain: bool
    """Whether there is grain that may be noise, but is not surely so."""
    is_doubtful: bool
    """Whether grain is taken for noise on evidence that some specimens give too."""
    has_fine_specimen: bool
    """Whether the specimen has detail down to single pixels."""

    def variance(self, level: np.ndarray | float) -> np.ndarray:
        return self.gain * np.maximum(level - self.offset, 0) + self.read_noise**2

    @property
    def unmeasured(self) -> Curve:
        """How much more variance there may be, where the bounds are far apart."""
        least, most = (it.variance(self.levels) for it in (self.lower, self.upper))
        excess = (most - least) * np.interp(most / least, (_CLOSE, _FAR_APART), (0, 1))
        return tuple(zip(self.levels.tolist(), excess.tolist(), strict=True)) * bool(excess.any())

    @property
    def autocorrelation(self) -> np.ndarray:
        """Square, with lag 0 in the middle."""
        return self.lower.autocorrelation


def measure_noise(
    planes: Sequence[np.ndarray],
    runs: Sequence[np.ndarray] = (),
    axis: str | None = None,
    grain: Choice = "auto",
    is_temporal: bool = False,
) -> NoiseMeasurement | None:
    """From `planes` (Y, X), and from `runs` (count, Y, X) along `axis`. None if they are too small.

    A run begins with consecutive planes, and ends with one that is far from them. If the noise
    `is_temporal`, whatever lasts from frame to frame is left out.
    """
    if (single := block_spectra(planes)) is None:
        return None
    origin = _ORIGINS.get(axis or "", "slices")
    neighbours = (pair for run in runs for pair in pairwise(run[: _MOST_PAIRS + 1]))
    spectra = _differences(neighbours, origin) or single
    bounds = Bounds.of(spectra)
    if spectra is not single and (is_temporal or origin == "repeats"):
        # Detail that is new in every exposure, down to single pixels, is photons.
        bounds = bounds._replace(least_white=bounds.upper_white, most_white=bounds.upper_white)
    lower, upper = bounds.lower, bounds.upper
    if spectra is not single and not is_temporal:
        far = _differences(((run[0], run[-1]) for run in runs), origin) or spectra
        lower = _with_lasting_noise(lower, Bounds.of(single).lower, Bounds.of(far).lower)
        upper = Bound.of(
            upper.levels, np.maximum(*(it.power_at(upper.levels) for it in (lower, upper)))
        )

    is_assumed = False
    if grain == "specimen":
        lower, upper = lower.white_part, upper.white_part
    elif grain == "noise" and bounds.all_grain.over(lower) > _CLOSE:
        lower, upper, is_assumed = bounds.all_grain, bounds.all_grain, True

    # Filtering leaves next to nothing in the finest band, whether of specimen or of noise.
    is_smooth = bool(np.median(single.band(MIDDLE) / single.band(FINEST)) > _SMOOTH)
    finest = Bound(single.levels, single.band(FINEST), np.ones_like(lower.spectrum))
    is_fine = finest.over(lower) > _SHARP * float(lower.spectrum[FINEST].mean())
    is_bounded = is_fine and upper.white_part.over(lower.white_part) > _FAR_APART
    shown = upper if is_bounded else lower
    gain, darkest = fit_line(shown.levels, shown.variances, SHARES)
    return NoiseMeasurement(
        gain=gain,
        offset=float(shown.levels[0]) + (max(-darkest / gain, 0) if gain else 0),
        read_noise=max(darkest, 0) ** 0.5,
        levels=shown.levels,
        variances=shown.variances,
        lower=lower.noise,
        upper=upper.noise,
        origin="choice"
        if is_assumed
        else "frames"
        if spectra.origin == "slices"
        else spectra.origin,
        is_bounded=is_bounded,
        has_undecided_grain=upper.over(lower) > _FAR_APART and not upper.noise.is_white,
        is_doubtful=bounds.chance < _BEYOND_DOUBT and grain == "auto" and not lower.noise.is_white,
        has_fine_specimen=is_fine and not is_smooth,
    )


def _differences(pairs: Iterable[Pair], origin: Origin) -> Spectra | None:
    # A copy of a plane has the same noise, so their difference shows none.
    distinct = [pair for pair in pairs if not np.array_equal(*pair, equal_nan=True)]
    planes, others = ([pair[it] for pair in distinct] for it in (0, 1))
    return block_spectra(planes, others, origin)


def _with_lasting_noise(near: Bound, single: Bound, far: Bound) -> Bound:
    """Neighbours share a fixed pattern or a running average, so their differences hide some noise.

    Single planes show it, but they cannot overrule what even distant planes have in common.
    """
    belief = np.interp(single.over(far), _LARGEST_PATTERN, (1, 0))
    power = near.power_at(near.levels)
    return Bound.of(near.levels, power + belief * (single.power_at(near.levels) - power).clip(0))
