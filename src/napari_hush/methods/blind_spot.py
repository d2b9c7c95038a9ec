"""Noise2Void (Krull et al. 2019): predict hidden pixels from their surroundings.

Where noise is correlated, the hole also covers the pixels that share a target's noise. Results
are made with nothing hidden, so that pass is taught too: its target is the blind prediction
combined with the pixel's own value, each weighted by its precision (Laine et al. 2019).
"""

from functools import cached_property

import torch
from torch import Tensor

from napari_hush.engine.batch import START, Batch, Clock
from napari_hush.engine.filters import box
from napari_hush.engine.network import Network
from napari_hush.engine.patches import Part
from napari_hush.engine.weights import pretrained
from napari_hush.methods.material import calibrated_noise
from napari_hush.methods.method import Method
from napari_hush.simulate.calibrated import CalibratedNoise
from napari_hush.simulate.dice import Dice

_INTERVAL_IN_DEVIATIONS = 1.645
_ANCHORED_STEPS = 120
_OUTLIER_DEVIATIONS = 5


class BlindSpot(Method):
    effort = 0.5

    @cached_property
    def _noise(self) -> CalibratedNoise:
        return calibrated_noise(self.material)

    def batch(self, dice: Dice, count: int, part: Part, clock: Clock = START) -> Batch:
        batch = self.blinded(dice, super().batch(dice, count, part))
        # A short run sees few, noisy targets, so it stays near the pretrained network.
        anchoring = (_ANCHORED_STEPS / max(clock.step, _ANCHORED_STEPS)) ** 2
        flashes = torch.zeros_like(batch.image)
        if batch.context is not None and part is Part.TRAINING:
            # It stays anchored on added one-frame spots, or a still movie would unteach them.
            flashes = self._noise.flashes(dice, box(batch.image))
        return batch._replace(extra=torch.cat([torch.where(flashes > 0, 1, anchoring), flashes], 1))

    def loss(self, network: Network, batch: Batch) -> Tensor:
        assert batch.extra is not None
        anchoring, flashes = batch.extra.chunk(2, 1)
        noisy, unmasked = batch.target, (batch.image + flashes, batch.missing, batch.context)
        blind = network(batch.image, batch.hidden, batch.context)
        seeing = network(*unmasked).image
        with torch.no_grad():
            noise = self._noise.variance(blind.image)
            start = pretrained(network.device)(*unmasked).image

        # Dim areas teach the same lessons as bright ones, with quieter targets.
        weight = (noise + 0.1).rsqrt()
        surprise = (noisy - blind.image).square()
        doubt = (blind.log_interval.exp() / _INTERVAL_IN_DEVIATIONS).square()
        expected = noise + doubt
        likelihood = noise * (surprise.detach() / expected + expected.log()) / 2
        posterior = torch.lerp(blind.image, noisy, doubt / expected).detach()
        # A pixel that no noise explains is a real spot, which its surroundings cannot know of.
        is_plausible = surprise < _OUTLIER_DEVIATIONS**2 * expected
        taught = 2 * (seeing - posterior).square() * (flashes == 0)
        lesson = (surprise + likelihood + taught) * is_plausible
        anchor = 2 * (anchoring * weight * (seeing - start).square()).mean()
        return batch.mean(weight * lesson) + anchor
