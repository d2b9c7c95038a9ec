"""Whether grain is noise that neighbouring pixels share. Without evidence, it is specimen."""

from typing import Literal, NamedTuple

import numpy as np

from napari_hush.noise.floor import Floor
from napari_hush.noise.spectra import CORNER, HIGH, LOW, MIDDLE, SIDE, Spectra

Reading = Literal["none", "noise", "specimen", "undecided"]

_COLOURED = 1.25
"""Times the corner's power. Real confocal and two-photon noise stays below it."""
_EVEN = 1.35
"""Noise is the same in all blocks, so choosing the quiet ones hardly lowers its power."""
_LEVELS_OFF = 0.7
"""A limit on the bend, log(low / middle) over log(middle / corner). Filtered noise levels off
towards low frequencies, and has 0.2 to 0.6. Real specimens have 1."""
_ALIKE = 1.7
"""The shapes of two bins' spectra may differ by this factor."""
_RANGE = 1.7
"""An area counts as empty if another has this many times its light."""
_OWN_CONTRAST = 10
"""Grain alone makes the blocks' means vary by up to 7 times its low band's power."""
_DEEPEST_FLOOR = 20
"""Demosaicking leaves a flat floor at a tenth of the middle band. One far below is shot noise."""
_NO_FLOOR = 0.34
"""log(high / corner) over log(middle / corner). Filtered noise keeps falling, and lies above it."""
_RARE = 0.045
"""Bins with fewer of the blocks are the brightest: uncertain, and often nearly saturated."""
_RISE = 0.8, 12
"""The low band over the middle one. A grating has less, and noise blurred by a pixel no more."""
_JUMP = 8
"""From one level of brightness to the next, a camera's variance seldom grows by this factor."""
_VERY_EVEN = 1.2
"""As `_EVEN`, but strict enough to rule out any structure."""
_ONLY_ROUNDING = 3
"""A corner below this many times the variance of rounding holds no white noise of the detector."""
_WIDE_RANGE = 2
"""Over this range of light, grain in a specimen would grow fourfold in power."""
_ADDITIVE = 0.6
"""Grain adds to the light if its power grows with less than this power of it. Shot noise has 1."""
_SQUARE_LAW_MISFIT = 0.7
"""Power grows with the square of the light if that law misfits by under this share of a line."""
_FEWEST_LEVELS, _LEAST_GROWTH = 3, 3
"""With fewer bins, or less growth of power across them, the two laws cannot be told apart."""
_MOST_DIP = 0.7
"""Of a darker bin's power. Noise does not fall with the light, except by chance."""
_CONTRAST_OF_SHOT_NOISE, _CONTRAST_OF_READ_NOISE = 2 * _OWN_CONTRAST, 3 * _OWN_CONTRAST
"""Without a floor, the image must have this much contrast to show that it has empty areas. Grain
that does not grow with the light is weaker evidence, so it needs more."""
_MOSTLY_PLAIN = 0.5
"""Of the bins. Demosaicking treats all levels alike, so most of them must show its spectrum."""

# Bins that are too quiet to judge.
_OVER_ROUNDING, _OF_THE_LOUDEST = 2, 1e-3
"""A bin has noise if it has so many times the variance of rounding, and this share of the most."""
_LEAST_CORNER = 0.2
"""Of the corner, or of rounding if that is less. So much is left when rounding is subtracted."""
_LEAST_FALL = 1.1
"""The bend divides by the logarithm of the fall, which is near zero for a flat spectrum."""

# A scanner's lag. Tolerances are in logarithms of power: a fixed part, and so many standard errors.
_LAG_LEVELS_OFF = _LEVELS_OFF + 0.05
"""Lag falls only a little, so a trace of specimen bends its spectrum more than usual."""
_FLAT_ACROSS = 0.2, 8
"""From the weakest to the strongest frequency across the lines, which a range exaggerates."""
_RISE_ALONG = 0.03, 3
"""From one frequency to the next along the lines. Lag only ever lowers the power."""
_FALL_ERRORS = 3
"""In standard errors. The fall along the lines must exceed `_COLOURED` by so many."""
_LOUDEST_SCAN = 3
"""Times the quiet blocks. Few photons make others that much louder; more would be specimen."""


class Grain(NamedTuple):
    reading: Reading
    floor: Floor
    """The noise's variance, if the grain is noise."""
    spectrum: np.ndarray
    """(SIDE, SIDE), with mean 1: of the bin that looks most like noise."""
    is_doubtful: bool = False
    """Whether a bright, undersampled specimen with even grain would have looked the same."""


