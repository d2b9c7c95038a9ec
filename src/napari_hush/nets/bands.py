"""An image and its context as the networks see them: differences, with the holes filled."""

from typing import NamedTuple

import torch
from torch import Tensor

from napari_hush.nets.context import REACH, Context
from napari_hush.nets.filters import fill, mean3x3


class Bands(NamedTuple):
    """Each is (count, 1, Y, X), unless it says otherwise."""

    image: Tensor
    """Less the still picture, if there is one."""
    still: Tensor | None
    activity: Tensor | None
    holes: Tensor
    details: list[Tensor]
    """Of `image`: see `split_by_scale`."""
    local_mean: Tensor
    """Of `image`, over 9 x 9 pixels."""
    changes: list[Tensor]
    """Empty without context; else the neighbours' means less this frame, (count, GROUPS, Y, X)."""
    sides: list[Tensor]
    """How many neighbours there are before and after, from 0 to 1."""

    @classmethod
    def of(cls, image: Tensor, hidden: Tensor | None, context: Context | None) -> "Bands":
        """No hidden pixel is read."""
        zeros = holes = image.new_zeros(()).expand_as(image)
        still, activity = (None, None) if context is None else (context.still, context.activity)
        if still is not None:
            image = image - still
        if hidden is not None:
            image, holes = fill(image, hidden), hidden.float()
        changes, sides = [], [zeros, zeros]
        if context is not None:
            frame = image if still is None else image + still
            changes = [(context.means - frame).mul_(context.counts > 0).nan_to_num_(0, 0, 0)]
            counts = (context.counts[:, side::2].sum(1, keepdim=True) for side in (0, 1))
            sides = [(count / REACH).sqrt().expand_as(image) for count in counts]
        return cls(image, still, activity, holes, *split_by_scale(image), changes, sides)

    def with_still(self, values: Tensor) -> Tensor:
        return values if self.still is None else values + self.still

    def nearest_changes(self) -> list[Tensor]:
        """Towards the two frames beside this one, scaled to about one frame's noise."""
        if not self.changes:
            return [torch.zeros_like(self.image)] * 2
        return [self.changes[0][:, :2] * (0.7 - 0.7 * self.holes)]


def split_by_scale(image: Tensor) -> tuple[list[Tensor], Tensor]:
    """Detail under 3, from 3 to 9 and from 9 to 27 pixels wide; and the 9 x 9 mean."""
    mean3 = mean3x3(image)
    mean9 = mean3x3(mean3, 3)
    return [image - mean3, mean3 - mean9, mean9 - mean3x3(mean9, 9)], mean9
