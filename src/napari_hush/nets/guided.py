"""The network for white noise. It is told the noise's level, so it cannot take grain for noise."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_hush.nets.activity import ACTIVITY, as_inputs
from napari_hush.nets.bands import Bands, split_by_scale
from napari_hush.nets.estimating import EstimatingNetwork
from napari_hush.nets.filters import mean3x3

_LEEWAY = 0.4
"""The most that the log deviation may differ from what was told: a measurement is not exact."""
_SHARP = 12
"""Where the finest detail has this many times the noise's variance, half of the change is made."""


class GuidedNetwork(EstimatingNetwork):
    """Use `told` to give it the noise. It tends to the identity as that noise vanishes."""

    name = "guided"
    is_told = True

    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Conv2d(16, 3, 3, padding=1)
        self.noise_stem = nn.Conv2d(2, 16, 3, padding=1, bias=False)
        self.still_stem = nn.Conv2d(3, 16, 3, padding=1, bias=False)
        self.activity_stem = nn.Conv2d(ACTIVITY, 16, 3, padding=1, bias=False)
        self.activity_hint = nn.Conv2d(ACTIVITY, 48, 2, stride=2, bias=False)

    def _estimate_noise(self, bands: Bands, level: Tensor) -> tuple[Tensor, Tensor]:
        told = self._told_log_deviation(bands)
        features, log_rough = self._estimator_stem(bands, level)
        excess = log_rough - F.avg_pool2d(told, 2)
        with self._mixed_precision():
            inputs = self._packed([(4 * excess).clamp(-2, 2), excess.clamp(-4, 4)])
            features = features + self.noise_stem(inputs)
        guess, hint = self._run_estimator(features, log_rough)
        return told + _LEEWAY * torch.tanh((guess - told) / _LEEWAY), hint

    def _told_log_deviation(self, bands: Bands) -> Tensor:
        """At the local brightness: the 9 x 9 mean, or the 3 x 3 one where that clearly differs."""
        wide, step = bands.with_still(bands.local_mean), bands.details[1]
        clarity = step.square() / (step.square() + self.variance(wide))
        return self.variance(wide + clarity * step).log() / 2

    def _stem(
        self, inputs: list[Tensor], hint: Tensor, bands: Bands, scale: Tensor
    ) -> tuple[Tensor, Tensor]:
        if bands.still is None or bands.activity is None:
            return super()._stem(inputs, hint, bands, scale)
        # The still picture shows the cells' outlines, and the activity which of them light up.
        outlines = [2 * torch.tanh(band / scale) for band in split_by_scale(bands.still)[0]]
        activity = self._packed(as_inputs(bands.activity, scale))
        # One wide convolution is much quicker than three narrow ones.
        stems = self.stem, self.still_stem, self.activity_stem
        weight = torch.cat([stem.weight for stem in stems], 1)
        features = self._stem_with(self._packed([*inputs, *outlines, activity]), weight)
        return features, hint + self.activity_hint(activity)

    def _gated(self, change: Tensor, bands: Bands, scale: Tensor, outputs: list[Tensor]) -> Tensor:
        """Leave a pixel alone where neither its neighbours nor the next frames say much of it."""
        variance = scale.square()
        sharpness = mean3x3(bands.details[0].square()) / variance
        for frame, side in enumerate(bands.sides if bands.changes else []):
            motion = mean3x3(bands.changes[0][:, frame, None].square()) / (2 * variance)
            sharpness = torch.where(side > 0, sharpness.minimum(motion), sharpness)
        closing = 2 * (sharpness / _SHARP + 1e-3).log() + outputs[0]
        return change * (1 - torch.sigmoid(closing) * (1 - bands.holes))
