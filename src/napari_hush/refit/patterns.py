"""The few patterns in which each block of a movie changes, learned from its raw frames.

They are the block's principal components that stand out from the noise, each with its optimal
shrinkage (Gavish and Donoho 2017, arXiv:1405.7511).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets import mean3x3
from napari_hush.runtime import cores, in_order

_GRIDS = 3
"""Of blocks, offset along the diagonal. Every pixel lies well within a block of one of them."""
_MOST = 20
"""Patterns in a block. Whatever needs more, such as fast spots, is not of low rank."""
_ITERATIONS = 3
"""Of the power method. It starts from smooth patterns, so few are enough."""


class _Grid(NamedTuple):
    offset: int
    patterns: Tensor
    """(blocks, pixels, patterns), orthonormal."""
    trust: Tensor
    """(blocks, patterns): the shrinkage, which is 0 for noise and tends to 1."""


@dataclass(frozen=True)
class Patterns:
    """Frames are given in units of their noise's deviation."""

    side: int
    grids: list[_Grid]

    @classmethod
    def of(cls, runs: Sequence[Tensor], side: int) -> "Patterns":
        """From runs of frames (count, Y, X), less their mean."""
        start = torch.randn(_MOST, side, side, generator=torch.Generator().manual_seed(0))
        start = mean3x3(mean3x3(start), 2).flatten(1).T.to(runs[0].device)
        grids, workers = [], cores(start.device)
        for offset in (round(side * it / _GRIDS) for it in range(_GRIDS)):
            tops = range(-offset, runs[0].shape[1], side)
            rows = in_order((partial(_of_row, runs, top, offset, start) for top in tops), workers)
            patterns, trust = (torch.cat(it) for it in zip(*rows, strict=True))
            used = max(int((trust > 0).sum(1).max()), 1)
            grids.append(_Grid(offset, patterns[..., -used:].contiguous(), trust[:, -used:]))
        return cls(side, grids)

    def fit(self, planes: Tensor, share: Callable[[Tensor], Tensor]) -> Tensor:
        """What planes (count, Y, X) hold of the patterns, each times the `share` for its trust."""
        side, (count, height, width) = self.side, planes.shape
        line = torch.sin(torch.pi * (torch.arange(side, device=planes.device) + 0.5) / side) ** 2
        total, weight = torch.zeros_like(planes), torch.zeros_like(planes[0])
        for offset, patterns, trust in self.grids:
            down, across = (
                line.repeat(size // side + 2)[offset:][:size] for size in (height, width)
            )
            weight += (taper := down[:, None] * across)
            if (shares := share(trust)).any():
                blocks = (
                    _blocks(planes, side, offset, offset) @ patterns * shares[:, None] @ patterns.mT
                )
                rows = -(-(height + offset) // side)
                grid = blocks.view(rows, -1, count, side, side).permute(2, 0, 3, 1, 4)
                grid = grid.reshape(count, rows * side, -1)[:, offset:, offset:]
                total.addcmul_(grid[:, :height, :width], taper)
        return total.div_(weight)


def _of_row(runs: Sequence[Tensor], top: int, offset: int, start: Tensor) -> tuple[Tensor, Tensor]:
    """The patterns of one row of blocks, the weakest first, and their trust."""
    side = round(len(start) ** 0.5)
    strip = torch.cat([run[:, max(top, 0) : top + side] for run in runs]).float()
    blocks, inside = (
        _blocks(it, side, max(-top, 0), offset) for it in (strip, torch.ones_like(strip[:1]))
    )
    patterns = start
    for _ in range(_ITERATIONS):
        patterns = torch.linalg.qr((blocks.mT @ (blocks @ patterns)).cpu()).Q.to(start.device)
    amounts = blocks @ patterns
    power, turn = torch.linalg.eigh((amounts.mT @ amounts).cpu().double() / len(strip))
    power, aspect = power.float().to(start.device), inside.sum(2) / len(strip)
    trust = ((power - aspect - 1).square() - 4 * aspect).clamp_min(0).sqrt() / (power + 1e-9)
    return patterns @ turn.float().to(start.device), trust * (power > (1 + aspect.sqrt()) ** 2)


def _blocks(planes: Tensor, side: int, above: int, before: int) -> Tensor:
    """(blocks, count, pixels), with zeros beyond the edges."""
    count, height, width = planes.shape
    padded = F.pad(planes, (before, -(width + before) % side, above, -(height + above) % side))
    grid = padded.unflatten(2, (-1, side)).unflatten(1, (-1, side))
    return grid.permute(1, 3, 0, 2, 4).reshape(-1, count, side**2)
