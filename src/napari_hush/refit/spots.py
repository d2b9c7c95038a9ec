"""Spots of any width, bright or dark: the result says where they are, the raw pixels how high.

Each octave halves the planes, and fits Gaussians of a few widths at the peaks of the result.
"""

from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.nets import mean3x3

OCTAVES = 3
"""They reach a sigma of 7 px. Anything wider is refitted as an area."""
_SIGMAS = 0.55, 0.75, 1.0, 1.3, 1.7
_COARSE_FROM = 3
"""The first of those that halved planes use. The narrower ones were tried an octave earlier."""
_REACH = 6
_SURROUNDINGS = 3
"""In a spot's sigmas: the width of the window in which its background is taken."""
_HALF_SEEN = 0.8
"""The signal-to-noise ratio in the result at which a spot is half refitted. The network leaves
less than half of this of most peaks of pure noise, and they must not become puncta."""
_FAINTEST_PEAK = 0.035
"""In noise deviations, after band-passing. A lower peak is far from being half seen."""
_ISOLATED, _RAMP, _PER_OCTAVE = 0.6, 0.2, 0.07
"""A spot must explain this share of its window. Refitting texture would sharpen what the network
invented. Wide spots are asked less, since each adds its noise to many more pixels."""


class _Gaussians(NamedTuple):
    """Each has a row for each sigma, and ends with the pixels of a patch."""

    probes: Tensor
    """Matched filters, of unit length, that are blind to the background."""
    windows: Tensor
    terms: Tensor
    """The spot and two slopes, orthonormal under the window."""
    shapes: Tensor
    """What is given back: the spot and, if it may move, its slopes and saddles."""
    fits: Tensor
    """The filters that give the amounts of those shapes."""


def spots_in(
    result: Tensor, residual: Tensor, deviation: Tensor, may_move: bool, octaves: int = OCTAVES
) -> Tensor:
    """What the `residual` (count, Y, X) holds of the spots that the `result` shows."""
    gaussians = _gaussians(may_move)
    if gaussians[0].device != result.device:  # An export would keep the device of any move.
        gaussians = _Gaussians(*(it.to(result) for it in gaussians))
    # A spot that moves lies off its pixel's centre, and so explains less.
    isolated = _ISOLATED - _RAMP * may_move
    given = _in_octave(result, residual, deviation, gaussians, 0, isolated)
    for octave in range(1, octaves):
        step = 2**octave
        picture, left, noise = (
            F.avg_pool2d(it, step, ceil_mode=True) for it in (result, residual - given, deviation)
        )
        found = _in_octave(
            picture, left, noise / step, gaussians, _COARSE_FROM, isolated - _PER_OCTAVE * octave
        )
        found = F.interpolate(found[:, None], scale_factor=step, mode="bilinear")
        given = given + found[:, 0, : given.shape[1], : given.shape[2]]
    return given


def _in_octave(
    result: Tensor,
    residual: Tensor,
    deviation: Tensor,
    gaussians: _Gaussians,
    first: int,
    isolated: float,
) -> Tensor:
    smooth = mean3x3(result)
    height = (smooth - mean3x3(smooth, 2)).abs()
    # A peak at the very edge has too little background to be fitted.
    rows = torch.maximum(height[:, :-2], height[:, 2:]).maximum(height[:, 1:-1])
    highest = torch.maximum(rows[..., :-2], rows[..., 2:]).maximum(rows[..., 1:-1])
    inner, noise = height[:, 1:-1, 1:-1], deviation[:, 1:-1, 1:-1]
    is_peak = (inner >= highest) & (inner > _FAINTEST_PEAK * noise) & (noise > 0)
    plane, row, column = is_peak.nonzero().unbind(1)
    padded = F.pad(result, (_REACH,) * 4, mode="replicate")
    steps = result.new_ones(2 * _REACH + 1).cumsum(0).long()
    corners = (plane * padded.shape[1] + row) * padded.shape[2] + column
    index = corners[:, None] + (steps[:, None] * padded.shape[2] + steps).flatten()

    patches = padded.flatten()[index]
    patches = patches - patches.mean(1, keepdim=True)
    seen, kind = (patches @ gaussians.probes[first:].T).abs().max(1)
    seen, kind = (seen / (_HALF_SEEN * noise[plane, row, column])) ** 4, kind + first
    spot, down, across = _of_kind(patches, gaussians.terms, kind).square().unbind(1)
    mean, power = (
        _of_kind(it, gaussians.windows[:, None], kind)[:, 0] for it in (patches, patches.square())
    )
    isolation = spot / (power - mean.square() - down - across + 1e-12)
    gate = seen / (seen + 1) * ((isolation - isolated) / _RAMP).clamp(0, 1)

    chosen = (gate > 0.01).nonzero()[:, 0]
    index, kind = index[chosen], kind[chosen]
    given = F.pad(residual, (_REACH,) * 4)
    amounts = _of_kind(given.flatten()[index], gaussians.fits, kind) * gate[chosen, None]
    values = (amounts[..., None] * gaussians.shapes[kind]).sum(1)
    given = torch.zeros_like(given).flatten().index_add_(0, index.flatten(), values.flatten())
    return given.view_as(padded)[:, _REACH:-_REACH, _REACH:-_REACH]


def _of_kind(patches: Tensor, filters: Tensor, kind: Tensor) -> Tensor:
    """Each patch through the filters (sigmas, filters, pixels) of its own sigma."""
    responses = (patches @ filters.flatten(0, 1).T).unflatten(1, filters.shape[:2])
    return responses.gather(1, kind[:, None, None].expand(-1, 1, filters.shape[1]))[:, 0]


@cache
def _gaussians(may_move: bool) -> _Gaussians:
    steps = torch.arange(-_REACH, _REACH + 1.0)
    y, x = (it.flatten() for it in torch.meshgrid(steps, steps, indexing="ij"))
    rows = []
    for sigma in _SIGMAS:
        spot, window = (
            torch.exp(-(y**2 + x**2) / (2 * it**2)) for it in (sigma, _SURROUNDINGS * max(sigma, 1))
        )
        window /= window.sum()
        terms = torch.stack([spot - spot @ window, y, x])
        terms = terms * window / (terms.square() @ window).sqrt()[:, None]
        shapes = torch.stack(
            [spot * it for it in (1, y, x, y * y - x * x, y * x)] if may_move else [spot]
        )
        probes = shapes - window * shapes.sum(1, keepdim=True)
        fits = torch.linalg.solve(probes @ shapes.T, probes)
        rows.append((probes[0] / probes[0].norm(), window, terms, shapes, fits))
    return _Gaussians(*map(torch.stack, zip(*rows, strict=True)))
