"""Pixels that hold no measurement: padding, masked areas, dropped frames and dead pixels."""

from dataclasses import dataclass

import torch

from napari_hush.data import Correction, Finding, Masked, Window
from napari_hush.noise import is_lone


@dataclass(frozen=True)
class Blank(Correction):
    """Blank areas stay as they are. A blank pixel that stands alone is dead, and is filled in."""

    value: float
    dead: int = 0
    """The number of dead pixels among those examined."""

    def findings(self) -> list[Finding]:
        message = (
            f"{self.dead:,} of the pixels examined {'is' if self.dead == 1 else 'are'} dead: "
            f"exactly {self.value:g}, far below the camera's offset. Lone ones are filled in from "
            "their surroundings."
        )
        return [Finding("hot-pixels", message)] if self.dead else []

    def before(self, planes: Masked, where: Window) -> Masked:
        is_blank = planes.recorded == self.value
        return planes._replace(
            usable=planes.usable.masked_fill(is_blank, torch.nan),
            kept=planes.kept | (is_blank & ~is_lone(is_blank)),
        )
