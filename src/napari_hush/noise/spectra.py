"""Power spectra of small blocks, by brightness. The quietest blocks show the noise alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SIDE = 8
"""Of a block: small enough to fit between cells, and large enough for four bands."""
_MOST_BLOCKS = 12_000
"""They overlap, so more would add time and hardly any evidence."""
_LEAST_STRIDE = 3
"""Between blocks. Closer ones share nearly all of their pixels."""
_FEWEST_PER_BIN = 20
"""Blocks' worth of pixels. With fewer, a bin's power is uncertain by more than a quarter."""
_BIN_ENDS = 0.15, 0.35, 0.55, 0.72, 0.86, 0.95, 0.99
"""Quantiles of brightness. Bright pixels are few, but they show the gain."""
_QUIET_SHARE = 0.3
"""Of a bin's blocks. Even a crowded image has about this many with little structure."""
_LOUDEST = 8
"""Times a bin's median power. Shot noise stays below it, so a block above holds specimen."""
_BEAD_HEIGHT = 12
"""In deviations of the rest of its block. A pixel that stands so high may be a bead."""
_BEAD_PIXELS = 8
"""The brightest of a block, which a bead and its blur may fill. The others are the rest."""
_FEWEST_GREY_LEVELS = 16
"""With fewer, the highest value is just a count of photons, and not saturation."""
_FEWEST_USABLE = 0.1
"""If no more of the blocks are free of saturation and beads, all are used."""
_STEP_SAMPLE = 300
"""Blocks. They have enough values to show the step between grey levels."""
_COEFFICIENTS = 10
"""About as many as each band has."""

# The bands, in cycles a pixel. The gaps keep one from leaking into the next.
_DOWN, _ACROSS = np.indices((SIDE, SIDE))
_FREQUENCY = np.hypot(_DOWN, _ACROSS) / (2 * SIDE)
# Stripes lie on the spectrum's axes, so no band includes those.
_OFF_AXES = (_DOWN > 0) & (_ACROSS > 0)
LOW = _OFF_AXES & (_FREQUENCY < 0.2)
MIDDLE = _OFF_AXES & (_FREQUENCY > 0.24) & (_FREQUENCY < 0.36)
CORNER = _DOWN + _ACROSS >= 12
"""Beyond 0.53 cycles a pixel, where well-sampled optics pass nothing."""
HIGH = _OFF_AXES & (_FREQUENCY > 0.42) & ~CORNER

_COSINES = np.cos(np.pi / SIDE * _DOWN * (_ACROSS + 0.5))
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True)
_DCT = np.kron(_COSINES, _COSINES).T


@dataclass(frozen=True)
class Spectra:
    """One entry for each bin of brightness, from dark to bright. White noise has its variance."""

    levels: np.ndarray
    shares: np.ndarray
    """Of all blocks."""
    quiet: np.ndarray
    """(bins, SIDE, SIDE): the mean power of the bin's quietest blocks."""
    typical: np.ndarray
    """The same of all but its loudest blocks."""
    blocks: float
    """How many blocks the pixels would fill without overlap."""
    contrast: float
    """The power of the blocks' means, on the scale of the spectra."""
    rounding: float
    """The variance that rounding to the data's grey levels adds."""

    def band(self, which: np.ndarray) -> np.ndarray:
        return self.quiet[:, which].mean(1) + self.tiny

    @property
    def tiny(self) -> float:
        return 1e-9 * float(self.typical.mean()) + 1e-60

    @property
    def standard_errors(self) -> np.ndarray:
        """Of the logarithm of a band's power in the quiet blocks."""
        return np.sqrt(2 / (_COEFFICIENTS * _QUIET_SHARE * self.blocks * self.shares))


