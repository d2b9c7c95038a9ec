"""Run the methods that suit the data, and rank them where held-out pixels allow it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

from napari_hush.data.inputs import ImageLike
from napari_hush.methods import TRAINED, BlindSpot
from napari_hush.model import Model
from napari_hush.pipeline.training import Training
from napari_hush.runtime.memory import heavy_work


@dataclass(frozen=True)
class Entry:
    method: str
    model: Model
    error: float | None = None
    """The held-out error, as a multiple of the best entry's. It includes the targets' noise."""
    rank: int | None = None


class Comparison:
    """After `run`, `entries` holds a model for each method, best first if `is_ranked`."""

    def __init__(
        self,
        source: ImageLike,
        axes: str | None = None,
        methods: Sequence[str] = (),
        **options: Any,
    ) -> None:
        """The options are those of `Training`."""
        self._source, self._axes, self._options = source, axes, options
        self._referee = Training(source, axes, **options)
        plans = self._referee.report.plans
        has_pairs = all(plan.method in ("noise2noise", "supervised") for plan in plans)
        is_independent = all(plan.hole == (1, 1) for plan in plans)
        suitable = [plans[0].method] if has_pairs else []
        suitable += ["blind-spot", "blind2unblind"] if is_independent else []
        self.methods = list(methods) or [*suitable, "synthetic", "pretrained", "classical"]
        self.entries: list[Entry] = []
        has_noise = any(self._referee.report.noise)
        self.is_ranked = (has_pairs or is_independent) and has_noise
        if not has_noise:
            self.note = "Not ranked: the image is constant, or too small to hold pixels out."
        elif has_pairs:
            self.note = "Ranked by the error against held-out pixels of the paired images."
        elif is_independent:
            self.note = "Ranked by how well each method predicts hidden pixels it never trained on."
        else:
            self.note = (
                "Not ranked: neighbouring pixels share their noise, so a method that keeps the "
                "noise would score best. Validator by eye, or acquire a second exposure."
            )
        self._has_pairs = has_pairs

    def run(self, stop: Event | None = None) -> Iterator[tuple[str, float]]:
        """Train each method in turn, yielding its name and the fraction done of them all."""
        stop = stop or Event()
        self.entries = []
        for index, method in enumerate(self.methods):
            training = Training(self._source, self._axes, **self._options_for(method))
            for progress in training.run(stop):
                yield method, (index + progress.fraction) / len(self.methods)
            if stop.is_set():
                break
            self.entries.append(Entry(method, training.model))
            yield method, (index + 1) / len(self.methods)
        if self.is_ranked and self.entries:
            with heavy_work():
                self._rank()

    def _options_for(self, method: str) -> dict[str, Any]:
        usable = {"supervised": {"target"}, "synthetic": {"target", "clean", "noise"}}
        unusable = {"target", "clean", "noise"} - usable.get(method, set())
        kept = {name: value for name, value in self._options.items() if name not in unusable}
        return {**kept, "method": method}

    def _rank(self) -> None:
        """Every method holds out the same pixels, so one judge can score them all."""
        channels = self._referee.model.channels
        scores = [0.0] * len(self.entries)
        for channel in range(len(channels)):
            method = (
                TRAINED[channels[channel].denoiser.plan.method] if self._has_pairs else BlindSpot
            )
            validator = method(self._referee.training_data(channel)).validator
            for index, entry in enumerate(self.entries):
                errors = validator.errors(entry.model.channels[channel].denoiser.network)
                scores[index] += math.log(float(errors.mean()) + 1e-12) / len(channels)
        order = sorted(range(len(scores)), key=scores.__getitem__)
        self.entries = [
            replace(self.entries[index], error=math.exp(scores[index] - min(scores)), rank=rank)
            for rank, index in enumerate(order, 1)
        ]
