"""The bounded sample of one channel that the checks look at."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import torch

from napari_hush.align.mending import mend
from napari_hush.checks.blank import find_blank
from napari_hush.data.arrays import TINY, average, known, window
from napari_hush.data.image import Image
from napari_hush.data.plan import Plan
from napari_hush.data.sampling import Stack, binned, read_stack, sample
from napari_hush.nets.network import INTERVAL_IN_DEVIATIONS
from napari_hush.nets.weights import pretrained
from napari_hush.predict.denoiser import Denoiser, Normalisation

_PIXELS = 512 * 512
_CHANNELS_AT_FULL_SIZE = 4
_MOST_PLACES = 32
_PLACES_PER_AXIS = 4
_NOISE_FREE = 0.005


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
    def __init__(self, images: Sequence[Image], channel: int, device: torch.device) -> None:
        self.images, self.channel, self._device = images, channel, device
        self.budget = int(_PIXELS * min(_CHANNELS_AT_FULL_SIZE / images[0].size("C"), 1))
        stacks = sample(images, channel, self.budget)
        if stacks[0].pixels.size > self.budget:
            side = max(math.isqrt(self.budget), 64)
            stacks = [replace(stacks[0], pixels=stacks[0].pixels[..., :side, :side])]
        self.stacks = stacks[:: math.ceil(len(stacks) / _MOST_PLACES)]
        values = np.concatenate([stack.pixels.ravel() for stack in self.stacks])
        self.size, self.missing = values.size, int(np.isnan(values).sum())
        self.blank, self.dead_pixels = find_blank([stack.pixels[0, 0] for stack in self.stacks])
        if self.blank is not None:
            self.stacks = [mend(stack, Plan(blank=self.blank)) for stack in self.stacks]
            values = values[values != self.blank]
        self.finite = values[~np.isnan(values)]

    @cached_property
    def splits(self) -> list[Split]:
        by_shape = defaultdict(list)
        for stack in self.stacks:
            by_shape[stack.pixels.shape].append(stack.pixels[0, 0])
        return [self.split(np.stack(planes)) for planes in by_shape.values()]

    def split(self, planes: np.ndarray) -> Split:
        result = self._denoiser(planes)
        parts = result.denoised, result.noise, result.uncertainty
        return Split(planes, *(part.cpu().numpy() for part in parts))

    def pooled(self, quantity: str) -> np.ndarray:
        """One of a `Split`'s quantities at every finite pixel."""
        return np.concatenate(
            [getattr(split, quantity)[~np.isnan(split.pixels)] for split in self.splits]
        )

    @cached_property
    def _denoiser(self) -> Denoiser:
        # A few hot pixels must not shift the mean, which the network takes brightness from.
        low, high = np.quantile(self.finite[:: self.finite.size // 30000 | 1], [0.001, 0.999])
        tamed = [replace(stack, pixels=stack.pixels.clip(low, high)) for stack in self.stacks]
        scaling = Normalisation.of(tamed if high > low else self.stacks)
        return Denoiser(pretrained(self._device), self._device, scaling)

    def runs(
        self, axis: str, plan: Plan, most_planes: int, pixels: int, from_first: bool = False
    ) -> list[Run]:
        """About `pixels` along an axis, from a few places with specimen, without hot pixels."""
        # All axes together take the time of one.
        pixels //= max(sum(self.images[0].size(it) > 1 for it in "RTZF"), 1)
        places: dict[object, Stack] = {}
        for stack in self._fullest_first:
            image = self.images[stack.image]
            if image.size(axis) > 1 and axis not in image.plane_axes:
                elsewhere = sorted(set(image.axes) - {axis, *image.plane_axes})
                places.setdefault((stack.image, *(stack.region[it] for it in elsewhere)), stack)
        chosen = list(places.values())[: min(_PLACES_PER_AXIS, max(pixels // 2**17, 1))]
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
