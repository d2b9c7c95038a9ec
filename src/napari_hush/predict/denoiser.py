"""The one chain from planes to their result: network, residual clamp, refit and corrections."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import Tensor

from napari_hush.corrections import masked
from napari_hush.data import Plan, Purpose
from napari_hush.nets import (
    INTERVAL_IN_DEVIATIONS,
    Estimate,
    MovieNetwork,
    Network,
    around,
    padded,
    pretrained,
    pretrained_for,
)
from napari_hush.noise import Normalisation, PiecewiseLinear
from napari_hush.predict.restraint import restrained
from napari_hush.predict.spreading import NetworkLike, spread
from napari_hush.predict.view import SteadiedView, View
from napari_hush.refit import Planes, refitted


@dataclass
class Denoiser:
    """Everything that turns one channel's pixels into its result."""

    network: NetworkLike
    device: torch.device
    normalisation: Normalisation
    plan: Plan = field(default_factory=Plan)

    def __post_init__(self) -> None:
        if isinstance(self.network, Network) and self.network.is_told:
            correlation = self.normalisation.correlation(self.plan.noise, self.device)
            self.network = self.network.told(self.variance, correlation)

    @classmethod
    def untrained(
        cls, plan: Plan, normalisation: Normalisation, device: torch.device
    ) -> "Denoiser":
        """With the shipped network that suits the noise. It is shared: train a copy."""
        if plan.uses_movie_network:
            return cls(pretrained(device, MovieNetwork.name), device, normalisation, plan)
        return cls(pretrained_for(device, plan.noise.colour), device, normalisation, plan)

    @property
    def for_stills(self) -> "Denoiser":
        """This one, unless its network needs a long recording around each plane."""
        if not isinstance(self.network, MovieNetwork):
            return self
        plan = replace(self.plan, uses_movie_network=False)
        return self.untrained(plan, self.normalisation, self.device)

    @property
    def start(self) -> Network:
        """The shipped network from which training began."""
        return cast(Network, self.untrained(self.plan, self.normalisation, self.device).network)

    @property
    def kind(self) -> type[Network]:
        """It has the halo, reach and stride. A classical filter is tiled like a network."""
        return type(self.network if isinstance(self.network, Network) else self.start)

    @property
    def variance(self) -> PiecewiseLinear:
        return self.normalisation.variance(self.plan.noise_curve)

    def noise_variance(self, levels: Tensor) -> Tensor:
        """In the image's units. Where the noise was not measured, it is taken to be even."""
        curve = self.plan.noise_curve or ((0, self.normalisation.unit**2),)
        return PiecewiseLinear(curve)(levels)

    def __call__(self, planes: Tensor | np.ndarray, with_context: bool = False) -> "Denoised":
        """Denoise whole planes, float32 (count, Y, X), which may be each other's context."""
        ready = masked(torch.as_tensor(planes, device=self.device), self.plan)
        context = around(ready.usable, slice(None)) if with_context else None
        return Denoised(self, View(ready, ready.usable, context))


class Denoised:
    """A view's results in the image's units, each (count, Y, X)."""

    def __init__(self, denoiser: Denoiser, view: View) -> None:
        self._denoiser, self._view, scaling = denoiser, view, denoiser.normalisation
        self._source, stride = scaling(view.pixels[:, None]), denoiser.kind.stride
        hidden = self._source.isnan()
        self._hidden = hidden if hidden.any() else None
        holes = None if self._hidden is None else padded(hidden, stride)
        context = view.context and scaling.context(view.context).padded(stride)
        network = (denoiser if context and context.far is not None else denoiser.for_stills).network
        estimate = spread(network, padded(self._source, stride), holes, context)
        height, width = hidden.shape[-2:]
        self._estimate = Estimate(*(part[..., :height, :width] for part in estimate))

    def result(self, purpose: Purpose) -> Tensor:
        return self.corrected(self.uncorrected(purpose))

    def uncorrected(self, purpose: Purpose) -> Tensor:
        scaling = self._denoiser.normalisation
        return self._view.restored(self._refitted(purpose) * scaling.unit + scaling.mean)

    def corrected(self, result: Tensor) -> Tensor:
        """After the corrections, and with what was not to be denoised as it was recorded."""
        recorded, _, kept = planes = self._view.planes
        for correction in reversed(self._denoiser.plan.corrections):
            result = correction.after(result, planes, self._view.where)
        is_constant = recorded.amin((1, 2), keepdim=True) == recorded.amax((1, 2), keepdim=True)
        stays = kept | is_constant
        return torch.where(stays, recorded, result) if stays.any() else result

    @cached_property
    def noise(self) -> Tensor:
        """The standard deviation of the input's noise."""
        return self._in_units(self._estimate.log_deviation)

    @cached_property
    def uncertainty(self) -> Tensor:
        """Half the width of the interval that the network learned in pretraining."""
        return self._in_units(self._estimate.log_interval, INTERVAL_IN_DEVIATIONS)

    def _refitted(self, purpose: Purpose) -> Tensor:
        """Normalised."""
        view, plan, result = self._view, self._denoiser.plan, self._clamped
        source = self._source if self._hidden is None else self._source.where(~self._hidden, result)
        deviation = self._estimate.log_deviation.exp()
        if self._hidden is not None:
            deviation = deviation.masked_fill(self._hidden, 0)
        planes = Planes(source[:, 0], result[:, 0], deviation[:, 0])
        if isinstance(view, SteadiedView):
            return view.shapes.refitted(planes, purpose, view.corner)
        return refitted(planes, purpose, plan)

    @cached_property
    def _clamped(self) -> Tensor:
        denoiser, image, context = self._denoiser, self._estimate.image, self._view.context
        source, hidden, plan = self._source, self._hidden, denoiser.plan
        if not plan.noise_curve:
            return image
        has_still = context is not None and context.still is not None
        return restrained(image, source, hidden, denoiser.variance, plan.noise.colour, has_still)

    def _in_units(self, logarithm: Tensor, deviations: float = 1.0) -> Tensor:
        scaling, plan = self._denoiser.normalisation, self._denoiser.plan
        size = logarithm.exp() * scaling.unit
        if plan.unmeasured:
            level = self._estimate.image * scaling.unit + scaling.mean
            size = torch.hypot(size, deviations * PiecewiseLinear(plan.unmeasured)(level).sqrt())
        recorded, _, kept = self._view.planes
        size = self._view.placed(size[:, 0])
        for correction in plan.corrections:
            size = correction.deviations(size, self._view.where)
        return torch.where(kept, recorded.where(~recorded.isfinite(), 0), size)
