"""The bounded sample of one channel that the checks look at."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from napari_hush.checks.arrays import TINY, known, window
from napari_hush.engine.denoiser import Denoiser, Normalisation
from napari_hush.engine.sampling import Stack, binned, read_stack, sample
from napari_hush.engine.weights import pretrained
from napari_hush.image import Image

_PIXELS = 512 * 512
_CHANNELS_AT_FULL_SIZE = 4
_MOST_PLACES = 32
_PLACES_PER_AXIS = 4


@dataclass(frozen=True)
class Split:
    """Planes (count, Y, X) split into specimen and noise by the pretrained network."""

    pixels: np.ndarray
    signal: np.ndarray
    deviation: np.ndarray

    @cached_property
    def residual(self) -> np.ndarray:
        """The noise in units of its deviation; quiet regions and outliers count for less."""
        typical = known(self.deviation).mean((1, 2), keepdims=True)
        scale = np.hypot(self.deviation, 0.5 * typical) + TINY
        return known(np.clip((self.pixels - self.signal) / scale, -4, 4))


class Survey:
    def __init__(self, images: Sequence[Image], channel: int, device: torch.device) -> None:
        self.images, self.channel, self._device = images, channel, device
        self.budget = int(_PIXELS * min(_CHANNELS_AT_FULL_SIZE / images[0].size("C"), 1))
        stacks = sample(images, channel, self.budget)
        self.stacks = stacks[:: math.ceil(len(stacks) / _MOST_PLACES)]
        self.values = np.concatenate([stack.pixels.ravel() for stack in self.stacks])
        self.finite = self.values[~np.isnan(self.values)]

    @cached_property
    def splits(self) -> list[Split]:
        by_shape = defaultdict(list)
        for stack in self.stacks:
            by_shape[stack.pixels.shape].append(stack.pixels[0, 0])
        return [self.split(np.stack(planes)) for planes in by_shape.values()]

    def split(self, planes: np.ndarray) -> Split:
        result = self._denoiser(planes)
        return Split(planes, result.denoised.cpu().numpy(), result.noise.cpu().numpy())

    def pooled(self, quantity: str) -> np.ndarray:
        """One of a `Split`'s quantities at every finite pixel."""
        return np.concatenate(
            [getattr(split, quantity)[~np.isnan(split.pixels)] for split in self.splits]
        )

    @cached_property
    def _denoiser(self) -> Denoiser:
        # One hot pixel must not set the scale.
        low, high = np.quantile(self.finite[:: self.finite.size // 30000 | 1], [0.001, 0.999])
        tamed = [replace(stack, pixels=stack.pixels.clip(low, high)) for stack in self.stacks]
        scaling = Normalisation.of(tamed if high > low else self.stacks)
        return Denoiser(pretrained(self._device), self._device, scaling)

    def runs(self, axis: str, most_planes: int, pixels: int) -> list[np.ndarray]:
        """Planes (count, Y, X) along an axis, at a few places with specimen in them.

        Of a long axis, the first half are consecutive and the rest spread up to its end.
        """
        places: dict[object, Stack] = {}
        for stack in sorted(self.stacks, key=lambda it: -binned(known(it.pixels), 4).std()):
            image = self.images[stack.image]
            if image.size(axis) > 1 and axis not in image.plane_axes:
                elsewhere = set(image.axes) - {axis, *image.plane_axes}
                key = stack.image, *(stack.region[letter] for letter in sorted(elsewhere))
                places.setdefault(key, stack)
        chosen = list(places.values())[: min(_PLACES_PER_AXIS, max(pixels // 2**17, 1))]
        return [self._run(stack, axis, most_planes, pixels // len(chosen)) for stack in chosen]

    def _run(self, stack: Stack, axis: str, most_planes: int, pixels: int) -> np.ndarray:
        image = self.images[stack.image]
        length, half = image.size(axis), most_planes // 2
        spread = np.linspace(half, length - 1, most_planes - half).astype(int).tolist()
        positions = range(length) if length <= most_planes else [*range(half), *spread]
        region, area = dict(stack.region), max(pixels // len(positions), 48 * 48)
        narrow = min(math.isqrt(area), *(image.size(letter) for letter in image.plane_axes))
        for letter, start, size in zip(
            image.plane_axes, stack.origin, stack.pixels.shape[-2:], strict=True
        ):
            region[letter] = window(start + size // 2, area // narrow, image.size(letter))
        planes = (read_stack(image, 0, {**region, axis: at}, None, None) for at in positions)
        return np.stack([plane.pixels[0, 0] for plane in planes])
