"""Bands of whole rows that change from frame to frame, as electrical interference makes."""

from dataclasses import dataclass, field

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from napari_hush.data import Correction, Finding, Masked, Window


@dataclass(frozen=True, eq=False)
class Bands(Correction):
    """A row's offset is how far most of its segments lie above their usual brightness."""

    usual: np.ndarray = field(repr=False)
    """(rows, segments): the mean of each segment over the movie."""
    width: int
    """Of a segment, in pixels."""

    def findings(self) -> list[Finding]:
        message = (
            "Bands of whole rows change from frame to frame. They are as strong in dark areas as "
            "in bright ones, so they are the camera's, and are subtracted."
        )
        return [Finding("stripes", message)]

    def before(self, planes: Masked, where: Window) -> Masked:
        rows, columns = where
        first, last = -(-columns.start // self.width), columns.stop // self.width
        usual = planes.usable.new_tensor(self.usual[rows.start : rows.stop, first:last])
        if not usual.numel():
            return planes
        whole = planes.usable[..., first * self.width - columns.start :]
        offsets = row_offsets(departures(segment_means(whole, self.width), usual))
        return planes._replace(usable=planes.usable - offsets.nan_to_num())


def segment_means(frames: Tensor, width: int) -> Tensor:
    """Of frames (count, Y, X). A segment with an unusable pixel is NaN."""
    return F.avg_pool1d(frames, width)


def departures(segments: Tensor, usual: Tensor) -> Tensor:
    """From the usual picture, less each frame's own bleaching, flicker and offset."""
    change = segments - usual
    # Bands are the same all along a row, so they cannot bias a gain that is fitted within rows.
    contrast = usual - usual.nanmean(1, keepdim=True)
    gain = (change * contrast).nanmean((1, 2), keepdim=True) / (contrast.square().nanmean() + 1e-30)
    change = change - gain * (usual - usual.nanmean())
    return change - change.nanmean((1, 2), keepdim=True)


def row_offsets(change: Tensor) -> Tensor:
    """The median segment's, which a few active cells hardly move. It is (count, Y, 1)."""
    lower, upper = (sign * (sign * change).nanmedian(2, keepdim=True).values for sign in (1, -1))
    return (lower + upper) / 2
