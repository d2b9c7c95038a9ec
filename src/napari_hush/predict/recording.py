"""What a stretch of a movie knows about each of its frames.

On the canvas the specimen holds still. Each frame is put there as the still picture plus what
that picture cannot explain, so the networks only ever see a movie that holds still.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from napari_hush.align import Explanation, Prior, Steadier
from napari_hush.data import TINY, Masked, Plan, Window, spread_runs
from napari_hush.nets import (
    ACTIVITY,
    BIN,
    FAR,
    REACH,
    MovieNetwork,
    binned,
    far_from,
    mean3x3,
    normalised,
    padded,
    summarise_movies,
)
from napari_hush.predict.denoiser import Denoiser
from napari_hush.predict.timeline import Stretch
from napari_hush.predict.view import SteadiedView, View
from napari_hush.predict.volumes import Runs, around_in_volume
from napari_hush.refit import Changes, Planes, Shapes
from napari_hush.runtime import cores, in_order

_SAMPLE_RUN, _SAMPLE_FRAMES, _SAMPLE_PIXELS = 4, 96, 2**22
"""The motion is learned from runs of so many frames; from a third as many where they are large."""
_ROUNDS = 3
"""The mean of moving frames is sharp after this many rounds of steadying."""
_SUMMARY_PIXELS, _FEWEST_SUMMARISED = 2**28, 256
"""Frames above 512 x 512 are sampled, so that the first result does not wait a minute. A quarter
of the frames costs up to 2 dB, and a sixteenth 6 dB."""
_STEADIED_RUN = 16
"""Frames that are steadied at once."""
_FEWEST_FOR_STILL, _FEWEST_FOR_FAR = 18, 64
"""Frames of a stretch. The first counts them as far as the still picture and its shapes explain
them: with fewer, the guided network does better without it. With fewer than the second, the guided
network does better than the movie network."""
_CROP_STEP = 32
"""In pixels. The networks and the refit have grids of this size, which every view must share."""
_NO_CHANGE = 0.02
"""Of the noise's variance. A smaller change of light leaves the noise as the network expects it."""
_ROUGHER = 0.01
"""In noise variances. Steadying a movie that hardly moves may add this much to its steps."""
_OWN_WAY = 3
"""Times the variance that noise and motion explain. Pixels that vary more count far less."""
_DIMMEST, _LOUDEST = 0.3, 1.5
"""A frame with less of the usual light, or more of the usual deviation, informs no other."""


class Steadied(NamedTuple):
    """Frames (count, Y, X) on the canvas."""

    pixels: Tensor
    """NaN where nothing was recorded."""
    loudness: Tensor | None
    """The recorded noise's deviation, over that of `pixels`. None if they are equal."""
    is_odd: Tensor
    """(count,): dark frames, and those with an artefact."""
    explanation: Explanation


class _Run(NamedTuple):
    """Steadied frames that are ready for the network."""

    frames: range
    pixels: Tensor
    bins: Tensor
    loudness: Tensor | None
    is_odd: Tensor


class Study(NamedTuple):
    overview: Tensor
    """What `Context.with_movie` takes, (1, maps, Y, X)."""
    shapes: Shapes
    fixed_pattern: Tensor | None


