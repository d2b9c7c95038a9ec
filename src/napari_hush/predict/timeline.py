"""A movie as stretches of frames that show one scene in about one place."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from napari_hush.align import track
from napari_hush.data import Image, Window, binned, busiest, structure, window
from napari_hush.nets import FAR, RUN
from napari_hush.predict.denoiser import Denoiser

_SEGMENT = 1024
"""Frames that are tracked together. No stretch is longer, so slow changes are followed too."""
_TRACKED_PIXELS = 256**2
"""Of each frame. More would not improve a shift that is rounded to whole pixels."""
_WIDEST_TRAVEL, _LEAST_TRAVEL = 128, 24
"""In pixels. A stretch ends once it has moved by half the frame, within these limits. Its canvas
is then at most about twice the frame."""
_SHORTEST_HALF = 32
"""A stretch that moves fast is not halved below this, as its still picture would be too noisy."""
_STRAYS = 2
"""The percentage of frames on each side whose shifts may be mistakes."""


@dataclass(frozen=True, eq=False)
class Stretch:
    frames: range
    reach: range
    """Those frames, and the ones around them that show the same scene."""
    shifts: np.ndarray
    """(reach, 2), in whole pixels from `anchor`."""
    anchor: np.ndarray
    """Where the frames usually lie, within their segment."""

    def shifts_of(self, frames: range) -> np.ndarray:
        return self.shifts[frames.start - self.reach.start : frames.stop - self.reach.start]


class Timeline:
    """Of the frames at one place of an image. All channels share it, so they stay registered."""

    def __init__(
        self, image: Image, denoisers: Sequence[Denoiser], read: Callable[..., Tensor]
    ) -> None:
        """`read` takes a channel, frames and a window, and gives corrected frames."""
        self._denoisers, self.read = denoisers, read
        self.shape = tuple(map(image.size, image.plane_axes))
        self._length = length = image.size("T")
        count = max(round(length / _SEGMENT), 1)
        self._edges = np.arange(count + 1) * length // count
        self._segments: dict[int, list[Stretch]] = {}

    def stretches(self, frames: range) -> Iterator[Stretch]:
        """Those that hold any of these frames."""
        first, last = np.searchsorted(self._edges, [frames[0], frames[-1]], "right") - 1
        for segment in range(first, last + 1):
            if segment not in self._segments:
                self._segments[segment] = self._tracked(segment)
            for stretch in self._segments[segment]:
                if stretch.frames.start < frames.stop and frames.start < stretch.frames.stop:
                    yield stretch

    def origin(self, stretch: Stretch) -> np.ndarray:
        """Where its frames usually lie, from the first stretch's. All before it must be tracked."""
        origin, earlier = np.zeros(2, int), None
        for later in self.stretches(range(stretch.frames.stop)):
            if earlier and (
                shared := range(max(later.reach.start, earlier.reach.start), earlier.frames.stop)
            ):
                moved = earlier.shifts_of(shared) - later.shifts_of(shared)
                origin += np.median(moved, 0).round().astype(int)
            elif earlier and later.frames.start not in self._edges:
                origin += later.anchor - earlier.anchor
            earlier = later
        return origin

    def busiest_window(self, frames: range) -> Window:
        """The part of the frame with most to follow."""
        narrow = min(*self.shape, math.isqrt(_TRACKED_PIXELS))
        sides = [min(size, _TRACKED_PIXELS // narrow) for size in self.shape]
        whole = range(self.shape[0]), range(self.shape[1])
        if sides == list(self.shape):
            return whole
        middle = frames[window(len(frames) // 2, 4, len(frames))]
        picture = binned(self._summed(middle, whole).mean(0).cpu().numpy(), 4)
        spans = busiest(structure(picture) ** 2, [side // 4 for side in sides])
        rows, columns = (
            range(size)[4 * span.start :][:side]
            for span, side, size in zip(spans, sides, self.shape, strict=True)
        )
        return rows, columns

    def _summed(self, frames: range, where: Window) -> Tensor:
        """All channels, each in units of its own noise."""
        channels = enumerate(self._denoisers)
        planes = [it.normalisation(self.read(index, frames, where)) for index, it in channels]
        return torch.stack(planes).nansum(0) if len(planes) > 1 else planes[0]

    def _tracked(self, segment: int) -> list[Stretch]:
        start, stop = self._edges[segment : segment + 2].tolist()
        reach = range(max(start - FAR, 0), min(stop + FAR, self._length))
        where, stretches = self.busiest_window(reach), []

        def tracked(frames: range) -> tuple[np.ndarray, list[int]]:
            return track(
                self._summed(frames[at : at + RUN], where) for at in range(0, len(frames), RUN)
            )

        shifts, cuts = tracked(reach)
        for first, last in pairwise([0, *cuts, len(reach)]):
            scene, own = reach[first:last], shifts[first:last]
            if first:
                # The earlier scene misled the tracker here, unless the stage only jumped.
                afresh = tracked(scene)[0]
                own = afresh + np.median(own - afresh, 0).round().astype(int)
            frames = range(max(scene.start, start), min(scene.stop, stop))
            stretches += self._split(frames, scene, own) if frames else []
        return stretches

    def _split(self, frames: range, scene: range, shifts: np.ndarray) -> list[Stretch]:
        """Into stretches that stay near one place. `shifts` are those of the whole `scene`."""
        own = shifts[frames.start - scene.start : frames.stop - scene.start]
        travel = np.clip(np.array(self.shape) // 2, _LEAST_TRAVEL, _WIDEST_TRAVEL)
        low, high = np.percentile(own, [_STRAYS, 100 - _STRAYS], 0, method="nearest")
        if len(frames) >= 2 * _SHORTEST_HALF and (high - low > travel).any():
            steps = np.abs(np.diff(own, axis=0) / travel).max(1)
            at = int(steps.argmax()) + 1 if steps.max() > 0.5 else len(frames) // 2
            at = min(max(at, FAR // 2), len(frames) - FAR // 2)
            return [
                it for part in (frames[:at], frames[at:]) for it in self._split(part, scene, shifts)
            ]
        reach = range(max(frames.start - FAR, scene.start), min(frames.stop + FAR, scene.stop))
        near = shifts[reach.start - scene.start : reach.stop - scene.start]
        near = np.where(
            np.isin(reach, frames)[:, None], near.clip(low - travel, high + travel), near
        )
        anchor = np.median(own, 0).round().astype(int)
        return [Stretch(frames, reach, near - anchor, anchor)]
