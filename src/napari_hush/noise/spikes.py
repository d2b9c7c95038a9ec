"""The one detector of one-pixel faults. Optics blur every spot, so a lone pixel is suspect."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets import Variance

_STEPS = torch.arange(-2, 3)
_DISTANCE = _STEPS[:, None].abs() + _STEPS.abs()
_BESIDE, _RING = _DISTANCE == 1, torch.maximum(_STEPS[:, None].abs(), _STEPS.abs()) == 2


class Spikes(NamedTuple):
    """Some pixels of planes (count, Y, X), with their surroundings."""

    at: tuple[Tensor, ...]
    """Planes, rows and columns. They broadcast to the shape of the other fields."""
    value: Tensor
    beside: Tensor
    """The mean of the four pixels that touch it: its shoulders."""
    brightest_beside: Tensor
    ground: Tensor
    """The median of the ring of pixels two steps away."""

    @classmethod
    def find(
        cls, planes: Tensor, variance: Variance, lowest: float, most: int | None = None
    ) -> "Spikes":
        """The pixels that stand `lowest` noise deviations above both their row and their column.

        So neither a line nor an edge has any. If there are more than `most`, the highest are given.
        """
        mode = "reflect" if min(planes.shape[1:]) > 1 else "replicate"
        wide = F.pad(planes, (1, 1, 1, 1), mode=mode)
        along_row = wide[:, 1:-1, :-2] + wide[:, 1:-1, 2:]
        beside = along_row.maximum(wide[:, :-2, 1:-1] + wide[:, 2:, 1:-1]).div_(2)
        # The least noise rules out most pixels, and spares looking up theirs.
        least = variance(planes.new_full((1,), -torch.inf)).sqrt()
        at = (planes - beside > lowest * least).nonzero(as_tuple=True)
        heights = _clearance(planes[at], beside[at], variance)
        chosen = (heights > lowest).nonzero()[:, 0]
        chosen = chosen[heights[chosen].argsort(descending=True)[:most]]
        return cls.of(planes, tuple(it[chosen] for it in at))

    @classmethod
    def of(cls, planes: Tensor, at: tuple[Tensor, ...]) -> "Spikes":
        """Whatever lies at these places."""
        plane, row, column = (it[..., None, None] for it in at)
        steps, beside, ring = (it.to(planes.device) for it in (_STEPS, _BESIDE, _RING))
        rows, columns = (
            (size - 1 - (size - 1 - index.abs()).abs()).clamp_min(0)  # Mirrored at the edges.
            for index, size in zip(
                (row + steps[:, None], column + steps), planes.shape[1:], strict=True
            )
        )
        around = planes[plane, rows, columns]
        around = around.where(~around.isnan(), around.nanmean((-2, -1), keepdim=True))
        near, ground = around[..., beside], around[..., ring].sort(-1).values[..., 7:9].mean(-1)
        return cls(at, around[..., 2, 2], near.mean(-1), near.amax(-1), ground)

    @property
    def height(self) -> Tensor:
        return self.value - self.beside

    @property
    def blur(self) -> Tensor:
        """How far its shoulders stand above the ground."""
        return self.beside - self.ground

    def clearance(self, variance: Variance) -> Tensor:
        return _clearance(self.value, self.beside, variance)


def _clearance(value: Tensor, beside: Tensor, variance: Variance) -> Tensor:
    """A height in deviations. Shot noise has a long upper tail, so they are those halfway up."""
    return (value - beside) * variance((value + beside) / 2).rsqrt()
