"""The noise of one channel, measured without a network, and how sure that measurement is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from napari_hush.data import Choice, Curve
from napari_hush.noise.curve import ERROR_FLOOR, fit_curve, variance_at
from napari_hush.noise.floor import MOSTLY_CLEAR, Floor, white_floor
from napari_hush.noise.grain import Grain, Reading, read_grain
from napari_hush.noise.spectra import SIDE, Spectra, block_spectra

Origin = Literal["repeats", "frames", "spectrum", "choice"]
Pair = tuple[np.ndarray, np.ndarray]

_LAGS = 4
"""Of the autocorrelation: half a block, which is as far as its spectrum can tell."""
_MOST_PAIRS = 4
"""Of each run of frames, whose first five are consecutive."""
_SHARP = 0.9
"""If under this share of the blocks shows a floor, the specimen reaches the finest scale."""
_TOO_FEW, _CAUTION = 0.25, 0.1
"""If under this share of a sharp image shows a floor, that may be its finest texture. So only a
tenth of it counts as noise. If none does, next to nothing is removed."""
_LARGEST_PATTERN = 2
"""A sensor's fixed pattern at most doubles the noise. What lasts beyond that is specimen."""
_LEAST_PATTERN = 1.1
"""Single planes must show this many times the noise of differences for a pattern to be certain."""
_ALL_CLEAR = 0.99
"""Of the blocks. If any showed no floor, specimen could pass for that pattern."""
_LEAST_RANGE = 4
"""In deviations of a block's mean. Levels that differ by less show no slope."""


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
    """At each of the `levels`: the most that the noise can be."""
    autocorrelation: np.ndarray
    """Square, with lag 0 in the middle."""
    curve: Curve
    """What is surely noise, against brightness. The network is held to this."""
    unmeasured: Curve
    """How much more there may be, where the specimen hides it."""
    origin: Origin
    is_bounded: bool
    """Whether the specimen hides the noise over most of the image, so only its limit is known."""
    grain: Reading
    """What the grain was taken for, if all of the image has some."""
    is_doubtful: bool
    """Whether the grain was taken for noise on evidence that some specimens give too."""
    has_fine_specimen: bool
    """Whether the specimen reaches the finest scale, so that only frames show the noise."""

    def variance(self, level: np.ndarray | float) -> np.ndarray:
        return self.gain * np.maximum(level - self.offset, 0) + self.read_noise**2

    @property
    def is_white(self) -> bool:
        return self.grain != "noise"


class _View(NamedTuple):
    """The noise as single planes, or the differences between planes, show it."""

    spectra: Spectra
    floor: Floor
    grain: Grain
    origin: Origin

    @classmethod
    def of(cls, spectra: Spectra, axis: str | None = None) -> "_View":
        origin: Origin = "spectrum" if axis is None else "repeats" if axis == "R" else "frames"
        return cls(spectra, white_floor(spectra), read_grain(spectra, axis), origin)

    @property
    def clear_share(self) -> float:
        return float(self.spectra.shares[self.floor.is_clear].sum())

    @property
    def typical(self) -> float:
        return float(self.floor.variances @ self.spectra.shares)


