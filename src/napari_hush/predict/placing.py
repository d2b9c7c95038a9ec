"""Where each frame of a moving recording lies, and moving planes between the frames and a canvas.

On the canvas the specimen holds still. It is wider than the frames, so that their edges have a
still picture too.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.align import (
    FARTHEST,
    NODE_SPACING,
    Tracker,
    aligned,
    node_weights,
    pixel_grid,
    sampled,
    sharp_mean,
    shifts_from,
    warped,
)
from napari_hush.data import spread_runs, window
from napari_hush.nets import BIN, RUN

Window = tuple[range, range]
"""Rows and columns."""

_TRACKED_SIDE = 256
_TEMPLATE_FRAMES = 128
_REMEMBERED_RUNS = 1024
_WARP_TEMPLATE_FRAMES = 64
"""Fewer, because all of each frame is read."""
_CELL, _CELL_MARGIN = 256, 2 * NODE_SPACING
"""Warps are tracked in fixed cells, whichever tile is asked for: so all tiles move alike."""
_REMEMBERED_WARPS = 96
"""Runs, of a frame of one cell: as many as the still picture of one time is made from."""


@dataclass(frozen=True)
class Placement:
    """Of some frames, in one window."""

    shifts: np.ndarray
    """(count, 2): of the whole frames."""
    warps: Tensor | None
    """(count, 2, Y, X) on the canvas: how much further each part lies."""

    def __getitem__(self, frames: slice) -> "Placement":
        return Placement(self.shifts[frames], None if self.warps is None else self.warps[frames])

    def on_canvas(self, planes: Tensor, may_repeat: bool = False) -> Tensor:
        """By whole pixels, so that the noise stays white. NaN where a frame does not reach."""
        padded = F.pad(planes, (2 * FARTHEST,) * 4, value=torch.nan)
        canvas = _windows(padded, FARTHEST + self.shifts, np.add(planes.shape[1:], 2 * FARTHEST))
        return canvas if self.warps is None else warped(canvas, self.warps, may_repeat)

    def on_frames(self, canvas: Tensor, mode: str) -> Tensor:
        """Canvases (count, maps, Y, X), each on its frame. Warps interpolate in this `mode`."""
        if self.warps is not None:
            return sampled(canvas, self._origins, mode)
        return _windows(canvas, FARTHEST - self.shifts, np.subtract(canvas.shape[2:], 2 * FARTHEST))

    def bins_on_frames(self, bins: Tensor, shape: Sequence[int]) -> Tensor:
        """As `on_frames`, for binned canvases. The frames' `shape` is in pixels."""
        if self.warps is not None:
            centres = F.avg_pool2d(self._origins, BIN, ceil_mode=True)
            return sampled(bins, (centres + 0.5) / BIN - 0.5, "bilinear")
        whole, part = np.divmod(FARTHEST - self.shifts, BIN)
        size = [-(-length // BIN) + 1 for length in shape]
        bins = _windows(F.pad(bins, (0, 1, 0, 1), mode="replicate"), whole, size)
        down, across = bins.new_tensor(part.T / BIN)[..., None, None, None]
        bins = torch.lerp(bins[..., :-1, :], bins[..., 1:, :], down)
        return torch.lerp(bins[..., :-1], bins[..., 1:], across)

    @cached_property
    def _origins(self) -> Tensor:
        """Where on the canvas each pixel of a frame belongs."""
        assert self.warps is not None
        rough = Placement(self.shifts, None).on_frames(self.warps, "")
        places = pixel_grid(rough) + rough.new_tensor(FARTHEST - self.shifts)[..., None, None]
        # The warp that counts is the one at the origin, not at the pixel itself.
        return places - sampled(self.warps, places - rough, "nearest")


class Motion:
    """Tracks a recording as far as it is asked to, and remembers what it found."""

    def __init__(
        self,
        read: Callable[[range, Window], Tensor],
        length: int,
        shape: Sequence[int],
        is_warping: bool,
    ) -> None:
        self._read, self._frames, self._shape = read, range(length), shape
        self._is_warping = is_warping
        self._cells = [_cells(size) for size in shape]
        self._shifts_of_run = lru_cache(_REMEMBERED_RUNS)(self._track_shifts)
        cells = len(self._cells[0]) * len(self._cells[1])
        self._nodes_of_run = lru_cache(_REMEMBERED_WARPS + 8 * cells)(self._track_nodes)
        self._tracker = cache(self._make_tracker)

    def of(self, frames: range, where: Window) -> Placement:
        return Placement(
            self._shifts(frames), self._warps(frames, where) if self._is_warping else None
        )

    def _shifts(self, frames: range) -> np.ndarray:
        runs, part = _in_runs(frames)
        return np.concatenate([self._shifts_of_run(run) for run in runs])[part]

    def _track_shifts(self, run: int) -> np.ndarray:
        return shifts_from(self._template, self._middle(self._frames[run * RUN :][:RUN]))

    @cached_property
    def _template(self) -> np.ndarray:
        runs = spread_runs(self._frames, _TEMPLATE_FRAMES, 4)
        return sharp_mean(np.concatenate([self._middle(run) for run in runs]))

    def _middle(self, frames: range) -> np.ndarray:
        """The same, whichever tile is asked for."""
        rows, columns = (range(n)[window(n // 2, _TRACKED_SIDE, n)] for n in self._shape)
        return self._read(frames, (rows, columns)).cpu().numpy()

    def _warps(self, frames: range, where: Window) -> Tensor:
        """The nodes of all cells are joined before they are interpolated, so there are no seams."""
        runs, part = _in_runs(frames)
        weights, needed = [], []
        for span, size, cells in zip(where, self._shape, self._cells, strict=True):
            pixels = torch.arange(span.start - FARTHEST, span.stop + FARTHEST).clamp(0, size - 1)
            all_nodes = node_weights(pixels, size)
            needed.append([cell for cell in cells if all_nodes[:, _own_nodes(cell, size)].any()])
            weights.append(torch.cat([all_nodes[:, _own_nodes(it, size)] for it in needed[-1]], 1))

        def nodes_in(cell: Window) -> Tensor:
            return torch.cat([self._nodes_of_run(run, cell) for run in runs])[part]

        rows, columns = needed
        nodes = torch.cat([torch.cat([nodes_in((y, x)) for x in columns], 3) for y in rows], 2)
        down, across = (it.to(nodes.device) for it in weights)
        return down @ nodes @ across.T

    def _track_nodes(self, run: int, cell: Window) -> Tensor:
        frames = self._frames[run * RUN :][:RUN]
        planes = self._read(frames, self._around(cell))
        nodes = self._tracker(cell).nodes(_shifted(planes, self._shifts(frames)))
        for axis, span, seen, size in zip(
            (2, 3), cell, self._around(cell), self._shape, strict=True
        ):
            own = _own_nodes(span, size)
            nodes = nodes.narrow(axis, own.start - seen.start // NODE_SPACING, own.stop - own.start)
        return nodes.to(planes.device)

    def _make_tracker(self, cell: Window) -> Tracker:
        runs = spread_runs(self._frames, _WARP_TEMPLATE_FRAMES, 4)
        where = self._around(cell)
        return Tracker.of(
            torch.cat([_shifted(self._read(it, where), self._sampled_shifts(it)) for it in runs])
        )

    def _sampled_shifts(self, frames: range) -> np.ndarray:
        """Without tracking the rest of their run."""
        return shifts_from(self._template, self._middle(frames))

    def _around(self, cell: Window) -> Window:
        rows, columns = (
            range(max(span.start - _CELL_MARGIN, 0), min(span.stop + _CELL_MARGIN, size))
            for span, size in zip(cell, self._shape, strict=True)
        )
        return rows, columns


def _cells(size: int) -> list[range]:
    starts = range(0, max(round(size / _CELL), 1) * _CELL, _CELL)
    return list(map(range, starts, [*starts[1:], size]))


def _own_nodes(cell: range, size: int) -> slice:
    """The last cell also has the nodes at and beyond the frame's end."""
    stop = (size - 1) // NODE_SPACING + 2 if cell.stop == size else cell.stop // NODE_SPACING
    return slice(cell.start // NODE_SPACING, stop)


def _in_runs(frames: range) -> tuple[range, slice]:
    """The runs that hold these frames, and where they lie in those."""
    runs = range(frames[0] // RUN, frames[-1] // RUN + 1)
    return runs, slice(frames.start - runs.start * RUN, frames.stop - runs.start * RUN)


def _shifted(planes: Tensor, shifts: np.ndarray) -> Tensor:
    return torch.from_numpy(aligned(planes.cpu().numpy(), shifts))


def _windows(planes: Tensor, corners: np.ndarray, shape: Iterable[int]) -> Tensor:
    """From each of planes (count, ..., Y, X), the window of this shape at its own corner."""
    height, width = shape
    pairs = zip(planes, corners.tolist(), strict=True)
    return torch.stack(
        [it[..., top : top + height, left : left + width] for it, (top, left) in pairs]
    )
