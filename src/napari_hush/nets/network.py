"""What the networks share.

Each sees the image as differences, divided by the local noise. So it hardly depends on brightness
or offset, and half precision is enough for every convolution.
"""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from napari_hush.nets.context import REACH, Context
from napari_hush.runtime import memory_format

Variance = Callable[[Tensor], Tensor]
"""The noise's variance at each level of brightness, both in normalised units."""

INTERVAL_IN_DEVIATIONS = 1.645
"""Half of a 90% interval, for a Gaussian error."""

_LARGEST_INPUT = 24
"""In noise deviations. Larger inputs would swamp the others in half precision."""


class Correlation(NamedTuple):
    """What pixels share of their noise, in normalised units. `count` may be 1."""

    autocorrelation: Tensor
    """(count, 1, 2 LAGS + 1, 2 LAGS + 1), with lag 0 in the middle. It leaves out the stripes."""
    stripes: Tensor
    """(count, 2, 1, 1): the variance of the offsets that whole rows, and whole columns, share."""


class Estimate(NamedTuple):
    image: Tensor
    log_deviation: Tensor
    """Of the noise in the input."""
    log_interval: Tensor
    """Half the width of a 90% interval around `image`."""


class Network(nn.Module):
    name: ClassVar[str]
    """In model files, and of its shipped weights."""
    is_told: ClassVar[bool] = False
    """Whether it must be `told` the noise. Only the estimating network guesses it."""
    stride: ClassVar[int] = 8
    """Heights and widths must be multiples of this."""
    halo: ClassVar[int] = 96
    """No pixel affects an output further away than this. A multiple of `CONSERVATION_SPACING`."""
    reach: ClassVar[int] = REACH
    """It reads the pixels of so many planes on each side."""

    variance: Variance
    correlation: Correlation | None = None
    precision = torch.float32

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def told(self, variance: Variance, correlation: Correlation | None = None) -> Self:
        """This network for one image's noise. The two share their weights."""
        network = copy.copy(self)
        network.variance, network.correlation = variance, correlation
        return network

    def forward(
        self, image: Tensor, hidden: Tensor | None = None, context: Context | None = None
    ) -> Estimate:
        """Denoise normalised images (count, 1, Y, X) without reading their hidden pixels."""
        raise NotImplementedError

    def prepare_to_adapt(self, learns_noise: bool) -> None:
        """Freeze what the user's data cannot teach."""
        raise NotImplementedError

    def _packed(self, inputs: list[Tensor]) -> Tensor:
        packed = torch.cat([part.to(self.precision) for part in inputs], 1)
        if packed.is_cpu:
            # A product with the identity puts the channels last in half the time of a copy.
            identity = torch.diag(packed.new_ones(packed.shape[1]))
            pixels = packed.flatten(2).mT @ identity
            return pixels.unflatten(1, packed.shape[2:]).permute(0, 3, 1, 2)
        return packed.contiguous(memory_format=memory_format(self.device))

    def _mixed_precision(self) -> AbstractContextManager[object]:
        if self.precision == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self.precision, cache_enabled=False)


def in_deviations(values: Tensor, scale: Tensor) -> Tensor:
    return (values / scale).clamp_(-_LARGEST_INPUT, _LARGEST_INPUT)


def as_level(brightness: Tensor) -> Tensor:
    """The asinh of a tenth. torch's own is not vectorised on a CPU."""
    size = (brightness / 10).abs()
    return brightness.sign() * (size + (size * size + 1).sqrt()).log()


def gentle(logarithm: Tensor) -> Tensor:
    return logarithm.clamp(-4, 4) * 0.3
