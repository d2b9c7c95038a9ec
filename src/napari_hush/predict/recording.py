"""What a whole movie knows about each of its frames: the still picture, and the frames around."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from napari_hush.align import FARTHEST
from napari_hush.corrections import masked
from napari_hush.data import Image, Noise, Plan, has_run, spread_runs
from napari_hush.nets import (
    ACTIVITY,
    BIN,
    FAR,
    REACH,
    RUN,
    Context,
    MovieNetwork,
    Summary,
    binned,
    far_from,
    normalised,
    padded,
    summarise_movies,
)
from napari_hush.predict.denoiser import Denoiser
from napari_hush.predict.placing import Motion, Window
from napari_hush.predict.volumes import Runs, around_in_volume

FEWEST_FRAMES = 32
"""A shorter movie has little more to say than the 15 frames that the network sees anyway."""
_FEWEST_IF_CORRELATED = 200
"""Under correlated noise the mean is used as it is, so it must be far quieter than the result."""
_SEGMENT = 1024
"""Frames in one mean. Bleaching and drift of focus are followed from one mean to the next."""
_SEGMENT_PIXELS = 2**28
_FEWEST_AVERAGED = 256
"""Frames above 512 x 512 are sampled, so that the first result does not wait a minute. A quarter
of the frames costs up to 2 dB, and a sixteenth 6 dB."""
_SAMPLE_PIXELS, _FEWEST_IN_A_SAMPLE = 2**26, 64
"""The same for training and the verdict, which visit many segments and need no finished picture."""
_SHORT_RUN = 16
"""Frames that are read at once where they are sampled. Fewer would hide slow signals."""


def is_recording(image: Image, plan: Plan) -> bool:
    """Whether the image is a movie that is long enough for its still picture to be used."""
    is_movie = plan.uses_still and plan.context_axis == "T" and has_run(image, "T")
    return is_movie and image.size("T") >= (
        FEWEST_FRAMES if plan.is_white else _FEWEST_IF_CORRELATED
    )


def overview_of(summary: Summary, denoiser: Denoiser) -> Tensor:
    """What `Context.with_movie` takes, (1, maps, Y, X). The still picture is in the image's units.

    The mean's noise is known exactly, so it is denoised first.
    """
    (mean, count, statistics), scaling = summary, denoiser.normalisation
    if denoiser.plan.is_white:
        curve = tuple((level, value / count) for level, value in denoiser.plan.noise_curve)
        of_mean = replace(scaling, unit=scaling.unit / count**0.5)
        plan = Plan(noise=Noise(curve))
        mean = Denoiser.untrained(plan, of_mean, denoiser.device)(mean[0]).denoised[None]
    still, statistics = mean.nan_to_num(scaling.mean), normalised(statistics, scaling.unit)
    parts = [still, statistics[:, :ACTIVITY]]
    if isinstance(network := denoiser.describer, MovieNetwork):
        with torch.no_grad():
            footprints = network.describe(
                *(padded(it, network.stride) for it in (scaling(still), statistics))
            )
        parts.append(footprints[..., : still.shape[2], : still.shape[3]])
    return torch.cat(parts, 1)


class Recording:
    """One channel's movie at one place. It belongs to the image: no model stores any of it."""

    def __init__(self, image: Image, denoiser: Denoiser, place: Mapping[str, int]) -> None:
        self._image, self._place = image, place
        self._denoiser = replace(denoiser, network=denoiser.describer)
        self._length = image.size("T")
        count = max(round(self._length / _SEGMENT), 1)
        self._edges = np.arange(count + 1) * self._length // count
        self._shape = tuple(map(image.size, image.plane_axes))
        self._margin, self._motion = 0, None
        if denoiser.plan.is_shaking:
            self._margin = FARTHEST
            self._motion = Motion(self._read, self._length, self._shape, denoiser.plan.is_warping)
        self._summary = lru_cache(2)(self._summarise)
        # Tiles are at least 512 pixels a side, and each lies between two segments.
        tiles = int(np.prod(np.ceil(np.divide(self._shape, 512))))
        self._segment_overview = lru_cache(2 * tiles + 2)(self._overview_of_segment)
        self._binned_run = lru_cache(3 * tiles)(self._bin)

    def context(
        self, runs: Runs, frames: range, wanted: slice, where: Window
    ) -> Callable[[], Context]:
        """Of `runs[0][wanted]`, where each run has these `frames`: each lies on its own frame.

        This call asks the recording, and keeps what it finds. Any thread may then do the rest.
        """
        near = slice(max(wanted.start - REACH, 0), wanted.stop + REACH)
        overview, far = self._wide_overview(frames[wanted], where), self._far(frames[wanted], where)
        wanted = slice(wanted.start - near.start, wanted.stop - near.start)
        runs, plan = {step: run[near] for step, run in runs.items()}, self._denoiser.plan
        if not self._motion:
            return lambda: (
                around_in_volume(runs, wanted, plan).with_movie(overview)._replace(far=far)
            )
        placement = self._motion.of(frames[near], where)

        def shaken() -> Context:
            canvases = {
                step: placement.on_canvas(run, may_repeat=True)
                for step, run in runs.items()
                if plan.mixes_axes or not step
            }
            context, own = around_in_volume(canvases, wanted, plan), placement[wanted]
            # The still picture has next to no noise, so it may be interpolated.
            still = own.on_frames(overview[:, :1], "bicubic")
            seen = torch.cat([still, own.on_frames(overview[:, 1:], "nearest")], 1)
            means = own.on_frames(context.means, "nearest")
            means = torch.where(means.isnan(), still, means)
            bins = None if far is None else own.bins_on_frames(far, still.shape[2:])
            return Context(means, context.counts, far=bins).with_movie(seen)

        return shaken

    def steadied(self, planes: Tensor, frames: range, where: Window) -> Tensor:
        """These `frames`, unshaken. NaN where they do not reach."""
        return self._cropped(self._on_canvas(planes, frames, where))

    def overview(self, frame: int, where: Window) -> Tensor:
        """(maps, Y, X): what `overview_of` gives for the `summary`."""
        return overview_of(self.summary(frame, where), self._denoiser)[0]

    def far(self, frame: int, where: Window) -> Tensor | None:
        """`Context.far` for that frame, unshaken."""
        far = self._far(range(frame, frame + 1), where)
        return None if far is None else self._cropped(far, BIN)

    def summary(self, frame: int, where: Window) -> Summary:
        """Of a sample of the segment that holds the frame, unshaken."""
        segment = int(np.searchsorted(self._edges, frame, "right")) - 1
        # Following a warp costs ten times as much as the sums, anew in each segment.
        is_costly = self._denoiser.plan.is_warping and len(self._edges) > 3
        most = self._most_frames(0 if is_costly else _SAMPLE_PIXELS, _FEWEST_IN_A_SAMPLE)
        mean, count, activity = self._summary(segment, where, most)
        return Summary(self._cropped(mean), count, self._cropped(activity))

    def _cropped(self, canvas: Tensor, binning: int = 1) -> Tensor:
        inner = slice(self._margin // binning, -self._margin // binning or None)
        return canvas[..., inner, inner]

    def _on_canvas(self, planes: Tensor, frames: range, where: Window) -> Tensor:
        return self._motion.of(frames, where).on_canvas(planes) if self._motion else planes

    def _wide_overview(self, frames: range, where: Window) -> Tensor:
        """For each frame, between those of the segments before and after it."""
        middles = (self._edges[:-1] + self._edges[1:] - 1) / 2
        position = np.interp(frames, middles, np.arange(len(middles)))
        segments = range(int(position[0]), int(np.ceil(position[-1])) + 1)
        overviews = torch.cat([self._segment_overview(segment, where) for segment in segments])
        if len(segments) == 1 and not self._margin:
            return overviews  # All frames share it.
        weights = (1 - np.abs(position[:, None] - np.array(segments))).clip(0)
        return torch.tensordot(overviews.new_tensor(weights), overviews, 1)

    def _far(self, frames: range, where: Window) -> Tensor | None:
        if not isinstance(self._denoiser.network, MovieNetwork):
            return None
        start, stop = max(frames.start - FAR, 0), min(frames.stop + FAR, self._length)
        runs = range(start // RUN, (stop - 1) // RUN + 1)
        planes = torch.cat([self._binned_run(run, where) for run in runs])
        first = runs.start * RUN
        return far_from(planes, slice(frames.start - first, frames.stop - first))

    def _bin(self, run: int, where: Window) -> Tensor:
        frames = range(self._length)[run * RUN :][:RUN]
        parts = spread_runs(frames, RUN, _SHORT_RUN)
        return torch.cat([binned(self._steady(part, where)) for part in parts])

    def _overview_of_segment(self, segment: int, where: Window) -> Tensor:
        most = self._most_frames(_SEGMENT_PIXELS, _FEWEST_AVERAGED)
        return overview_of(self._summary(segment, where, most), self._denoiser)

    def _most_frames(self, pixels: int, fewest: int) -> int:
        return min(max(pixels // int(np.prod(self._shape)), fewest), self._length)

    def _summarise(self, segment: int, where: Window, most: int) -> Summary:
        frames = range(*self._edges[segment : segment + 2])
        runs = spread_runs(frames, most, RUN if most >= len(frames) else _SHORT_RUN)
        return summarise_movies(self._steady(run, where)[None] for run in runs)

    def _steady(self, frames: range, where: Window) -> Tensor:
        return self._on_canvas(self._read(frames, where), frames, where)

    def _read(self, frames: range, where: Window) -> Tensor:
        spans = zip("T" + self._image.plane_axes, (frames, *where), strict=True)
        region: dict[str, int | slice] = {axis: slice(it.start, it.stop) for axis, it in spans}
        region.update(self._place)
        pixels = self._image.read(region, "T" + self._image.plane_axes).astype(np.float32)
        planes = torch.from_numpy(pixels).to(self._denoiser.device)
        return masked(planes, self._denoiser.plan, where).usable
