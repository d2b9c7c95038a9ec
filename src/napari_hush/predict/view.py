"""Some planes as they were recorded, and as the network is given them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from napari_hush.data import Masked, Window
from napari_hush.nets import Context, fill
from napari_hush.refit import Shapes


@dataclass(frozen=True)
class View:
    """Planes (count, Y, X) that need no steadying. All is in the image's units."""

    planes: Masked
    pixels: Tensor
    """What is denoised, with NaN where it must not be read."""
    context: Context | None = None
    origin: tuple[int, int] = (0, 0)
    """The row and column of the sensor at which `planes` begin."""

    @property
    def where(self) -> Window:
        (top, left), (_, height, width) = self.origin, self.planes.usable.shape
        return range(top, top + height), range(left, left + width)

    def placed(self, maps: Tensor) -> Tensor:
        """Deviations that belong to `pixels`, as they are in the recorded planes."""
        return maps

    def restored(self, denoised: Tensor) -> Tensor:
        """The result in the recorded planes, from that of `pixels`."""
        return denoised


@dataclass(frozen=True, kw_only=True)
class SteadiedView(View):
    """Frames of a long movie. `pixels` lie on a part of its canvas."""

    corners: np.ndarray
    """(count, 2): where each frame begins in that part."""
    loudness: Tensor | None
    fixed_pattern: Tensor | None
    """The sensor's, which has been taken out of `pixels`."""
    shapes: Shapes
    corner: tuple[int, int]
    """Where that part begins on the canvas."""

    def placed(self, maps: Tensor) -> Tensor:
        maps = maps if self.loudness is None else maps * self.loudness
        shape = self.planes.usable.shape[1:]
        if maps.shape[1:] == shape:
            return maps
        pairs = zip(maps, self.corners, strict=True)
        return torch.stack([it[*map(slice, corner, corner + shape)] for it, corner in pairs])

    def restored(self, denoised: Tensor) -> Tensor:
        """Only the removed noise goes back, so whatever steadying changed cancels out."""
        removed = self.pixels - denoised
        removed = removed if self.fixed_pattern is None else removed + self.fixed_pattern
        result = self.planes.usable - self.placed(removed)
        if (hidden := result.isnan()).any():
            result = fill(result[:, None], hidden[:, None])[:, 0]
        return result
