"""What the still picture explains of each frame: motion by fractions of a pixel, focus and light.

The still picture has next to no noise, so it can be moved by any fraction of a pixel. Only what
differs from it must move by whole pixels, which leaves the noise white. Every term is shrunk by
its own noise, so a movie that holds still loses nothing.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.data import TINY, Window, busiest
from napari_hush.nets import mean3x3

_REACH = 28
"""In pixels. Tissue this far apart moves alike, with a correlation of 0.6."""
_SQUARE = 16
"""The prior of the motion is the one under which the black squares of a chessboard best predict
the white ones. They are about a cell's width, so one that lights up cannot pass for motion."""
_VARIANCES = 0.0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0
"""In square pixels: those that are tried."""
_WORTH_FOLLOWING = 0.3
"""In log-likelihood for each frame. A fitted number costs a frame 0.5."""
_LEARNED_SIDE = 224
"""That prior is learned in a window of this size, which bounds the time."""
_FINEST = 4
"""The still picture is interpolated on a grid this much finer, and linearly from there."""
_ITERATIONS = (0.01, 1), (0.3, 2), (math.inf, 4)
"""Of the method of Lucas and Kanade (1981), for motion up to each variance in square pixels."""
_BLOCK = 24
"""A change of light or focus must stand out in blocks this wide, against their own activity.
Otherwise neurons that fire together would lend their light to those that are silent."""
_ARTEFACT = 25
"""In the variance of such a block. A change this large is followed even in a steady movie."""
_ROW_PARTS, _CLEAR_BAND, _BAND_ROWS = 5, 2.0, 9
"""A band of stray light raises most parts of a row by so many deviations, and is some rows high."""


class Explanation(NamedTuple):
    """Of some frames."""

    motion: Tensor
    """(count, 2, modes down, modes across): the amounts of the smooth modes."""
    light: Tensor
    """(count, 4): the change of gain, an offset, and the amounts of two blurs."""
    bands: Tensor
    """(count, Y, 1): the stray light in each row."""


class Prior(NamedTuple):
    """How much of each term a movie has."""

    motion: tuple[float, ...] = 0.0, 0.0, 0.0
    """In square pixels: of whole frames, of whole rows as a scanner shears them, and of parts."""
    light: Tensor | None = None
    """(4, 4): what is believed of a measured change of light."""
    precision: Tensor | None = None
    """(4, 4): the inverse of that measurement's covariance in one block."""