def measure_noise(
    planes: Sequence[np.ndarray],
    runs: Sequence[np.ndarray] = (),
    axis: str | None = None,
    grain: Choice = "auto",
) -> NoiseMeasurement | None:
    """From `planes` (Y, X), and from `runs` (count, Y, X) along `axis`. None if they are too small.

    A run begins with consecutive planes, and ends with one that is far from them.
    """
    if (spectra := block_spectra(planes)) is None:
        return None
    single = view = _View.of(spectra)
    is_sharp = single.clear_share < _SHARP
    between = _differences(neighbouring_pairs(runs), axis)
    is_seen_to_differ = bool(
        between and between.grain.reading == "noise" and not between.grain.is_doubtful
    )
    if between:
        far = _differences(_distinct((run[0], run[-1]) for run in runs), axis) or between
        view = _surer(single, between, far)
        is_sharp |= single.typical > _LARGEST_PATTERN * far.typical

    spectra, floor, reading = view.spectra, view.floor, view.grain.reading
    if grain == "noise" and reading != "noise":
        everything = spectra.typical.mean((1, 2)) + spectra.tiny
        floor = Floor(everything, everything, everything > 0)
        floor = view.grain.floor if reading == "undecided" else floor
        view, reading = view._replace(origin="choice"), "noise"
    elif reading == "noise" and grain != "specimen":
        floor = view.grain.floor
    elif grain == "specimen" and reading != "none":
        reading = "specimen"

    is_bounded = reading != "noise" and view.clear_share < MOSTLY_CLEAR
    curve = fit_curve(spectra, floor)
    if is_bounded and view.clear_share < _TOO_FEW:
        caution = _CAUTION if view.clear_share else _CAUTION**4
        curve = tuple((level, variance * caution) for level, variance in curve)
    is_grainy = reading == "noise"
    hidden = (floor.bounds - variance_at(curve, spectra.levels)).clip(0)
    hidden = hidden * (is_bounded | ~floor.is_clear) * (not is_grainy)
    unmeasured = tuple(zip(spectra.levels.tolist(), hidden.tolist(), strict=True))
    line = Floor(floor.bounds, floor.bounds, floor.bounds > 0) if is_bounded else floor
    gain, offset, read_noise = _gain_offset_and_read_noise(spectra, line)
    spectrum = view.grain.spectrum if is_grainy else np.ones((SIDE, SIDE))
    return NoiseMeasurement(
        gain=gain,
        offset=offset,
        read_noise=read_noise,
        levels=spectra.levels,
        variances=floor.bounds,
        autocorrelation=_autocorrelation(spectrum),
        curve=curve,
        unmeasured=unmeasured if hidden.any() else (),
        origin=view.origin,
        is_bounded=is_bounded,
        grain=reading,
        is_doubtful=is_grainy and view.grain.is_doubtful and not is_seen_to_differ,
        has_fine_specimen=is_sharp and not is_grainy,
    )


def neighbouring_pairs(runs: Sequence[np.ndarray]) -> list[Pair]:
    return _distinct(pair for run in runs for pair in pairwise(run[: _MOST_PAIRS + 1]))


def _distinct(pairs: Iterable[Pair]) -> list[Pair]:
    """A copy of a plane has the same noise, so their difference shows none."""
    return [pair for pair in pairs if not np.array_equal(*pair, equal_nan=True)]


def _differences(pairs: Sequence[Pair], axis: str | None) -> _View | None:
    spectra = block_spectra(*zip(*pairs, strict=True)) if pairs else None
    return _View.of(spectra, axis) if spectra else None


def _surer(single: _View, near: _View, far: _View) -> _View:
    """The view to believe: single planes, or the differences between neighbours.

    What differs between planes is noise. But a fixed pattern or a running average hides some.
    """
    if near.grain.reading == "noise":
        return single if single.grain.reading == "noise" else near
    if single.grain.reading == "noise" and near.grain.reading != "none":
        return single
    is_flat = single.grain.reading == "none" and single.clear_share > _ALL_CLEAR
    is_flat &= bool(single.floor.is_flat.all())
    if is_flat and _LEAST_PATTERN * near.typical < single.typical < _LARGEST_PATTERN * far.typical:
        return single
    return near if near.clear_share >= single.clear_share else single


def _gain_offset_and_read_noise(spectra: Spectra, floor: Floor) -> tuple[float, float, float]:
    used = floor.is_clear if floor.is_clear.any() else ~floor.is_clear
    levels = spectra.levels[used]
    variances = variance_at(fit_curve(spectra, floor), levels)
    mean = float(np.average(variances, weights=spectra.shares[used]))
    if np.ptp(levels) <= _LEAST_RANGE * np.sqrt(mean) / SIDE:
        return 0.0, float(levels[0]), mean**0.5
    weights = np.sqrt(spectra.shares[used]) / (variances + ERROR_FLOOR * mean)
    gain, darkest = np.polyfit(levels - levels[0], variances, 1, w=weights)
    if gain <= 0:
        return 0.0, float(levels[0]), mean**0.5
    return float(gain), float(levels[0] + max(-darkest / gain, 0)), max(float(darkest), 0) ** 0.5


def _autocorrelation(spectrum: np.ndarray) -> np.ndarray:
    """The inverse transform of the power of a block's cosine coefficients."""
    lags = np.abs(np.arange(-_LAGS, _LAGS + 1))[:, None]
    cosines = np.cos(np.pi / SIDE * lags * np.arange(SIDE))
    # A full period counts each frequency twice but zero and the highest, which a block lacks.
    cosines[:, 0] /= 2
    cosines[:, -1] += (-1.0) ** lags[:, 0] / 2
    table = cosines @ spectrum @ cosines.T
    return table / table[_LAGS, _LAGS]
