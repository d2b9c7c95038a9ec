"""What a panel does. Each task is a generator of updates that a worker runs."""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from napari_hush import io
from napari_hush.data import Preset, Purpose
from napari_hush.errors import HushError
from napari_hush.gui import arrays, offers
from napari_hush.gui.canvas import places
from napari_hush.gui.loading import load_engine
from napari_hush.gui.reopening import reopen
from napari_hush.gui.results import MERGED, RESULTS, Result
from napari_hush.gui.sources import Choice, LayerImage
from napari_hush.gui.updates import (
    Assessed,
    ChannelCurves,
    Checked,
    Curves,
    Device,
    Held,
    Shown,
    StatusLine,
)
from napari_hush.methods import METHODS
from napari_hush.noise import NoiseModel

if TYPE_CHECKING:
    from napari_hush.model import Channel, Model
    from napari_hush.pipeline import Training

_PREVIEW_SECONDS = 3
"""A preview gets a better model no more often than this."""
_REPORTED_SIDE = 512
_REST = 8
"""Times as long as the last preview took. Training gets that much time before the next."""


@dataclass(frozen=True)
class Request:
    """All that decides a run's result."""

    choice: Choice
    options: dict[str, Any] = field(default_factory=dict)
    """Those of `Training`, with a `Choice` in place of an image and numbers for the noise."""
    part: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The span of each axis to train on. The others are taken whole."""

    def training_options(self) -> dict[str, Any]:
        options = dict(self.options)
        for name in {"target", "clean"} & set(options):
            options[name] = options[name].open().image
        if "target" in options:
            target = options["target"]
            spans = {axis: span for axis, span in self.part.items() if axis in target.axes}
            options["target"] = arrays.cropped(target, spans)
        if "noise" in options:
            options["noise"] = NoiseModel(*options["noise"])
        return options


@dataclass
class Session:
    _opened: tuple[Choice, LayerImage] | None = None
    _checked: "tuple[Request, Training] | None" = None

    def open(self, choice: Choice) -> LayerImage:
        """The latest is kept, because opening may read a file's header."""
        opened = self._opened
        if not opened or opened[0] != choice:
            opened = self._opened = choice, choice.open()
        return opened[1]

    def check(self, request: Request, stop: Event) -> Iterator[Any]:
        """Checking is the first part of training, so `denoise` goes on from here."""
        source = self.open(request.choice)
        yield source
        if not self._checked or self._checked[0] != request:
            self._checked = None
            load_engine()
            from napari_hush.pipeline import Training

            if stop.is_set():
                return
            image = arrays.cropped(source.image, request.part)
            self._checked = request, Training(image, **request.training_options())
        training = self._checked[1]
        yield Checked(training.report)
        yield with_advice(training.model.device)

    def look_around(
        self, request: Request, files: Sequence[Choice], others: Sequence[Choice], stop: Event
    ) -> Iterator[Any]:
        """The checks, and then whatever else is worth offering. A saved result is reopened."""
        source = self.open(request.choice)
        if source.record and source.image.sources:
            for reopened in reopen(source.image.sources[0], others, source.layers):
                yield reopened
                return
        yield from self.check(request, stop)
        if self._checked and not stop.is_set():
            yield from offers.same_scene(source, files, self._checked[1].report, stop)

    def denoise(self, request: Request, result: Result, stop: Event) -> Iterator[Any]:
        yield StatusLine("Checking the data", 0)
        yield from self.check(request, stop)
        if stop.is_set() or not self._checked:
            yield StatusLine("Stopped before training began.")
            return
        (_, training), self._checked = self._checked, None
        # Repeats whose scene changes are a movie after all, and merging would lose its frames.
        if result.kind == MERGED and not any(plan.repeat_axis for plan in training.report.plans):
            result = Result.awaited(result.source, replace(result.preset, merge=False))
        result.part = request.part
        yield from self._train(training, result, stop)

    def train_more(
        self, earlier: Result, result: Result, steps: int | None, stop: Event
    ) -> Iterator[Any]:
        training = earlier.training
        assert training
        for other in list(RESULTS.values()):
            if other.training is training:
                other.training = None
        training.steps, result.part = steps, earlier.part
        yield from self._train(training, result, stop)

    def _train(self, training: "Training", result: Result, stop: Event) -> Iterator[Any]:
        yield StatusLine("Training", 0)
        result.run = training.on(result.source.image)
        count, previews = len(training.model.channels), _Previews(training.model, result)
        yield from previews.refresh()
        for progress in training.run(stop):
            channel = f"channel {progress.channel + 1} of {count}" if count > 1 else ""
            yield StatusLine("Training", progress.fraction, channel)
            yield curves(training.model, progress.channel)
            if progress.fraction < 1 and previews.is_due:
                yield from previews.refresh()
        yield from previews.refresh()
        result.training, result.trained_on = training, training.report
        assert result.model and result.run
        # Training may have added to the settings, without changing any weight.
        result.model.settings.update(training.model.settings)
        for kept, channel_now in zip(result.model.channels, training.model.channels, strict=True):
            kept.history, kept.trials = copy.deepcopy((channel_now.history, channel_now.trials))
        result.fitted = result.run.fitted
        yield from _finished(result, "Stopped early" if stop.is_set() else "Done")


