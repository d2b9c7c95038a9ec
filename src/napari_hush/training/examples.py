"""Pretraining's simulated batches."""

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import itemgetter, methodcaller

import torch
from torch import Tensor

from napari_hush.data import LAGS, WHOLE_LINE, Hole
from napari_hush.nets import (
    ACTIVITY,
    FAR,
    REACH,
    WINDOW,
    GuidedNetwork,
    MovieNetwork,
    Variance,
    binned,
    mean3x3,
    normalised,
    pretrained,
    summarise,
    without_middle,
)
from napari_hush.simulate import Acquisitions, Rng, acquire, gaussian, record_movies
from napari_hush.training.batch import Batch
from napari_hush.training.masks import random_holes

# Each kind of hole, and the share of the patches that get it. Wide ones suit correlated noise.
_HOLES = (
    ((1, 1), 0.06),
    ((3, 3), 0.015),
    ((5, 5), 0.015),
    ((1, 3), 0.01),
    ((1, 7), 0.01),
    ((1, WHOLE_LINE), 0.008),
)
_HOLES_IN_WHITE_NOISE = ((1, 1), 0.12), ((5, 5), 0.01), ((1, WHOLE_LINE), 0.005)
_MEASUREMENT_ERROR = 0.12
"""The spread of the told variance's logarithm: about that of a measurement on a small image."""
_WHITE_SHARE = 0.2
"""Of the conditioned network's examples. They keep its weights in line with the guided ones."""
FRAMES_OF_A_MOVIE = 8
"""In a batch of the movie network: one for each way to turn and mirror it."""
_DRAWS_FROM_A_MOVIE = 24
# The lengths of recordings, and their shares. The guided network gets the shorter ones.
_LONG = {96: 0.15, 288: 0.4, 960: 0.45}
_SHORT = {32: 0.3, 64: 0.3, 192: 0.3, 768: 0.1}


