"""Denoising planes that are in memory, in their own units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from napari_hush.engine.context import Context, around
from napari_hush.engine.filters import box, conserve, without_checkerboard
from napari_hush.engine.network import STRIDE, Estimate
from napari_hush.engine.plan import Plan
from napari_hush.engine.sampling import Stack
from napari_hush.simulate.calibrated import interpolate

Quantity = Literal["denoised", "noise", "uncertainty"]

Estimator = Callable[[Tensor, Tensor | None, Context | None], Estimate]
"""A network, or a classical filter in its place."""


@dataclass(frozen=True)
class Normalisation:
    mean: float
    unit: float
    """About the noise's deviation."""

    @classmethod
    def of(cls, stacks: Sequence[Stack]) -> "Normalisation":
        values, details = [], []
        for stack in stacks:
            planes = torch.from_numpy(stack.pixels).flatten(0, 1)[:, None]
            planes = planes[:: max(planes.numel() * len(stacks) // 2**21, 1)].double()
            values.append(planes.numpy().ravel())
            details.append((planes - box(planes)).abs().numpy().ravel())
        pixels, detail = np.concatenate(values), np.concatenate(details)
        pixels, detail = pixels[np.isfinite(pixels)], detail[np.isfinite(detail)]
        mean = float(pixels.mean()) if pixels.size else 0.0
        varying = detail[detail > 1e-9 * abs(mean)]
        if not varying.size:
            return cls(mean, 1.0)
        # A hot pixel or a few very bright beads must not set the scale for everything else.
        typical = np.median(varying[:: varying.size // 2**15 + 1])
        return cls(mean, float(min(np.sqrt(np.mean(detail**2)), 20 * typical)))


@dataclass
class Denoiser:
    """Everything that turns one channel's pixels into its result."""

    estimator: Estimator
    device: torch.device
    normalisation: Normalisation
    plan: Plan = field(default_factory=Plan)

    def __call__(
        self,
        planes: Tensor | np.ndarray,
        wanted: slice = slice(None),
        with_context: bool = False,
        ignored: Tensor | None = None,
    ) -> "Denoised":
        """Denoise `planes[wanted]` of float32 (count, Y, X); the rest may serve as context.

        Pixels that are not finite, and those marked in `ignored` (Y, X), are not read.
        """
        planes = torch.as_tensor(planes, device=self.device)
        source = planes[wanted, None]
        missing = ~source.isfinite()
        hidden = missing if ignored is None else missing | ignored
        context = None
        if with_context:
            means, counts = around(planes, wanted)
            means = means if ignored is None else means.masked_fill(ignored, torch.nan)
            context = Context(_padded(self._normalised(means)), counts)
        with torch.no_grad():
            holes = _padded(hidden) if hidden.any() else None
            estimate = self.estimator(_padded(self._normalised(source)), holes, context)
        height, width = source.shape[-2:]
        estimate = Estimate(*(part[..., :height, :width] for part in estimate))
        return Denoised(self, source, None if holes is None else hidden, estimate)

    def _normalised(self, pixels: Tensor) -> Tensor:
        return (pixels - self.normalisation.mean) / self.normalisation.unit


@dataclass
class Denoised:
    """Results in the input's units, each (count, Y, X), worked out when first asked for."""

    _denoiser: Denoiser
    _source: Tensor
    _hidden: Tensor | None
    _estimate: Estimate

    @cached_property
    def denoised(self) -> Tensor:
        scaling, plan, source = self._denoiser.normalisation, self._denoiser.plan, self._source
        deviation = self._estimate.log_deviation.exp()
        image = without_checkerboard(self._estimate.image, deviation) * scaling.unit + scaling.mean
        image = conserve(image, source, deviation, self._hidden)
        if plan.floor is not None or plan.ceiling is not None:
            image = _within_detector_limits(image, source, plan)
        is_constant = source.amin((2, 3), keepdim=True) == source.amax((2, 3), keepdim=True)
        return self._with_gaps(torch.where(is_constant, source, image))

    @cached_property
    def noise(self) -> Tensor:
        """The standard deviation of the input's noise."""
        return self._in_units(self._estimate.log_deviation)

    @cached_property
    def uncertainty(self) -> Tensor:
        """Half the width of a 90% interval around the denoised value."""
        return self._in_units(self._estimate.log_interval)

    def _in_units(self, logarithm: Tensor) -> Tensor:
        return self._with_gaps(logarithm.exp() * self._denoiser.normalisation.unit)

    def _with_gaps(self, result: Tensor) -> Tensor:
        if self._hidden is not None:
            result = torch.where(self._source.isfinite(), result, self._source)
        return result[:, 0]


def _within_detector_limits(image: Tensor, source: Tensor, plan: Plan) -> Tensor:
    """Undo the bias of clipping, unless the source shows that it has other limits."""
    breaks_limits = (source - source.clamp(plan.floor, plan.ceiling)).abs() > 0
    unclipped = image
    if plan.unclipping:
        means, light = image.new_tensor(plan.unclipping).T
        unclipped = image + interpolate(image, means, light - means)
    limited = unclipped.clamp(plan.floor, plan.ceiling)
    return torch.where(breaks_limits.any((2, 3), keepdim=True), image, limited)


def _padded(images: Tensor) -> Tensor:
    """Mirror the last rows and columns until the network's stride divides the size."""
    for axis in -2, -1:
        length = images.shape[axis]
        if length % STRIDE:
            index = np.pad(np.arange(length), (0, -length % STRIDE), mode="reflect")
            images = images.index_select(axis, torch.from_numpy(index).to(images.device))
    return images
