"""What a method hands to the training loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from napari_hush.nets import Context


class Clock(NamedTuple):
    """How far training is, for methods whose loss follows a schedule."""

    step: int
    progress: float
    """From 0 to 1 over the first stretch of training."""


START = Clock(0, 0)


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
    noise_line: Tensor | None = None
    """Pretraining: (count, 3, 1, 1), the slope, intercept and floor of variance against level."""
    autocorrelation: Tensor | None = None
    stripes: Tensor | None = None
    """Pretraining: these two make a `Correlation`."""
    is_exact: Tensor | None = None
    """Pretraining: False where the target is only a mean of exposures."""
    events: Tensor | None = None
    """Pretraining: the truth, less its mean in the two frames on each side."""
    beta: Tensor | None = None
    """Blind2Unblind: the weight of the pass that sees every pixel."""
    flashes: Tensor | None = None
    """Blind spot: one-frame spots to add to the pass that sees every pixel."""
    anchoring: Tensor | None = None
    """Blind spot: how strongly that pass is held to the pretrained network."""
    missing: Tensor | None = None
    """Those of the hidden pixels that have no value at all."""

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return _fieldwise(lambda tensor: None if tensor is None else change(tensor), self)

    def to(self, device: torch.device) -> "Batch":
        return self.map(lambda tensor: tensor.to(device))

    def joined(self, other: "Batch") -> "Batch":
        """Both batches as one. If only one has gaps, the other gets an empty mask for them."""

        def join(a: Tensor | None, b: Tensor | None) -> Tensor | None:
            if a is None and b is None:
                return None
            pairs = (a, self), (b, other)
            return torch.cat([torch.zeros_like(p.scored) if t is None else t for t, p in pairs])

        return _fieldwise(join, self, other)

    def mean(self, values: Tensor) -> Tensor:
        """The mean over the scored pixels."""
        scored = self.scored.expand_as(values)
        return (values * scored).sum() / scored.sum().clamp_min(1)


def _fieldwise(function: Callable[..., Tensor | None], *items: Any) -> Any:
    """Apply `function` to the matching fields of batches, and to those of their contexts."""
    if not isinstance(items[0], Batch | Context):
        return function(*items)
    return type(items[0])(*(_fieldwise(function, *fields) for fields in zip(*items, strict=True)))
