"""A few planes of the user's image, which can be denoised with something added to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from napari_hush.corrections import Clipping, masked
from napari_hush.data import TINY, Image, Masked, Stack, average, has_run, sample, spacing
from napari_hush.nets import REACH, Context, Summary, binned
from napari_hush.noise import variance_at
from napari_hush.predict import (
    Denoised,
    Denoiser,
    Runs,
    Scene,
    around_in_volume,
    overview_of,
    runs_beside,
)

# Limits on what is denoised again for each experiment, which bound the verdict's time.
_PIXELS = 2**18
_MOST_PLANES = 16
_SAMPLED_WITH_CONTEXT, _PROBED_WITH_CONTEXT = 2**21, 2**16
"""Each probed plane then brings up to 14 neighbours, so more is read and less is probed."""

_AREA = 15
"""In pixels. Brightness is averaged over areas that are wider than any planted feature."""
_SPOT_DEPTH = 3.9
"""The sigma along Z, in pixels, of a spot 3 px wide: a lens blurs three times as far there."""
_USUAL_SPACING = 2.6
"""Of slices, in pixels, where the file does not say. A spot then spans about three of them."""


@dataclass
class Probe:
    """One plane, with its neighbours and its movie's mean if the denoiser uses them."""

    denoiser: Denoiser
    screened: Masked
    beside: Runs
    """The runs on each side of those planes, if Z and T both give context."""
    slice_spacing: float
    """In pixels."""
    at: int
    """Which of the planes is the one that is looked at."""
    summary: Summary | None = None
    far: Tensor | None = None

    @property
    def wanted(self) -> slice:
        return slice(self.at, self.at + 1)

    def own(self, planes: Masked) -> Masked:
        return Masked(*(it[self.wanted] for it in planes))

    @property
    def noisy(self) -> np.ndarray:
        return self.screened.usable[self.at].cpu().numpy()

    @cached_property
    def plain(self) -> Denoised:
        return self.denoiser.denoise(self.own(self.screened), self.context(self.screened.usable))

    @cached_property
    def result(self) -> np.ndarray:
        """NaN where nothing was measured."""
        return self.plain.denoised[0].cpu().numpy() + 0 * self.noisy

    @cached_property
    def still_clipped(self) -> np.ndarray:
        """The result before the bias of clipping is undone, which changes its mean on purpose."""
        clipping = (plan := self.denoiser.plan).correction(Clipping)
        if not (clipping and clipping.unclipping):
            return self.result
        return replace(self, denoiser=replace(self.denoiser, plan=plan.without(Clipping))).result

    @cached_property
    def specimen(self) -> np.ndarray:
        """A weight for each pixel: its light above the darkest area, plus the mean of that."""
        light = ndimage.uniform_filter(
            np.nan_to_num(self.result, nan=float(average(self.result))), _AREA
        )
        light -= light.min()
        return light + light.mean() + TINY

    def context(
        self, planes: Tensor, lasting: Tensor | float = 0.0, beside: Runs | None = None
    ) -> Context | None:
        """`lasting` is what was added to every frame of the movie."""
        if len(planes) == 1:
            return None
        runs = {0: planes, **(beside or {step: it + lasting for step, it in self.beside.items()})}
        context = around_in_volume(runs, self.wanted, self.denoiser.plan)
        if self.summary is None:
            return context
        summary = self.summary._replace(mean=self.summary.mean + lasting)
        far = (
            None if self.far is None else self.far + binned(torch.zeros_like(planes[:1]) + lasting)
        )
        return context.with_movie(overview_of(summary, self.denoiser))._replace(far=far)

    def response(self, light: np.ndarray, is_brief: bool, rng: np.random.Generator) -> np.ndarray:
        """How the result changes when `light` (Y, X) is added, with its own shot noise."""
        planes, extra = self.screened.usable, self._added(light, 0, is_brief, rng)
        changed = Masked(self.screened.recorded + extra, planes + extra, self.screened.kept)
        beside = {
            step: run + self._added(light, step, is_brief, rng) for step, run in self.beside.items()
        }
        context = self.context(
            changed.usable, 0.0 if is_brief else planes.new_tensor(light), beside
        )
        result = self.denoiser.denoise(self.own(changed), context).denoised
        return result[0].cpu().numpy() - self.result

    def _added(
        self, light: np.ndarray, step: int, is_brief: bool, rng: np.random.Generator
    ) -> Tensor:
        """To the run that lies `step` across. A spot fades with depth, and stays unless brief."""
        planes, plan = self.screened.usable, self.denoiser.plan
        along = (np.arange(len(planes)) - self.at)[:, None, None]
        across = np.full_like(along, step)
        depth, time = (along, across) if plan.context_axis == "Z" else (across, along)
        fading = np.exp(-((depth * self.slice_spacing / _SPOT_DEPTH) ** 2) / 2)
        added = light * fading * (time == 0 if is_brief else 1)
        if curve := plan.noise_curve:
            level = np.nan_to_num(self.result)
            variance = (variance_at(curve, level + added) - variance_at(curve, level)).clip(0)
            added = added + np.sqrt(variance) * rng.standard_normal(added.shape)
        return planes.new_tensor(added)


def take_probes(scene: Scene, denoiser: Denoiser) -> list[Probe]:
    """Spread over the image, and mostly where it has specimen."""
    image, channel, along = scene.image, scene.channel, denoiser.plan.context_axis
    along = along if along and has_run(image, along) else None
    stacks = sample([image], channel, _SAMPLED_WITH_CONTEXT if along else _PIXELS, None, along)
    probes, pixels = [], 0
    for index in np.random.default_rng(0).permutation(len(stacks))[:_MOST_PLANES]:
        probes.append(_probe(denoiser, scene, stacks[index]))
        if (pixels := pixels + probes[-1].noisy.size) >= (
            _PROBED_WITH_CONTEXT if along else _PIXELS
        ):
            break
    return probes


def in_turn(probes: list[Probe], pixels: int) -> Iterator[Probe]:
    """The probes, again if need be, until they add up to so many pixels."""
    for count, probe in enumerate(cycle(probes)):
        if pixels <= 0 or count == _MOST_PLANES:
            return
        pixels -= probe.noisy.size
        yield probe


def _probe(denoiser: Denoiser, scene: Scene, stack: Stack) -> Probe:
    image = scene.image
    middle = len(stack.pixels[0]) // 2
    near = slice(max(middle - REACH, 0), middle + REACH + 1)
    planes = torch.from_numpy(stack.pixels[0, near]).to(denoiser.device)
    screened = masked(planes, denoiser.plan, stack.window)
    beside = {step: run[near] for step, run in runs_beside(image, denoiser, stack.region).items()}
    summary = far = None
    if recording := scene.recording(stack.region):
        frames, at = stack.span("T")[near], stack.span("T")[middle]
        steadied = partial(recording.steadied, frames=frames, where=stack.window)
        recorded, usable, kept = (steadied(it.float()) for it in screened)
        screened = Masked(recorded, usable, kept != 0)
        beside = {step: steadied(run) for step, run in beside.items()}
        summary, far = recording.summary(at, stack.window), recording.far(at, stack.window)
    return Probe(
        denoiser, screened, beside, _slice_spacing(image), middle - near.start, summary, far
    )


def _slice_spacing(image: Image) -> float:
    """The pixels cannot tell it: large objects make slices alike, just as small steps do."""
    if "Z" not in image.axes:
        return _USUAL_SPACING
    (depth, unit), (width, other_unit) = (spacing(image, it) for it in ("Z", image.plane_axes[1]))
    return abs(depth / width) if unit and unit == other_unit and width else _USUAL_SPACING
