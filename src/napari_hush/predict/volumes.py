"""What volumes need: context from both Z and T, and side views without bands."""

from collections.abc import Mapping

import torch
from torch import Tensor

from napari_hush.data import Plan
from napari_hush.nets import REACH, WINDOW, Context, around, mean3x3, summarise, tents
from napari_hush.predict.denoiser import Denoiser

Runs = Mapping[int, Tensor]
"""Usable planes (count, Y, X) along the context's axis, by their step along the other axis."""

_REAL_BAND = 3
"""In standard errors. A slice that stands out by more than this is left as it is."""
_EXCESS_NOISE = (2**2 + 1 + 1) / 4**2
"""The variance of (2 y - above - below) / 4, in that of y."""
_PASSES = 2
"""Each takes most of what is left. More would reach beyond a tile's halo."""


def around_in_volume(
    runs: Runs, wanted: slice, plan: Plan, is_odd: Tensor | None = None
) -> Context:
    """The context of `runs[0][wanted]`. With both axes, it is of the most similar planes.

    Planes that are marked as odd inform no other.
    """
    is_mixed, has_gaps = len(runs) > 1 and plan.mixes_axes, is_odd is not None and is_odd.any()
    if not (is_mixed or has_gaps):
        return around(runs[0], wanted)
    along, across = window_steps(plan if is_mixed else Plan())
    at = torch.arange(len(runs[0]))[wanted, None] + along
    present = (at >= 0) & (at < len(runs[0])) & torch.isin(across, torch.tensor(list(runs)))
    at = at.clamp(0, len(runs[0]) - 1)
    if is_odd is not None:
        present &= ~is_odd.cpu()[at] | (along == 0)
    pairs = zip(across.tolist(), at.T.to(runs[0].device), strict=True)
    window = torch.stack([runs.get(step, runs[0])[planes] for step, planes in pairs], 1)
    return summarise_without_gaps(window, present.to(window.device))


def window_steps(plan: Plan) -> Tensor:
    """(2, WINDOW): from a plane to each of its window, along the context's axis and across."""
    after = torch.tensor(plan.context_steps or [(step + 1, 0) for step in range(REACH)])
    return torch.cat([-after.flip(0), torch.zeros_like(after[:1]), after]).T


def summarise_without_gaps(window: Tensor, present: Tensor) -> Context:
    """Of windows (count, WINDOW, Y, X). The networks know no gaps, so the other planes move up."""
    place = torch.arange(-REACH, REACH + 1, device=window.device)
    order = (place + WINDOW * place.sign() * ~present).argsort(1)
    present = present.gather(1, order)
    window = window[torch.arange(len(window), device=window.device)[:, None], order]
    window[~present] = 0
    return summarise(window.unbind(1), present)


def without_bands(runs: Runs, wanted: slice, denoiser: Denoiser) -> Tensor:
    """`runs[0][wanted]`, less the broad noise by which each slice differs from the two beside it.

    A result keeps the sums of its input over broad areas, and so their noise. That is faint, but
    new in each slice, so it shows as bands from the side. Neighbouring slices now share it.
    """
    plan, planes = denoiser.plan, runs[0][wanted]
    if not plan.noise_curve:
        return planes
    if plan.context_axis == "Z":
        index = torch.arange(len(runs[0]), device=planes.device)[wanted]
        is_inner = (index > 0) & (index < len(runs[0]) - 1)
        above, below = (runs[0][index + step * is_inner] for step in (-1, 1))
    elif len(runs) == 3:
        above, below = runs[-1][wanted], runs[1][wanted]
    else:
        return planes
    # This is what a mean with the weights 1, 2, 1 would take away.
    excess, scaling = (2 * planes - above - below) / 4, denoiser.normalisation
    variance = _EXCESS_NOISE * scaling.unit**2 * denoiser.variance(scaling(planes - excess))
    return planes - _broad_noise(excess.nan_to_num(0, 0, 0), variance.where(excess.isfinite(), 0))


def _broad_noise(excess: Tensor, variance: Tensor) -> Tensor:
    """The part of `excess` that is as smooth as the grid on which sums are kept, and is noise."""
    rows, columns = (tents(length, excess) for length in excess.shape[1:])
    detail = 81 * mean3x3(mean3x3(excess), 3).square()
    total, weight, detail = (rows.T @ it @ columns for it in (excess, variance, detail))
    chance = rows.square().T @ variance @ columns.square()
    is_noise = 1 / (1 + (total.square() / (_REAL_BAND**2 * chance)) ** 2)
    # Where the slices differ in detail, some of their broad difference is real too.
    is_noise *= (weight / detail).clamp_max(1)
    bands = torch.zeros_like(excess)
    for _ in range(_PASSES):
        shares = (is_noise * (total - rows.T @ bands @ columns) / weight).nan_to_num(0, 0, 0)
        # Noise is where the light is, so dark background stays dark.
        bands.addcmul_(variance, rows @ shares @ columns.T)
    return bands
