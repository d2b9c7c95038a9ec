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
"""Filtered noise levels off towards low frequencies: its rise from the middle to the low band is
that from the corner to the middle to the power 0.2 to 0.6. For real specimens the power is 1."""
_ALIKE = 1.7
"""The shapes of two bins' spectra may differ by this factor."""
_RANGE = 1.7
"""One area is empty beside another if that has this many times its light."""
_OWN_CONTRAST = 10
"""Grain alone makes the blocks' means vary by up to 7 times its low band's power."""
_DEEPEST_FLOOR = 20
"""Demosaicking leaves a flat floor at a tenth of the middle band. One far below is shot noise."""
_NO_FLOOR = 0.34
"""Filtered noise falls to the end: the high band keeps this power of the middle band's lead."""
_RARE = 0.045
"""Bins with fewer of the blocks are the brightest: uncertain, and often nearly saturated."""
_RISE = 0.8, 12
"""From the middle to the low band. A grating rises less; a blur of a pixel leaves no more."""
_JUMP = 8
_VERY_EVEN = 1.2
"""From one level of brightness to the next, a camera's variance seldom grows `_JUMP`-fold."""


class Grain(NamedTuple):
    reading: Reading
    floor: Floor
    """The noise's variance, if the grain is noise."""
    spectrum: np.ndarray
    """(SIDE, SIDE), with mean 1: of the bin that looks most like noise."""


def read_grain(spectra: Spectra, axis: str | None = None) -> Grain:
    """With an `axis`, the spectra are of the differences between planes along it."""
    low, middle, high, corner = (spectra.band(it) for it in (LOW, MIDDLE, HIGH, CORNER))
    has_noise = middle > np.maximum(2 * spectra.rounding, 1e-3 * middle.max())
    if not has_noise.any():
        has_noise = middle == middle.max()
    unrounded = np.maximum(corner - spectra.rounding, 0.2 * np.minimum(spectra.rounding, corner))
    fall = middle / unrounded
    unevenness = spectra.typical[:, MIDDLE].mean(1) / middle
    is_even = np.abs(np.log(unevenness + 1e-9)) < np.log(_EVEN)
    bend = np.log(low / middle) / np.log(np.maximum(fall, 1.1))
    is_plain = has_noise & is_even & (bend < _LEVELS_OFF)
    is_plain &= (low > _RISE[0] * middle) & (low < _RISE[1] * middle)
    # Beyond a sudden jump in power lies specimen, unless it is as even as only noise is.
    is_jump = (middle[1:] > _JUMP * middle[:-1]) & has_noise[:-1]
    has_jumped = np.maximum.accumulate(np.r_[False, is_jump])
    is_rare = spectra.shares < _RARE
    plainest = int(
        np.argmin(np.where(has_noise, bend + 10 * ~is_even + 5 * (is_rare | has_jumped), np.inf))
    )

    is_alike = np.abs(np.log(fall / fall[plainest])) < np.log(_ALIKE)
    is_noise = (is_alike | is_plain) & (~has_jumped | (is_plain & (unevenness < _VERY_EVEN)))
    spectrum = spectra.quiet[plainest] + spectra.tiny
    # The specimen's gradients lie on the axes.
    spectrum[0], spectrum[:, 0] = spectrum[1], spectrum[:, 1]
    spectrum[0, 0] = spectrum[1, 1]
    variances = middle * spectrum.mean() / middle[plainest]
    floor = Floor(variances, variances, is_noise)

    reading: Reading
    if _is_scan_lag(spectra, has_noise) and bend[has_noise].min() < _LEVELS_OFF + 0.05:
        everywhere = np.ones_like(is_alike)
        floor, reading = _scaled_by_tails(spectra, floor)._replace(is_clear=everywhere), "noise"
    elif np.any(has_noise & (middle / corner < _COLOURED + spectra.standard_errors)):
        reading = "none"
    elif not is_plain.any():
        is_featureless = is_even.all() and spectra.contrast < _OWN_CONTRAST * np.median(low)
        reading = "undecided" if is_featureless else "specimen"
    elif (
        axis == "R"
        or (axis == "T" and not _has_floor(middle, high, corner))
        or _is_alike_in_empty_and_bright(spectra, floor.is_clear & ~is_rare, plainest)
    ):
        reading = "noise"
    else:
        reading = "undecided"
    return Grain(reading, floor, spectrum / spectrum.mean())