class _Shapes(NamedTuple):
    """What each bin's spectrum looks like."""

    has_noise: np.ndarray
    """Beyond that of rounding."""
    fall: np.ndarray
    """From the middle band to the corner, less rounding."""
    bend: np.ndarray
    """As `_LEVELS_OFF` defines it."""
    unevenness: np.ndarray
    is_even: np.ndarray
    is_plain: np.ndarray
    """Whether it looks like filtered noise and nothing else."""
    has_jumped: np.ndarray
    """Whether it is brighter than a sudden jump in power, where specimen usually begins."""

    @classmethod
    def of(cls, spectra: Spectra) -> "_Shapes":
        low, middle, corner = (spectra.band(it) for it in (LOW, MIDDLE, CORNER))
        has_noise = middle > np.maximum(
            _OVER_ROUNDING * spectra.rounding, _OF_THE_LOUDEST * middle.max()
        )
        has_noise |= middle == middle.max()
        rounding = spectra.rounding
        fall = middle / np.maximum(corner - rounding, _LEAST_CORNER * np.minimum(rounding, corner))
        bend = np.log(low / middle) / np.log(np.maximum(fall, _LEAST_FALL))
        unevenness = spectra.typical[:, MIDDLE].mean(1) / middle
        is_even = (unevenness > 1 / _EVEN) & (unevenness < _EVEN)
        is_plain = has_noise & is_even & (bend < _LEVELS_OFF)
        is_plain &= (low > _RISE[0] * middle) & (low < _RISE[1] * middle)
        is_jump = np.r_[False, (middle[1:] > _JUMP * middle[:-1]) & has_noise[:-1]]
        return cls(
            has_noise, fall, bend, unevenness, is_even, is_plain, np.maximum.accumulate(is_jump)
        )


def read_grain(spectra: Spectra, axis: str | None = None) -> Grain:
    """With an `axis`, the spectra are of the differences between planes along it."""
    low, middle, high, corner = (spectra.band(it) for it in (LOW, MIDDLE, HIGH, CORNER))
    shapes, is_rare = _Shapes.of(spectra), spectra.shares < _RARE
    order = shapes.bend, is_rare | shapes.has_jumped, ~shapes.is_even, ~shapes.has_noise
    plainest = int(np.lexsort(order)[0])
    floor, spectrum = _as_noise(spectra, shapes, plainest)

    reading: Reading
    if _is_scan_lag(spectra, shapes):
        floor, reading = _for_a_scanner(spectra, floor), "noise"
    elif np.any(shapes.has_noise & (middle / corner < _COLOURED + spectra.standard_errors)):
        reading = "none"
    elif not shapes.is_plain.any():
        is_featureless = shapes.is_even.all() and spectra.contrast < _OWN_CONTRAST * np.median(low)
        is_widely_blurred = np.any(shapes.is_even & (shapes.bend < _LEVELS_OFF) & (low > middle))
        reading = "undecided" if is_featureless or is_widely_blurred else "specimen"
    else:
        # Between frames, a specimen that moves leaves grain too, but above a floor of shot noise.
        differs = axis == "R" or (axis == "T" and not _has_floor(middle, high, corner))
        is_alike = _is_alike_in_empty_and_bright(spectra, floor.is_clear & ~is_rare, plainest)
        reading = "noise" if differs or is_alike else "undecided"
        is_only_rounding = corner[plainest] < _ONLY_ROUNDING * spectra.rounding
        # A demosaicked image has a floor, and its grain is the same over a wide range of light.
        is_wide = spectra.levels[~is_rare][-1] > _WIDE_RANGE * spectra.levels[0] > 0
        is_demosaicked = (
            _has_floor(middle, high, corner) and is_wide and shapes.is_plain.mean() > _MOSTLY_PLAIN
        )
        if reading == "noise" and not (differs or is_only_rounding or is_demosaicked):
            return Grain(reading, floor, spectrum, is_doubtful=True)
    return Grain(reading, floor, spectrum)


def _as_noise(spectra: Spectra, shapes: _Shapes, plainest: int) -> tuple[Floor, np.ndarray]:
    """The variances, and the spectrum, if all bins have the noise that the plainest shows."""
    spectrum = spectra.quiet[plainest] + spectra.tiny
    # The specimen's gradients lie on the axes.
    spectrum[0], spectrum[:, 0] = spectrum[1], spectrum[:, 1]
    spectrum[0, 0] = spectrum[1, 1]
    middle = spectra.band(MIDDLE)
    variances = middle * spectrum.mean() / middle[plainest]
    is_alike = np.abs(np.log(shapes.fall / shapes.fall[plainest])) < np.log(_ALIKE)
    is_surely_noise = shapes.is_plain & (shapes.unevenness < _VERY_EVEN)
    is_clear = np.where(shapes.has_jumped, is_surely_noise, is_alike | shapes.is_plain)
    return Floor(variances, variances, is_clear), spectrum / spectrum.mean()


