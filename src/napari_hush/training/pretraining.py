"""Pretraining's simulated batches, and its loss."""

from collections.abc import Iterator
from functools import reduce
from operator import itemgetter, methodcaller

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.data import WHOLE_LINE
from napari_hush.nets import (
    MAPS,
    REACH,
    WINDOW,
    GuidedNetwork,
    Network,
    mean3x3,
    normalised,
    summarise,
)
from napari_hush.simulate import Acquisitions, Rng, acquire, acquire_white
from napari_hush.training.batch import Batch
from napari_hush.training.masks import random_holes

# Each kind of hole, and the share of the patches that get it. Wide ones suit correlated noise.
_HOLES = (
    ((1, 1), 0.2),
    ((3, 3), 0.03),
    ((5, 5), 0.03),
    ((1, 3), 0.015),
    ((3, 1), 0.015),
    ((1, 7), 0.015),
    ((7, 1), 0.015),
    ((1, WHOLE_LINE), 0.008),
    ((WHOLE_LINE, 1), 0.008),
)
_HOLES_IN_WHITE_NOISE = ((1, 1), 0.12), ((5, 5), 0.01), ((1, WHOLE_LINE), 0.005)
_MEASUREMENT_ERROR = 0.12
"""The spread of the told variance's logarithm: about that of a measurement on a small image."""
_BEST = 0.002
"""In noise variances. Errors below this, 27 dB under the noise, count for less and less."""
_TURNS = methodcaller("transpose", -1, -2), methodcaller("flip", -1)


def simulated_batches(
    rng: Rng, batch_size: int, size: int, at_once: int, is_guided: bool = False
) -> Iterator[Batch]:
    """Endless batches. They are simulated `at_once` at a time, which keeps a GPU busy."""
    total = batch_size * at_once

    def share(fraction: float) -> int:
        return max(round(total * fraction), 1)

    while True:
        if is_guided:
            parts = [
                acquire_white(rng, share(0.4), 1, size),
                acquire_white(rng, share(0.1), WINDOW, size),
                acquire_white(rng, share(0.5), WINDOW, size, has_still=True),
            ]
        else:
            parts = [acquire(rng, share(0.65), 1, size), acquire(rng, share(0.35), WINDOW, size)]
        pool = reduce(Batch.joined, (_examples(rng, part, is_guided) for part in parts))
        # Simulating costs more than learning, so each example is seen in several orientations.
        for turn in _TURNS * 3:
            pool = pool.map(turn)
            for chosen in rng.subset(len(pool.image), 1)[:total].split(batch_size):
                yield pool.map(itemgetter(chosen))


def _examples(rng: Rng, acquired: Acquisitions, is_guided: bool) -> Batch:
    noisy, truth, deviation, is_exact, still, activity = acquired
    count, frames, size, _ = noisy.shape
    middle = noisy[:, frames // 2, None]

    # Real data is normalised as a whole, so one patch of it may be on quite another scale.
    typical = deviation.mean((1, 2, 3), keepdim=True)
    unit = (middle - mean3x3(middle)).std((1, 2, 3), keepdim=True) + 0.05 * typical
    unit = unit.minimum(2 * typical) if is_guided else unit
    unit = unit * torch.where(
        rng.chance(count, 0.12), rng.log_uniform(count, 0.01, 100), rng.log_uniform(count, 0.4, 3)
    )
    spread, mean = torch.std_mean(middle, (1, 2, 3), keepdim=True)
    offset = mean + (spread + 3 * unit) * rng.normal(count, 1, 1, 1)
    noisy, truth, deviation = (noisy - offset) / unit, (truth - offset) / unit, deviation / unit

    hidden = torch.zeros_like(middle, dtype=torch.bool)
    for hole, share in _HOLES_IN_WHITE_NOISE if is_guided else _HOLES:
        chosen = rng.subset(count, share)
        hidden[chosen] = random_holes(rng, torch.ones_like(hidden[chosen]), hole)[1]
    # Lone holes stand for dead, hot and missing pixels.
    hidden |= (rng.unit(count, 1, size, size) < 0.002) & rng.chance(count, 0.05)

    distance = torch.arange(WINDOW, device=rng.device) - REACH
    longest = 2 * REACH + 2 if still is None else 10 * REACH
    before, after = (rng.below(longest, count, 1) * (frames > 1) for _ in range(2))
    present = (distance >= -before) & (distance <= after)
    context = summarise(noisy.expand(-1, WINDOW, -1, -1).unbind(1), present)
    # To the network, a still picture of zeros is the same as none.
    still = torch.zeros_like(truth) if still is None else (still - offset) / unit
    activity = (
        truth.new_zeros(count, MAPS + 1, size, size)
        if activity is None
        else normalised(activity, unit)
    )
    return Batch(
        noisy[:, frames // 2, None],
        truth,
        torch.ones_like(is_exact),
        hidden,
        context._replace(still=still, activity=activity),
        deviation,
        _measured_line(rng, truth, deviation.square(), unit),
        is_exact,
    )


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


def pretraining_loss(network: Network, batch: Batch) -> Tensor:
    assert batch.deviation is not None and batch.noise_line is not None
    assert batch.is_exact is not None
    if isinstance(network, GuidedNetwork):
        slope, intercept, least = batch.noise_line.split(1, 1)
        network = network.told(lambda level: (slope * level + intercept).maximum(least))
    estimate = network(batch.image, batch.hidden, batch.context)
    error = estimate.image - batch.target
    noise = batch.deviation.square().mean((1, 2, 3))
    # The logarithm makes a decibel worth the same in every patch, bright or dim.
    reconstruction = (error.square().mean((1, 2, 3)) / noise + _BEST).log().mean()
    # Dark parts of a patch are looked at too, though they hardly count in its squared error.
    floor = 0.05 * noise.view(-1, 1, 1, 1)
    relative = (
        ((error.square() / (batch.deviation.square() + floor)).mean((1, 2, 3)) + _BEST).log().mean()
    )

    asymmetric = asymmetric_error(estimate.log_deviation, batch.deviation, 0.02 * floor).mean()
    # The pinball loss makes the interval the 90th percentile of the error.
    beyond = (error.detach().square() + 1e-4 * floor).log() / 2 - estimate.log_interval
    pinball = (torch.maximum(0.9 * beyond, -0.1 * beyond) * batch.is_exact).mean()
    # Striding can leave a faint checkerboard, which shows in spectra long before it costs PSNR.
    phases = F.pixel_unshuffle(error / (batch.deviation.square() + floor).sqrt(), 2).mean((2, 3))
    checkerboard = (phases.var(1) + 1e-8).sqrt().mean()
    objective = 0.75 * reconstruction + 0.25 * relative + 0.5 * asymmetric + 0.3 * pinball
    return objective + checkerboard


def asymmetric_error(log_estimate: Tensor, deviation: Tensor, floor: Tensor | float) -> Tensor:
    """Squared error of the log deviation, in which too low a noise costs more than too high."""
    miss = log_estimate - (deviation.square() + floor).log() / 2
    return torch.where(miss < 0, 0.7, 0.3) * miss.square()
