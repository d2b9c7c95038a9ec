"""The bounded sample of one channel that the checks look at."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import torch

from napari_hush.align import mend
from napari_hush.checks.blank import find_blank
from napari_hush.corrections import Bands, Ripples, Shading
from napari_hush.data import (
    TINY,
    Choices,
    Image,
    Plan,
    Stack,
    alternation_period,
    average,
    binned,
    has_run,
    known,
    read_stack,
    sample,
    window,
)
from napari_hush.nets import INTERVAL_IN_DEVIATIONS
from napari_hush.noise import (
    NoiseMeasurement,
    Normalisation,
    Precedent,
    Stripes,
    find_stripes,
    measure_noise,
    without_padding,
)
from napari_hush.predict import FEWEST_FRAMES, Denoiser

# Limits on the sample, which bound the checks' time. More channels share the pixels of four.
_PIXELS = 512 * 512
_CHANNELS_AT_FULL_SIZE = 4
_MOST_PLACES = 32
_LARGEST_WHOLE_FRAME = 2304**2
_PLACES_PER_AXIS = 4
_NOISE_FREE = 0.005
"""Of the specimen's contrast. If less is removed, it is the network's error and not noise."""
_MOVIE_FRAMES, _MOVIE_SIDE = 64, 192
_FRAMES = 10
"""Half of them are consecutive, which gives four differences to measure the noise in."""


@dataclass(frozen=True)
class Split:
    """Planes (count, Y, X) split into specimen and noise by the pretrained network."""

    pixels: np.ndarray
    signal: np.ndarray
    deviation: np.ndarray
    uncertainty: np.ndarray

    @cached_property
    def variance(self) -> np.ndarray:
        """Of the noise, on average: what the network removed, and what it expects to have left."""
        left = np.minimum(self.uncertainty / INTERVAL_IN_DEVIATIONS, self.deviation)
        return np.minimum(np.abs(self.pixels - self.signal), 8 * self.deviation) ** 2 + left**2

    @cached_property
    def residual(self) -> np.ndarray:
        """The noise in units of its deviation; quiet regions and outliers count for less."""
        noise, specimen = self.pixels - self.signal, self.signal - average(self.signal)
        if average(np.abs(noise)) < _NOISE_FREE * average(np.abs(specimen)):
            return np.zeros_like(noise)
        typical = known(self.deviation).mean((1, 2), keepdims=True)
        scale = np.hypot(self.deviation, 0.5 * typical) + TINY
        return known(np.clip(noise / scale, -4, 4))


@dataclass(frozen=True)
class Run:
    """Planes (count, Y, X) along one axis."""

    planes: np.ndarray
    consecutive: int
    """So many come one after another; the rest are spread over the whole axis."""

    def only(self, kept: list[bool]) -> "Run":
        return Run(self.planes[kept], max(sum(kept[: self.consecutive]), 2))


class Survey:
    """One channel's sample, and what is measured in it. Each is worked out when first asked for."""

    def __init__(
        self,
        images: Sequence[Image],
        channel: int,
        device: torch.device,
        choices: Choices = Choices(),  # noqa: B008
        repeat_axis: str = "R",
        precedent: Precedent | None = None,
    ) -> None:
        self.images, self.channel, self._device = images, channel, device
        self.choices, self.repeat_axis, self.precedent = choices, repeat_axis, precedent
        self.budget = int(_PIXELS * min(_CHANNELS_AT_FULL_SIZE / images[0].size("C"), 1))
        stacks = sample(images, channel, self.budget)
        if stacks[0].pixels.size > self.budget:
            side = max(math.isqrt(self.budget), 64)
            stacks = [replace(stacks[0], pixels=stacks[0].pixels[..., :side, :side])]
        stacks = stacks[:: math.ceil(len(stacks) / _MOST_PLACES)]
        # A copy of a plane is no further evidence.
        self.stacks = list({stack.pixels.tobytes(): stack for stack in stacks}.values())
        values = np.concatenate([stack.pixels.ravel() for stack in self.stacks])
        self.finite = values[~np.isnan(values)]
        self.size, self.missing = values.size, values.size - self.finite.size
        self.plan = Plan()
        """What the checks have decided so far."""
        if blank := find_blank(self.planes, self.finite):
            self.plan = self.plan.with_correction(blank)
            self.stacks = [mend(stack, self.plan) for stack in self.stacks]
            self.finite = self.finite[self.finite != blank.value]

    def with_choices(self, choices: Choices) -> "Survey":
        options = choices, self.repeat_axis, self.precedent
        return Survey(self.images, self.channel, self._device, *options)

    @property
    def planes(self) -> list[np.ndarray]:
        return [stack.pixels[0, 0] for stack in self.stacks]

    @cached_property
    def axis(self) -> str | None:
        """The one along which planes are likeliest to show one scene."""
        axes = (
            axis for axis in (self.repeat_axis, "T", "Z") for it in self.images if has_run(it, axis)
        )
        return next((axis for axis in axes if axis not in self.periods), None)

    @cached_property
    def periods(self) -> dict[str, int]:
        """For each axis along which channels take turns, how many do."""
        found = {axis: alternation_period(self.images[0], axis, self.channel) for axis in "TZ"}
        return {axis: period for axis, period in found.items() if period > 1}

    @cached_property
    def frames(self) -> list[np.ndarray]:
        """Runs of planes along that axis."""
        runs = self.runs(self.axis, self.plan, _FRAMES, 2 * self.budget) if self.axis else []
        return [run.planes for run in runs]

    @cached_property
    def movie(self) -> Run | None:
        """Many frames from one place; None unless there is a long movie."""
        if max(image.size("T") for image in self.images) < FEWEST_FRAMES:
            return None
        pixels = _MOVIE_FRAMES * _MOVIE_SIDE**2
        return next(iter(self.runs("T", self.plan, _MOVIE_FRAMES, pixels, places=1)), None)

    @property
    def is_one_movie(self) -> bool:
        """Whether all planes are frames of one field, so that a map of one holds for the others."""
        image, *others = self.images
        stacked = {it for it in image.axes if image.size(it) > 1} - {"C", *image.plane_axes}
        is_readable = math.prod(map(image.size, image.plane_axes)) <= _LARGEST_WHOLE_FRAME
        return (
            is_readable and not others and stacked == {"T"} and self.axis == "T" != self.repeat_axis
        )

    def whole_frames(self, most: int, pixels: int, fewest: int) -> np.ndarray:
        """Frames from all through that one movie: as many as fill the `pixels`, within limits."""
        image = self.images[0]
        count = np.clip(pixels // math.prod(map(image.size, image.plane_axes)), fewest, most)
        # Evenly spaced frames could all meet a periodic pattern at one phase.
        times = np.sort(np.random.default_rng(0).permutation(image.size("T"))[:count]).tolist()
        region = dict(self.stacks[0].region) | {
            it: slice(0, image.size(it)) for it in image.plane_axes
        }
        frames = (read_stack(image, 0, region | {"T": it}, None, None) for it in times)
        return np.stack([mend(it, self.plan).pixels[0, 0] for it in frames])

    @cached_property
    def noise(self) -> NoiseMeasurement | None:
        if not self.finite.size or self.finite.min() == self.finite.max():
            return None
        axis = "R" if self.axis == self.repeat_axis else self.axis
        return measure_noise(
            list(map(without_padding, self.planes)),
            list(map(without_padding, self.frames)),
            axis,
            self.choices.grain,
            is_temporal=axis == "T" and self.images[0].size("T") >= FEWEST_FRAMES,
        )

    @cached_property
    def stripes(self) -> list[Stripes]:
        assert self.noise is not None
        planes = max(self.by_shape, key=np.size)
        found = find_stripes(planes, self.frames, self.noise, "T" in self.images[0].plane_axes)
        choice = self.choices.stripes
        if choice == "auto":
            # Stripes are judged against the noise, so that must be known.
            return [] if self.noise.is_bounded else found
        return [replace(it, reading=choice, is_assumed=it.reading != choice) for it in found]

    @property
    def camera_stripes(self) -> list[Stripes]:
        return [stripes for stripes in self.stripes if stripes.reading == "noise"]

    def follow(self, plan: Plan) -> None:
        """Look at the data as this plan will: less its interference, and with its noise."""
        added = plan.corrections[len(self.plan.corrections) :]
        if added := tuple(it for it in added if isinstance(it, Bands | Ripples | Shading)):
            self.stacks = [mend(stack, Plan(corrections=added)) for stack in self.stacks]
            del self.frames, self.noise
        self.plan = plan

    @cached_property
    def splits(self) -> list[Split]:
        return [self.split(planes) for planes in self.by_shape]

    @property
    def by_shape(self) -> list[np.ndarray]:
        by_shape = defaultdict(list)
        for plane in self.planes:
            by_shape[plane.shape].append(plane)
        return [np.stack(planes) for planes in by_shape.values()]

    def split(self, planes: np.ndarray) -> Split:
        result = self.denoiser(planes)
        parts = result.result("viewing"), result.noise, result.uncertainty
        return Split(planes, *(part.cpu().numpy() for part in parts))

    def pooled(self, quantity: str) -> np.ndarray:
        """One of a `Split`'s quantities at every finite pixel."""
        return np.concatenate(
            [getattr(split, quantity)[~np.isnan(split.pixels)] for split in self.splits]
        )

    @cached_property
    def denoiser(self) -> Denoiser:
        scaling = Normalisation.of(self.stacks, self.plan.noise_curve)
        return Denoiser.untrained(Plan(noise=self.plan.noise), scaling, self._device)

    def runs(
        self,
        axis: str,
        plan: Plan,
        most_planes: int,
        pixels: int,
        from_first: bool = False,
        places: int = _PLACES_PER_AXIS,
    ) -> list[Run]:
        """About `pixels` along an axis, from a few places with specimen, without hot pixels."""
        # All axes together take the time of one.
        pixels //= max(sum(self.images[0].size(it) > 1 for it in "RTZF"), 1)
        found: dict[object, Stack] = {}
        for stack in self._fullest_first:
            image = self.images[stack.image]
            if has_run(image, axis):
                elsewhere = sorted(set(image.axes) - {axis, *image.plane_axes})
                found.setdefault((stack.image, *(stack.region[it] for it in elsewhere)), stack)
        chosen = list(found.values())[: min(places, max(pixels // 2**17, 1))]
        runs = []
        for stack in chosen:
            length, at = self.images[stack.image].size(axis), stack.region[axis]
            count = length if length <= most_planes else most_planes // 2
            beside = range(length)[window(0 if from_first else cast(int, at), count, length)]
            spread = np.linspace(0, length - 1, most_planes - count).astype(int).tolist()
            positions = list(dict.fromkeys([*beside, *spread]))
            area = max(pixels // len(chosen) // len(positions), 48 * 48)
            runs.append(Run(self._read(stack, axis, positions, area, plan), count))
        return runs

    def volumes(self, plan: Plan, most_planes: int, side: int) -> np.ndarray | None:
        """(T, Z, Y, X): consecutive planes around the place with most specimen, if any."""
        for stack in self._fullest_first:
            image = self.images[stack.image]
            if has_run(image, "T") and has_run(image, "Z"):
                region = dict(stack.region)
                for axis in "TZ" + image.plane_axes:
                    span, length = stack.span(axis), most_planes if axis in "TZ" else side
                    region[axis] = window(span[len(span) // 2], length, image.size(axis))
                found = read_stack(image, 0, region, "T", "Z")
                return mend(found, replace(plan, repeat_axis=None)).pixels
        return None

    @cached_property
    def _fullest_first(self) -> list[Stack]:
        return sorted(self.stacks, key=lambda stack: -binned(known(stack.pixels), 4).std())

    def _read(
        self, stack: Stack, axis: str, positions: list[int], area: int, plan: Plan
    ) -> np.ndarray:
        image, region = self.images[stack.image], dict(stack.region)
        narrow = min(math.isqrt(area), *map(image.size, image.plane_axes))
        for letter, start, size in zip(
            image.plane_axes, stack.origin, stack.pixels.shape[-2:], strict=True
        ):
            region[letter] = window(start + size // 2, area // narrow, image.size(letter))
        planes = (read_stack(image, 0, {**region, axis: at}, None, None) for at in positions)
        return np.stack([mend(plane, plan).pixels[0, 0] for plane in planes])