def block_spectra(
    planes: Sequence[np.ndarray], others: Sequence[np.ndarray] | None = None
) -> Spectra | None:
    """Of planes (Y, X), or of their differences from `others`. None if too few pixels are known."""
    blocks, stride = _blocks(planes)
    levels = blocks.mean(1)
    step = _grey_step(blocks)
    # Saturation calms the noise.
    low, high = (
        reduce(blocks, None, initial=np.nan) for reduce in (np.fmin.reduce, np.fmax.reduce)
    )
    is_saturated = (blocks == high).any(1) & (high - low > _FEWEST_GREY_LEVELS * step)
    if others is not None:
        partners = _blocks(others)[0]
        levels, blocks = (levels + partners.mean(1)) / 2, (blocks - partners) / math.sqrt(2)
    is_known = ~np.isnan(levels)
    if is_known.sum() < 2:
        return None
    blocks, levels, is_saturated = blocks[is_known], levels[is_known], is_saturated[is_known]
    blocks = blocks - blocks.mean(1, keepdims=True)
    power = (blocks @ _DCT) ** 2
    is_usable = ~is_saturated & ~_holds_a_bead(blocks)
    if is_usable.mean() > _FEWEST_USABLE:
        power, levels = power[is_usable], levels[is_usable]

    count = max(len(levels) * (min(stride, SIDE) / SIDE) ** 2, 1)
    ends = [0.0]
    for end in _BIN_ENDS:
        if min(end - ends[-1], 1 - end) * count >= _FEWEST_PER_BIN:
            ends.append(end)
    bins = np.split(np.argsort(levels), (np.array(ends[1:]) * len(levels)).astype(int))
    return Spectra(
        np.array([levels[chosen].mean() for chosen in bins]),
        np.diff([*ends, 1]),
        np.array([_of_the_quietest(power[chosen]) for chosen in bins]).reshape(-1, SIDE, SIDE),
        np.array([_of_most(power[chosen]) for chosen in bins]).reshape(-1, SIDE, SIDE),
        count,
        float(levels.var()) * SIDE**2,
        step**2 / 12,
    )


def _blocks(planes: Sequence[np.ndarray]) -> tuple[np.ndarray, int]:
    """(count, SIDE * SIDE), and their spacing. It is odd, so no Bayer or JPEG phase is favoured."""
    stride = max(
        math.ceil(math.sqrt(sum(it.size for it in planes) / _MOST_BLOCKS)) | 1, _LEAST_STRIDE
    )
    windows = [
        sliding_window_view(plane, (SIDE, SIDE))[::stride, ::stride].reshape(-1, SIDE**2)
        for plane in planes
        if min(plane.shape) >= SIDE
    ]
    return np.concatenate([np.empty((0, SIDE**2)), *windows]), stride


def _grey_step(blocks: np.ndarray) -> float:
    steps = np.diff(np.unique(blocks[:: len(blocks) // _STEP_SAMPLE + 1]))
    steps = steps[steps > 0]
    return float(steps.min()) if steps.size else 0.0


def _holds_a_bead(blocks: np.ndarray) -> np.ndarray:
    """A one-pixel bead has a white spectrum, as noise has. Amid zeros, such a pixel is a photon."""
    rest = np.sort(blocks, 1)[:, :-_BEAD_PIXELS].std(1)
    return (blocks.max(1) > _BEAD_HEIGHT * rest) & (rest > 1e-9 * blocks.max(1))


def _of_the_quietest(power: np.ndarray) -> np.ndarray:
    """Half of the coefficients choose the blocks for the other half, so choosing adds no bias."""
    mean = np.zeros(SIDE**2)
    is_even = ((_DOWN + _ACROSS) % 2 == 0).ravel()
    for half in is_even, ~is_even:
        loudness = power[:, half].sum(1)
        mean += power[loudness <= np.quantile(loudness, _QUIET_SHARE)].mean(0) * ~half
    return mean


def _of_most(power: np.ndarray) -> np.ndarray:
    loudness = power.sum(1)
    return power[loudness <= (_LOUDEST * np.median(loudness) or np.inf)].mean(0)
