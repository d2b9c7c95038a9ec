"""What the methods that hide pixels share: a second opinion on the pass that hides none."""

from functools import cached_property

import torch
from torch import Tensor

from napari_hush.methods.method import Method
from napari_hush.methods.synthetic import Synthetic
from napari_hush.nets import Network
from napari_hush.predict import NetworkLike
from napari_hush.simulate import Rng
from napari_hush.training import Batch, Part, Validator

_SHARP = 1.25
"""Where hidden pixels are missed by more than this many noise variances, a pixel's own value
matters, and the error at hidden pixels says little about the result."""
_PATCHES = 12
_NUDGE = 0.3
"""In noise deviations: small, but well above the rounding of half precision."""


class BlindMethod(Method):
    def keeps_quality(self, network: Network) -> bool:
        """The error at hidden pixels can fall while the result gets worse."""
        if self.plan.hole != (1, 1):
            # Under correlated noise, only simulated noise of that kind can tell.
            errors = self._simulated.errors
            return bool(errors(network).mean() <= errors(self._simulated.start).mean())
        return self._risk_at_start is None or self._risk(network) <= self._risk_at_start

    @cached_property
    def _simulated(self) -> Validator:
        return Synthetic(self.training_data).validator

    @cached_property
    def _patches(self) -> Batch:
        patches = self.source.draw(Rng(0, self.source.device), _PATCHES, Part.ALL)
        return patches.to(self.training_data.denoiser.device)

    @cached_property
    def _risk_at_start(self) -> float | None:
        """None if the error at hidden pixels can be relied on."""
        held_out, start = self.validator.held_out, self.validator.start
        if not self.plan.noise_curve:
            return None
        noise = held_out.mean(self.training_data.denoiser.variance(held_out.target))
        return self._risk(start) if self.validator.errors(start).mean() > _SHARP * noise else None

    @torch.no_grad()
    def _risk(self, network: NetworkLike) -> float:
        """Stein's unbiased estimate of the squared error, but for a constant.

        It is |f(y) - y|^2 + 2 variance df/dy. A random nudge of the input gives the derivative.
        """
        batch = self._patches
        deviation = self.training_data.denoiser.variance(batch.image).sqrt()
        nudge = deviation * Rng(1).normal(*batch.image.shape).to(deviation.device)

        def result(image: Tensor) -> Tensor:
            return network(image, batch.hidden, batch.context).image

        plain = result(batch.image)
        response = (result(batch.image + _NUDGE * nudge) - plain) / _NUDGE
        return float(batch.mean((plain - batch.image).square() + 2 * nudge * response))
