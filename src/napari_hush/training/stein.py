"""The error of a result under white noise, without the truth and without hiding any pixel."""

import torch
from torch import Tensor

from napari_hush.nets import Variance
from napari_hush.predict import NetworkLike
from napari_hush.simulate import Rng
from napari_hush.training.batch import Batch
from napari_hush.training.history import StartErrors

_NUDGE = 0.3
"""In noise deviations: small, but well above the rounding of half precision."""
_NOISE_DOUBT, _IDEAL_DOUBT = 0.1, 0.3
"""The relative errors of the measured variance, and of taking the network to be ideal."""
_UNSEEN_ERROR = 0.003
"""In noise variances: that of a long movie's still picture, which no nudge of one frame reaches."""


class SteinEstimate:
    """For the result f of y, whose noise has the variance n (Stein 1981)::

        error = (f - y)**2 + 2 * n * df/dy - n

    A random nudge of y gives the derivative.
    """

    def __init__(self, batch: Batch, variance: Variance) -> None:
        self._batch, self._variance = batch, variance(batch.image)
        self._nudge = self._variance.sqrt() * Rng(1).normal(*batch.image.shape).to(
            batch.image.device
        )

    def risk(self, network: NetworkLike) -> float:
        """The error plus n. It compares networks, even if n is known only roughly."""
        return float(self.risks(network)[0].mean())

    def risks(self, network: NetworkLike) -> tuple[Tensor, float]:
        """`risk` at each scored pixel, and the mean error if the network were ideal."""
        removed, response = self._terms(network)
        noise = float(self._batch.mean(self._variance))
        return removed + 2 * response, float(response.mean()) + _UNSEEN_ERROR * noise

    def errors(self, network: NetworkLike) -> StartErrors | None:
        """From two estimates, each weighted by how well it is known.

        Stein's is a small difference of large numbers where the gain is high. An ideal denoiser's
        error is n * df/dy (Tweedie's formula), which gives the gain whatever n is.
        """
        noise = float(self._batch.mean(self._variance))
        removed, response = (float(term.mean()) for term in self._terms(network))
        if not min(noise, response) > 0:
            return None
        stein, ideal = removed + 2 * response - noise, response + _UNSEEN_ERROR * noise
        trust = 1 / (1 + (_NOISE_DOUBT * noise / (_IDEAL_DOUBT * ideal)) ** 2)
        return StartErrors(noise, max(ideal + trust * (stein - ideal), ideal / 2), is_unmasked=True)

    @torch.no_grad()
    def _terms(self, network: NetworkLike) -> tuple[Tensor, Tensor]:
        """(f - y)**2 and n * df/dy, at the scored pixels."""
        batch = self._batch

        def result(image: Tensor) -> Tensor:
            return network(image, batch.hidden, batch.context).image

        plain = result(batch.image)
        response = (result(batch.image + _NUDGE * self._nudge) - plain) / _NUDGE
        scored = batch.scored.expand_as(plain)
        return (plain - batch.image)[scored].square(), (self._nudge * response)[scored]