class Recording:
    """One channel's stretch, in one window of the frames."""

    stretch: Stretch
    canvas: Window
    steadier: Steadier

    def __init__(
        self, read: Callable[[range], Tensor], stretch: Stretch, where: Window, denoiser: Denoiser
    ) -> None:
        self._read, self._where, self._denoiser = read, where, denoiser
        self._explained: dict[range, Explanation] = {}
        self._recent: dict[range, _Run] = {}
        area = len(where[0]) * len(where[1])
        count = min(max(_SAMPLE_PIXELS // area, _SAMPLE_FRAMES // 3), _SAMPLE_FRAMES)
        sample = {run: read(run) for run in spread_runs(stretch.frames, count, _SAMPLE_RUN)}
        steadied = self._learn(stretch, sample, may_move=True)
        # Following cells that go their own ways would only make each frame less like the next.
        before, after = (_step_power(runs, denoiser) for runs in (list(sample.values()), steadied))
        if self.steadier.moves and after > before + _ROUGHER:
            self._learn(replace(stretch, shifts=0 * stretch.shifts), sample, may_move=False)

    @property
    def motion_variance(self) -> float:
        """Of what whole pixels leave, in square pixels."""
        return sum(self.steadier.prior.motion)

    def shifts(self) -> np.ndarray:
        """(frames, 2): how far each frame lies from the still picture, to a fraction of a pixel."""
        whole = self.stretch.shifts_of(self.stretch.frames)
        if not self.steadier.moves:
            return whole.astype(float)
        runs = self.runs(len(whole))
        return (
            whole + torch.cat([self.steadier.shifts(it.explanation) for it in runs]).cpu().numpy()
        )

    def stabilised(self, results: Tensor, frames: range, origin: np.ndarray) -> Tensor:
        """Whole frames, moved onto the still picture, which lies at `origin` in the first one's.

        The still picture stands in where a frame does not reach, and its median beyond that.
        """
        spans = self._spans_over(frames)
        for span in set(spans) - set(self._explained):
            self.steadied(span)
        parts = zip(*(self._explained[span] for span in spans), strict=True)
        found = Explanation(
            *(torch.cat(it)[frames.start - spans[0].start :][: len(frames)] for it in parts)
        )
        canvas, still = self.on_canvas(results, frames), self.steadier.still
        canvas = canvas.where(canvas.isfinite(), self.steadier.lit(still, found))
        canvas = self.steadier.unmoved(canvas, found)
        corners = np.tile(-self._corner - origin, (len(frames), 1))
        return _pasted(canvas, corners, results.shape[1:], float(still.median()))

    def corners(self, frames: range) -> np.ndarray:
        """(count, 2): where on the canvas each frame's window begins."""
        return self._corner - self.stretch.shifts_of(frames)

    def on_canvas(self, planes: Tensor, frames: range) -> Tensor:
        """By whole pixels, so that the noise stays white. NaN where a frame does not reach."""
        return _pasted(planes, self.corners(frames), tuple(map(len, self.canvas)), torch.nan)

    def steadied(self, frames: range, planes: Tensor | None = None) -> Steadied:
        """`planes` are those frames, if they have been read."""
        canvas = self.on_canvas(self._read(frames) if planes is None else planes, frames)
        if frames not in self._explained:
            self._explained[frames] = self.steadier.explain(canvas)
        return self._as_explained(canvas, self._explained[frames])

    def _as_explained(self, canvas: Tensor, found: Explanation) -> Steadied:
        return _steadied(canvas, self.steadier, found, self._denoiser)

    def runs(self, most: int) -> Iterator[Steadied]:
        """All of the stretch, or about `most` frames of it."""
        runs = spread_runs(self.stretch.frames, most, _STEADIED_RUN)
        tasks = (partial(self.steadied, run, self._read(run)) for run in runs)
        return in_order(tasks, workers := min(cores(self._denoiser.device), 4), workers)

    @cached_property
    def study(self) -> Study:
        """It takes one reading of the stretch."""
        area, denoiser = len(self.canvas[0]) * len(self.canvas[1]), self._denoiser
        count = min(max(_SUMMARY_PIXELS // area, _FEWEST_SUMMARISED), len(self.stretch.frames))
        coverage, changes = torch.zeros_like(first := self.steadier.still), Changes(count * area)

        def usual_runs() -> Iterator[Tensor]:
            for pixels, _, is_odd, found in self.runs(count):
                usual = ~is_odd if 0 < is_odd.sum() < len(is_odd) else slice(None)
                residual = (pixels - first)[usual]
                # The still picture explains a change of light only as far as its shape is right.
                relit = self.steadier.lit(first, found).sub(first)[usual]
                changes.add(relit.add_(residual).div_(denoiser.normalisation.unit))
                coverage.add_((~residual.isnan()).sum(0))
                yield residual[None]

        # Statistics of the frames themselves would show the edges of their coverage as activity.
        mean, _, statistics = summarise_movies(usual_runs())
        mean = mean + first
        scaling, fixed_pattern = denoiser.normalisation, None
        still = _denoised_mean(mean[0, 0], coverage, denoiser)
        self.steadier = self.steadier.with_still(still)
        variance, pattern = denoiser.noise_variance(still), denoiser.plan.fixed_pattern
        of_mean = variance / coverage.clamp_min(1) + pattern
        if pattern:
            fixed_pattern = (mean[0, 0] - still).nan_to_num() * pattern / of_mean
        variance, deviation = variance / scaling.unit**2, of_mean.sqrt() / scaling.unit
        raw = scaling(mean[0].where(coverage > 0, still))
        shapes = Shapes.of(Planes(raw, scaling(still[None]), deviation[None]), variance, changes)
        return Study(overview_of(still, statistics, denoiser), shapes, fixed_pattern)

    def near(self, frames: range, reach: int = REACH) -> range:
        """These frames, and those around them that show the same scene."""
        known = self.stretch.reach
        return range(max(frames.start - reach, known.start), min(frames.stop + reach, known.stop))

    def view(self, frames: range, planes: Masked, beside: Runs) -> Callable[[], View]:
        """This call reads what is needed, and keeps it for the next. Any thread may do the rest.

        `beside` has the frames `near` these in the slices above and below.
        """
        overview, shapes, fixed_pattern = self.study
        length, still = len(self.stretch.frames), self.steadier.still
        is_long = isinstance(self._denoiser.network, MovieNetwork) and length >= _FEWEST_FOR_FAR
        parts = self._runs_over(self.near(frames, FAR if is_long else REACH))
        near, corners = self.near(frames), self.corners(frames)
        # Only the part of the canvas that these frames cover is denoised.
        first = corners.min(0) // _CROP_STEP * _CROP_STEP
        last = np.minimum(-(-(corners.max(0) + planes.usable.shape[1:]) // BIN) * BIN, still.shape)
        crop: Any = ..., *map(slice, first, last)
        binned_crop: Any = ..., *map(slice, first // BIN, -(-last // BIN))

        def joined(span: range, field: Callable[[_Run], Tensor]) -> Tensor:
            cuts = (
                slice(max(span.start - it.frames.start, 0), max(span.stop - it.frames.start, 0))
                for it in parts
            )
            return torch.cat([field(it)[cut] for it, cut in zip(parts, cuts, strict=True)])

        def steadied() -> View:
            pixels, is_odd = (
                joined(near, lambda it: it.pixels[crop]),
                joined(near, lambda it: it.is_odd),
            )
            wanted = slice(frames.start - near.start, frames.stop - near.start)
            runs = {step: self.on_canvas(run, near)[crop] for step, run in beside.items()}
            context = around_in_volume({0: pixels, **runs}, wanted, self._denoiser.plan, is_odd)
            if is_long or length * float(shapes.is_complete.mean()) >= _FEWEST_FOR_STILL:
                context = context.with_movie(overview[crop])
            if is_long:
                far = self.near(frames, FAR)
                bins = joined(far, lambda it: it.bins[binned_crop])
                own = slice(frames.start - far.start, frames.stop - far.start)
                context = context._replace(far=far_from(bins, own))
            loudness = None
            if any(it.loudness is not None for it in parts):
                loudness = joined(
                    frames,
                    lambda it: (torch.ones_like(it.pixels) if it.loudness is None else it.loudness)[
                        crop
                    ],
                )
            return SteadiedView(
                planes,
                pixels[wanted],
                context,
                corners=corners - first,
                loudness=loudness,
                fixed_pattern=None if fixed_pattern is None else fixed_pattern[crop],
                shapes=shapes,
                corner=tuple(first.tolist()),
            )

        return steadied

    def _spans_over(self, frames: range) -> list[range]:
        """The runs that are steadied at once, and hold these frames."""
        own, reach = self.stretch.frames, self.stretch.reach
        edges = sorted({reach.start, *own[::_STEADIED_RUN], own.stop, reach.stop})
        first, last = np.searchsorted(edges, [frames.start + 1, frames.stop]).tolist()
        return list(map(range, edges[first - 1 : last], edges[first : last + 1]))

    def _runs_over(self, frames: range) -> list["_Run"]:
        """The next call mostly needs the same ones, so they are kept until then."""
        spans = self._spans_over(frames)
        self._recent = {it: self._recent.get(it) or self._ready(it) for it in spans}
        return list(self._recent.values())

    def _ready(self, frames: range) -> "_Run":
        pixels, loudness, is_odd, _ = self.steadied(frames)
        if (fixed_pattern := self.study.fixed_pattern) is not None:
            pixels = pixels - fixed_pattern
        # Where nothing was recorded, the network is given the still picture.
        pixels = torch.where(pixels.isnan(), self.steadier.still, pixels)
        bins = binned(pixels).masked_fill_(is_odd[:, None, None], torch.nan)
        return _Run(frames, pixels, bins, loudness, is_odd)

    def _learn(self, stretch: Stretch, sample: dict[range, Tensor], may_move: bool) -> list[Tensor]:
        """Lay out the canvas, and learn how the sample's frames move. Gives them steadied."""
        shifts, denoiser = stretch.shifts_of(stretch.frames), self._denoiser
        rows, columns = (
            range(span.start - most, span.stop - least)
            for span, least, most in zip(self._where, shifts.min(0), shifts.max(0), strict=True)
        )
        self.stretch, self.canvas, self._corner = stretch, (rows, columns), shifts.max(0)
        # Rounding to whole pixels leaves a variance of a twelfth, which a sample may miss.
        rounding = min(float(shifts.var(0).max()), 1 / 12)
        runs = steady = [self.on_canvas(planes, run) for run, planes in sample.items()]
        prior, found = Prior(), None
        for _ in range(_ROUNDS):
            steadier = _steadier_of(steady, self.canvas, prior, denoiser)
            prior = steadier.learn(runs, found or list(map(steadier.explain, runs)), may_move)
            rigid, *parts = prior.motion
            prior = prior._replace(motion=(max(rigid, rounding), *parts))
            self.steadier = Steadier(steadier.still, steadier.variance, self.canvas, prior)
            found = list(map(self.steadier.explain, runs))
            results = list(map(self._as_explained, runs, found))
            steady = [it.pixels for it in results]
            if not self.steadier.moves and all(it.loudness is None for it in results):
                return steady
        self.steadier = _steadier_of(steady, self.canvas, prior, denoiser)
        return steady


def _step_power(runs: list[Tensor], denoiser: Denoiser) -> float:
    """Of the specimen's change from frame to frame, in noise variances.

    Each step is multiplied by that of the pixel below, so that white noise adds nothing.
    """
    steps = torch.cat([run.diff(dim=0) for run in runs])
    variance = denoiser.noise_variance(runs[0].nan_to_num()).mean()
    return float((steps[:, 1:] * steps[:, :-1]).nanmean() / (variance + TINY))


def _pasted(planes: Tensor, corners: np.ndarray, shape: tuple[int, ...], beyond: float) -> Tensor:
    """Each plane at its own corner of a larger or smaller one."""
    if planes.shape[1:] == shape and not corners.any():
        return planes
    pasted = planes.new_full((len(planes), *shape), beyond)
    for target, plane, corner in zip(pasted, planes, corners, strict=True):
        first, last = corner.clip(0, shape), (corner + plane.shape).clip(0, shape)
        if (first < last).all():
            target[*map(slice, first, last)] = plane[*map(slice, first - corner, last - corner)]
    return pasted


def _steadier_of(
    runs: Sequence[Tensor], canvas: Window, prior: Prior, denoiser: Denoiser
) -> Steadier:
    frames = torch.cat(list(runs))
    counts, mean = (~frames.isnan()).sum(0), frames.nanmean(0)
    still = _denoised_mean(mean, counts, denoiser)
    spread = (frames - still).square_().nansum(0) / counts.clamp_min(1)
    variance = mean3x3(mean3x3(spread[None]))[0].maximum(noise := denoiser.noise_variance(still))
    # What changes more than a shift by a pixel explains goes its own way, and must not lead.
    detail = (
        sum(it.square() for it in torch.gradient(still)) / 2
        + 4 * (still - mean3x3(still[None])).square()
    )
    variance = variance * (1 + (variance / (_OWN_WAY * (noise + mean3x3(detail)[0]) + TINY)) ** 4)
    return Steadier(still, variance + 0.1 * variance.median() + TINY, canvas, prior)


def _steadied(
    canvas: Tensor, steadier: Steadier, found: Explanation, denoiser: Denoiser
) -> Steadied:
    still, expected = steadier.still, steadier.expected(found)
    residual, loudness = canvas - expected, None
    coarse = np.s_[..., ::4, ::4]
    change = denoiser.noise_variance(expected[coarse]).mean((1, 2))
    change /= denoiser.noise_variance(still[coarse]).mean() + TINY
    if (change - 1).abs().max() > _NO_CHANGE:
        ratio = denoiser.noise_variance(expected) / (denoiser.noise_variance(still) + TINY)
        loudness = ratio.sqrt_().clamp_min_(_DIMMEST)
        residual /= loudness
    unexplained = (residual[coarse].square() / steadier.variance[coarse]).nanmean((1, 2))
    is_usual = (unexplained < _LOUDEST**2) & (change < _LOUDEST**2)
    is_usual &= (1 + found.light[:, 0] > _DIMMEST) & ~found.bands.flatten(1).any(1)
    return Steadied(residual.add_(still), loudness, ~is_usual, found)


def _denoised_mean(mean: Tensor, counts: Tensor, denoiser: Denoiser) -> Tensor:
    """The mean's noise is known exactly. It is louder at the edges, which few frames reach."""
    plan, scaling = denoiser.plan, denoiser.normalisation
    filled = mean.nan_to_num(scaling.mean)
    if not plan.noise_curve:
        return filled

    def denoised(count: float) -> Tensor:
        noise = plan.noise.scaled(1 / count)
        noise = replace(noise, curve=tuple((at, it + plan.fixed_pattern) for at, it in noise.curve))
        unit = math.sqrt(scaling.unit**2 / count + plan.fixed_pattern)
        for_mean = Denoiser.untrained(
            Plan(noise=noise), replace(scaling, unit=unit), denoiser.device
        )
        return for_mean(mean[None]).result("viewing")[0].where(counts > 0, filled)

    most = max(float(counts.max()), 1)
    still = denoised(most)
    if ((counts < most / 2) & (counts > 0)).float().mean() > 0.1:
        noisiness = (most / counts.clamp_min(1) - 1) / 2
        still = torch.lerp(still, denoised(most / 3), noisiness.clamp(0, 1))
    return still


def overview_of(still: Tensor, statistics: Tensor, denoiser: Denoiser) -> Tensor:
    """What `Context.with_movie` takes. The still picture is in the image's units."""
    scaling = denoiser.normalisation
    still, statistics = still[None, None], normalised(statistics, scaling.unit)
    parts = [still, statistics[:, :ACTIVITY]]
    if isinstance(network := denoiser.network, MovieNetwork):
        with torch.no_grad():
            embedding = network.describe(
                *(padded(it, network.stride) for it in (scaling(still), statistics))
            )
        parts.append(embedding[..., : still.shape[2], : still.shape[3]])
    return torch.cat(parts, 1)
