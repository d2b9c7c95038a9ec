"""Motion that is not rigid: tissue that deforms, or moves while a frame is scanned.

Each frame gets a shift at every node of a coarse grid, by the method of Lucas and Kanade (1981).
A prior on the shifts keeps them smooth, and near zero where there is nothing to follow.
"""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets import mean3x3

NODE_SPACING = 16
"""In pixels. Shifts are linear between nodes."""
FARTHEST_WARP = 6
"""In pixels, beyond the shift of the whole frame. The coarse scale cannot see further."""
_BENDING = 1.0, 32, 32
_SHEARING = 1.0, 20, torch.inf
"""Each part of the prior has a deviation, and reaches down and across, all in pixels.
A scanner shifts whole rows."""
_FAINTEST_MODE = 0.02
"""Of the prior's modes, in square pixels. Fainter ones move no node by a tenth of a pixel."""
_ITERATIONS = 2
"""At each scale."""
_ROUNDS = 2
"""The mean of deforming frames is blurred. It is sharp after this many rounds of aligning."""
_SQUARE = 16
"""About a cell's width, so that one cell which lights up cannot pass for motion."""
_AGREEMENT = 0.5
"""The least correlation of two separate estimates. Noise and activity give up to 0.2."""
_WORTH_FOLLOWING = 0.002
"""In noise variances: a tenth of the error that the result of a long movie usually has."""


class Tracker:
    """Follows frames (count, Y, X) that have been aligned as a whole."""

    def __init__(self, template: Tensor, weight: Tensor) -> None:
        """`weight` is one over each pixel's variance."""
        self._template = template
        self._rows, self._columns = (node_weights(torch.arange(n), n) for n in template.shape)
        self._modes = modes = _modes(self._rows.shape[1], self._columns.shape[1])
        self._scales = []
        for band in _bands(template[None]):
            slopes = torch.stack(torch.gradient(band[0]))
            hessian = modes.T @ self._hessian(slopes[:, None] * slopes * weight) @ modes
            posterior = torch.linalg.inv(hessian + torch.eye(len(hessian)))
            self._scales.append((band, slopes * weight, hessian, posterior))

    @classmethod
    def of(cls, frames: Tensor) -> "Tracker":
        """For the movie of which these frames are a sample."""
        tracker = cls(*_statistics(frames))
        for _ in range(_ROUNDS):
            tracker = cls(*_statistics(tracker.steadied(frames)))
        return tracker

    def nodes(self, frames: Tensor) -> Tensor:
        """(count, 2, rows, columns): where each frame has what the template has at each node."""
        frames = torch.where(frames.isnan(), self._template, frames)
        nodes = frames.new_zeros(len(frames), 2, self._rows.shape[1], self._columns.shape[1])
        amounts, pixels = frames.new_zeros(len(frames), self._modes.shape[1]), pixel_grid(frames)
        for band, scale in zip(_bands(frames), self._scales, strict=True):
            template, slopes, hessian, posterior = scale
            for _ in range(_ITERATIONS):
                moved = sampled(band[:, None], pixels + self._dense(nodes), "bilinear")
                pull = self._rows.T @ (slopes * (template - moved)) @ self._columns
                amounts = (pull.flatten(1) @ self._modes + amounts @ hessian) @ posterior
                nodes = (amounts @ self._modes.T).view_as(nodes)
        return nodes.clamp(-FARTHEST_WARP, FARTHEST_WARP)

    def field(self, frames: Tensor) -> Tensor:
        """The same for each pixel."""
        return self._dense(self.nodes(frames))

    def steadied(self, frames: Tensor) -> Tensor:
        return warped(frames, self.field(frames))

    def _dense(self, nodes: Tensor) -> Tensor:
        return self._rows @ nodes @ self._columns.T

    def _hessian(self, products: Tensor) -> Tensor:
        """Between all shifts at all nodes, from the slopes' products (2, 2, Y, X)."""
        rows, columns = (it[:, :, None] * it[:, None] for it in (self._rows, self._columns))
        sums = torch.einsum("abyx,yik,xjl->aijbkl", products, rows, columns)
        return sums.flatten(3).flatten(0, 2)


