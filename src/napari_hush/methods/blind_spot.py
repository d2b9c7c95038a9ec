"""Noise2Void (Krull et al. 2019): predict hidden pixels from their surroundings.

Where noise is correlated, the hole also covers the pixels that share a target's noise. Results
are made with nothing hidden, so that pass is taught too: its target is the blind prediction
combined with the pixel's own value, each weighted by its precision (Laine et al. 2019).
"""

import math
from functools import cached_property
from operator import itemgetter

import torch
from torch import Tensor

from napari_hush.methods.blind import BlindMethod
from napari_hush.methods.training_data import calibrated_noise
from napari_hush.nets.filters import mean3x3
from napari_hush.nets.network import INTERVAL_IN_DEVIATIONS, Network
from napari_hush.predict.denoiser import NetworkLike
from napari_hush.simulate.calibrated import CalibratedNoise
from napari_hush.simulate.rng import Rng
from napari_hush.training.batch import START, Batch, Clock
from napari_hush.training.masks import USUAL_DENSITY
from napari_hush.training.patches import Part

_SHORT_RUN = 120
_FIRST_DENSITY = 0.3
_SEEING_SHARE_ON_A_CPU = 0.25
_OUTLIER_DEVIATIONS = 5


class BlindSpot(BlindMethod):
    effort = 0.5

    @cached_property
    def _noise(self) -> CalibratedNoise:
        return calibrated_noise(self.training_data)

    def batch(self, rng: Rng, count: int, part: Part, clock: Clock = START) -> Batch:
        # A short run sees few, noisy targets. So it hides more, and stays near where it began.
        earliness = (_SHORT_RUN / max(clock.step, _SHORT_RUN)) ** 2
        density = USUAL_DENSITY + earliness * (_FIRST_DENSITY - USUAL_DENSITY)
        batch = self.blinded(rng, super().batch(rng, count, part), density)
        flashes = torch.zeros_like(batch.image)
        if batch.context is not None and part is Part.TRAINING:
            # It stays anchored on added one-frame spots, or a still movie would unteach them.
            flashes = self._noise.flashes(rng, mean3x3(batch.image))
        return batch._replace(flashes=flashes, anchoring=torch.where(flashes > 0, 2, earliness))

    def loss(self, network: Network, batch: Batch) -> Tensor:
        noisy, blind = batch.target, network(batch.image, batch.hidden, batch.context)
        noise = self._noise.variance(blind.image.detach())
        # Dim areas teach the same lessons as bright ones, with quieter targets.
        weight = (noise + 0.1).rsqrt()
        surprise = (noisy - blind.image).square()
        doubt = (blind.log_interval.exp() / INTERVAL_IN_DEVIATIONS).square()
        expected = noise + doubt
        likelihood = noise * (surprise.detach() / expected + expected.log()) / 2
        posterior = torch.lerp(blind.image, noisy, doubt / expected).detach()
        # A pixel that no noise explains is a real spot, which its surroundings cannot know of.
        trust = weight * (surprise < _OUTLIER_DEVIATIONS**2 * expected)

        # The posterior is a quiet target, so a few patches teach it as well as all.
        few = slice(math.ceil(len(noisy) * _SEEING_SHARE_ON_A_CPU) if noisy.is_cpu else None)
        shown = batch.map(itemgetter(few))._replace(target=posterior[few])
        seeing = _seeing_loss(network, self.validator.start, shown, trust[few], weight[few])
        return batch.mean(trust * (surprise + likelihood)) + seeing


def _seeing_loss(
    network: Network, pretrained: NetworkLike, batch: Batch, trust: Tensor, weight: Tensor
) -> Tensor:
    """With nothing hidden: follow the target, and stay near the pretrained network."""
    anchoring, flashes = batch.anchoring, batch.flashes
    assert anchoring is not None and flashes is not None
    unmasked = batch.image + flashes, batch.missing, batch.context
    seeing = network(*unmasked).image
    with torch.no_grad():
        start = pretrained(*unmasked).image
    taught = 2 * batch.mean(trust * (flashes == 0) * (seeing - batch.target).square())
    return taught + (anchoring * weight * (seeing - start).square()).mean()
