"""Adapting a network to one channel, for as long as held-out pixels show that it pays."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from threading import Event
from typing import Protocol

import torch
from torch import Tensor

from napari_hush.engine.batch import Batch
from napari_hush.engine.judge import Judge, improvement
from napari_hush.engine.loop import descend
from napari_hush.engine.network import Network
from napari_hush.engine.patches import Part, PatchSource
from napari_hush.simulate.dice import Dice

_RATE = 1e-3
# Patches in a batch, steps to begin with, and the most steps; a GPU can afford more of each.
_EFFORT = {"cpu": (8, 120, 1500), "cuda": (32, 200, 6000), "mps": (16, 150, 3000)}
_FEWEST_STEPS = 30
_FIRST_PASSES, _MOST_PASSES = 25, 120
_CHECKS = 4
_WORTHWHILE = 0.002
_MEMORISING = 0.02


class Lesson(Protocol):
    """What a method provides."""

    source: PatchSource
    judge: Judge
    trains_estimator: bool
    patience: float

    def batch(self, dice: Dice, count: int, part: Part, progress: float = 0) -> Batch: ...

    def loss(self, network: Network, batch: Batch) -> tuple[Tensor, Tensor]: ...


@dataclass
class History:
    """Mean squared errors in normalised units, each a list of (step, error)."""

    training: list[tuple[int, float]] = field(default_factory=list)
    validation: list[tuple[int, float]] = field(default_factory=list)
    kept_step: int = 0
    """The step whose weights the model holds."""

    @property
    def steps(self) -> int:
        return self.validation[-1][0] if self.validation else 0


def adapt(
    best: Network, lesson: Lesson, history: History, seed: int, steps: int | None, stop: Event
) -> Iterator[tuple[int, int]]:
    """Train, yielding (steps done, steps planned). `best` only ever takes on better weights."""
    batch_size, first_steps, most_steps = _EFFORT[best.device.type]
    steps_per_pass = lesson.source.pixel_count / (batch_size * lesson.source.size**2)
    # Many passes over little data would teach the network its noise.
    planned = steps or round(min(max(_FIRST_PASSES * steps_per_pass, _FEWEST_STEPS), first_steps))
    most_steps = steps or round(min(_MOST_PASSES * steps_per_pass, most_steps))
    if steps is None and lesson.patience < 1:
        planned = most_steps = round(first_steps * lesson.patience)
    interval = math.ceil(planned / _CHECKS) if steps is None else min(max(steps // 12, 10), 500)

    average = copy.deepcopy(best)
    average.estimator.requires_grad_(lesson.trains_estimator)
    start = history.steps
    dice = Dice(seed + start, lesson.source.device)
    batches = (
        lesson.batch(dice, batch_size, Part.TRAINING, min(step / planned, 1)).map(
            lambda tensor: tensor.to(best.device)
        )
        for step in count()
    )
    checks = [lesson.judge.errors(average)]
    seen_before = lesson.judge.errors(average, Part.SEEN)
    lowest = float(checks[0].mean())
    if not history.validation:
        history.validation.append((0, lowest))

    figures = []
    for step, figure in enumerate(descend(average, batches, lesson.loss, lambda _: _RATE), 1):
        figures.append(figure)
        is_last = stop.is_set() or step >= planned
        is_check = is_last or step % interval == 0
        if is_check or len(figures) >= max(interval // 6, 5):
            history.training.append((start + step, float(torch.stack(figures).mean())))
            figures = []
        if is_check:
            checks.append(lesson.judge.errors(average))
            error = float(checks[-1].mean())
            history.validation.append((start + step, error))
            if error < lowest:
                lowest, history.kept_step = error, start + step
                best.load_state_dict(average.state_dict())
        if is_last and not stop.is_set() and planned < most_steps:
            seen, _ = improvement(seen_before, lesson.judge.errors(average, Part.SEEN))
            if _still_learning(checks, seen):
                planned = min(2 * planned, most_steps)
                interval = math.ceil(planned / 2 / _CHECKS)
        if not figures:
            yield step, planned
        if stop.is_set() and is_last or step >= planned:
            return


def _still_learning(checks: list[Tensor], gain_on_seen_pixels: float) -> bool:
    """Whether the latest stretch gained clearly, without trained-on pixels pulling ahead."""
    recent, doubt = improvement(checks[max(len(checks) - 1 - _CHECKS // 2, 0)], checks[-1])
    overall, overall_doubt = improvement(checks[0], checks[-1])
    is_memorising = gain_on_seen_pixels - overall > max(_MEMORISING, 3 * overall_doubt)
    return recent > max(_WORTHWHILE, 2 * doubt) and not is_memorising