class Steadier:
    """Explains frames (count, Y, X) that lie on the still picture to the nearest pixel."""

    def __init__(self, still: Tensor, variance: Tensor, where: Window, prior: Prior) -> None:
        """`variance` is that of each pixel over time, so active cells count for less."""
        self.still, self.variance, self.prior = still, variance, prior
        self._where, self._weight = where, 1 / variance
        self._modes = [_modes(span).to(still.device) for span in where]
        self._slopes = _slopes(still)
        blurred = mean3x3(mean3x3(still[None]))[0]
        wide = mean3x3(blurred[None], 2)[0]
        self._level = (still * self._weight).sum() / self._weight.sum()
        maps = still - self._level, torch.ones_like(still), blurred - still, wide - blurred
        self._maps = torch.stack(maps)
        self._products = (self._maps[:, None] * self._maps * self._weight).flatten(0, 1)
        self.moves = any(prior.motion)
        if self.moves:
            down, across = (_interpolation(size).to(still.device) for size in still.shape)
            self._fine = (down @ still @ across.T)[None, None]
            self._deviations, self._hessian, self._posterior = self._normal_equations()

    def with_still(self, still: Tensor) -> "Steadier":
        return Steadier(still, self.variance, self._where, self.prior)

    def explain(self, frames: Tensor) -> Explanation:
        shape = len(frames), 2, *(modes.shape[1] for modes in self._modes)
        sizes = shape, (len(frames), 4), (*frames.shape[:2], 1)
        found, is_known = Explanation(*map(frames.new_zeros, sizes)), (~frames.isnan()).float()
        iterations = next(count for most, count in _ITERATIONS if sum(self.prior.motion) <= most)
        for _ in range(iterations):
            residual = (frames - self.expected(found)).nan_to_num_()
            found, residual = self._with_light(found, residual, is_known)
            if self.moves:
                found = self._with_motion(found, residual, is_known)
        return found

    def expected(self, found: Explanation) -> Tensor:
        """The frames as they would be without noise and activity."""
        moved = self.still
        if self.moves and found.motion.any():
            moved = self._sampled(self._fine, -found.motion, "bilinear")
        return self.lit(moved, found)

    def unmoved(self, frames: Tensor, found: Explanation) -> Tensor:
        """Interpolating them would correlate their noise, so they must have been denoised."""
        return self._sampled(frames[:, None], found.motion, "bicubic") if self.moves else frames

    def _sampled(self, pictures: Tensor, motion: Tensor, mode: str) -> Tensor:
        """Pictures (count or 1, 1, Y, X) of any fineness, at each pixel plus this motion."""
        if pictures.device.type == "mps" and mode == "bicubic":  # torch has none for Apple's GPU.
            return self._sampled(pictures.cpu(), motion, mode).to(pictures.device)
        (down, across), (height, width) = self._modes, self.still.shape
        rows, columns = (torch.linspace(-1, 1, it).to(motion.device) for it in (height, width))
        # grid_sample takes the column and then the row, each from -1 to 1.
        scale = motion.new_tensor([2 / max(width - 1, 1), 2 / max(height - 1, 1)])
        grid = (down @ (motion.flip(1) * scale[:, None, None]) @ across.T).movedim(1, 3)
        grid[..., 0] += columns
        grid[..., 1] += rows[:, None]
        pictures = pictures.expand(len(grid), -1, -1, -1)
        return F.grid_sample(
            pictures, grid.clamp_(-1, 1).to(pictures.device), mode, "reflection", True
        )[:, 0]

    def lit(self, picture: Tensor, found: Explanation) -> Tensor:
        """The still `picture`, under each frame's light and focus."""
        gain, rest = found.light[:, :1, None], found.light[:, 1:]
        result = torch.addcmul(torch.tensordot(rest, self._maps[1:], 1), picture, 1 + gain)
        return result.add_(found.bands - gain * self._level)

    def shifts(self, found: Explanation) -> Tensor:
        """(count, 2): the mean motion, where there is something to follow."""
        down, across = self._modes
        weight = self._weight * self._slopes.square().sum(0)
        return (found.motion * (down.T @ weight @ across)).sum((2, 3)) / (weight.sum() + TINY)

    def learn(
        self, runs: Sequence[Tensor], explanations: Sequence[Explanation], may_move: bool
    ) -> Prior:
        """From runs of frames that are spread over the movie, and what is explained of them."""
        lights, scatters, residuals, weighted = [], [], [], self._maps * self._weight
        for frames, found in zip(runs, explanations, strict=True):
            residual, is_known = (frames - self.expected(found)).nan_to_num_(), ~frames.isnan()
            inverse = self._inverse_products(is_known.float())
            change = self._light_change(residual, is_known.float())
            residual -= torch.tensordot(change, self._maps, 1) * is_known
            scores = inverse @ _sums(residual[:, None] * weighted, _BLOCK).flatten(2)
            lights.append(found.light + change)
            scatters.append(scores.shape[2] * scores @ scores.mT)
            residuals.append(residual.masked_fill_(~is_known, torch.nan))
        light = _light_prior(torch.cat(lights).cpu(), torch.cat(scatters).cpu())
        amounts = torch.cat([it.motion for it in explanations])
        motion = self._motion_prior(residuals, amounts) if may_move else Prior().motion
        return Prior(motion, *(it.to(self.still.device) for it in light))

    def _motion_prior(self, residuals: Sequence[Tensor], amounts: Tensor) -> tuple[float, ...]:
        """`amounts` is the motion that the residuals have been cleared of."""
        power = (self._weight * self._slopes.square().sum(0)).cpu().numpy()
        crop: Any = ..., *busiest(power, (_LEARNED_SIDE, _LEARNED_SIDE))
        used = [
            modes[part].amax(0) > 0.05 for modes, part in zip(self._modes, crop[1:], strict=True)
        ]
        down, across = (
            it[part][:, its] for it, part, its in zip(self._modes, crop[1:], used, strict=True)
        )
        residual, slopes = torch.cat([it[crop] for it in residuals]), self._slopes[crop]
        coverage, residual = (~residual.isnan()).float().mean(0), residual.nan_to_num()
        amounts = amounts[:, :, used[0]][..., used[1]].flatten(1)
        rows, columns = (torch.arange(it, device=slopes.device) // _SQUARE for it in coverage.shape)
        squares = (rows[:, None] + columns) % 2
        halves = []
        for weight in self._weight[crop] * squares, self._weight[crop] * (1 - squares):
            hessian = _hessian(slopes, weight * coverage, down, across)
            pull = amounts @ hessian + _pull(residual, slopes * weight, down, across).flatten(1)
            halves.append((hessian.cpu().double(), pull.cpu().double()))
        return _cross_validated(halves, (down.shape[1], across.shape[1]))

    def _with_light(
        self, found: Explanation, residual: Tensor, is_known: Tensor
    ) -> tuple[Explanation, Tensor]:
        """A better explanation, and what is left of the residual."""
        if self.prior.light is None or self.prior.precision is None:
            return found, residual
        change = self._light_change(residual, is_known)
        is_band = self._banded_rows(residual, change, is_known) | (found.bands != 0)
        if has_bands := bool(is_band.any()):
            change = self._light_change(residual * ~is_band, is_known * ~is_band)
        light = found.light + change
        size = (light @ self.prior.precision * light).sum(1, keepdim=True) / _ARTEFACT
        light = torch.lerp(light, light @ self.prior.light, 1 / (1 + size**4))
        residual.addcmul_(torch.tensordot(light - found.light, self._maps, 1), is_known, value=-1)
        bands = found.bands
        if has_bands:
            rows = bands[..., 0] + residual.sum(2) / is_known.sum(2).clamp_min(1)
            rows = F.pad(
                rows.where(is_band[..., 0], torch.nan), (_BAND_ROWS // 2,) * 2, value=torch.nan
            )
            bands = (
                rows.unfold(1, _BAND_ROWS, 1).nanmedian(2, keepdim=True).values.where(is_band, 0)
            )
            residual.addcmul_(bands - found.bands, is_known, value=-1)
        return found._replace(light=light, bands=bands), residual

    def _light_change(self, residual: Tensor, is_known: Tensor) -> Tensor:
        """By weighted least squares."""
        scores = residual.flatten(1) @ (self._maps * self._weight).flatten(1).T
        return (self._inverse_products(is_known) @ scores[..., None])[..., 0]

    def _banded_rows(self, residual: Tensor, change: Tensor, is_known: Tensor) -> Tensor:
        """Rows that are far brighter or darker than the rest, as under a stimulus's light."""
        parts = min(_ROW_PARTS, residual.shape[2])
        total, count, maps = (
            F.adaptive_avg_pool1d(it, parts) for it in (residual, is_known, self._maps)
        )
        left = (total / count.clamp_min(0.1) - torch.tensordot(change, maps, 1)) * (count > 0)
        rows = left.median(2).values
        rows = rows - rows.median(1, keepdim=True).values
        is_clear = rows.abs() * self._weight.median().sqrt() > _CLEAR_BAND
        return (is_clear & is_known.any(2))[..., None]

    def _with_motion(self, found: Explanation, residual: Tensor, is_known: Tensor) -> Explanation:
        slopes = self._slopes * self._weight
        pull = (_pull(residual, slopes, *self._modes) * self._deviations).flatten(1)
        # A frame that is dim, or covers only part of the picture, pulls less than it should.
        power = (slopes * self._slopes).sum(0).flatten()
        seen = (1 + found.light[:, 0]) * (is_known.flatten(1) @ power) / (power.sum() + TINY)
        amounts = (found.motion / (self._deviations + TINY)).flatten(1)
        amounts = (pull / seen.clamp_min(0.6)[:, None] + amounts @ self._hessian) @ self._posterior
        return found._replace(motion=amounts.view_as(found.motion) * self._deviations)

    def _normal_equations(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each mode's prior deviation; and in those units, the Hessian and the posterior."""
        shape = self._modes[0].shape[1], self._modes[1].shape[1]
        deviations = _deviations(self.prior.motion, shape).to(self.still.device)
        scale = deviations.flatten().repeat(2)
        hessian = _hessian(self._slopes, self._weight, *self._modes) * scale * scale[:, None]
        # The prior adds one to the diagonal. A little more makes up for rounding.
        factor = torch.linalg.cholesky(
            (hessian + torch.diag(1 + 1e-4 * hessian.diag())).cpu().double()
        )
        return deviations, hessian, torch.cholesky_inverse(factor).float().to(hessian.device)

    def _inverse_products(self, is_known: Tensor) -> Tensor:
        products = (is_known.flatten(1) @ self._products.flatten(1).T).view(-1, 4, 4).cpu().double()
        ridge = torch.diag_embed(1e-4 * products.diagonal(0, 1, 2) + 1e-9)
        return torch.linalg.inv(products + ridge).float().to(is_known.device)


def _light_prior(changes: Tensor, scatters: Tensor) -> tuple[Tensor, Tensor]:
    """From each frame's measured change (count, 4), and how its blocks scatter (count, 4, 4)."""
    sizes = scatters.diagonal(0, 1, 2).sum(1)
    block = scatters[sizes <= sizes.quantile(0.8)].double().mean(0)
    whiten = torch.linalg.inv(
        torch.linalg.cholesky(block + torch.diag(1e-3 * block.diag() + 1e-12))
    )
    changes = changes.double() @ whiten.T
    # A tenth of the frames may be artefacts, which say nothing of the others.
    sizes = changes.square().sum(1)
    changes = changes[sizes <= sizes.quantile(0.9)]
    powers, directions = torch.linalg.eigh(changes.T @ changes / len(changes))
    believed = directions * (1 - 1 / (1 + powers.clamp_min(0) ** 3)) @ directions.T
    return (whiten.T @ believed @ torch.linalg.inv(whiten).T).float(), (whiten.T @ whiten).float()


def _cross_validated(
    halves: Sequence[tuple[Tensor, Tensor]], shape: tuple[int, int]
) -> tuple[float, ...]:
    """The variances under which each half's Hessian and pulls best predict the other's."""

    @cache
    def score(steps: tuple[int, ...]) -> float:
        scale = _deviations([_VARIANCES[it] for it in steps], shape).flatten().repeat(2).double()
        used = scale > 0
        scaled = [
            ((h * scale * scale[:, None])[used][:, used], (g * scale)[:, used]) for h, g in halves
        ]
        gains = []
        for (hessian, pull), (other, expected) in (scaled, scaled[::-1]):
            amounts = torch.linalg.solve(hessian + torch.eye(len(hessian)), pull.T).T
            gains.append(((expected - amounts @ other / 2) * amounts).sum(1))
        # A few frames with an artefact must not decide.
        gain = gains[0] + gains[1]
        gain = gain.clamp(*gain.quantile(gain.new_tensor([0.05, 0.95])))
        return float(gain.mean()) - _WORTH_FOLLOWING * np.count_nonzero(steps)

    best: tuple[int, ...] = 0, 0, 0
    for term in 0, 2, 1, 0, 2:
        best = max(
            ((*best[:term], it, *best[term + 1 :]) for it in range(len(_VARIANCES))), key=score
        )
    return tuple(_VARIANCES[it] for it in best)


def _deviations(variances: Sequence[float], shape: tuple[int, int]) -> Tensor:
    """Of each mode, from those of whole frames, of rows and of parts."""
    deviations = torch.zeros(shape)
    deviations[0, 0], deviations[1:, 0], deviations[1:, 1:] = np.sqrt(variances)
    return deviations


def _pull(residual: Tensor, weighted_slopes: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """The slope of the log-likelihood along each mode."""
    return -down.T @ ((residual[:, None] * weighted_slopes) @ across)


def _hessian(slopes: Tensor, weight: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Between all modes of both directions."""
    height, width = down.shape[1], across.shape[1]
    down, across = ((it[:, :, None] * it[:, None]).flatten(1) for it in (down, across))
    sums = down.T @ (slopes[:, None] * slopes * weight) @ across
    sums = sums.view(2, 2, height, height, width, width).permute(0, 2, 4, 1, 3, 5)
    return sums.reshape(2 * height * width, -1)


def _modes(span: range) -> Tensor:
    """(pixels, modes): a constant, and bumps whose squares add up to one at every pixel."""
    spacing = _REACH
    centres = spacing * torch.arange(span.start // spacing - 1, span.stop // spacing + 2)
    bumps = torch.exp(-(((torch.tensor(span)[:, None] - centres) / _REACH) ** 2))
    return F.pad(bumps / bumps.norm(dim=1, keepdim=True), (1, 0), value=1)


def _slopes(picture: Tensor) -> Tensor:
    """(2, Y, X). Central differences of fourth order, since those of second miss sharp edges."""
    wide = F.pad(picture[None], (2,) * 4, mode="replicate")[0]
    down, across = (
        (8 * (it[3:-1] - it[1:-3]) - (it[4:] - it[:-4]))[:, 2:-2] / 12 for it in (wide, wide.T)
    )
    return torch.stack([down, across.T])


def _interpolation(size: int) -> Tensor:
    """Lanczos's weights from pixels to the finer grid."""
    distance = torch.arange(_FINEST * (size - 1) + 1)[:, None] / _FINEST - torch.arange(size)
    weights = torch.sinc(distance) * torch.sinc(distance / 5) * (distance.abs() < 5)
    return weights / weights.sum(1, keepdim=True)


def _sums(maps: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(maps, side, ceil_mode=True, divisor_override=1)