def node_weights(pixels: Tensor, size: int) -> Tensor:
    """(pixels, nodes): linear interpolation between the nodes along a side of this size."""
    nodes = torch.arange((size - 1) // NODE_SPACING + 2)
    return (1 - (pixels[:, None] / NODE_SPACING - nodes).abs()).clamp_min(0)


def warped(frames: Tensor, field: Tensor, may_repeat: bool = False) -> Tensor:
    """`frames[y + field[0], x + field[1]]` at each (y, x), to the nearest pixel; NaN beyond.

    Where a frame is stretched, a pixel would stand twice, and its copy would show through a blind
    spot. Unless it `may_repeat`, the copy is NaN.
    """
    height, width = frames.shape[1:]
    rows, columns = (pixel_grid(frames) + field.round()).long().unbind(1)
    index = (rows + 1).clamp(0, height + 1) * (width + 2) + (columns + 1).clamp(0, width + 1)
    if not may_repeat:
        before = F.pad(index, (1, 1, 1, 0))
        for down, across in (0, 0), (0, 1), (0, 2), (1, 0):
            index = index * (index != before[:, down : down + height, across : across + width])
    padded = F.pad(frames, (1,) * 4, value=torch.nan).flatten(1)
    return padded.gather(1, index.flatten(1)).view_as(frames)


def pixel_grid(like: Tensor) -> Tensor:
    """(2, Y, X): the row and the column of each pixel."""
    places = (torch.arange(n, dtype=like.dtype, device=like.device) for n in like.shape[-2:])
    return torch.stack(torch.meshgrid(*places, indexing="ij"))


def sampled(images: Tensor, places: Tensor, mode: str) -> Tensor:
    """Images (count, maps, Y, X) at rows and columns (count, 2, ...); their edges beyond them."""
    if images.device.type == "mps" and mode == "bicubic":
        # torch has no bicubic sampling for Apple's GPU, and bilinear sampling blurs.
        return sampled(images.cpu(), places.cpu(), mode).to(images.device)
    sizes = images.shape[-2:]
    rows, columns = (
        (2 * it.clamp(0, n - 1) + 1) / n - 1 for it, n in zip(places.unbind(1), sizes, strict=True)
    )
    return F.grid_sample(images, torch.stack([columns, rows], -1), mode, "reflection", False)


def is_warping(frames: Tensor) -> bool:
    """Whether the black and the white squares of a chessboard show the same motion."""
    template, weight = _statistics(frames[::2])
    rows, columns = (torch.arange(size) // _SQUARE for size in template.shape)
    is_black = (rows[:, None] + columns) % 2 == 0
    slopes = torch.stack(torch.gradient(mean3x3(template[None])[0])) * weight.sqrt()
    black, white = (
        (slopes * Tracker(template, weight * squares).field(frames[1::2])).sum(1)
        for squares in (is_black, ~is_black)
    )
    shared, power = float((black * white).mean()), float((black**2 + white**2).mean()) / 2
    return shared > max(_WORTH_FOLLOWING, _AGREEMENT * power)


def _statistics(frames: Tensor) -> tuple[Tensor, Tensor]:
    """The mean, and one over the local variance: so cells that light up count for less."""
    mean = frames.nanmean(0)
    mean = mean.nan_to_num(float(mean.nanmean().nan_to_num()))
    variance = (frames - mean).square().nanmean(0)
    typical = float(variance.nanmean().nan_to_num())
    local = mean3x3(mean3x3(variance.nan_to_num(typical)[None]), 3)[0]
    return mean, (1 / (local + 0.1 * typical)).nan_to_num(0, 0, 0)


def _bands(frames: Tensor) -> list[Tensor]:
    """Coarse detail, which shows large shifts, and then fine. Neither has shading or bleaching."""
    fine = mean3x3(frames)
    coarse = mean3x3(fine, 2)
    broad = mean3x3(coarse, 4)
    return [coarse - mean3x3(broad, 6), fine - broad]


@lru_cache(8)
def _modes(rows: int, columns: int) -> Tensor:
    """(2 x nodes, modes): the prior is a sum of these, each times a standard normal amount."""

    def covariance(deviation: float, *reaches: float) -> Tensor:
        places = (NODE_SPACING * torch.arange(count).double() for count in (rows, columns))
        down, across = (
            torch.exp(-(((at[:, None] - at) / reach) ** 2) / 2)
            for at, reach in zip(places, reaches, strict=True)
        )
        return deviation**2 * torch.kron(down, across)

    variances, modes = torch.linalg.eigh(covariance(*_BENDING) + covariance(*_SHEARING))
    is_kept = variances > _FAINTEST_MODE
    modes = (modes[:, is_kept] * variances[is_kept].sqrt()).float()
    return torch.block_diag(modes, modes)
