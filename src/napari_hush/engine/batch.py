"""What a method hands to the training loop."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map, tree_map_only

from napari_hush.engine.context import Context


class Batch(NamedTuple):
    """Normalised patches, each field (count, 1, Y, X) or broadcastable to it."""

    image: Tensor
    target: Tensor
    scored: Tensor
    """True at the pixels that count in the loss."""
    hidden: Tensor | None = None
    context: Context | None = None
    deviation: Tensor | None = None
    """The true noise deviation, where it is known."""
    extra: Tensor | None = None
    """Whatever else one method's loss needs."""

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return tree_map_only(Tensor, change, self)

    def joined(self, other: "Batch") -> "Batch":
        if self.hidden is not None or other.hidden is not None:
            self, other = (
                batch if batch.hidden is not None else batch._replace(hidden=torch.zeros_like(batch.scored))
                for batch in (self, other)
            )
        return tree_map(lambda a, b: a if a is None else torch.cat([a, b]), self, other)

    def mean(self, values: Tensor) -> Tensor:
        """The mean over the scored pixels."""
        scored = self.scored.expand_as(values)
        return (values * scored).sum() / scored.sum().clamp_min(1)
