"""Power spectra of small blocks, by brightness. The quietest blocks hold the least specimen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

Origin = Literal["spectrum", "slices", "frames", "repeats"]
"""What a spectrum is of: single planes, or the differences between neighbours of some kind."""

SIDE = 8
"""Of a block: small enough to fit between cells, and large enough to show a spectrum."""
_MOST_BLOCKS = 12_000
"""They overlap, so more would add time and hardly any evidence."""
_LEAST_STRIDE = 3
"""Between blocks. Closer ones share nearly all of their pixels."""
_BIN_EDGES = np.array([0, 0.12, 0.32, 0.53, 0.72, 0.86, 0.95, 0.99, 1])
"""Quantiles of brightness. Bright pixels are few, but they show the gain."""
SHARES = np.diff(_BIN_EDGES)
_FEWEST_PER_BIN = 14
"""Blocks' worth of pixels. A smaller bin is widened to this, and then overlaps the next."""
_TIERS = np.array([0.1, 0.35, 0.9, 1])
"""Each spectrum is the mean of this share of a bin's blocks, the quietest first."""
QUIET, MOST = 1, 2
_FEWEST_GREY_LEVELS = 16
"""With fewer, the highest value is just a count of photons, and not saturation."""
_FEWEST_USABLE = 0.1
"""If no more of the blocks are free of saturation, all are used."""
_STEP_SAMPLE = 300
"""Blocks. They have enough values to show the step between grey levels."""
_ENOUGH_BLOCKS = 576
"""Those of the largest simulated image. More count as this many."""

