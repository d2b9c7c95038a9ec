"""Adapting a network to one channel, for as long as held-out pixels show that it pays."""

import copy
import math
from collections.abc import Iterator
from itertools import count
from threading import Event
from typing import Protocol

import torch
from torch import Tensor

from napari_hush.nets import Network
from napari_hush.predict import NetworkLike
from napari_hush.simulate import Rng
from napari_hush.training.batch import START, Batch, Clock
from napari_hush.training.history import History, StartErrors
from napari_hush.training.loop import descend
from napari_hush.training.patches import Part, PatchSource
from napari_hush.training.validation import Validator, improvement

_RATE = 1e-3
# Patches in a batch, steps to begin with, and the most steps; a GPU can afford more of each.
_EFFORT = {"cpu": (8, 120, 1500), "cuda": (32, 200, 6000), "mps": (16, 150, 3000)}
_FEWEST_STEPS = 30
_FIRST_PASSES, _MOST_PASSES = 35, 240
_CHECKS = 4
_GLANCES = 20
"""Points of the curve in the first stretch. Together they cost as much as about three steps."""
_STEPS_PER_REPORT = 4
_WORTHWHILE = 0.005
"""Of the held-out error, for as many steps as a device begins with. A longer wait must buy more."""
_CLEAR_IN_A_MOVIE = 3
"""In standard errors. A long movie's error is a hundredth of the held-out pixels' noise, so
weights that they cannot tell from the pretrained ones were up to 0.4 dB worse."""


class Objective(Protocol):
    """What a method provides."""

    source: PatchSource
    trains_estimator: bool
    effort: float
    is_extensible: bool
    has_noisy_targets: bool

    def keeps_quality(self, network: Network) -> bool: ...

    def glance(self, network: NetworkLike) -> float: ...

    @property
    def start_errors(self) -> StartErrors | None: ...

    @property
    def validator(self) -> Validator: ...

    def batch(self, rng: Rng, count: int, part: Part, clock: Clock = START) -> Batch: ...

    def loss(self, network: Network, batch: Batch) -> Tensor: ...


def adapt(
    best: Network, objective: Objective, history: History, seed: int, steps: int | None, stop: Event
) -> Iterator[tuple[int, int]]:
    """Train, yielding (steps done, steps planned). `best` only ever takes on better weights."""
    batch_size, usual_steps, _ = _EFFORT[best.device.type]
    planned, most_steps = (steps, steps) if steps else _budget(objective, best.device)
    interval = min(max(steps // 12, 10), 500) if steps else math.ceil(planned / _CHECKS)

    average = copy.deepcopy(best)
    average.prepare_to_adapt(objective.trains_estimator)
    start = history.steps
    rng = Rng(seed + start, objective.source.device)
    # Schedules run over the first stretch, and stay at their ends when it is extended.
    schedule = planned
    clocks = (Clock(start + step, min((start + step) / schedule, 1)) for step in count())
    batches = (objective.batch(rng, batch_size, Part.TRAINING, at).to(best.device) for at in clocks)
    checks: list[Tensor] = []
    must_gain_clearly = objective.source.has_still and not steps

    def check(step: int) -> bool:
        """Keep the weights if they are better. Says whether they have memorised noise."""
        validator = objective.validator
        network = average if step or history.kept_step else validator.start
        checks.append(validator.errors(network))
        seen = validator.errors(network, Part.SEEN)
        if step or not history.validation:
            history.training.append((start + step, _mean(seen)))
            history.validation.append((start + step, _mean(checks[-1])))
            history.glances.append((start + step, objective.glance(network)))
        gap, has_memorised = validator.memorised(seen, checks[-1])
        gain, standard_error = improvement(min(checks, key=_mean), checks[-1])
        # When the held-out pixels cannot tell two models apart, the later has seen more.
        is_better = gain >= -standard_error and _mean(checks[-1]) < _mean(checks[0])
        is_better = is_better and (not must_gain_clearly or _has_gained(checks, _CLEAR_IN_A_MOVIE))
        # Weights that have memorised noise are kept only if the user asked for so many steps.
        is_kept = (
            is_better and (bool(steps) or not has_memorised) and objective.keeps_quality(average)
        )
        if is_kept:
            history.kept_step = start + step
            best.load_state_dict(average.state_dict())
        if objective.has_noisy_targets and (is_kept or (history.kept_step and not step)):
            history.gap, history.has_memorised = gap, has_memorised
        return has_memorised

    history.start = objective.start_errors
    check(0)
    for step, _ in enumerate(descend(average, batches, objective.loss, lambda _: _RATE), 1):
        is_stopped = stop.is_set()
        is_check = is_stopped or step == planned or step % interval == 0
        has_memorised = is_check and check(step)
        if not is_check and step * _GLANCES % planned < _GLANCES:
            history.glances.append((start + step, objective.glance(average)))
        is_paying = not has_memorised and history.kept_step == start + step
        worthwhile = _WORTHWHILE * max(planned / usual_steps, 1)
        if step == planned < most_steps and is_paying and _still_learning(checks, worthwhile):
            planned = min(2 * planned, most_steps)
            interval = math.ceil(planned / 2 / _CHECKS)
        if must_gain_clearly and is_check and 2 * step >= planned and not _has_gained(checks, 1):
            planned = step  # Half of the steps showed nothing, so the rest would not be kept.
        if is_check or step % _STEPS_PER_REPORT == 0:
            yield step, planned
        if is_stopped or step == planned:
            return


def _mean(errors: Tensor) -> float:
    return float(errors.mean().nan_to_num())


def _budget(objective: Objective, device: torch.device) -> tuple[int, int]:
    """The steps to begin with, and the most. Many passes over little data teach its noise."""
    batch_size, first, most = _EFFORT[device.type]
    if not objective.is_extensible:
        return (round(first * objective.effort),) * 2
    steps_per_pass = objective.source.pixel_count / (batch_size * objective.source.size**2)
    first = round(min(max(_FIRST_PASSES * steps_per_pass, _FEWEST_STEPS), first * objective.effort))
    return first, round(min(_MOST_PASSES * steps_per_pass, most * objective.effort))


def _has_gained(checks: list[Tensor], standard_errors: float) -> bool:
    gain, standard_error = improvement(checks[0], checks[-1])
    return gain > standard_errors * standard_error


def _still_learning(checks: list[Tensor], worthwhile: float) -> bool:
    """Whether the latest stretch gained clearly."""
    gain, standard_error = improvement(checks[max(len(checks) - 1 - _CHECKS // 2, 0)], checks[-1])
    return gain > max(worthwhile, 2 * standard_error)