def simulated_batches(
    rng: Rng, name: str, batch_size: int, size: int, at_once: int
) -> Iterator[Batch]:
    """Endless batches for the network of this name. They are simulated `at_once` at a time."""
    total = batch_size * at_once

    def share(fraction: float) -> int:
        return max(round(total * fraction), 1)

    while name == MovieNetwork.name:
        count = share(1 / FRAMES_OF_A_MOVIE / _DRAWS_FROM_A_MOVIE)
        movies = _Movies(rng, count, size, _LONG, moving=0.4)
        for _ in range(at_once):
            chosen = rng.below(len(movies), max(batch_size // FRAMES_OF_A_MOVIE, 1))
            yield movies.frames(rng, chosen.repeat_interleave(FRAMES_OF_A_MOVIE))

    while True:
        if name == GuidedNetwork.name:
            movies = _Movies(rng, share(0.25 / FRAMES_OF_A_MOVIE), size, _SHORT, moving=0.65)
            frames = movies.frames(rng, rng.below(len(movies), share(0.25)))
            assert frames.context is not None and frames.context.activity is not None
            context = frames.context._replace(
                activity=frames.context.activity[:, :ACTIVITY], far=None
            )
            kinds = (share(0.55), 1), (share(0.2), WINDOW)
            parts = [_examples(rng, acquire(rng, *kind, size, white_share=1)) for kind in kinds]
            parts = [it._replace(autocorrelation=None, stripes=None) for it in parts]
            parts.append(frames._replace(context=context, events=None))
        else:
            kinds = (share(0.82), 1), (share(0.18), WINDOW)
            parts = [_examples(rng, acquire(rng, *kind, size, _WHITE_SHARE)) for kind in kinds]
        pool = reduce(Batch.joined, parts)
        # Simulating costs more than learning, so each example is seen in several orientations.
        for turn in (_transposed, _mirrored) * 3:
            pool = turn(pool)
            for chosen in rng.subset(len(pool.image), 1)[:total].split(batch_size):
                yield pool.map(itemgetter(chosen))


def _transposed(batch: Batch) -> Batch:
    stripes = None if batch.stripes is None else batch.stripes.flip(1)
    return batch.map(methodcaller("transpose", -1, -2))._replace(stripes=stripes)


def _mirrored(batch: Batch) -> Batch:
    return batch.map(methodcaller("flip", -1))


def variance_of(line: Tensor) -> Variance:
    """From `Batch.noise_line`."""
    slope, intercept, least = line.split(1, 1)
    return lambda level: (slope * level + intercept).maximum(least)


def _examples(rng: Rng, acquired: Acquisitions) -> Batch:
    noisy, truth, deviation, is_exact, stripes, offsets = acquired
    count, frames, size, _ = noisy.shape
    noise = (noisy - offsets)[:, frames // 2, None] - truth
    offset, unit = _normalisation(rng, noisy[:, frames // 2, None], deviation)
    noisy, truth, deviation = (noisy - offset) / unit, (truth - offset) / unit, deviation / unit
    present = _present(rng, count, REACH, 2 * REACH + 2 if frames > 1 else 1)
    context = summarise(noisy.expand(-1, WINDOW, -1, -1).unbind(1), present)
    # To the network, a still picture of zeros is the same as none.
    context = context.with_movie(truth.new_zeros(count, 1 + ACTIVITY, size, size))
    return Batch(
        noisy[:, frames // 2, None],
        truth,
        torch.ones_like(is_exact),
        _holes(rng, truth, _HOLES),
        context,
        deviation,
        _measured_line(rng, truth, deviation.square(), unit),
        _measured_autocorrelation(rng, noise / deviation),
        stripes / unit**2 * (3 * _MEASUREMENT_ERROR * rng.normal(count, 1, 1, 1)).exp(),
        is_exact,
    )


class _Movies:
    """Normalised recordings, each with its still picture and its statistics."""

    def __init__(
        self, rng: Rng, count: int, size: int, lengths: Mapping[int, float], moving: float
    ) -> None:
        parts = []
        for frames, share in lengths.items():
            *pixels, summary = record_movies(
                rng, max(round(count * share), 1), frames, size, moving
            )
            gain = summary.mean.new_full((len(summary.mean), 1, 1, 1), frames**0.5)
            parts.append((*pixels, summary.mean, summary.statistics, gain))
        noisy, truth, deviation, mean, statistics, gain = map(torch.cat, zip(*parts, strict=True))
        offset, unit = _normalisation(rng, noisy[:, :1], deviation[:, :1])
        self._noisy, self._truth, mean = (it.sub_(offset).div_(unit) for it in (noisy, truth, mean))
        self._deviation, self._binned = deviation.div_(unit), binned(noisy)
        self._line = _measured_line(rng, truth[:, :1], deviation[:, :1].square(), unit)
        variance = variance_of(self._line)
        guided = pretrained(rng.device, GuidedNetwork.name).told(lambda it: variance(it / gain))
        with torch.no_grad():
            self._still = guided(mean * gain).image / gain
        self._statistics = normalised(statistics, unit)

    def __len__(self) -> int:
        return len(self._noisy)

    def frames(self, rng: Rng, movies: Tensor) -> Batch:
        """A random frame of each of these movies. Its `activity` holds all the statistics."""
        count, movie = len(movies), movies[:, None]
        frame = FAR + rng.below(self._noisy.shape[1] - 2 * FAR, count, 1)
        window = frame + torch.arange(-FAR, FAR + 1, device=rng.device)
        present, near = _present(rng, count, FAR, 20 * FAR), slice(FAR - REACH, FAR + REACH + 1)
        context = summarise(self._noisy[movie, window[:, near]].unbind(1), present[:, near])
        far = torch.where(present[..., None, None], self._binned[movie, window], torch.nan)
        # The bins of a shaking movie are interpolated onto each frame's own.
        for axis in 2, 3:
            blur = rng.uniform(count, 0, 0.2) * rng.chance(count, 0.08)
            far = torch.lerp(far, (far.roll(1, axis) + far.roll(-1, axis)) / 2, 2 * blur)
        truth, everywhere = self._truth[movie, frame], rng.chance(count, 1)
        return Batch(
            self._noisy[movie, frame],
            truth,
            everywhere,
            _holes(rng, truth, _HOLES_IN_WHITE_NOISE),
            context._replace(
                still=self._still[movies],
                activity=self._statistics[movies],
                far=without_middle(far),
            ),
            self._deviation[movie, frame],
            self._line[movies],
            is_exact=everywhere,
            events=truth - sum(self._truth[movie, frame + step] for step in (-2, -1, 1, 2)) / 4,
        )


def _normalisation(rng: Rng, noisy: Tensor, deviation: Tensor) -> tuple[Tensor, Tensor]:
    """Offset and unit. Real data is normalised as a whole, so a patch may be on another scale."""
    count, typical = len(noisy), deviation.mean((1, 2, 3), keepdim=True)
    unit = (noisy - mean3x3(noisy)).std((1, 2, 3), keepdim=True) + 0.05 * typical
    unit = unit.minimum(2 * typical)
    unit = unit * torch.where(
        rng.chance(count, 0.12), rng.log_uniform(count, 0.01, 100), rng.log_uniform(count, 0.4, 3)
    )
    spread, mean = torch.std_mean(noisy, (1, 2, 3), keepdim=True)
    return mean + (spread + 3 * unit) * rng.normal(count, 1, 1, 1), unit


def _holes(rng: Rng, like: Tensor, kinds: tuple[tuple[Hole, float], ...]) -> Tensor:
    count, everywhere = len(like), torch.ones_like(like, dtype=torch.bool)
    # Lone holes stand for dead, hot and missing pixels.
    hidden = (rng.unit(*like.shape) < 0.002) & rng.chance(count, 0.05)
    for hole, share in kinds:
        hidden |= random_holes(rng, everywhere, hole)[1] & rng.chance(count, share)
    return hidden


def _present(rng: Rng, count: int, reach: int, longest: int) -> Tensor:
    """Which planes around exist, in stacks that go on for fewer than `longest` on each side."""
    distance = torch.arange(-reach, reach + 1, device=rng.device)
    before, after = (rng.below(longest, count, 1) for _ in range(2))
    return (distance >= -before) & (distance <= after)


def _measured_line(rng: Rng, truth: Tensor, variance: Tensor, unit: Tensor) -> Tensor:
    """Variance against level, as a measurement would give it. One photon is 1 / `unit`."""
    weight = 1 / (variance + 0.1 * variance.mean((2, 3), keepdim=True))

    def mean(values: Tensor) -> Tensor:
        return (weight * values).mean((2, 3), keepdim=True) / weight.mean((2, 3), keepdim=True)

    centred = truth - mean(truth)
    slope = mean(centred * variance) / (mean(centred.square()) + 1e-12)
    intercept = mean(variance) - slope * mean(truth)
    least = (0.7 * mean3x3(variance).amin((2, 3), keepdim=True)).maximum(0.02 / unit**2)
    error = (_MEASUREMENT_ERROR * rng.normal(len(truth), 1, 1, 1)).exp()
    return torch.cat([slope, intercept, least], 1) * error


def _measured_autocorrelation(rng: Rng, noise: Tensor) -> Tensor:
    """As a measurement would give it: alike in all four quadrants, and a little off."""
    count, power = len(noise), torch.fft.rfft2(noise).abs().square()
    # Slow noise is the hardest to tell from the specimen, so its power is the least certain.
    slow = gaussian(noise.shape[-1], rng.uniform(count, 1, 4))
    power = power * (2 * _MEASUREMENT_ERROR * rng.normal(count, 1, 1, 1) * slow).exp()
    table = torch.fft.irfft2(power).roll((LAGS, LAGS), (2, 3))[..., : 2 * LAGS + 1, : 2 * LAGS + 1]
    return (table + table.flip(3)) / (2 * table[..., LAGS, LAGS, None, None] + 1e-20)