def _is_scan_lag(spectra: Spectra, shapes: _Shapes) -> bool:
    """Shared along one axis and not at all along the other. Optics would blur both ways."""
    has_noise = shapes.has_noise
    leads = (spectra.band(HIGH) / spectra.band(CORNER))[has_noise]
    if leads.max() > _ALIKE**2 * leads.min() or shapes.bend[has_noise].min() > _LAG_LEVELS_OFF:
        return False
    power = spectra.quiet[has_noise, 1:, 1:] + spectra.tiny
    power = power / power.mean((1, 2), keepdims=True)
    power = np.average(power, 0, spectra.shares[has_noise])
    if power.max() > _EVEN * power[:2, :2].max():
        return False  # A peak in the spectrum comes from a grating.
    chance = np.sqrt(1 / spectra.blocks)
    for lines in power, power.T:
        # Each axis is judged where the other's frequency is high, which leaves out the specimen.
        along, across = lines[SIDE // 2 - 1 :].mean(0), lines[:, SIDE // 2 - 1 :].mean(1)
        is_flat = np.ptp(np.log(across)) < _FLAT_ACROSS[0] + _FLAT_ACROSS[1] * chance
        is_falling = np.all(np.diff(np.log(along)) < _RISE_ALONG[0] + _RISE_ALONG[1] * chance)
        fall = along[:3].mean() / along[-3:].mean() * across[-3:].mean() / across[:3].mean()
        # That must hold at a low frequency along the lines too.
        is_flat &= lines[:4, 2].mean() < _ALIKE * lines[-3:, 2].mean()
        if is_flat and is_falling and fall > _COLOURED + _FALL_ERRORS * chance:
            return True
    return False


def _for_a_scanner(spectra: Spectra, floor: Floor) -> Floor:
    """Its few photons make some blocks far louder than the quiet ones, at any brightness."""
    louder = spectra.typical[:, HIGH].mean(1) / spectra.band(HIGH)
    variances = floor.variances * louder.clip(1, _LOUDEST_SCAN)
    return Floor(variances, variances, np.ones_like(floor.is_clear))


def _is_alike_in_empty_and_bright(spectra: Spectra, is_alike: np.ndarray, plainest: int) -> bool:
    """Whether empty areas have the grain too. No specimen is there, so it is then noise."""
    if not is_alike.any():
        return False
    levels = spectra.levels[is_alike]
    middle, high, corner = (spectra.band(it)[is_alike] for it in (MIDDLE, HIGH, CORNER))
    contrast = spectra.contrast / np.median(spectra.band(LOW)[is_alike])
    if contrast < _OWN_CONTRAST:
        return False
    # Every detector adds white noise. If there is none, the image was filtered afterwards.
    if spectra.band(CORNER)[plainest] < _ONLY_ROUNDING * spectra.rounding:
        return True
    is_rising = np.all(middle > _MOST_DIP * np.maximum.accumulate(middle))
    if len(levels) < 2 or not is_alike[0] or not is_rising or _scales_with_light(levels, middle):
        return False
    # The camera's offset makes this ratio too low, never too high.
    light = levels[-1] / levels[0] if levels[0] > 0 else np.inf
    growth, corner_growth = middle[-1] / middle[0], corner[-1] / corner[0]
    if not _has_floor(middle, high, corner):
        is_shot_noise = min(growth, corner_growth) > _RANGE and contrast > _CONTRAST_OF_SHOT_NOISE
        is_read_noise = growth <= _RANGE and (light > _RANGE or contrast > _CONTRAST_OF_READ_NOISE)
        return is_shot_noise or is_read_noise
    # Above a flat floor, which could be all the noise, only grain that adds to the light counts.
    is_additive = light > _RANGE and growth < light**_ADDITIVE
    is_shallow = np.median(middle / corner) < _DEEPEST_FLOOR
    return is_additive and is_shallow and abs(np.log(corner_growth / growth)) < np.log(_EVEN)


def _has_floor(middle: np.ndarray, high: np.ndarray, corner: np.ndarray) -> bool:
    """Whether the spectrum stops falling before the corner, as it does on top of white noise."""
    lead = np.log(np.maximum(middle / corner, _COLOURED))
    return bool(np.median(np.log(high / corner) / lead) < _NO_FLOOR)


def _scales_with_light(levels: np.ndarray, power: np.ndarray) -> bool:
    """Noise's variance grows with the light; that of grain in the specimen, with its square."""
    if len(levels) < _FEWEST_LEVELS or power[-1] < _LEAST_GROWTH * power[0]:
        return False

    def misfit(exponent: float) -> float:
        values = power**exponent
        line = np.polyfit(levels - levels[0], values, 1, w=1 / values)
        return float(np.std(np.polyval(line, levels - levels[0]) / values)) / exponent

    return misfit(0.5) < _SQUARE_LAW_MISFIT * misfit(1)
