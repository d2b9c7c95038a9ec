"""One image as the networks see it. Training, prediction and the verdict all read it from here."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from threading import RLock
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from napari_hush.corrections import masked
from napari_hush.data import (
    Image,
    Masked,
    Plan,
    Stack,
    Window,
    binned,
    has_run,
    known,
    sample,
    window,
)
from napari_hush.nets import REACH
from napari_hush.predict.denoiser import Denoiser
from napari_hush.predict.recording import Recording
from napari_hush.predict.timeline import Timeline
from napari_hush.predict.view import View
from napari_hush.predict.volumes import Runs, around_in_volume, without_bands

FEWEST_FRAMES = 32
"""A shorter movie has little more to say than the 15 frames that the network sees anyway."""
_REMEMBERED_PIXELS = 2**21
"""Of the canvases of the recordings that are kept. Each pixel takes about a kilobyte."""
_REMEMBERED_TIMELINES = 1024

Region = Mapping[str, int | slice]
Found = TypeVar("Found")


def is_recording(image: Image, plan: Plan) -> bool:
    """Whether the image is a movie that is long enough for its still picture to be used."""
    return plan.uses_still and has_run(image, "T") and image.size("T") >= FEWEST_FRAMES


class Scene:
    """It reads, corrects and steadies planes, and gives each its context. It owns all caches."""

    def __init__(
        self, image: Image, denoisers: Sequence[Denoiser], origin: tuple[int, int] = (0, 0)
    ) -> None:
        """There is a pretrained denoiser for each channel. `origin` is on the sensor."""
        self.image, self.denoisers, self._origin = image, denoisers, origin
        self._timelines: OrderedDict[Hashable, Timeline] = OrderedDict()
        self._recordings: OrderedDict[Hashable, Recording] = OrderedDict()
        self.lock = RLock()

    def plan(self, region: Region) -> Plan:
        return self.denoisers[_start(region.get("C", 0))].plan

    def reach(self, channel: int) -> int:
        """How many planes on each side `views` must be given, along the context's axis."""
        plan = self.denoisers[channel].plan
        if not (plan.context_axis and has_run(self.image, plan.context_axis)):
            return 0
        return 2 if is_recording(self.image, plan) else REACH  # Blinks need two.

    def read(self, region: Region, along: str | None) -> Masked:
        """The corrected planes of a region, which may be a run `along` one axis."""
        return _read(self.image, self.denoisers, self._origin, region, along)

    def views(
        self, region: Region, along: str | None, planes: Masked, runs: Sequence[range]
    ) -> Iterator[tuple[range, Callable[[], View]]]:
        """Of `runs` among the region's `planes`. Any thread may then make each view.

        A run that crosses a cut comes in two parts.
        """
        plan, first = self.plan(region), _start(region.get(along or "", 0))

        rows, columns = _window(self.image, region, self._origin)

        def placed(view: Callable[[], View]) -> Callable[[], View]:
            return lambda: replace(view(), origin=(rows.start, columns.start))

        def own(run: range) -> Masked:
            return Masked(*(it[run.start - first : run.stop - first] for it in planes))

        if is_recording(self.image, plan):
            for run in runs:
                for frames, recording in self.recordings(region, run):
                    beside = self.beside({**region, "T": _slice(recording.near(frames))})
                    with self.lock:
                        steadied = recording.view(frames, own(frames), beside)
                    yield frames, placed(steadied)
            return
        has_context = along is not None and along == plan.context_axis and len(planes.usable) > 1
        stack = {0: planes.usable, **self.beside(region)}
        denoiser = self.denoisers[_start(region.get("C", 0))]

        def view(run: range) -> View:
            wanted = slice(run.start - first, run.stop - first)
            if not has_context:
                return View(own(run), planes.usable[wanted])
            context = around_in_volume(stack, wanted, plan)
            return View(own(run), without_bands(stack, wanted, denoiser), context)

        yield from ((run, placed(partial(view, run))) for run in runs)

    def beside(self, region: Region) -> Runs:
        """If Z and T both give context: the runs one step before and after, where they exist."""
        plan, image = self.plan(region), self.image
        along, across = plan.context_axis or "", plan.other_axis
        if not (plan.context_steps and has_run(image, along) and has_run(image, across)):
            return {}
        at = _start(region[across])
        steps = [step for step in (-1, 1) if at + step in range(image.size(across))]
        return {step: self.read({**region, across: at + step}, along).usable for step in steps}

    def timeline(self, region: Region) -> Timeline:
        others = [axis for axis in self.image.axes if axis not in "CT" + self.image.plane_axes]
        place = {axis: _start(region.get(axis, 0)) for axis in others}
        read = partial(_read_frames, self.image, self.denoisers, self._origin, place)
        make = partial(Timeline, self.image, self.denoisers, read)
        with self.lock:
            return _recalled(self._timelines, tuple(place.values()), make, _REMEMBERED_TIMELINES)

    def recordings(self, region: Region, frames: range) -> Iterator[tuple[range, Recording]]:
        """For each stretch that holds some of the frames: those, and its recording."""
        timeline, channel = self.timeline(region), _start(region.get("C", 0))
        where = _window(self.image, region)
        most = max(_REMEMBERED_PIXELS // (len(where[0]) * len(where[1])), 2)
        with self.lock:
            stretches = list(timeline.stretches(frames))
        for stretch in stretches:
            read = partial(timeline.read, channel, where=where)
            make = partial(Recording, read, stretch, where, self.denoisers[channel])
            with self.lock:
                recording = _recalled(
                    self._recordings, (stretch, channel, where), make, min(most, 8)
                )
            first, last = stretch.frames.start, stretch.frames.stop
            yield range(max(frames.start, first), min(frames.stop, last)), recording

    def excerpts(self, channel: int, count: int, sizes: Mapping[str, int]) -> list["Scene"]:
        """Parts of one channel in memory, mostly where it has specimen, of at most these sizes."""
        image, scenes = self.image, []
        area = int(np.prod([min(sizes[axis], image.size(axis)) for axis in image.plane_axes]))
        stacks = sorted(sample([image], channel, 8 * count * area), key=_content, reverse=True)
        regions: list[dict[str, int | slice]] = []
        for stack in stacks:
            centres = {axis: stack.span(axis)[len(stack.span(axis)) // 2] for axis in stack.region}
            if len(regions) < count and not any(_holds(it, centres) for it in regions):
                spans = {
                    axis: window(centres[axis], size, image.size(axis))
                    for axis, size in sizes.items()
                    if axis in image.axes
                }
                regions.append({**stack.region, **spans})
        for region in regions:
            axes = "".join(it for it in "RTZYX" if isinstance(region.get(it), slice))
            kept = [image.axes.index(axis) for axis in axes]
            scale, units = (
                tuple(image.scale[at] for at in kept),
                tuple(image.units[at] for at in kept),
            )
            part = Image(image.read(region, axes).astype(np.float32, order="C"), axes, scale, units)
            top, left = (span.start for span in _window(image, region, self._origin))
            scenes.append(Scene(part, [self.denoisers[channel]], (top, left)))
        return scenes

    def with_pixels(self, pixels: np.ndarray) -> "Scene":
        return Scene(replace(self.image, data=pixels), self.denoisers, self._origin)


def _read(
    image: Image,
    denoisers: Sequence[Denoiser],
    origin: tuple[int, int],
    region: Region,
    along: str | None,
) -> Masked:
    denoiser = denoisers[_start(region.get("C", 0))]
    pixels = image.read(region, (along or "n") + image.plane_axes).astype(np.float32, order="C")
    planes = torch.from_numpy(pixels).to(denoiser.device)
    return masked(planes, denoiser.plan, _window(image, region, origin))


def _read_frames(
    image: Image,
    denoisers: Sequence[Denoiser],
    origin: tuple[int, int],
    place: Region,
    channel: int,
    frames: range,
    where: Window,
) -> Tensor:
    # Blinks are told from the two frames on each side.
    margin = 2 * bool(denoisers[channel].plan.corrections)
    wide = range(max(frames.start - margin, 0), min(frames.stop + margin, image.size("T")))
    spans = dict(zip("T" + image.plane_axes, map(_slice, (wide, *where)), strict=True))
    planes = _read(image, denoisers, origin, {**place, **spans, "C": channel}, "T").usable
    return planes[frames.start - wide.start :][: len(frames)]


def _recalled(
    cache: OrderedDict[Hashable, Found], key: Hashable, make: Callable[[], Found], most: int
) -> Found:
    """Not `lru_cache`, which would tie the scene into a cycle, and so delay freeing it."""
    if key not in cache:
        while len(cache) >= most:
            cache.popitem(last=False)
        cache[key] = make()
    cache.move_to_end(key)
    return cache[key]


def _window(image: Image, region: Region, origin: tuple[int, int] = (0, 0)) -> Window:
    rows, columns = (
        range(start, start + image.size(axis))[region.get(axis, slice(None))]
        for axis, start in zip(image.plane_axes, origin, strict=True)
    )
    assert isinstance(rows, range) and isinstance(columns, range)
    return rows, columns


def _holds(region: Region, place: Mapping[str, int]) -> bool:
    return all(
        it.start <= place[axis] < it.stop if isinstance(it, slice) else it == place[axis]
        for axis, it in region.items()
    )


def _content(stack: Stack) -> float:
    return float(binned(known(stack.pixels), 4).std())


def _start(part: int | slice) -> int:
    return part.start or 0 if isinstance(part, slice) else part


def _slice(span: range) -> slice:
    return slice(span.start, span.stop)
