"""A noise estimator that conditions a denoiser (CBDNet's shape, Guo et al. 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_hush.nets.bands import Bands
from napari_hush.nets.context import GROUPS, Context
from napari_hush.nets.filters import mean3x3
from napari_hush.nets.network import Estimate, Network, as_level, gentle, in_deviations
from napari_hush.nets.unet import UNet, activate
from napari_hush.runtime import memory_format

_QUIETEST = 0.02
"""In normalised units. It keeps a constant area from being divided by zero."""
_PLAIN_INPUTS = 8


class EstimatingNetwork(Network):
    """It guesses the noise. Stored models hold it, and the newer networks extend it."""

    name = "estimating"

    def __init__(self) -> None:
        super().__init__()
        self.estimator = nn.ModuleDict(
            {
                "stem": nn.Conv2d(24, 16, 3, padding=1),
                "body": UNet((16, 32, 32), down=(0, 2, 2), up=(1, 1)),
                "head": nn.Conv2d(16, 1, 1),
            }
        )
        self.hint = nn.Conv2d(16, 48, 1)
        self.stem = nn.Conv2d(_PLAIN_INPUTS + GROUPS, 16, 3, padding=1)
        self.body = UNet((16, 48, 64, 96), down=(1, 2, 2, 2), up=(2, 1, 1))
        self.head = nn.Conv2d(16, 2, 3, padding=1)
        # With silent heads the network is a 3 x 3 mean: a sane place to start.
        for head in self.head, self.estimator["head"]:
            for weight in head.parameters():
                weight.data *= 0.02

    def prepare_to_adapt(self, learns_noise: bool) -> None:
        self.estimator.requires_grad_(learns_noise)

    def forward(
        self, image: Tensor, hidden: Tensor | None = None, context: Context | None = None
    ) -> Estimate:
        bands = Bands.of(image, hidden, context)
        level = as_level(bands.with_still(bands.local_mean))
        log_deviation, hint = self._estimate_noise(bands, level)
        log_scale = log_deviation.detach()
        scale = log_scale.exp()
        details = [in_deviations(band, scale) for band in bands.details]
        inputs = [*(0.5 * band for band in details), level, gentle(log_scale), bands.holes]
        inputs += [*bands.sides, *(0.35 * in_deviations(it, scale) for it in bands.changes)]
        with self._mixed_precision():
            features, hint = self._stem(inputs, hint, bands, scale)
            correction, log_interval, *rest = (
                self.head(self.body(activate(features), hint)).float().split(1, 1)
            )
        # With a silent head this is nearly a 3 x 3 mean.
        change = self._gated(correction - 0.8 * details[0], bands, scale, rest)
        result = bands.with_still(torch.addcmul(bands.image, scale, change))
        return Estimate(result, log_deviation, log_scale + log_interval - 0.7)

    def _stem(
        self, inputs: list[Tensor], hint: Tensor, bands: Bands, scale: Tensor
    ) -> tuple[Tensor, Tensor]:
        packed = self._packed(inputs)
        # Without context, its share of the stem is not computed at all.
        return self._stem_with(packed, self.stem.weight[:, : packed.shape[1]]), hint

    def _stem_with(self, inputs: Tensor, weight: Tensor) -> Tensor:
        weight = weight.contiguous(memory_format=memory_format(self.device))
        return F.conv2d(inputs, weight, self.stem.bias, padding=1)

    def _gated(self, change: Tensor, bands: Bands, scale: Tensor, outputs: list[Tensor]) -> Tensor:
        return change

    def _estimate_noise(self, bands: Bands, level: Tensor) -> tuple[Tensor, Tensor]:
        """The noise's log deviation, and features that describe it further."""
        return self._run_estimator(*self._estimator_stem(bands, level))

    def _estimator_stem(self, bands: Bands, level: Tensor) -> tuple[Tensor, Tensor]:
        """At half size: the first features, and the log of the finest detail's local size."""
        details = [*bands.details[:2], *bands.nearest_changes()]
        rough = (mean3x3(mean3x3(F.avg_pool2d(details[0].square(), 2))) + _QUIETEST**2).sqrt()
        seen = (F.pixel_unshuffle(torch.cat(details, 1), 2) / rough).clamp(-12, 12) * 0.5
        halved = [fact[..., ::2, ::2] for fact in (level, *bands.sides)]
        inputs = [seen, F.pixel_unshuffle(bands.holes, 2), gentle(rough.log()), *halved]
        with self._mixed_precision():
            return self.estimator["stem"](self._packed(inputs)), rough.log()

    def _run_estimator(self, features: Tensor, log_rough: Tensor) -> tuple[Tensor, Tensor]:
        with self._mixed_precision():
            features = self.estimator["body"](activate(features))
            log_ratio, hint = self.estimator["head"](features).float(), self.hint(features)
        return F.interpolate(log_ratio + log_rough, scale_factor=2, mode="bilinear"), hint
