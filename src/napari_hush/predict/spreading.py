"""One pass of a network on several cores: each takes some of the planes, or a strip of them."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from napari_hush.nets import Context, Estimate, Network
from napari_hush.runtime import cores, in_order

NetworkLike = Callable[[Tensor, Tensor | None, Context | None], Estimate]
"""A network, or a classical filter in its place."""

_FEWEST_PIXELS = 2**15
"""In a part. With fewer, calling the layers takes a quarter of its time or more."""
_NARROWEST = 128
"""Rows of a strip's own. Narrower ones cost much memory for their halos, and gain little."""


@torch.no_grad()
def spread(
    network: NetworkLike, image: Tensor, hidden: Tensor | None, context: Context | None
) -> Estimate:
    """What the network gives for these arguments, without gradients."""
    count, _, height, _ = image.shape
    # A classical filter may reach beyond any halo, so it runs whole.
    if not isinstance(network, Network):
        return network(image, hidden, context)
    halo, most = network.halo, max(min(cores(image.device), image.numel() // _FEWEST_PIXELS), 1)
    groups = min(most, count)
    # A strip and its halo must be clearly less than the plane.
    strips = min(most // groups, height // _NARROWEST) if height > 3 * halo else 1

    @torch.no_grad()
    def part(planes: slice, rows: slice) -> Estimate:
        top = max(rows.start - halo, 0)

        def cut(tensor: Tensor | None) -> Tensor | None:
            if tensor is None:
                return None
            # One plane may stand for all, and one row for several.
            tensor = tensor[planes] if len(tensor) > 1 else tensor
            step = height // tensor.shape[2]
            return tensor[:, :, top // step : math.ceil((rows.stop + halo) / step)]

        near = None if context is None else Context(*map(cut, context))  # type: ignore[arg-type]
        estimate = network(cut(image), cut(hidden), near)
        return Estimate(*(it[:, :, rows.start - top : rows.stop - top] for it in estimate))

    if groups * strips == 1:
        return network(image, hidden, context)
    places = [
        (it, rows)
        for it in _evenly(count, groups)
        for rows in _evenly(height, strips, network.stride)
    ]
    whole = Estimate(*(torch.empty_like(image) for _ in Estimate._fields))
    parts = in_order((partial(part, *place) for place in places), len(places))
    for (planes, rows), estimate in zip(places, parts, strict=True):
        for target, values in zip(whole, estimate, strict=True):
            target[planes, :, rows] = values
    return whole


def _evenly(length: int, parts: int, step: int = 1) -> list[slice]:
    edges = (length // step * index // parts * step for index in range(parts + 1))
    return [slice(*ends) for ends in pairwise(edges)]
