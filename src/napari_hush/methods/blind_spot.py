"""Noise2Void (Krull et al. 2019, arXiv:1811.10980): predict hidden pixels from their surroundings.

Where noise is correlated, the hole also covers the pixels that share a target's noise. Results
are made with nothing hidden, so that pass is trained too, towards the posterior mean of the pixel.
"""

import math
from functools import cached_property
from operator import itemgetter

import torch
from torch import Tensor

from napari_hush.methods.blind import BlindMethod
from napari_hush.methods.calibration import calibrated_noise
from napari_hush.nets import INTERVAL_IN_DEVIATIONS, Network, mean3x3
from napari_hush.predict import NetworkLike
from napari_hush.simulate import CalibratedNoise, Rng
from napari_hush.training import START, USUAL_DENSITY, Batch, Clock, Part

_SHORT_RUN = 120
"""So many first steps hide more pixels and stay near the pretrained network; then both fade."""
_FIRST_DENSITY = 0.3
"""The share hidden in those steps, so that a short run learns from all of a small image."""
_UNMASKED_SHARE_ON_A_CPU = 0.25
"""The posterior mean has little noise, so this share of the patches is enough to learn it from."""
_UNMASKED_WEIGHT = 2
"""Of the unmasked pass's error, against 1 for the masked pass, whose targets are noisier."""
_FLASH_ANCHORING = 2
"""Added spots are held to the pretrained network's result as firmly as others to their target."""
_OUTLIER_DEVIATIONS = 5
"""A pixel this far from its prediction is a real spot, which its surroundings cannot predict."""
_VARIANCE_FLOOR = 0.1
"""In normalised units, where the noise is about 1. It limits the weight of noise-free pixels."""


class BlindSpot(BlindMethod):
    effort = 0.5

    @cached_property
    def _noise(self) -> CalibratedNoise:
        return calibrated_noise(self.training_data)

    def batch(self, rng: Rng, count: int, part: Part, clock: Clock = START) -> Batch:
        decay = (_SHORT_RUN / max(clock.step, _SHORT_RUN)) ** 2
        density = USUAL_DENSITY + decay * (_FIRST_DENSITY - USUAL_DENSITY)
        batch = self.blinded(rng, super().batch(rng, count, part), density)
        flashes = torch.zeros_like(batch.image)
        if batch.context is not None and part is Part.TRAINING:
            # A still movie would teach the network to erase spots that last one frame.
            # So some are added, and there it must go on doing what the pretrained network does.
            flashes = self._noise.flashes(rng, mean3x3(batch.image))
        anchoring = torch.where(flashes > 0, _FLASH_ANCHORING, decay)
        return batch._replace(flashes=flashes, anchoring=anchoring)

    def loss(self, network: Network, batch: Batch) -> Tensor:
        """Noise2Void's error, with the Gaussian prior of Laine et al. 2019 (arXiv:1901.10277).

        At a hidden pixel y with noise variance n, the network predicts a mean m and a variance p::

            loss      = w * ((y - m)**2 + n * nll) + the loss of the unmasked pass
            nll       = ((y - m)**2 / (n + p) + log(n + p)) / 2
            posterior = m + (y - m) * p / (n + p)

        The negative log-likelihood trains p only. The weight w is about 1 / sqrt(n), because dim
        areas have less noisy targets, and zero at outliers.
        """
        noisy, prior = batch.target, network(batch.image, batch.hidden, batch.context)
        noise_variance = self._noise.variance(prior.image.detach())
        weight = (noise_variance + _VARIANCE_FLOOR).rsqrt()
        squared_error = (noisy - prior.image).square()
        prior_variance = (prior.log_interval.exp() / INTERVAL_IN_DEVIATIONS).square()
        variance = noise_variance + prior_variance
        nll = (squared_error.detach() / variance + variance.log()) / 2
        posterior = torch.lerp(prior.image, noisy, prior_variance / variance).detach()
        inlier_weight = weight * (squared_error < _OUTLIER_DEVIATIONS**2 * variance)

        few = slice(math.ceil(len(noisy) * _UNMASKED_SHARE_ON_A_CPU) if noisy.is_cpu else None)
        shown = batch.map(itemgetter(few))._replace(target=posterior[few])
        pretrained = self.validator.start
        unmasked = _unmasked_loss(network, pretrained, shown, inlier_weight[few], weight[few])
        return batch.mean(inlier_weight * (squared_error + noise_variance * nll)) + unmasked


def _unmasked_loss(
    network: Network, pretrained: NetworkLike, batch: Batch, inlier_weight: Tensor, weight: Tensor
) -> Tensor:
    """The loss of the result f with nothing hidden.

    With f0 the pretrained network's result::

        loss = 2 * w * (f - posterior)**2 + anchoring * w * (f - f0)**2
    """
    anchoring, flashes = batch.anchoring, batch.flashes
    assert anchoring is not None and flashes is not None
    inputs = batch.image + flashes, batch.missing, batch.context
    unmasked = network(*inputs).image
    with torch.no_grad():
        start = pretrained(*inputs).image
    error = batch.mean(inlier_weight * (flashes == 0) * (unmasked - batch.target).square())
    return _UNMASKED_WEIGHT * error + (anchoring * weight * (unmasked - start).square()).mean()
