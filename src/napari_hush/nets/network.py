"""A noise estimator that conditions a denoiser (CBDNet's shape, Guo et al. 2019), aware of holes.

Both see the image as differences, divided by the local noise. So the network hardly depends on
brightness or offset, and half precision is enough for every convolution.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_hush.nets.bands import Bands
from napari_hush.nets.context import GROUPS, Context
from napari_hush.nets.filters import mean3x3
from napari_hush.nets.unet import UNet, activate
from napari_hush.runtime import memory_format

STRIDE = 8
"""Heights and widths must be multiples of this."""
HALO = 96
"""No pixel affects an output further away than this."""

INTERVAL_IN_DEVIATIONS = 1.645
"""Half of a 90% interval, for a Gaussian error."""

_QUIETEST = 0.02
"""In normalised units. It keeps a constant area from being divided by zero."""
_LARGEST_INPUT = 24
"""In noise deviations. Larger inputs would swamp the others in half precision."""
_PLAIN_INPUTS = 8


class Estimate(NamedTuple):
    image: Tensor
    log_deviation: Tensor
    """Of the noise in the input."""
    log_interval: Tensor
    """Half the width of a 90% interval around `image`."""


class Network(nn.Module):
    """The estimating network. It guesses the noise, which may be correlated or striped."""

    name = "estimating"
    """In model files, and of its shipped weights."""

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
        self.precision = torch.float32

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def forward(
        self, image: Tensor, hidden: Tensor | None = None, context: Context | None = None
    ) -> Estimate:
        """Denoise normalised images (count, 1, Y, X) without reading their hidden pixels."""
        bands = Bands.of(image, hidden, context)
        level = _asinh(bands.with_still(bands.local_mean) / 10)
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

    def _packed(self, inputs: list[Tensor]) -> Tensor:
        packed = torch.cat([part.to(self.precision) for part in inputs], 1)
        return packed.contiguous(memory_format=memory_format(self.device))

    def _mixed_precision(self) -> AbstractContextManager[object]:
        if self.precision == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self.precision, cache_enabled=False)


def in_deviations(values: Tensor, scale: Tensor) -> Tensor:
    return (values / scale).clamp(-_LARGEST_INPUT, _LARGEST_INPUT)


def _asinh(values: Tensor) -> Tensor:
    """torch's own is not vectorised on a CPU."""
    size = values.abs()
    return values.sign() * (size + (size * size + 1).sqrt()).log()


def gentle(logarithm: Tensor) -> Tensor:
    return logarithm.clamp(-4, 4) * 0.3
