"""An excerpt of the user's image, which can be denoised with something added to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from napari_hush.data import TINY, Purpose, average, has_run, spacing
from napari_hush.nets import WINDOW
from napari_hush.predict import Denoised, Denoiser, Scene, View, is_recording

# Limits on what is denoised again for each experiment, which bound the verdict's time.
_SIDE, _PIXELS, _MOST_PLANES = 256, 2**17, 16
_MOVIE = {"T": 192, "Y": 80, "X": 80}
_FRAMES_AT_ONCE = 32

_AREA = 15
"""In pixels. Brightness is averaged over areas that are wider than any planted feature."""
_SPOT_DEPTH = 3.9
"""The sigma along Z, in pixels, of a spot 3 px wide: a lens blurs three times as far there."""
_USUAL_SPACING = 2.6
"""Of slices, in pixels, where the file does not say. A spot then spans about three of them."""


class Outcome(NamedTuple):
    """Each is (planes, Y, X), with NaN where nothing was measured."""

    noisy: np.ndarray
    result: np.ndarray
    given: np.ndarray
    """The corrected pixels that the network is given."""
    denoised: np.ndarray
    """Their result, before the corrections that follow."""


@dataclass
class Probe:
    """It goes through the same chain as the image.

    All frames of a long movie are looked at, and otherwise the middle plane.
    """

    scene: Scene
    denoiser: Denoiser
    purpose: Purpose

    @property
    def is_movie(self) -> bool:
        return is_recording(self.scene.image, self.denoiser.plan)

    @property
    def pixels(self) -> np.ndarray:
        return self.scene.image.data

    @cached_property
    def plain(self) -> Outcome:
        return self.outcome(self.pixels)

    @cached_property
    def specimen(self) -> np.ndarray:
        """A weight for each pixel: its light above the darkest area, plus the mean of that."""
        result = self.plain.result[0]
        light = ndimage.uniform_filter(np.nan_to_num(result, nan=float(average(result))), _AREA)
        light -= light.min()
        return light + light.mean() + TINY

    def variance(self, levels: np.ndarray) -> np.ndarray:
        return self.denoiser.noise_variance(torch.from_numpy(np.nan_to_num(levels))).numpy() + TINY

    def views(self, pixels: np.ndarray, only_middle: bool = False) -> Iterator[View]:
        """Of the planes that are looked at, if the excerpt had these pixels."""
        scene = self.scene if pixels is self.pixels else self.scene.with_pixels(pixels)
        along = self.denoiser.plan.context_axis if scene.reach(0) else None
        place = {axis: at for axis, at in self._middle.items() if axis != along}
        every = range(scene.image.size(along) if along else 1)
        runs = [every[at : at + _FRAMES_AT_ONCE] for at in every[::_FRAMES_AT_ONCE]]
        runs = runs if self.is_movie and not only_middle else [every[len(every) // 2 :][:1]]
        return (view() for _, view in scene.views(place, along, scene.read(place, along), runs))

    def outcome(self, pixels: np.ndarray) -> Outcome:
        parts = []
        for view in self.views(pixels):
            denoised, (recorded, usable, _) = Denoised(self.denoiser, view), view.planes
            uncorrected = denoised.uncorrected(self.purpose)
            planes = recorded, denoised.corrected(uncorrected), usable, uncorrected
            parts.append((torch.stack(planes) + 0 * usable).cpu().numpy())
        return Outcome(*np.concatenate(parts, 1))

    def response(self, light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """How the result changes when `light` is added to the pixels, with its own shot noise."""
        level = average(self.plain.result, 0)
        variance = (self.variance(level + light.astype(np.float32)) - self.variance(level)).clip(0)
        noise = np.sqrt(variance) * rng.standard_normal(self.pixels.shape, np.float32)
        return (
            self.outcome((self.pixels + light + noise).astype(np.float32)).result
            - self.plain.result
        )

    def spread(self, light: np.ndarray, is_brief: bool = False) -> np.ndarray:
        """A plane's light in all planes. It fades with depth, and lasts unless it is brief."""
        for axis, middle in reversed(self._middle.items()):
            away = np.arange(self.scene.image.size(axis)) - middle
            if axis == "Z":
                share = np.exp(-((away * self._slice_spacing / _SPOT_DEPTH) ** 2) / 2)
            else:
                share = (away == 0) | (not is_brief)
            light = np.multiply.outer(share, light)
        return light

    @property
    def middle(self) -> tuple[int, ...]:
        """The index of the middle plane."""
        return tuple(self._middle.values())

    @property
    def _middle(self) -> dict[str, int]:
        image = self.scene.image
        return {axis: image.size(axis) // 2 for axis in image.axes[:-2]}

    @property
    def _slice_spacing(self) -> float:
        """The pixels cannot tell it: large objects make slices alike, just as small steps do."""
        image = self.scene.image
        (depth, unit), (width, other_unit) = (spacing(image, it) for it in ("Z", image.axes[-1]))
        return abs(depth / width) if unit and unit == other_unit and width else _USUAL_SPACING


def take_probes(scene: Scene, channel: int, denoiser: Denoiser, purpose: Purpose) -> list[Probe]:
    """Mostly where the image has specimen."""
    image, plan = scene.image, denoiser.plan
    sizes = dict.fromkeys(image.plane_axes, _SIDE)
    count = _PIXELS // int(np.prod([min(image.size(it), _SIDE) for it in image.plane_axes]))
    if plan.context_axis and has_run(image, plan.context_axis):
        sizes |= {plan.other_axis: 3} if plan.context_steps else {}
        sizes |= _MOVIE if is_recording(image, plan) else {plan.context_axis: WINDOW}
        count = 1 if is_recording(image, plan) else count // 2
    excerpts = scene.excerpts(channel, min(count, _MOST_PLANES), sizes)
    return [Probe(it, denoiser, purpose) for it in excerpts]


def in_turn(probes: list[Probe], pixels: int) -> Iterator[Probe]:
    """The probes, again if need be, until they add up to so many pixels."""
    for count, probe in enumerate(cycle(probes)):
        if pixels <= 0 or count == (2 if probe.is_movie else _MOST_PLANES):
            return
        pixels -= probe.plain.noisy[0].size
        yield probe
