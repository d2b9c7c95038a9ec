"""A small U-Net. It has no normalisation layers, so a tile gives what the whole image gives."""

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn


def activate(features: Tensor) -> Tensor:
    return F.leaky_relu_(features, 0.1)


class _Residual(nn.Conv2d):
    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1)

    def forward(self, input: Tensor) -> Tensor:
        change = activate(super().forward(input))
        # On a CPU, fresh memory for a large tile costs as much as the sum itself.
        return input + change if change.requires_grad else change.add_(input)


def _blocks(widths: Sequence[int], depths: Sequence[int]) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(*(_Residual(width) for _ in range(depth)))
        for width, depth in zip(widths, depths, strict=True)
    )


class UNet(nn.Module):
    """`down` and `up` count the residual convolutions of each level, finest first."""

    def __init__(self, widths: Sequence[int], down: Sequence[int], up: Sequence[int]) -> None:
        super().__init__()
        self.down = _blocks(widths, down)
        self.up = _blocks(widths[:-1], up)
        self.shrink = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.grow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))

    def forward(self, features: Tensor, hint: Tensor | None = None) -> Tensor:
        """`hint` is added at half resolution."""
        skips = [self.down[0](features)]
        for level, shrink in enumerate(self.shrink, 1):
            features = shrink(skips[-1])
            if hint is not None and level == 1:
                features = features + hint
            skips.append(self.down[level](activate(features)))
        features = skips.pop()
        for level in reversed(range(len(skips))):
            grown = F.interpolate(self.grow[level](features), scale_factor=2)
            features = self.up[level](grown.add_(skips.pop()))
        return features
