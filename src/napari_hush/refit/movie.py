"""The refit of a long movie's frames, along the shapes that its whole stretch shows."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.data import Purpose
from napari_hush.nets import conserve, mean3x3
from napari_hush.refit.objects import Objects
from napari_hush.refit.patterns import Patterns
from napari_hush.refit.planes import Planes
from napari_hush.refit.spots import spots_in

_MOST_PIXELS = 2**27
"""Of the frames that patterns are learned from. They take two bytes each."""
_FINE_BLOCK, _COARSE_BLOCK = 32, 16
_BIN = 4
"""Coarse patterns are learned from bins of so many pixels a side, and so many frames. They show
slow changes that are a quarter as strong as fine patterns need."""
_FINE_TRUST, _COARSE_TRUST, _RAMP = 0.6, 0.5, 0.2
"""For measuring, a pattern is refitted from this trust on, and wholly after the ramp. Weaker ones
are mostly noise, and would cost 1.5 dB."""
_CLEARER = 2
"""A spot that changes must be this much clearer than in an image, since other frames inform it."""
_RESTLESS = 0.012
"""In noise variances. Spots are refitted in each frame from this much change that no object
explains. Refitting those that hold still would cost 1.5 dB."""
_SHARE_FOR_VIEWING = 0.4
"""The network and the patterns err in different ways, so a mix has less error than either."""
_STRAY, _UNEXPLAINED = 0.15, 0.03
"""In noise variances. For viewing, what the network adds outside all shapes is halved, unless it
is stronger than the first, or the raw frames have more than the second outside them too."""


class Changes:
    """Collects how runs of frames differ from the still picture, in normalised units."""

    def __init__(self, pixels: int) -> None:
        """`pixels` is the size of all the runs that will come."""
        self.runs: list[Tensor] = []
        self._every, self._seen = math.ceil(pixels / _MOST_PIXELS), 0

    def add(self, run: Tensor) -> None:
        if self._seen % self._every == 0:
            self.runs.append(run.nan_to_num().clamp_(-1e4, 1e4).half())
        self._seen += 1


@dataclass(frozen=True)
class Shapes:
    """All that a stretch changes along: its objects, and the patterns of what those leave."""

    still: Tensor
    lasting: Tensor
    """The light that the still picture's own spots lost when it was denoised."""
    objects: Objects
    deviation: Tensor
    fine: Patterns
    coarse: Patterns
    coarse_deviation: Tensor
    wanderers: Tensor
    """The still picture's spots that do not hold still, and are refitted in each frame."""
    is_complete: Tensor
    """From 0 to 1: whether these shapes explain how the raw frames change around each pixel."""

    @classmethod
    def of(cls, of_mean: Planes, variance: Tensor, changes: Changes) -> "Shapes":
        """From the frames' mean, whose result is the still picture, and a frame's variance."""
        still, dimmed = of_mean.result[0], of_mean.raw - of_mean.result
        lasting = spots_in(of_mean.result, dimmed, of_mean.deviation, may_move=False)[0]
        runs, objects = changes.runs, Objects.of(still, variance)
        mean = sum(run.float().sum(0) for run in runs) / sum(map(len, runs))
        # A variance that is measured a little too low would let noise pass for patterns.
        deviation = _noise_in(runs).clamp(0.6 * variance, 1.5 * variance).sqrt() + 1e-6
        binned = []
        for run in runs:
            change = run - mean
            change = change.sub_(objects.fit(change)).div_(deviation)
            run.copy_(change.clamp_(-1e4, 1e4))
            binned.append(F.avg_pool2d(change, _BIN, ceil_mode=True))
        coarse_deviation = _noise_in(binned).clamp_min(0.1 / _BIN**2).sqrt()
        slow = F.avg_pool1d(torch.cat(binned).flatten(1).T, _BIN, ceil_mode=True).T
        slow = slow.view(-1, *coarse_deviation.shape) * _BIN**0.5 / coarse_deviation
        fine, coarse = Patterns.of(runs, _FINE_BLOCK), Patterns.of([slow], _COARSE_BLOCK)
        some = [run.float() for run in runs[:: len(runs) // 4 + 1]]
        left = [run - fine.fit(run, lambda trust: trust) for run in some]
        is_restless = (_covariance(runs) / _RESTLESS - 1).clamp(0, 1)
        maps = (
            objects.spots().view_as(still) * is_restless,
            1 / (1 + (_around(_covariance(left)) / _UNEXPLAINED) ** 4),
        )
        return cls(still, lasting, objects, deviation, fine, coarse, coarse_deviation, *maps)

    def refitted(self, planes: Planes, purpose: Purpose, corner: tuple[int, int]) -> Tensor:
        """Of frames that cover a part of the still picture, from this `corner` on."""
        (top, left), (height, width) = corner, planes.raw.shape[1:]
        part = ..., slice(top, top + height), slice(left, left + width)
        margins = left, self.still.shape[1] - left - width, top, self.still.shape[0] - top - height
        change, residual, deviation = (
            F.pad(it, margins) if any(margins) else it
            for it in (
                planes.result - self.still[part],
                planes.raw - planes.result,
                planes.deviation,
            )
        )
        if purpose == "viewing":
            return planes.result + self._for_viewing(change, residual)[part]
        return planes.result + self._for_measuring(change, residual, deviation)[part]

    def _for_measuring(self, change: Tensor, residual: Tensor, deviation: Tensor) -> Tensor:
        """Objects come first and last, so that no cell keeps light from another shape."""
        left = residual - self.lasting
        left -= self.objects.fit(left)
        binned = F.avg_pool2d(left / self.deviation, _BIN, ceil_mode=True) / self.coarse_deviation
        found = self.coarse.fit(binned, lambda trust: _ramp(trust, _COARSE_TRUST))
        left -= _unbinned(found * self.coarse_deviation, left) * self.deviation
        found = self.fine.fit(left / self.deviation, lambda trust: _ramp(trust, _FINE_TRUST))
        left -= found * self.deviation
        left -= spots_in(
            change + self.wanderers, left, _CLEARER * deviation, may_move=True, octaves=2
        )
        left -= self.objects.fit(left)
        # Areas keep their sums. The background takes what that needs, so no cell gets another's.
        weights = deviation * (1.05 - self.objects.coverage.view_as(self.still))
        return conserve(residual - left, residual, weights, None, widely=True)

    def _for_viewing(self, change: Tensor, residual: Tensor) -> Tensor:
        change, residual = (
            (it - self.objects.fit(it)) / self.deviation for it in (change, residual)
        )
        stray = change - self.fine.fit(change, lambda trust: (trust > 0).float())
        stray *= self.is_complete / 2 / (1 + (mean3x3(stray.square()) / _STRAY) ** 2)
        missed = self.fine.fit(residual, lambda trust: _SHARE_FOR_VIEWING * trust)
        return missed.mul_((1 + self.is_complete) / 2).sub_(stray).mul_(self.deviation)


def _ramp(trust: Tensor, start: float) -> Tensor:
    return ((trust - start) / _RAMP).clamp(0, 1)


def _noise_in(runs: list[Tensor]) -> Tensor:
    """Each pixel's variance, from the steps between frames."""
    steps = torch.zeros_like(runs[0][:1], dtype=torch.float32)
    for run in runs:
        steps += run.float().diff(dim=0).square().sum(0)
    return mean3x3(mean3x3(steps / max(2 * sum(len(run) - 1 for run in runs), 1)))[0]


def _covariance(runs: list[Tensor]) -> Tensor:
    """Of each pixel with the one two rows below, with which it seldom shares noise."""
    total = sum((it[:, 2:].float() * it[:, :-2]).sum(0, keepdim=True) for it in runs)
    products = torch.as_tensor(total) / sum(map(len, runs))
    return mean3x3(mean3x3(F.pad(products, (0, 0, 1, 1))), 3)[0].clamp_min(0)


def _around(values: Tensor) -> Tensor:
    """What moves is sparse, so its whole neighbourhood is taken to be like it."""
    return mean3x3(mean3x3(values[None], 5), 9)[0]


def _unbinned(bins: Tensor, like: Tensor) -> Tensor:
    """Sharpened first, so that the smooth result has about these means again."""
    sharp = torch.lerp(mean3x3(bins), bins, 1.6)[:, None]
    pixels = F.interpolate(sharp, scale_factor=_BIN, mode="bilinear")
    return pixels[:, 0, : like.shape[1], : like.shape[2]]
