"""CBDNet's training (Guo et al. 2019): clean images, with noise like the user's added to them.

Without clean images from the user, simulated specimens stand in, together with the user's own
images as the pretrained network denoises them.
"""

import torch
from torch import Tensor

from napari_hush.methods.calibration import calibrated_noise
from napari_hush.methods.method import Method, TrainingData
from napari_hush.methods.stand_ins import stand_ins
from napari_hush.methods.supervised import Supervised
from napari_hush.nets import Network
from napari_hush.simulate import Rng
from napari_hush.training import (
    START,
    Batch,
    Clock,
    Part,
    PatchSource,
    StartErrors,
    asymmetric_error,
)

_SHARE_OF_REAL_PAIRS = 0.5
"""Of each batch, if there are any, so that real and simulated noise count alike."""
_EFFORT_ON_STAND_INS = 0.5
"""The noise is learned in a few steps. More would teach the stand-ins' smoothness too."""
# CBDNet's weights for the two terms on the noise map.
_ASYMMETRIC_WEIGHT, _SMOOTHNESS_WEIGHT = 0.5, 0.05
_VARIANCE_FLOOR = 1e-3
"""Added before the logarithm, which would be infinite where there is no noise."""


class Synthetic(Method):
    trains_estimator = True
    has_noisy_targets = False

    def __init__(self, training_data: TrainingData) -> None:
        self._noise = calibrated_noise(training_data)
        self._pairs = Supervised(training_data) if training_data.targets else None
        super().__init__(training_data)
        if not (training_data.clean or training_data.targets):
            self.effort, self.is_extensible = _EFFORT_ON_STAND_INS, False

    def make_source(self) -> PatchSource:
        clean = self.training_data.clean or stand_ins(self.training_data)
        return PatchSource(clean, self.training_data.denoiser, size=len(self._noise.power))

    def batch(self, rng: Rng, count: int, part: Part, clock: Clock = START) -> Batch:
        real = round(count * _SHARE_OF_REAL_PAIRS) if self._pairs else 0
        batch = self.source.draw(rng, count - real, part)
        clean, context = batch.image, batch.context
        if context is not None:
            clean = clean + self._noise.flashes(rng, clean)
            means = context.means.nan_to_num()
            noise = self._noise.draw(rng, means) / context.counts.clamp_min(1).sqrt()
            context = context._replace(means=means + noise)
        noisy, deviation = clean + self._noise.draw(rng, clean), self._noise.variance(clean).sqrt()
        batch = batch._replace(image=noisy, target=clean, context=context, deviation=deviation)
        if self._pairs:
            pairs = self._pairs.batch(rng, real, part)
            batch = batch.joined(pairs._replace(deviation=torch.zeros_like(pairs.image)))
        return batch

    @property
    def start_errors(self) -> StartErrors | None:
        return self.errors_against_targets(0)

    def loss(self, network: Network, batch: Batch) -> Tensor:
        """CBDNet's loss (Guo et al. 2019, arXiv:1807.04686), on logarithms.

        For the result f, the clean image x, and the logarithms s of the estimated noise deviation
        and t of the true one::

            loss       = log(mean((f - x)**2)) + 0.5 * asymmetric + 0.05 * smoothness
            asymmetric = mean((0.7 if s < t else 0.3) * (s - t)**2)
            smoothness = mean(gradient(s)**2)

        The logarithms keep the three terms in balance whatever the strength of the noise.
        """
        assert batch.deviation is not None
        estimate = network(batch.image, batch.hidden, batch.context)
        reconstruction = batch.mean((estimate.image - batch.target).square())
        # Real pairs have no known noise map, so its two terms leave them out.
        is_known = batch.deviation > 0
        noise_map = estimate.log_deviation
        asymmetric = (
            asymmetric_error(noise_map, batch.deviation, _VARIANCE_FLOOR) * is_known
        ).mean()
        smoothness = sum((noise_map * is_known).diff(dim=axis).square().mean() for axis in (2, 3))
        return (
            reconstruction.log() + _ASYMMETRIC_WEIGHT * asymmetric + _SMOOTHNESS_WEIGHT * smoothness
        )
