"""Where each frame of a movie lies, in whole pixels, and where its scene is cut."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from napari_hush.data import TINY
from napari_hush.nets import mean3x3

_TAPERED = 0.125
"""The share of the frame that fades out at each edge, so that the edge is no landmark."""
_SHADING, _SENSOR = 8.0, 0.7
"""In pixels. Broader shading and a sensor's finer pattern stay put when the specimen moves."""
_INERTIA = 4.0
"""A shift by d must gain this times log(1 + d**2) in log-likelihood, which noise seldom does."""
_MEMORY = 0.7
"""The weight of earlier runs in the template. It follows a specimen that drifts out of view."""
_ROUNDS = 3
"""The mean of the first, shaking frames is sharp after this many rounds of aligning."""
_FEW_STRAYS = 0.35
"""Of the frames. A movie of one photon a pixel that holds still has a quarter."""
_THUMBNAIL_BIN = 4

SHORTEST_SCENE = 8
"""In frames. Anything briefer is an artefact within its scene."""
_BRIEFLY, _LASTINGLY = 4, 32
"""Frames on each side of a cut that are compared, to show that it is abrupt and that it lasts."""
_ANOTHER_SCENE = 0.3
"""Of both scenes' power. Unrelated pictures differ by 1, and one at half the light by 0.2."""
_ABRUPT = 8
"""In robust deviations of the movie's change from one moment to the next, which includes noise."""
_LASTING = 0.1
"""Of an abrupt change's power. A flash of a few frames leaves a sixtieth in the longer means."""


class Track(NamedTuple):
    shifts: np.ndarray
    """(count, 2): where each frame has what the first ones have at the origin."""
    cuts: list[int]
    """The frames at which another scene begins."""


def track(runs: Iterable[Tensor]) -> Track:
    """Of consecutive runs of frames (count, Y, X). Each is aligned on the mean of those before."""
    shifts, thumbnails, template = [], [], None
    position = np.zeros(2, int)
    for run in runs:
        frames = (run - run.nanmean((1, 2), keepdim=True)).nan_to_num_(0, 0, 0)
        if frames.device.type == "mps":
            frames = frames.cpu()  # Apple's GPU has complex numbers only from macOS 14 on.
        spectra, shape = _spectra(frames), frames.shape[1:]
        found = template.shifts_of(spectra) if template else _first_shifts(spectra, shape)
        latest = _Template.of(spectra * _phases(found, shape, frames.device), shape)
        recent = np.median(found[-SHORTEST_SCENE:], 0).round().astype(int)
        template = (template.blended(latest) if template else latest).moved(recent)
        shifts.append(position + found)
        position = position + recent
        rolled = [it.roll(tuple(-by), (0, 1)) for it, by in zip(frames, shifts[-1], strict=True)]
        thumbnails.append(F.avg_pool2d(torch.stack(rolled), _THUMBNAIL_BIN, ceil_mode=True).cpu())
    return Track(_calmed(np.concatenate(shifts)), _cuts(torch.cat(thumbnails).flatten(1)))


def _calmed(shifts: np.ndarray) -> np.ndarray:
    """A few frames that stray by one pixel may do so by noise. Steadying follows real ones."""
    usual = ndimage.median_filter(shifts, (2 * SHORTEST_SCENE + 1, 1), mode="mirror")
    away = np.abs(shifts - usual).max(1, keepdims=True)
    return np.where(away == 1, usual, shifts) if np.mean(away > 0) < _FEW_STRAYS else shifts


class _Template(NamedTuple):
    """The specimen's spectrum, and how single frames scatter around it."""

    mean: Tensor
    scatter: Tensor
    """The power of noise and activity at each frequency."""
    frames: float
    """The number of frames whose mean would be as noisy."""
    shape: tuple[int, ...]

    @classmethod
    def of(cls, aligned: Tensor, shape: tuple[int, ...]) -> "_Template":
        mean = aligned.mean(0)
        scatter = _power(aligned - mean).sum(0) / max(len(aligned) - 1, 1)
        return cls(mean, _smoothed(scatter), len(aligned), shape)

    def blended(self, latest: "_Template") -> "_Template":
        new = (1 - _MEMORY) * min(latest.frames / self.frames * _LASTINGLY, 1)
        frames = 1 / ((1 - new) ** 2 / self.frames + new**2 / latest.frames)
        mean, scatter = (a + new * (b - a) for a, b in zip(self[:2], latest[:2], strict=True))
        return _Template(mean, scatter, frames, self.shape)

    def moved(self, shift: np.ndarray) -> "_Template":
        return self._replace(
            mean=self.mean * _phases(-shift[None], self.shape, self.mean.device)[0]
        )

    def shifts_of(self, spectra: Tensor, own_share: Tensor | float = 0.0) -> np.ndarray:
        """The most probable ones. `own_share` is what each frame gave to the mean."""
        passed, inertia = _filters(self.shape, spectra.device)[1:]
        # A Wiener filter keeps the template's own noise from passing for landmarks.
        is_signal = 1 - 1.3 * self.scatter / (self.frames * _smoothed(_power(self.mean)) + TINY)
        weight = math.prod(self.shape) * passed * is_signal.clamp_min(0) / (self.scatter + 1e-6)
        template = self.mean - own_share
        match = torch.fft.irfft2(spectra * (template * weight).conj(), self.shape)
        # The log-likelihood at the best brightness, so that a blank frame matches nowhere.
        energy = 2 * (_power(template) * weight).sum((-2, -1), keepdim=True) / math.prod(self.shape)
        best = (
            match.clamp_min_(0).square_().div_(2 * energy + TINY).sub_(inertia).flatten(1).argmax(1)
        )
        found = np.stack(np.divmod(best.cpu().numpy(), self.shape[1]), 1)
        half = np.array(self.shape) // 2
        return (found + half) % self.shape - half