# The bands, in cycles a pixel. Stripes lie on the spectrum's axes, so no band includes those.
_DOWN, _ACROSS = np.indices((SIDE, SIDE))
_FREQUENCY = np.hypot(_DOWN, _ACROSS) / (2 * SIDE)
_OFF_AXES = (_DOWN > 0) & (_ACROSS > 0)
LOW = _OFF_AXES & (_FREQUENCY < 0.22)
MIDDLE = _OFF_AXES & ~LOW & (_FREQUENCY < 0.37)
FINEST = _DOWN + _ACROSS >= 12
"""Beyond 0.53 cycles a pixel, where well-sampled optics pass nothing."""
HIGH = _OFF_AXES & ~(LOW | MIDDLE | FINEST)
_BANDS = np.array([it / it.sum() for it in (LOW, MIDDLE, HIGH, FINEST)])
_GROUPS = np.array([np.arange(SIDE) // 2 + (np.arange(SIDE) > 0) == it for it in range(5)])
_GROUPS = _GROUPS / _GROUPS.sum(1, keepdims=True)

COSINES = dct(np.eye(SIDE), axis=0, norm="ortho")
_DCT = np.kron(COSINES, COSINES).T.astype(np.float32)
_CURVATURE = np.kron(*[np.diff(np.eye(SIDE, dtype=np.float32), 2)] * 2)
"""Gives a block's second differences along both axes at once."""


@dataclass(frozen=True)
class Spectra:
    """One entry for each bin of brightness, from dark to bright. White noise has its variance."""

    origin: Origin
    levels: np.ndarray
    power: np.ndarray
    """(bins, tiers, SIDE, SIDE), never zero. The first coefficient repeats its neighbours."""
    of_planes: np.ndarray
    """The same of the planes themselves, where `power` is that of their differences."""
    moments: np.ndarray
    """(bins, 6): skewness, kurtosis and sparsity within the quieter blocks, and within all."""
    blocks: float
    """How many blocks the pixels would fill without overlap."""
    rounding: float
    """The variance that rounding to the data's grey levels adds."""
    members: tuple[np.ndarray, ...]
    """For each bin, the indices of its blocks."""

    def band(self, which: np.ndarray, tier: int = QUIET) -> np.ndarray:
        return self.power[:, tier, which].mean(1)

    @property
    def scale(self) -> np.ndarray:
        """Each bin's fine power. The noise is estimated as a multiple of it."""
        return np.exp(np.log(self.power[:, MOST, MIDDLE | HIGH | FINEST]).mean(1))

    @property
    def relative_quiet(self) -> np.ndarray:
        """The log power of the quiet blocks, relative to the `scale`."""
        return np.log(self.power[:, QUIET] / self.scale[:, None, None])

    @property
    def transposed(self) -> "Spectra":
        return replace(
            self, power=self.power.swapaxes(2, 3), of_planes=self.of_planes.swapaxes(2, 3)
        )

    def of_same_blocks(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        """The mean power (bins, SIDE, SIDE) of other planes, in the blocks that make each bin."""
        power = np.square(_blocks(planes) @ _DCT).reshape(-1, SIDE, SIDE)
        return np.array([power[it].mean(0) for it in self.members], float)

    def _misfit(self, values: np.ndarray) -> np.ndarray:
        """How far each bin lies off a straight line against brightness, as a share of its value."""
        light = (self.levels - self.levels[0]) / (np.ptp(self.levels) + 1e-300)
        design = np.stack([light, np.ones_like(light)], 1) / values[:, None]
        return 5 * (1 - design @ np.linalg.lstsq(design, np.ones_like(light), rcond=None)[0])

    def features(self) -> np.ndarray:
        """(bins, count), for `BoundsNetwork`. None changes with the image's gain."""
        scale, light = self.scale, self.levels - self.levels[0]
        relative = np.log(self.power / scale[:, None, None, None])
        bands = np.einsum("btyx,nyx->btn", relative, _BANDS)
        removed = np.einsum("btyx,nyx->btn", np.log(self.of_planes / self.power), _BANDS)
        # Noise grows with the light, and grain in a specimen with its square.
        middle = self.band(MIDDLE)
        growths = [it - it[0] for it in (light, middle, np.sqrt(middle), self.band(FINEST))]
        single = [np.log(scale / scale[0]) / 2, np.arcsinh(light / np.sqrt(scale))]
        single += [np.arcsinh(light / np.sqrt(scale[0])), np.log(self.rounding / scale + 1e-5) / 2]
        # Grain that is large beside the level itself, in the dark too, is seldom specimen.
        single += [
            np.arcsinh(self.levels / np.sqrt(middle)),
            3 * light / (light + np.abs(self.levels[0]) + np.sqrt(scale)),
        ]
        single += [2 * np.tanh(it / (np.abs(it[-3:]).mean() + 1e-300)) for it in growths]
        single += [self._misfit(it) for it in (middle, np.sqrt(middle), self.band(FINEST))]
        # The grey levels for each photon, if the finest band is shot noise.
        finest, step = self.band(FINEST), math.sqrt(12 * self.rounding)
        gains = finest / (np.abs(self.levels) + np.sqrt(scale)), finest / (light + np.sqrt(scale))
        single += [np.log(step / it + 1e-4) for it in gains]
        # A grating makes a peak, whereas noise only ever falls or rises gently.
        off_axes = relative[:, MOST, 1:, 1:]
        single += [off_axes.max((1, 2)), np.abs(np.diff(np.diff(off_axes), axis=1)).mean((1, 2))]
        shape = np.diff(bands[:, QUIET])
        # All bins together show precisely where the spectrum levels off.
        pooled = np.average(relative[:, QUIET:-1].mean(1), 0, SHARES)
        slopes = np.diff(
            [pooled[_OFF_AXES & (it == _DOWN + _ACROSS)].mean() for it in range(2, 15)]
        )
        slopes = np.convolve(slopes, [1, 2, 1], "valid")
        origins = [self.origin == it for it in ("slices", "frames", "repeats")]
        overall = [
            *origins,
            *slopes[::3],
            *(slopes[2:] - slopes[:-2]),
            math.log(min(self.blocks, _ENOUGH_BLOCKS) / 100),
        ]
        parts = [
            _GROUPS @ relative[:, QUIET] @ _GROUPS.T,
            bands[:, QUIET],
            2 * np.diff(bands, axis=1),
            3 * np.diff(bands[:, MOST]),
            3 * (shape - SHARES @ shape),
            removed[:, [QUIET, MOST]],
            2 * self.moments,
            np.transpose(single),
            np.tile(overall, (len(scale), 1)),
        ]
        return np.arcsinh(np.hstack([it.reshape(len(scale), -1) for it in parts]))


def block_spectra(
    planes: Sequence[np.ndarray], others: Sequence[np.ndarray] = (), origin: Origin = "spectrum"
) -> Spectra | None:
    """Of planes (Y, X), or of their differences from `others`. None if too few pixels are known."""
    blocks = _blocks(planes)
    partners = _blocks(others) if len(others) else blocks
    levels = (blocks.mean(1, dtype=float) + partners.mean(1, dtype=float)) / 2
    used = np.flatnonzero(~np.isnan(levels))
    if len(used) < 2:
        return None
    step, highest = _grey_step(blocks), np.nanmax(blocks)
    if highest - np.nanmin(blocks) > _FEWEST_GREY_LEVELS * step:
        # Saturation calms the noise.
        free = used[~(blocks == highest).any(1)[used]]
        used = free if len(free) > _FEWEST_USABLE * len(used) + 1 else used
    count = max(sum(it.size for it in planes) / SIDE**2 * len(used) / len(blocks), 1)
    count = min(count, len(used))
    members = _binned(used[np.argsort(levels[used])], _FEWEST_PER_BIN / count)

    # In this unit, fourth powers neither overflow nor vanish in single precision.
    unit = float(np.nanmax(np.abs(blocks - blocks[:, :1]), initial=0)) or 1.0
    of_planes, moments = power, _ = _statistics(blocks / unit, members)
    if len(others):
        power, moments = _statistics((blocks - partners) / (math.sqrt(2) * unit), members)
    power, of_planes, rounding = power * unit**2, of_planes * unit**2, step**2 / 12
    tiny = 0.05 * rounding + 1e-9 * of_planes[:, -1].mean() + 1e-60
    means = np.array([levels[it].mean() for it in members])
    return Spectra(origin, means, power + tiny, of_planes + tiny, moments, count, rounding, members)


def _blocks(planes: Sequence[np.ndarray]) -> np.ndarray:
    """(count, SIDE * SIDE). A mirrored or turned plane gives the same blocks."""
    # An odd stride favours no phase of a colour mosaic or of JPEG.
    stride = math.ceil(math.sqrt(sum(it.size for it in planes) / _MOST_BLOCKS)) | 1

    def starts(length: int) -> np.ndarray:
        half = np.arange(0, (length - SIDE) // 2 + 1, max(stride, _LEAST_STRIDE))
        return np.union1d(half, length - SIDE - half)

    windows = [
        sliding_window_view(it, (SIDE, SIDE))[np.ix_(*map(starts, it.shape))].reshape(-1, SIDE**2)
        for it in planes
        if min(it.shape) >= SIDE
    ]
    return np.concatenate([np.empty((0, SIDE**2), np.float32), *windows], dtype=np.float32)


def _binned(by_brightness: np.ndarray, least_share: float) -> tuple[np.ndarray, ...]:
    widths = np.clip(least_share, SHARES, 1)
    starts = np.clip(_BIN_EDGES[:-1] + (SHARES - widths) / 2, 0, 1 - widths)
    limits = np.round(np.array([starts, starts + widths]).T * len(by_brightness)).astype(int)
    return tuple(by_brightness[start:stop] for start, stop in limits)


def _grey_step(blocks: np.ndarray) -> float:
    steps = np.diff(np.unique(blocks[:: len(blocks) // _STEP_SAMPLE + 1]))
    steps = steps[steps > 0]
    return float(steps.min()) if steps.size else 0.0


def _statistics(blocks: np.ndarray, members: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """`Spectra.power` and `Spectra.moments`."""
    blocks = blocks - blocks[:, :1]
    blocks -= blocks.mean(1, keepdims=True)
    power, squares = np.square(blocks @ _DCT), np.square(blocks)
    variance = squares.mean(1) + 1e-18
    skewness = np.einsum("np,np->n", squares, blocks) / SIDE**2 / variance**1.5
    kurtosis = np.log1p(np.einsum("np,np->n", squares, squares) / SIDE**2 / variance**2) - np.log(4)
    # The finest detail of noise is everywhere, whereas that of a specimen lies on its edges.
    finest = np.square(blocks @ _CURVATURE)
    finest /= finest.mean(1, keepdims=True) + 1e-30
    sparsity = np.log(finest + 1e-3).mean(1) + 1.15
    # Half of the coefficients rank the blocks for the other half, so ranking adds no bias.
    is_even = ((_DOWN + _ACROSS) % 2 == 0).ravel()
    loudness = power @ np.array([is_even, ~is_even], np.float32).T
    spectra, moments = [], []
    for chosen in members:
        ranks = loudness[chosen].argsort(0).argsort(0).T
        counts = np.ceil(_TIERS * len(chosen))[:, None, None]
        by_even, by_odd = (((ranks < counts) / counts).astype(np.float32) @ power[chosen]).swapaxes(
            0, 1
        )
        spectra.append(np.where(is_even, by_odd, by_even).reshape(-1, SIDE, SIDE))
        quieter = chosen[variance[chosen] <= np.median(variance[chosen])]
        moments.append(
            [it[at].mean() for at in (quieter, chosen) for it in (skewness, kurtosis, sparsity)]
        )
    table = np.array(spectra, float)
    table[..., 0, 0] = (table[..., 0, 1] + table[..., 1, 0]) / 2
    return table, np.array(moments)
