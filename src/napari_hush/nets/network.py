"""A noise estimator that conditions a denoiser (CBDNet's shape, Guo et al. 2019), aware of holes.

Both see the image as differences, divided by the local noise. So the network hardly depends on
brightness or offset, and half precision is enough for every convolution.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_hush.nets.context import GROUPS, REACH, Context
from napari_hush.nets.filters import box, fill
from napari_hush.nets.unet import UNet, activate
from napari_hush.runtime.device import memory_format

STRIDE = 8
"""Heights and widths must be multiples of this."""
HALO = 96
"""No pixel affects an output further away than this."""

INTERVAL_IN_DEVIATIONS = 1.645
"""Half of a 90% interval, for a Gaussian error."""

_QUIETEST = 0.02
_PLAIN_INPUTS = 8


class Estimate(NamedTuple):
    image: Tensor
    log_deviation: Tensor
    """Of the noise in the input."""
    log_interval: Tensor
    """Half the width of a 90% interval around `image`."""


class Network(nn.Module):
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
        features, hint, smoothed, log_deviation = self._prepare(image, hidden, context)
        with self._mixed_precision():
            # Without context, its share of the stem is not computed at all.
            stem = self.stem.weight[:, : features.shape[1]]
            stem = stem.contiguous(memory_format=memory_format(self.device))
            features = activate(F.conv2d(features, stem, self.stem.bias, padding=1))
            correction, log_interval = self.head(self.body(features, hint)).float().chunk(2, 1)
        log_scale = log_deviation.detach()
        result = torch.addcmul(smoothed, log_scale.exp(), correction)
        return Estimate(result, log_deviation, log_scale + log_interval - 0.7)

    def _prepare(
        self, image: Tensor, hidden: Tensor | None, context: Context | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The denoiser's inputs, a hint for it, the image that it corrects, and the log noise."""
        zeros = holes = image.new_zeros(()).expand_as(image)
        if hidden is not None:
            image, holes = fill(image, hidden), hidden.float()
        mean3 = box(image)
        mean9 = box(mean3, 3)
        fine, middle, coarse = image - mean3, mean3 - mean9, mean9 - box(mean9, 9)
        level = _asinh(mean9 / 10)

        changes, nearest, sides = [], [zeros, zeros], [zeros, zeros]
        if context is not None:
            changes = [((context.means - image) * (context.counts > 0)).nan_to_num(0, 0, 0)]
            nearest = [changes[0][:, :2] * (0.7 - 0.7 * holes)]
            counts = (context.counts[:, side::2].sum(1, keepdim=True) for side in (0, 1))
            sides = [(count / REACH).sqrt().expand_as(image) for count in counts]

        log_deviation, hint = self._estimate_noise([fine, middle, *nearest], holes, [level, *sides])
        log_scale = log_deviation.detach()
        scale = log_scale.exp()
        fine, middle, coarse = ((band / scale).clamp(-24, 24) for band in (fine, middle, coarse))
        inputs = [fine * 0.5, middle * 0.5, coarse * 0.5, level, _gentle(log_scale), holes, *sides]
        inputs += [(change / scale).clamp(-24, 24) * 0.35 for change in changes]
        return self._packed(inputs), hint, image - 0.8 * scale * fine, log_deviation

    def _estimate_noise(
        self, details: list[Tensor], holes: Tensor, facts: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The noise's log deviation, and features that describe it further. Works at half size."""
        rough = (box(box(F.avg_pool2d(details[0].square(), 2))) + _QUIETEST**2).sqrt()
        seen = (F.pixel_unshuffle(torch.cat(details, 1), 2) / rough).clamp(-12, 12) * 0.5
        halved = [fact[..., ::2, ::2] for fact in facts]
        features = self._packed([seen, F.pixel_unshuffle(holes, 2), _gentle(rough.log()), *halved])
        with self._mixed_precision():
            features = self.estimator["body"](activate(self.estimator["stem"](features)))
            log_ratio, hint = self.estimator["head"](features).float(), self.hint(features)
        return F.interpolate(log_ratio + rough.log(), scale_factor=2, mode="bilinear"), hint

    def _packed(self, inputs: list[Tensor]) -> Tensor:
        packed = torch.cat([part.to(self.precision) for part in inputs], 1)
        return packed.contiguous(memory_format=memory_format(self.device))

    def _mixed_precision(self) -> AbstractContextManager[object]:
        if self.precision == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self.precision, cache_enabled=False)


def _asinh(values: Tensor) -> Tensor:
    """torch's own is not vectorised on a CPU."""
    size = values.abs()
    return values.sign() * (size + (size * size + 1).sqrt()).log()


def _gentle(logarithm: Tensor) -> Tensor:
    return logarithm.clamp(-4, 4) * 0.3
