"""What the methods that hide pixels share: a second opinion on the pass that hides none."""

from functools import cached_property

from napari_hush.methods.method import Method
from napari_hush.methods.synthetic import Synthetic
from napari_hush.nets import Network
from napari_hush.predict import NetworkLike
from napari_hush.simulate import Rng
from napari_hush.training import GLANCED_PATCHES, Part, StartErrors, SteinEstimate, Validator

_SHARP = 1.25
"""Where hidden pixels are missed by more than this many noise variances, a pixel's own value
matters, and the error at hidden pixels says little about the result."""
_PATCHES = 12
_PATCHES_FOR_GAIN = 8


class BlindMethod(Method):
    def keeps_quality(self, network: Network) -> bool:
        """The error at hidden pixels can fall while the result gets worse."""
        if self.plan.hole != (1, 1):
            # Under correlated noise, only simulated noise of that kind can tell.
            errors = self._simulated.errors
            return bool(errors(network).mean() <= errors(self._simulated.start).mean())
        return self._risk_at_start is None or self._judged.risk(network) <= self._risk_at_start

    @cached_property
    def _simulated(self) -> Validator:
        return Synthetic(self.training_data).validator

    def glance(self, network: NetworkLike) -> float:
        """Filling holes improves much faster than the result, so Stein's estimate is used."""
        return self._glanced.risk(network) if self.start_errors else super().glance(network)

    @cached_property
    def start_errors(self) -> StartErrors | None:
        if not self.plan.is_white or self.plan.unmeasured or self.plan.shared_hole:
            return None
        return self._stein(_PATCHES_FOR_GAIN, evenly=True).errors(self.validator.start)

    @cached_property
    def _judged(self) -> SteinEstimate:
        return self._stein(_PATCHES)

    @cached_property
    def _glanced(self) -> SteinEstimate:
        return self._stein(GLANCED_PATCHES, evenly=True)

    def _stein(self, count: int, evenly: bool = False) -> SteinEstimate:
        denoiser = self.training_data.denoiser
        patches = self.source.draw(Rng(0, self.source.device), count, Part.ALL, evenly)
        return SteinEstimate(patches.to(denoiser.device), denoiser.variance)

    @cached_property
    def _risk_at_start(self) -> float | None:
        """None if the error at hidden pixels can be relied on."""
        held_out, start = self.validator.held_out, self.validator.start
        if not self.plan.noise_curve:
            return None
        noise = held_out.mean(self.training_data.denoiser.variance(held_out.target))
        return (
            self._judged.risk(start)
            if self.validator.errors(start).mean() > _SHARP * noise
            else None
        )
