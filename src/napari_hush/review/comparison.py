"""Run the methods that suit the data, and rank them where held-out pixels allow it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import torch

from napari_hush.data import ImageLike
from napari_hush.methods import METHODS, BlindSpot
from napari_hush.model import Model
from napari_hush.pipeline import Training
from napari_hush.runtime import heavy_work
from napari_hush.training import improvement

_TIE = 0.002
"""Errors that differ by less than this share, or than twice its standard error, are a tie."""


@dataclass(frozen=True)
class Entry:
    method: str
    model: Model
    error: float | None = None
    """The held-out error, as a multiple of the best entry's. It includes the targets' noise."""
    rank: int | None = None
    """Methods that tie with the best share rank 1."""


class Comparison:
    """After `run`, `entries` holds a model for each method, best first if `is_ranked`."""

    def __init__(
        self,
        source: ImageLike,
        axes: str | None = None,
        methods: Sequence[str] = (),
        **options: Any,
    ) -> None:
        """The options are those of `Training`. The data is checked once, for all methods."""
        self._checked = Training(source, axes, **options)
        plans = self._checked.report.plans
        self._has_pairs = all(plan.method in ("noise2noise", "supervised") for plan in plans)
        is_independent = all(plan.hole == (1, 1) for plan in plans)
        suitable = [plans[0].method] if self._has_pairs else []
        suitable += ["blind-spot", "blind2unblind"] if is_independent else []
        self.methods = list(methods) or [*suitable, "synthetic", "pretrained", "classical"]
        self.entries: list[Entry] = []
        has_noise = any(self._checked.report.noise)
        self.is_ranked = (self._has_pairs or is_independent) and has_noise
        if not has_noise:
            self._basis = "Not ranked: the image is constant, or too small to hold pixels out."
        elif self._has_pairs:
            self._basis = "Ranked by the error against held-out pixels of the paired images."
        elif is_independent:
            self._basis = "Ranked by how well each method predicts hidden pixels it never saw."
        else:
            self._basis = (
                "Not ranked: neighbouring pixels share their noise, so a method that keeps the "
                "noise would score best. Judge by eye, or acquire a second exposure."
            )

    @property
    def note(self) -> str:
        """How the methods were ranked or why not, and which of them tie."""
        best = [METHODS[entry.method].label for entry in self.entries if entry.rank == 1]
        tie = f" {', '.join(best[:-1])} and {best[-1]} tie: any will do." if len(best) > 1 else ""
        return self._basis + tie

    def run(self, stop: Event | None = None) -> Iterator[tuple[str, float]]:
        """Train each method in turn, yielding its name and the fraction done of them all."""
        stop = stop or Event()
        self.entries = []
        for index, method in enumerate(self.methods):
            training = self._checked.with_method(method)
            for progress in training.run(stop):
                yield method, (index + progress.fraction) / len(self.methods)
            if stop.is_set():
                break
            self.entries.append(Entry(method, training.model))
            yield method, (index + 1) / len(self.methods)
        if self.is_ranked and self.entries:
            with heavy_work():
                self._rank()

    def _rank(self) -> None:
        """Every method holds out the same pixels, so one validator can score them all."""
        by_channel = []
        for index, channel in enumerate(self._checked.model.channels):
            method = METHODS[channel.method].load() if self._has_pairs else BlindSpot
            validator = method(self._checked.training_data(index)).validator
            networks = (entry.model.channels[index].network for entry in self.entries)
            errors = torch.stack([validator.errors(network) for network in networks])
            by_channel.append(errors / errors.mean(1).min().clamp_min(1e-12))
        errors = torch.cat(by_channel, 1)
        order = errors.mean(1).argsort().tolist()
        ranked = []
        for place, index in enumerate(order, 1):
            gain, standard_error = improvement(errors[order[0]], errors[index])
            is_tie = math.isfinite(gain) and -gain < max(_TIE, 2 * standard_error)
            ranked.append(replace(self.entries[index], error=1 - gain, rank=1 if is_tie else place))
        self.entries = ranked
