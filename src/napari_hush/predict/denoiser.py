"""Denoising planes that are in memory, in their own units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from napari_hush.data.plan import Plan
from napari_hush.data.sampling import LARGEST_VALUE, Stack
from napari_hush.nets.context import Context, around
from napari_hush.nets.filters import box, conserve, without_checkerboard
from napari_hush.nets.network import STRIDE, Estimate
from napari_hush.simulate.calibrated import interpolate

_LONGEST_OUTLINE = 0.1
"""Of a plane's blank areas, along the rows, for each pixel that is not blank."""

Quantity = Literal["denoised", "noise", "uncertainty"]

NetworkLike = Callable[[Tensor, Tensor | None, Context | None], Estimate]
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

    network: NetworkLike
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

        Missing and blank pixels, and those marked in `ignored` (Y, X), are not read.
        """
        planes = torch.as_tensor(planes, device=self.device)
        source = planes[wanted, None]
        kept = hidden = ~(source.abs() <= LARGEST_VALUE)
        if self.plan.blank is not None:
            blank = _blank(planes, self.plan.blank)
            planes, blank = planes.masked_fill(blank, torch.nan), blank[wanted, None]
            # A blank pixel that stands alone is a dead one, and is filled in.
            hidden, kept = hidden | blank, kept | (blank & (box(blank.float()) > 1.5 / 9))
        hidden = hidden if ignored is None else hidden | ignored
        context = None
        if with_context:
            means, counts = around(planes, wanted)
            means = means if ignored is None else means.masked_fill(ignored, torch.nan)
            context = Context(_padded(self._normalised(means)), counts)
        with torch.no_grad():
            holes = _padded(hidden) if hidden.any() else None
            estimate = self.network(_padded(self._normalised(source)), holes, context)
        height, width = source.shape[-2:]
        estimate = Estimate(*(part[..., :height, :width] for part in estimate))
        return Denoised(self, source, None if holes is None else hidden, kept, estimate)

    def _normalised(self, pixels: Tensor) -> Tensor:
        return (pixels - self.normalisation.mean) / self.normalisation.unit


@dataclass
class Denoised:
    """Results in the input's units, each (count, Y, X), worked out when first asked for."""

    _denoiser: Denoiser
    _source: Tensor
    _hidden: Tensor | None
    _kept: Tensor
    """Those of the hidden pixels that stay as they are."""
    _estimate: Estimate

    @cached_property
    def denoised(self) -> Tensor:
        scaling, plan, source = self._denoiser.normalisation, self._denoiser.plan, self._source
        deviation = self._estimate.log_deviation.exp()
        image = without_checkerboard(self._estimate.image, deviation) * scaling.unit + scaling.mean
        image = conserve(image, source, deviation, self._hidden)
        if plan.floor is not None or plan.ceiling is not None:
            image = _within_detector_limits(image, source, self._hidden, plan)
        is_constant = source.amin((2, 3), keepdim=True) == source.amax((2, 3), keepdim=True)
        return self._with_gaps(torch.where(is_constant, source, image), source)

    @cached_property
    def noise(self) -> Tensor:
        """The standard deviation of the input's noise."""
        return self._in_units(self._estimate.log_deviation)

    @cached_property
    def uncertainty(self) -> Tensor:
        """Half the width of a 90% interval around the denoised value."""
        return self._in_units(self._estimate.log_interval)

    def _in_units(self, logarithm: Tensor) -> Tensor:
        size = logarithm.exp() * self._denoiser.normalisation.unit
        return self._with_gaps(size, torch.where(self._source.isfinite(), 0, self._source))

    def _with_gaps(self, result: Tensor, filler: Tensor) -> Tensor:
        return (result if self._hidden is None else torch.where(self._kept, filler, result))[:, 0]


def _within_detector_limits(
    image: Tensor, source: Tensor, hidden: Tensor | None, plan: Plan
) -> Tensor:
    """Undo the bias of clipping, unless the source shows that it has other limits."""
    limited = image
    if plan.floor is not None:
        # Raising pixels to the floor adds light, which the others give back by their heights.
        limited = image.clamp_min(plan.floor)
        limited = conserve(limited, image, limited - plan.floor, hidden)
    if plan.unclipping:
        means, light = image.new_tensor(plan.unclipping).T
        limited = limited + interpolate(limited, means, light - means)
    beyond = source != source.clamp(plan.floor, plan.ceiling)
    breaks_limits = (beyond if hidden is None else beyond & ~hidden).any((2, 3), keepdim=True)
    return torch.where(breaks_limits, image, limited.clamp(plan.floor, plan.ceiling))


def _blank(planes: Tensor, value: float) -> Tensor:
    """Except in planes that are speckled with that value: there it means that no photon came."""
    blank = planes == value
    outline = (blank[..., 1:] != blank[..., :-1]).sum((1, 2), keepdim=True)
    return blank & (outline <= _LONGEST_OUTLINE * (~blank).sum((1, 2), keepdim=True))


def _padded(images: Tensor) -> Tensor:
    """Mirror the last rows and columns until the network's stride divides the size."""
    for axis in -2, -1:
        length = images.shape[axis]
        if length % STRIDE:
            index = np.pad(np.arange(length), (0, -length % STRIDE), mode="reflect")
            images = images.index_select(axis, torch.from_numpy(index).to(images.device))
    return images
