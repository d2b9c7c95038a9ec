"""In a movie of volumes: which of the planes around one, in Z and in T, are most like it."""

from dataclasses import replace

import numpy as np
import torch

from napari_hush.align import track
from napari_hush.checks.survey import Survey
from napari_hush.data import Plan, average, known, mean3x3
from napari_hush.nets import REACH
from napari_hush.predict import FEWEST_FRAMES

_PLANES, _SIDE = REACH + 3, 128
"""Along each axis. There are three pairs of them at the greatest distance."""
_WORTH_OF_A_RECORDING = 3
"""Frames may differ so many times more than slices, and yet gain more by their still picture."""


def with_both_axes(survey: Survey, plan: Plan) -> Plan:
    """For data whose slices and frames are both related, and have noise of their own.

    The axis that gives most of the context is chosen too.
    """
    if (planes := survey.volumes(plan, _PLANES, _SIDE)) is None:
        return replace(plan, context_steps=())
    # The slices beside one are moved as it is, so here all are moved alike.
    shifts = track([torch.from_numpy(average(planes, 1))]).shifts * bool(survey.movie)
    if shifts.any():
        planes = np.stack([np.roll(it, -by, (1, 2)) for it, by in zip(planes, shifts, strict=True)])
        plan = replace(plan, context_axis="T")
    differences = _differences(planes)
    if not shifts.any():
        is_long = max(image.size("T") for image in survey.images) >= FEWEST_FRAMES
        in_time, in_depth = (max(_at(differences, *step), 0) for step in ((1, 0), (0, 1)))
        is_time = in_time <= in_depth * (_WORTH_OF_A_RECORDING if is_long else 1)
        plan = replace(plan, context_axis="T" if is_time else "Z")
    if plan.context_axis == "Z":
        differences = differences.transpose(1, 0, 3, 2)
    # Planes two steps across gained nothing more, and would have to be read.
    steps = [(along, across) for along in range(REACH + 1) for across in (0, 1, -1)]
    steps = [step for step in steps if step > (0, 0)]
    # Far pairs are few, and lie at the dim ends. They cannot be more alike than nearer ones.
    steps.sort(key=lambda step: max(_at(differences, it, step[1]) for it in range(step[0] + 1)))
    return replace(plan, context_steps=tuple(steps[:REACH]))


def _differences(planes: np.ndarray) -> np.ndarray:
    """(T, Z, T, Z): the mean squared difference between the specimen in any two planes.

    Each pixel is multiplied with the 8 around it, not with itself, so white noise adds nothing.
    """
    values = known(planes - average(planes, (2, 3))[..., None, None]).astype(float)
    products = np.tensordot(values, (9 * mean3x3(values) - values) / 8, ((2, 3), (2, 3)))
    own = np.einsum("tztz->tz", products)
    return (own[:, :, None, None] + own - 2 * products) / values[0, 0].size


def _at(differences: np.ndarray, along: int, across: int) -> float:
    """The mean over all pairs that lie this step apart."""
    pairs = differences.diagonal(along, 0, 2).diagonal(across, 0, 1)
    return float(pairs.mean()) if pairs.size else np.inf