def _first_shifts(spectra: Tensor, shape: tuple[int, ...]) -> np.ndarray:
    """From one frame, since the mean of frames that shake far shows nothing; then from the mean."""
    middle = spectra[len(spectra) // 2]
    shifts = _Template(middle, torch.ones_like(middle.real), 1, shape).shifts_of(spectra)
    for _ in range(_ROUNDS):
        shifts = shifts - np.median(shifts, 0).round().astype(int)
        aligned = spectra * _phases(shifts, shape, spectra.device)
        shifts = _Template.of(aligned, shape).shifts_of(spectra, aligned / len(aligned))
    return shifts


def _spectra(frames: Tensor) -> Tensor:
    """Each has a median power of about 1, so that a bright flash counts no more than others."""
    spectra = torch.fft.rfft2(frames * _filters(frames.shape[1:], frames.device)[0])
    median = _power(spectra[:, ::3, ::3]).flatten(1).median(1).values
    return spectra * (math.log(2) / (median + TINY)).sqrt()[:, None, None]


@lru_cache(4)
def _filters(shape: tuple[int, ...], device: torch.device) -> tuple[Tensor, ...]:
    """The taper; the frequencies that count; and the cost of each shift."""
    down, across = (np.fft.fftfreq(size) for size in shape)
    waves = (2 * np.pi) ** 2 * (down[:, None] ** 2 + across[: shape[1] // 2 + 1] ** 2)
    passed = np.exp(-waves * _SENSOR**2 / 2) - np.exp(-waves * _SHADING**2 / 2)
    inertia = _INERTIA * np.log1p((shape[0] * down[:, None]) ** 2 + (shape[1] * across) ** 2)
    inwards = (np.minimum(np.arange(size) + 1, size - np.arange(size)) / size for size in shape)
    taper = np.outer(*(np.sin(np.pi / 2 * np.minimum(it / _TAPERED, 1)) ** 2 for it in inwards))
    return tuple(
        torch.tensor(it, dtype=torch.float32).to(device) for it in (taper, passed, inertia)
    )


def _phases(shifts: np.ndarray, shape: tuple[int, ...], device: torch.device) -> Tensor:
    """The factors that undo these shifts in a spectrum."""
    frequencies = np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1])
    down, across = (
        torch.from_numpy(np.exp(2j * np.pi * np.outer(by, it)).astype("c8")).to(device)
        for by, it in zip(shifts.T, frequencies, strict=True)
    )
    return down[:, :, None] * across[:, None]


def _power(spectra: Tensor) -> Tensor:
    return spectra.real.square() + spectra.imag.square()


def _smoothed(power: Tensor) -> Tensor:
    return mean3x3(mean3x3(power[None]), 2)[0]


def _cuts(thumbnails: Tensor) -> list[int]:
    """Where the picture changes abruptly and for good, the clearest first."""
    count = len(thumbnails)
    if count < 2 * SHORTEST_SCENE:
        return []
    sums = F.pad(thumbnails.cumsum(0), (0, 0, 1, 0))

    def change(at: Tensor, span: int, start: int = 0, stop: int = count) -> tuple[Tensor, Tensor]:
        first, last = (at - span).clamp_min(start), (at + span).clamp_max(stop)
        before = (sums[at] - sums[first]) / (at - first)[:, None]
        after = (sums[last] - sums[at]) / (last - at)[:, None]
        return (after - before).square().sum(1), (after.square() + before.square()).sum(1)

    places = torch.arange(SHORTEST_SCENE, count - SHORTEST_SCENE + 1)
    steps = change(places, _BRIEFLY)[0]
    is_peak = steps == F.max_pool1d(steps[None], 2 * SHORTEST_SCENE - 1, 1, SHORTEST_SCENE - 1)[0]
    cuts = [0, count]
    excess = steps - steps.median()
    is_abrupt = (excess > _ABRUPT * 1.48 * excess.abs().median()) & (excess > steps.median() / 2)
    for at in places[is_peak & is_abrupt].tolist():
        start, stop = next(ends for ends in pairwise(cuts) if at < ends[1])
        difference, power = change(torch.tensor([at]), _LASTINGLY, start, stop)
        least = max(_ANOTHER_SCENE * power, _LASTING * excess[at - SHORTEST_SCENE])
        if at - start >= SHORTEST_SCENE and difference > least:
            cuts.insert(-1, at)
    return cuts[1:-1]
