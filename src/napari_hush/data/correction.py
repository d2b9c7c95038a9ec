"""What is done about one fault of an image. The action and its sentence are one object."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

Window = tuple[range, range]
"""Rows and columns."""


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    channel: int | None = None


class Masked(NamedTuple):
    """Planes (count, Y, X) that are ready for the network."""

    recorded: "Tensor"
    usable: "Tensor"
    """The corrected values, with NaN where a pixel must not be read."""
    kept: "Tensor"
    """The unusable pixels that stay as they were recorded. The others are filled in."""


@dataclass(frozen=True)
class Correction:
    """A report quotes only the corrections in its plan, so it cannot claim one that is not made."""

    def findings(self) -> list[Finding]:
        """What the user is told. Empty if the correction changes too little to mention."""
        return []

    def before(self, planes: Masked, where: Window) -> Masked:
        """Correct consecutive planes, which lie `where` on the sensor, for the network."""
        return planes

    def after(self, result: "Tensor", planes: Masked, where: Window) -> "Tensor":
        """Correct the denoised planes."""
        return result

    def deviations(self, maps: "Tensor", where: Window) -> "Tensor":
        """Deviations of the corrected planes, as they are in the recorded ones."""
        return maps
