"""Pretraining's loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets import Correlation, Estimate, MovieNetwork, Network
from napari_hush.training.batch import Batch
from napari_hush.training.examples import FRAMES_OF_A_MOVIE, variance_of

_BEST = 0.002
"""In noise variances. Errors below this, 27 dB under the noise, count for less and less."""
_BEST_IN_A_MOVIE = 0.0007
_CELL = 8
"""In pixels: the side of a region whose mean a user might follow through time."""
_CLEAR_EVENT = 1.5
"""In deviations of a cell's noise. Fainter changes cannot be kept without keeping noise too."""
_EVENT_WEIGHT = 0.7
"""Keeping a tenth more of the events is then worth 0.2 dB."""


def pretraining_loss(network: Network, batch: Batch) -> Tensor:
    assert batch.noise_line is not None
    if isinstance(network, MovieNetwork):
        return _movie_loss(network, batch)
    correlation = None
    if batch.autocorrelation is not None and batch.stripes is not None:
        correlation = Correlation(batch.autocorrelation, batch.stripes)
    network = network.told(variance_of(batch.noise_line), correlation)
    estimate = network(batch.image, batch.hidden, batch.context)
    assert batch.deviation is not None
    floor = 0.001 * batch.deviation.square().mean((1, 2, 3), keepdim=True)
    asymmetric = asymmetric_error(estimate.log_deviation, batch.deviation, floor).mean()
    return _estimation_loss(estimate, batch, _BEST, 1) + 0.5 * asymmetric


def _movie_loss(network: MovieNetwork, batch: Batch) -> Tensor:
    """Each movie is described once, and each of its frames is then seen in another orientation."""
    context, line, first = batch.context, batch.noise_line, slice(None, None, FRAMES_OF_A_MOVIE)
    assert context and context.still is not None and context.activity is not None
    assert line is not None
    describer = network.told(variance_of(line[first]))
    described = describer.describe(context.still[first], context.activity[first])
    context = context._replace(
        activity=None, footprints=described.repeat_interleave(FRAMES_OF_A_MOVIE, 0)
    )
    batch = batch._replace(context=context).map(_in_all_orientations)
    estimate = network.told(variance_of(line))(batch.image, batch.hidden, batch.context)
    # Traces are means over cells, whose errors hardly count among those of single pixels.
    assert batch.deviation is not None and batch.events is not None
    noise = batch.deviation.square().mean((1, 2, 3), keepdim=True).sqrt() / _CELL
    error, events = (
        F.avg_pool2d(it, _CELL, _CELL // 2) / noise
        for it in (estimate.image - batch.target, batch.events)
    )
    return (
        _estimation_loss(estimate, batch, _BEST_IN_A_MOVIE, FRAMES_OF_A_MOVIE)
        + 0.4 * _decibels(error.square(), 0.01, FRAMES_OF_A_MOVIE)
        + _EVENT_WEIGHT * (_share_lost(error, events).square() + 4e-4).sqrt().mean()
    )


def _share_lost(error: Tensor, events: Tensor) -> Tensor:
    """Of each movie's clear events. The least squared error smears them into the next frames."""
    error, events = (it.reshape(len(it) // FRAMES_OF_A_MOVIE, -1) for it in (error, events))
    clear = events * torch.sigmoid(4 * (events.abs() - _CLEAR_EVENT))
    # The constant keeps a movie with hardly any events from being judged by chance.
    return -(error * clear).sum(1) / ((events * clear).sum(1) + 100)


def _in_all_orientations(frames: Tensor) -> Tensor:
    turned = []
    for index, frame in enumerate(frames.unflatten(0, (-1, FRAMES_OF_A_MOVIE)).unbind(1)):
        turned.append((frame.flip(3) if index % 2 else frame).rot90(index // 2, (2, 3)))
    return torch.stack(turned, 1).flatten(0, 1)


def _estimation_loss(estimate: Estimate, batch: Batch, best: float, together: int) -> Tensor:
    assert batch.deviation is not None and batch.is_exact is not None
    error, variance = estimate.image - batch.target, batch.deviation.square()
    noise = variance.mean((1, 2, 3), keepdim=True)
    reconstruction = _decibels(error.square() / noise, best, together)
    # Dark parts of a patch are looked at too, though they hardly count in its squared error.
    local_error = error / (variance + 0.05 * noise).sqrt()
    relative = _decibels(local_error.square(), best, together)
    # The pinball loss makes the interval the 90th percentile of the error.
    beyond = (error.detach().square() + 5e-6 * noise).log() / 2 - estimate.log_interval
    pinball = (torch.maximum(0.9 * beyond, -0.1 * beyond) * batch.is_exact).mean()
    # Striding can leave a faint checkerboard, which shows in spectra long before it costs PSNR.
    phases = F.pixel_unshuffle(local_error, 2).mean((2, 3))
    checkerboard = (phases.var(1) + 1e-8).sqrt().mean()
    return 0.75 * reconstruction + 0.25 * relative + 0.3 * pinball + checkerboard


def _decibels(squared_error: Tensor, best: float, together: int) -> Tensor:
    """The logarithm makes a decibel worth the same in every patch, bright or dim.

    The frames of a movie are scored `together`, or those with an event would count for less.
    """
    return (squared_error.mean((1, 2, 3)).view(-1, together).mean(1) + best).log().mean()


def asymmetric_error(log_estimate: Tensor, deviation: Tensor, floor: Tensor | float) -> Tensor:
    """Squared error of the log deviation, in which too low a noise costs more than too high."""
    miss = log_estimate - (deviation.square() + floor).log() / 2
    return torch.where(miss < 0, 0.7, 0.3) * miss.square()