class _Previews:
    """Gives a result copies of a model that is still learning."""

    def __init__(self, model: "Model", result: Result) -> None:
        self._model, self._result = model, result
        self._state: list[Any] = []
        self._due = 0.0

    @property
    def is_due(self) -> bool:
        return time.perf_counter() > self._due

    def refresh(self) -> Iterator[Shown]:
        state = [(it.history.kept_step, it.network) for it in self._model.channels]
        if state != self._state:
            began, self._state = time.perf_counter(), state
            self._result.use(self._model.copy())
            now = time.perf_counter()
            self._due = now + max(_PREVIEW_SECONDS, _REST * (now - began))
            yield Shown(self._result)


def apply(model: "Model", result: Result, stop: Event) -> Iterator[Any]:
    yield StatusLine("Fitting the model to this image", 0)
    result.use(model)
    yield from _finished(result, "Done")


def load_model(path: Path, device: str) -> Iterator[Any]:
    yield StatusLine("Loading the model", 0)
    load_engine()
    from napari_hush.batch import preset_of
    from napari_hush.pipeline import load

    model = load(path, device)
    yield with_advice(model.device)
    yield Held(path.name, model, preset_of(model))
    yield StatusLine("")


def save_model(model: "Model", preset: Preset, path: Path, overwrite: bool) -> Iterator[StatusLine]:
    io.check_output(path, overwrite)
    replace(model, settings=model.settings | {"preset": asdict(preset)}).save(path)
    yield StatusLine(f"Saved {path}")


def export_model(model: "Model", path: Path, overwrite: bool) -> Iterator[StatusLine]:
    yield StatusLine("Exporting", 0)
    from napari_hush import review

    review.export_model(model, path, overwrite=overwrite)
    yield StatusLine(f"Saved {path}")


def _finished(result: Result, ending: str) -> Iterator[Any]:
    result.is_final = True
    if result.model:  # It may have fallen back to the CPU.
        yield with_advice(result.model.device)
    yield Shown(result)
    yield StatusLine(f"{ending}: {result.name}.")


def assess(result: Result, stop: Event) -> Iterator[Any]:
    """The verdict follows by itself, so that nothing has to wait for it."""
    result.assess()
    yield Assessed(result)
    if result.model:
        yield with_advice(result.model.device)


def add_map(picture: Result, kind: str, stop: Event) -> Iterator[Any]:
    yield StatusLine(f"Making the {kind} image", 0)
    result = picture.map(kind)
    parts = [
        arrays.part(result.image, *place.popitem()) if place else result.image
        for place in places(result)
    ]
    yield Shown(result, [arrays.contrast(part) for part in parts])
    yield StatusLine("")


def other_form(picture: Result, stop: Event) -> Iterator[Any]:
    """Each repeat on its own for a merged result, and the reverse."""
    assert picture.model
    yield StatusLine("Denoising", 0)
    result = replace(
        Result.awaited(picture.source, replace(picture.preset, merge=picture.kind != MERGED)),
        training=picture.training,
        trained_on=picture.trained_on,
        part=picture.part,
    )
    result.use(picture.model)
    yield from _finished(result, "Done")


def remake(picture: Result, purpose: Purpose, stabilise: bool, stop: Event) -> Iterator[Any]:
    yield StatusLine("Denoising", 0)
    yield Shown(picture.remade(purpose, stabilise), replaces=picture)
    yield StatusLine("")


def save_report(result: Result, path: Path, overwrite: bool) -> Iterator[StatusLine]:
    yield StatusLine("Writing the report", 0)
    load_engine()
    from napari_hush.review import diagnostics, excerpts, result_report

    io.check_output(path, overwrite, protect=result.noisy.sources)
    result.assess()
    if result.failure:
        raise HushError(f"There is no verdict to report. {result.failure}")
    if result.fitted and result.verdict:
        details = diagnostics(result.fitted, result.checks() or result.verdict.report)
        planes = excerpts(result.verdict, result.strength)
    else:
        region, axes = arrays.middle(result.noisy, _REPORTED_SIDE), "C" + result.noisy.plane_axes
        raw, denoised = (it.read(region, axes) for it in (result.noisy, result.image))
        details, planes = [], list(zip(raw, denoised, strict=True))
    # Tracking all of a movie that exceeds the memory could take hours.
    motion = result.motion() if result.pixels and result.pixels.fits else result.known_motion
    page = result_report(result.record, [result.source.image], planes, details, motion)
    io.write_text(path, page, overwrite)
    yield StatusLine(f"Saved {path}")


def warm_up() -> Iterator[Any]:
    """Load the engine while the user is still choosing an image."""
    load_engine()
    yield from ()


def with_advice(device: str) -> Device:
    from napari_hush.runtime import idle_gpu_advice

    return Device(device, idle_gpu_advice())


def curves(model: "Model", current: int) -> Curves:
    return Curves(list(map(_channel_curves, model.channels)), current)


def _channel_curves(channel: "Channel") -> ChannelCurves:
    lines = channel.curves() if channel.trials else channel.history.changes()
    if channel.trials:
        name, strength, error = min(channel.trials, key=lambda trial: trial[2])
        title = f"Error against strength. Best: {name}, {strength:g}"
        return ChannelCurves(title, lines, (strength, error))
    if not lines:
        return ChannelCurves("It has not been trained.", lines, None)
    *_, judged = lines.values()
    kept = next((at for at in judged if at[0] == channel.history.kept_step), None)
    return ChannelCurves(
        f"{METHODS[channel.method].label}: the loss, as a change in %", lines, kept
    )
