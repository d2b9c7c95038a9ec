"""Denoising planes that are in memory, in their own units."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import Tensor

from napari_hush.corrections import masked
from napari_hush.data import Masked, Plan
from napari_hush.nets import (
    INTERVAL_IN_DEVIATIONS,
    Context,
    Estimate,
    MovieNetwork,
    Network,
    around,
    conserve,
    padded,
    pretrained,
    pretrained_for,
)
from napari_hush.noise import (
    Normalisation,
    PiecewiseLinear,
)
from napari_hush.predict.lines import with_lines_restored
from napari_hush.predict.restraint import restrained
from napari_hush.predict.spreading import NetworkLike, spread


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
    def describer(self) -> Network:
        """What studies a recording. A saved model has its own, which adaptation leaves alone."""
        return self.network if isinstance(self.network, MovieNetwork) else self.start

    @property
    def variance(self) -> PiecewiseLinear:
        return self.normalisation.variance(self.plan.noise_curve)

    def __call__(self, planes: Tensor | np.ndarray, with_context: bool = False) -> "Denoised":
        """Denoise whole planes, float32 (count, Y, X), which may be each other's context."""
        ready = masked(torch.as_tensor(planes, device=self.device), self.plan)
        return self.denoise(ready, around(ready.usable, slice(None)) if with_context else None)

    def denoise(self, planes: Masked, context: Context | None) -> "Denoised":
        """The `context` is in the input's units."""
        screened = Masked(*(part[:, None] for part in planes))
        scaling, hidden = self.normalisation, screened.usable.isnan()
        context, stride = context and scaling.context(context), self.kind.stride
        holes = padded(hidden, stride) if hidden.any() else None
        source = screened.usable
        if holes is not None:
            source = torch.where(hidden, screened.recorded, source)
        source = padded(scaling(source), stride)
        network = self.network if context and context.far is not None else self.for_stills.network
        estimate = spread(network, source, holes, context and context.padded(stride))
        height, width = hidden.shape[-2:]
        estimate = Estimate(*(part[..., :height, :width] for part in estimate))
        return Denoised(self, screened, None if holes is None else hidden, estimate, context)


@dataclass
class Denoised:
    """Results in the input's units, each (count, Y, X), worked out when first asked for."""

    _denoiser: Denoiser
    _screened: Masked
    _hidden: Tensor | None
    _estimate: Estimate
    _context: Context | None
    """Normalised."""

    @cached_property
    def denoised(self) -> Tensor:
        scaling, plan = self._denoiser.normalisation, self._denoiser.plan
        recorded, source, _ = self._screened
        deviation = self._estimate.log_deviation.exp()
        image = self._restrained(deviation)
        image = image.mul_(scaling.unit).add_(scaling.mean)
        image = conserve(image, source, deviation, self._hidden, widely=self._has_still)
        for correction in plan.corrections:
            image = correction.after(image, self._screened)
        is_constant = recorded.amin((2, 3), keepdim=True) == recorded.amax((2, 3), keepdim=True)
        if is_constant.any():
            image = torch.where(is_constant, recorded, image)
        return self._with_gaps(image, recorded)

    @cached_property
    def noise(self) -> Tensor:
        """The standard deviation of the input's noise."""
        return self._in_units(self._estimate.log_deviation)

    @cached_property
    def uncertainty(self) -> Tensor:
        """Half the width of the interval that the network learned in pretraining."""
        return self._in_units(self._estimate.log_interval, INTERVAL_IN_DEVIATIONS)

    @property
    def _has_still(self) -> bool:
        """Then so little noise is left that what a safeguard brings back would show."""
        return self._context is not None and self._context.still is not None

    def _restrained(self, deviation: Tensor) -> Tensor:
        denoiser, image, hidden = self._denoiser, self._estimate.image, self._hidden
        plan = denoiser.plan
        if not plan.noise_curve:
            return image
        source = denoiser.normalisation(self._screened.usable)
        # Where stripes are noise, only lines that are known to be specimen get light back.
        axes = (1, 0) if plan.is_white else plan.kept_lines
        image = with_lines_restored(image, source, deviation, hidden, plan.kept_lines, axes)
        return restrained(
            image, source, hidden, denoiser.variance, plan.noise.colour, self._has_still
        )

    def _in_units(self, logarithm: Tensor, deviations: float = 1.0) -> Tensor:
        size, recorded = (
            logarithm.exp() * self._denoiser.normalisation.unit,
            self._screened.recorded,
        )
        if unmeasured := self._denoiser.plan.unmeasured:
            level = (
                self._estimate.image * self._denoiser.normalisation.unit
                + self._denoiser.normalisation.mean
            )
            size = torch.hypot(size, deviations * PiecewiseLinear(unmeasured)(level).sqrt())
        return self._with_gaps(size, torch.where(recorded.isfinite(), 0, recorded))

    def _with_gaps(self, result: Tensor, filler: Tensor) -> Tensor:
        kept = self._screened.kept
        return (result if self._hidden is None else torch.where(kept, filler, result))[:, 0]