def _is_scan_lag(spectra: Spectra, has_noise: np.ndarray) -> bool:
    """Shared along one axis and not at all along the other. Optics would blur both ways."""
    shapes = (spectra.band(HIGH) / spectra.band(CORNER))[has_noise]
    if shapes.max() > _ALIKE**2 * shapes.min():
        return False
    power = spectra.quiet[has_noise, 1:, 1:] + spectra.tiny
    power = power / power.mean((1, 2), keepdims=True)
    power = np.average(power, 0, spectra.shares[has_noise])
    if power.max() > _EVEN * power[:2, :2].max():
        return False  # A peak is a grating's.
    chance = np.sqrt(1 / spectra.blocks)
    for lines in power, power.T:
        # Each axis is judged where the other's frequency is high, which leaves out the specimen.
        along, across = lines[SIDE // 2 - 1 :].mean(0), lines[:, SIDE // 2 - 1 :].mean(1)
        is_flat = np.ptp(np.log(across)) < 0.2 + 8 * chance
        is_falling = np.all(np.diff(np.log(along)) < 0.03 + 3 * chance)
        fall = along[:3].mean() / along[-3:].mean() * across[-3:].mean() / across[:3].mean()
        is_flat &= lines[:4, 2].mean() < _ALIKE * lines[-3:, 2].mean()
        if is_flat and is_falling and fall > _COLOURED + 3 * chance:
            return True
    return False


def _scaled_by_tails(spectra: Spectra, floor: Floor) -> Floor:
    """A scanner's few photons make some blocks far louder than the quiet ones."""
    tails = (spectra.typical[:, HIGH].mean(1) / spectra.band(HIGH)).clip(1, 3)
    return floor._replace(variances=floor.variances * tails, bounds=floor.bounds * tails)


def _is_alike_in_empty_and_bright(spectra: Spectra, is_alike: np.ndarray, plainest: int) -> bool:
    if not is_alike.any():
        return False
    levels = spectra.levels[is_alike]
    middle, high, corner = (spectra.band(it)[is_alike] for it in (MIDDLE, HIGH, CORNER))
    contrast = spectra.contrast / np.median(spectra.band(LOW)[is_alike])
    if contrast < _OWN_CONTRAST:
        return False
    # Every detector adds white noise. If there is none, the image was filtered afterwards.
    if spectra.band(CORNER)[plainest] < 3 * spectra.rounding:
        return True
    is_rising = np.all(middle > 0.7 * np.maximum.accumulate(middle))
    if len(levels) < 2 or not is_alike[0] or not is_rising or _scales_with_light(levels, middle):
        return False
    # An offset only hides how much the light grows, so this is at most the truth.
    light = levels[-1] / levels[0] if levels[0] > 0 else np.inf
    growth, corner_growth = middle[-1] / middle[0], corner[-1] / corner[0]
    if not _has_floor(middle, high, corner):
        return (min(growth, corner_growth) > _RANGE and contrast > 2 * _OWN_CONTRAST) or (
            growth < _EVEN and (light > _RANGE or contrast > 3 * _OWN_CONTRAST)
        )
    # Above a flat floor, which could be all the noise, only grain that adds to the light counts.
    is_additive = light > _RANGE and growth < light**0.6
    is_shallow = np.median(middle / corner) < _DEEPEST_FLOOR
    return is_additive and is_shallow and abs(np.log(corner_growth / growth)) < np.log(_EVEN)


def _has_floor(middle: np.ndarray, high: np.ndarray, corner: np.ndarray) -> bool:
    lead = np.log(np.maximum(middle / corner, _COLOURED))
    return bool(np.median(np.log(high / corner) / lead) < _NO_FLOOR)


def _scales_with_light(levels: np.ndarray, power: np.ndarray) -> bool:
    """Noise's variance grows with the light; that of grain in the specimen, with its square."""
    if len(levels) < 3 or power[-1] < 3 * power[0]:
        return False

    def misfit(exponent: float) -> float:
        values = power**exponent
        line = np.polyfit(levels - levels[0], values, 1, w=1 / values)
        return float(np.std(np.polyval(line, levels - levels[0]) / values)) / exponent

    return misfit(0.5) < 0.7 * misfit(1)
