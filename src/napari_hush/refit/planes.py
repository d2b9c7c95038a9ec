"""The refit of planes that have no still picture: images, slices and short movies."""

from typing import NamedTuple

from torch import Tensor

from napari_hush.data import Plan, Purpose
from napari_hush.nets import conserve
from napari_hush.refit.lines import lines_in
from napari_hush.refit.spots import spots_in

_WITH_SLICES = 3
"""The slices around a spot support it, so it is refitted from a third of the usual height."""


class Planes(NamedTuple):
    """Each is (count, Y, X), in normalised units."""

    raw: Tensor
    """Where a pixel is missing, it is the result."""
    result: Tensor
    deviation: Tensor
    """Of the noise; 0 where a pixel is missing."""


def refitted(planes: Planes, purpose: Purpose, plan: Plan) -> Tensor:
    """Lines and broad areas get their light back for any purpose, and spots for measuring."""
    raw, result, deviation = planes
    # Where stripes are noise, only lines that are known to be specimen are refitted.
    for along in (1, 0) if plan.is_white else plan.kept_lines:
        result = result + lines_in(raw - result, deviation, along, along in plan.kept_lines)
    if purpose == "measuring":
        loudness = plan.noise.broad_power**0.5 / (_WITH_SLICES if plan.context_axis == "Z" else 1)
        may_move = plan.context_axis == "T"
        result = result + spots_in(result, raw - result, deviation * loudness, may_move)
    return conserve(result, raw, deviation, deviation == 0)
