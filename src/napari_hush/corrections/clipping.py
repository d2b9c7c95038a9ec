"""Results within the detector's range, without the bias that clipping gave their means."""

from dataclasses import dataclass

import torch
from torch import Tensor

from napari_hush.data import Correction, Curve, Finding, Masked, Window
from napari_hush.nets import conserve
from napari_hush.noise import PiecewiseLinear


@dataclass(frozen=True)
class Clipping(Correction):
    floor: float | None = None
    ceiling: float | None = None
    near_floor: Curve = ()
    near_ceiling: Curve = ()
    """Rising pairs of a mean of clipped values and the brightness that gives it."""
    at_floor: float = 0.0
    at_ceiling: float = 0.0
    """The share of the pixels at each limit, if it is worth telling."""

    @property
    def unclipping(self) -> Curve:
        """Results are mapped through these pairs linearly. The change fades out at both ends."""
        return *self.near_floor, *self.near_ceiling

    def findings(self) -> list[Finding]:
        messages = []
        if self.at_floor:
            seen = f"{self.at_floor:.0%} of the pixels examined are cut off at {self.floor:g}"
            messages.append(
                f"{seen}, which makes the background look too bright. That is corrected."
                if self.near_floor
                else f"{seen}. What was lost cannot be told, so the result keeps the recorded "
                "brightness. If you can, raise the detector's offset."
            )
        if self.at_ceiling:
            remedy = " Nearly saturated areas, which look too dark, are corrected."
            messages.append(
                f"{self.at_ceiling:.1%} of the pixels examined are saturated at {self.ceiling:g}. "
                "Their true brightness is lost, and the result stays at that limit."
                + remedy
                * bool(self.near_ceiling)
            )
        return [Finding("clipping", message) for message in messages]

    def after(self, result: Tensor, planes: Masked, where: Window) -> Tensor:
        """A pixel that was recorded beyond a limit has its own value as that limit."""
        hidden = planes.usable.isnan()
        known = torch.where(hidden, result, planes.recorded)
        floor = None if self.floor is None else known.clamp_max(self.floor)
        ceiling = None if self.ceiling is None else known.clamp_min(self.ceiling)
        if floor is not None:
            # Raising pixels to the floor adds light, which the others give back by their heights.
            raised = result.maximum(floor)
            result = conserve(raised, result, raised - floor, hidden)
        if pairs := self.unclipping:
            result = result + PiecewiseLinear(tuple((a, b - a) for a, b in pairs))(result)
        return result.clamp(floor, ceiling)
