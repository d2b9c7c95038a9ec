"""White noise against brightness, from the floor of the spectrum.

White noise has the same power at every frequency, whereas a specimen's falls. So the finest band,
the corner, is noise, less what the specimen still adds there. That is estimated in four ways, and
the largest estimate is taken. `spectra.py` defines the bands: low, middle, high and corner.
"""

from typing import NamedTuple

import numpy as np

from napari_hush.noise.spectra import CORNER, HIGH, LOW, MIDDLE, Spectra

_FLAT = 0.08
"""The high band may exceed the corner by this share by chance, or by a scanner's slight lag."""
_ALIASED = 0.25
"""The most that a specimen puts in the high band, as a share of its middle band: when aliased."""
_TAIL_FACTORS = 4, 10
"""A specimen's corner / high is so many times its high / middle: if its spectrum bends over, and
if it is a power law."""
_TAIL_BENDS = 0.7, 0.85
"""The bends, as `grain.py` measures them, at which those factors apply. Binned micrographs have
the second."""
_SLOW = 0.12, 0.2
"""Shares of the middle band in the high one. From the first to the second, a spectrum counts as
aliased, and gets the larger factor whatever its bend."""
_LEAST_SHARE = 0.01
"""Of the corner's power, where there is no floor. The network then changes almost nothing."""
_CLEAR = 0.5
"""A bin shows the floor if noise is at least this share of its corner."""
_GIVEN_UP = 0.35, 0.65
"""Between these shares of specimen in the corner, the noise that is claimed falls to nothing."""
_STILL_FALLING = 1.6, 2.1
"""Where the high band is this many times the corner, there is no floor. Noisy images reach 1.4."""
_UNEVEN = 1.4
"""Times the quiet blocks' middle band. Over noise or even grain, all blocks have up to 1.3."""
_WHITE = 1.8
"""A bin whose middle band is below this many times its corner is mostly noise."""
_HEAVY_TAILS = 1.8
"""Few photons, or noisy pixels, make all blocks up to this much louder than the quiet ones."""
MOSTLY_CLEAR = 0.5
"""Of the blocks. If fewer show the floor, the image as a whole counts as showing none."""
_NEARLY_ALL = 0.9
"""A bin's spectrum is flat if this share of its upper bound is surely noise."""
_MOST_OVER_COARSER = 1.15
"""Times the low or middle band. White noise is no stronger in the corner, except by chance."""
_CLEARLY_LOUDER = 0.25
"""Of the quiet blocks' middle band. A smaller difference can come from choosing them."""
_BEGINS_TO_FALL = 1.05, 1.15
"""The high band over the corner. Up to the first it is chance; from the second, texture."""
_OCTAVE_RATIO = 0.85
"""The octaves from the middle band to the corner, over those from the low band to the middle."""


class Floor(NamedTuple):
    """One entry for each bin of brightness."""

    variances: np.ndarray
    """What is surely noise."""
    bounds: np.ndarray
    """The noise is no more than this."""
    is_clear: np.ndarray
    """Whether the two are close."""

    @property
    def is_flat(self) -> np.ndarray:
        """Stricter than `is_clear`: the specimen adds next to nothing."""
        return self.variances > _NEARLY_ALL * self.bounds


def white_floor(spectra: Spectra) -> Floor:
    """The corner's power, less what a specimen that still falls off there would add to it."""
    quiet, typical = (_Bands.of(it + spectra.tiny) for it in (spectra.quiet, spectra.typical))
    estimates = (
        _by_falling_off(quiet, spectra.shares),
        _by_loudness(quiet, typical),
        _by_power_law(quiet, typical, spectra.shares),
        _by_last_step(quiet, spectra.shares),
    )
    specimen = np.max(estimates, 0)
    # The more of the corner is specimen, the less sure the rest is, so less of it is claimed.
    share = (1 - specimen) * np.interp(specimen, _GIVEN_UP, (1, 0))
    is_clear = share >= _CLEAR
    if spectra.shares[is_clear].sum() < MOSTLY_CLEAR:
        # Where most bins show no floor, one that seems to is believed only if it is white.
        is_clear &= quiet.middle < _WHITE * quiet.corner
        share = np.where(is_clear, share, share.min() if not is_clear.any() else share)
    is_white = typical.middle < _WHITE * typical.corner
    tails = np.where(is_white, typical.finest / quiet.finest, 1).clip(1, _HEAVY_TAILS)
    bounds = quiet.finest * tails
    return Floor(bounds * np.maximum(share, _LEAST_SHARE), bounds, is_clear)


class _Bands(NamedTuple):
    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray
    corner: np.ndarray

    @classmethod
    def of(cls, power: np.ndarray) -> "_Bands":
        return cls(*(power[:, band].mean(1) for band in (LOW, MIDDLE, HIGH, CORNER)))

    @property
    def finest(self) -> np.ndarray:
        # Where the spectrum is flat, the high band has many more coefficients to average.
        finest = np.minimum((self.corner + 2 * self.high) / 3, (1 + _FLAT) * self.corner)
        # A fine grating can fill the corner, and leave the other bands to the noise.
        return np.minimum(finest, _MOST_OVER_COARSER * np.minimum(self.low, self.middle))


def _by_falling_off(quiet: _Bands, shares: np.ndarray) -> np.ndarray:
    """The specimen's share of the corner, from how slowly its power falls before it."""
    in_middle = np.maximum(quiet.middle / quiet.corner - 1, 1e-9)
    in_high = np.clip(quiet.high / quiet.corner - 1, -_FLAT, _ALIASED * in_middle)
    # One bin's high band is uncertain, but the same optics made all of them.
    slowness = max(float(in_high @ shares / (in_middle @ shares)), 0)
    in_high = (in_high + slowness * in_middle) / 2
    bend = np.log(quiet.low @ shares / (quiet.middle @ shares)) / np.log1p(in_middle @ shares)
    tail = max(
        np.interp(bend, _TAIL_BENDS, _TAIL_FACTORS), np.interp(slowness, _SLOW, _TAIL_FACTORS)
    )
    return tail * slowness * np.maximum(in_high - _FLAT, 0)


def _by_loudness(quiet: _Bands, typical: _Bands) -> np.ndarray:
    """The same, from how the corner grows where the middle band does. Noise would not."""
    louder = typical.middle - quiet.middle
    reach = ((typical.corner - quiet.corner) / np.maximum(louder, 1e-60)).clip(0, _ALIASED * 2)
    can_tell = (louder > _CLEARLY_LOUDER * quiet.middle) & (quiet.middle > _WHITE * quiet.corner)
    return can_tell * reach / (1 - reach) * (quiet.middle / quiet.corner - 1)


def _by_power_law(quiet: _Bands, typical: _Bands, shares: np.ndarray) -> np.ndarray:
    """The same for real texture: it is uneven, and keeps falling as it does at coarser scales."""
    is_texture = (quiet.middle > _WHITE * quiet.corner) & (typical.middle > _UNEVEN * quiet.middle)
    still_falls = np.interp((quiet.high / quiet.corner) @ shares, _BEGINS_TO_FALL, (0, 1))
    fall = np.maximum(quiet.low / quiet.middle, 1) ** _OCTAVE_RATIO
    return is_texture * still_falls * (quiet.middle / quiet.corner - 1) / fall


def _by_last_step(quiet: _Bands, shares: np.ndarray) -> np.ndarray:
    """The same, from a spectrum that still falls between the high band and the corner."""
    step = quiet.high / quiet.corner
    return np.interp(
        np.minimum(step, (step + step @ shares) / 2), _STILL_FALLING, (0, _GIVEN_UP[1])
    )
