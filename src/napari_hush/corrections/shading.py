"""Noise whose strength depends on the place, as in ratio images and after flat-fielding."""

from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from napari_hush.data import Correction, Finding, Masked, Window


@dataclass(frozen=True, eq=False)
class Shading(Correction):
    """Departures from a typical level are divided by a smooth map, and multiplied back after."""

    log_deviations: np.ndarray = field(repr=False)
    """Of the noise, relative to the usual, in square cells."""
    cell: int
    """Their side, in pixels."""
    level: float

    def findings(self) -> list[Finding]:
        ratio = np.exp(np.ptp(self.log_deviations))
        message = (
            f"The noise is up to {ratio:.0f} times as strong in some places as in others of the "
            "same brightness, as in a ratio or a flat-fielded image. Each place is denoised by its "
            "own noise."
        )
        return [Finding("uneven-noise", message)]

    def before(self, planes: Masked, where: Window) -> Masked:
        evened = (planes.usable - self.level) / self._scale(planes.usable, where)
        return planes._replace(usable=evened + self.level)

    def after(self, result: Tensor, planes: Masked, where: Window) -> Tensor:
        return self.deviations(result - self.level, where) + self.level

    def deviations(self, maps: Tensor, where: Window) -> Tensor:
        return maps * self._scale(maps, where)

    def _scale(self, like: Tensor, where: Window) -> Tensor:
        """The map, interpolated linearly between the cells' centres."""
        down, across = (
            np.clip((np.array(span)[:, None] + 0.5) / self.cell - 0.5, 0, cells - 1)
            - np.arange(cells)
            for span, cells in zip(where, self.log_deviations.shape, strict=True)
        )
        down, across = ((1 - np.abs(it)).clip(0) for it in (down, across))
        return like.new_tensor(np.exp(down @ self.log_deviations @ across.T))
