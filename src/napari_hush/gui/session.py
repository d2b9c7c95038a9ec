"""What a panel knows and does. Each task is a generator of updates that a worker runs. No Qt."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from napari_hush import io
from napari_hush.gui import results
from napari_hush.gui.loading import load_engine
from napari_hush.gui.previews import Previewer, View, region_around
from napari_hush.gui.results import Finished, Result
from napari_hush.gui.sources import Choice, LayerImage
from napari_hush.gui.updates import Checked, Compared, Curves, Device, StatusLine
from napari_hush.method_names import METHODS
from napari_hush.noise.data_sheet import NoiseModel

if TYPE_CHECKING:
    from napari_hush.model import Model
    from napari_hush.pipeline.training import Training
    from napari_hush.review import Verdict

_QUICK_PIXELS = 2**19
"""An image this small is finished even after Stop, because that takes only a moment."""


@dataclass(frozen=True)
class Request:
    """All that decides a run's result."""

    choice: Choice
    options: dict[str, Any] = field(default_factory=dict)
    """Those of `Training`, with a `Choice` in place of an image and numbers for the noise."""

    def training_options(self) -> dict[str, Any]:
        options = dict(self.options)
        for name in {"target", "clean"} & set(options):
            options[name] = options[name].open().image
        if "noise" in options:
            options["noise"] = NoiseModel(*options["noise"])
        return options


@dataclass
class Session:
    view: View | None = None
    """What is on screen; the panel keeps it current. None where no plane is."""
    folder: Path | None = None
    """For large results, if the user chose one."""
    model: "Model | None" = None
    training: "Training | None" = None
    """What made `model`, unless it was loaded."""
    trained_on: LayerImage | None = None
    result: Result | None = None
    """The latest denoised image, for as long as `model` would give it again."""
    verdict: "Verdict | None" = None
    _checked: "tuple[Request, LayerImage, Training] | None" = None

    @property
    def can_train_more(self) -> bool:
        channels = self.training.model.channels if self.training else []
        return any(it.denoiser.plan.method not in ("pretrained", "classical") for it in channels)

    @property
    def can_merge(self) -> bool:
        if not (self.result and self.model):
            return False
        axes = {"R", self.model.channels[0].denoiser.plan.repeat_axis}
        return any(axis and self.result.image.size(axis) > 1 for axis in axes)

    def check(self, request: Request, stop: Event) -> Iterator[Any]:
        """Checking is the first part of training, so `denoise` goes on from here."""
        if not self._checked or self._checked[0] != request:
            self._checked = None
            source = request.choice.open()
            yield source
            load_engine()
            from napari_hush.pipeline.training import Training

            if stop.is_set():
                return
            self._checked = request, source, Training(source.image, **request.training_options())
        yield self._checked[1]
        yield from _describe(self._checked[2])

    def denoise(self, request: Request, stop: Event) -> Iterator[Any]:
        yield StatusLine("Checking the data", 0)
        yield from self.check(request, stop)
        if stop.is_set() or not self._checked:
            yield StatusLine("Stopped before training began.")
            return
        (_, self.trained_on, self.training), self._checked = self._checked, None
        self.model = self.training.model
        yield from self.train_more(self.training.steps, stop)

    def train_more(self, steps: int | None, stop: Event) -> Iterator[Any]:
        training, source = self.training, self.trained_on
        assert training and source
        training.steps = steps
        self.result = self.verdict = None
        yield StatusLine("Training", 0)
        yield _curves(training.model, 0)
        previewer = Previewer(training.model, source)
        yield from previewer.refresh(self.view)
        count = len(training.model.channels)
        for progress in training.run(stop):
            channel = f"channel {progress.channel + 1} of {count}" if count > 1 else ""
            yield StatusLine("Training", progress.fraction, channel)
            yield _curves(training.model, progress.channel)
            if progress.fraction < 1 and not stop.is_set():
                yield from previewer.refresh(self.view)
        yield from _describe(training)
        yield from self._finish(source, previewer, stop)

    def apply(self, choice: Choice, stop: Event) -> Iterator[Any]:
        assert self.model
        source = choice.open()
        yield source
        yield from self._finish(source, Previewer(self.model, source), stop)

    def derive(self, kind: str, stop: Event) -> Iterator[Any]:
        """Another layer that goes with the latest result."""
        assert self.model and self.result
        ending = "Stopped."
        for update in (
            results.removed_noise(self.result)
            if kind == "removed noise"
            else results.predict(self.model, self.result.source, kind, self.folder, stop)
        ):
            yield update
            if isinstance(update, Finished):
                ending = _where(update.result)
        yield StatusLine(ending)

    def compare(self, request: Request, stop: Event) -> Iterator[Any]:
        yield StatusLine("Comparing", 0)
        load_engine()
        from napari_hush.review import Comparison

        source = request.choice.open()
        yield source
        image, options = source.image, request.training_options()
        options.pop("method", None)
        comparison = Comparison(image, **options)
        for method, fraction in comparison.run(stop):
            yield StatusLine("Comparing", fraction, METHODS[method])
        if stop.is_set():
            yield StatusLine("Stopped.")
            return
        chosen = {source.joined: source.layers.index(request.choice.layers[0])}
        region = region_around(image, {**chosen, **(self.view or {})})
        pictures: list[Any] = [(None, "Input", image.read(region, image.plane_axes))]
        for entry in comparison.entries:
            caption = METHODS[entry.method]
            if entry.rank and entry.error:
                behind = f"error +{entry.error - 1:.1%}" if entry.rank > 1 else "best"
                caption = f"{entry.rank}. {caption} ({behind})"
            pictures.append((entry.method, caption, entry.model.preview(image, region)))
        yield Compared(request.choice.layers[0], comparison.note, pictures)
        yield StatusLine("")

    def load_model(self, path: Path, device: str) -> Iterator[Any]:
        yield StatusLine("Loading the model", 0)
        load_engine()
        from napari_hush.model import load

        self.model = load(path, device)
        self.training = self.trained_on = self.result = self.verdict = None
        yield _curves(self.model, 0)
        yield with_advice(self.model.device)
        yield StatusLine(f"Loaded {path.name}. Choose an image and press Apply model.")

    def save_model(self, path: Path, overwrite: bool) -> Iterator[StatusLine]:
        assert self.model
        io.check_output(path, overwrite)
        self.model.save(path)
        yield StatusLine(f"Saved {path}")

    def export_model(self, path: Path, overwrite: bool) -> Iterator[StatusLine]:
        assert self.model
        yield StatusLine("Exporting", 0)
        from napari_hush.review.bioimageio import export_model

        export_model(self.model, path, overwrite=overwrite)
        yield StatusLine(f"Saved {path}")

    def save_report(self, path: Path, overwrite: bool) -> Iterator[StatusLine]:
        from napari_hush.review import assess, html_report

        assert self.training and self.trained_on
        yield StatusLine("Writing the report", 0)
        io.check_output(path, overwrite, protect=self.trained_on.image.sources)
        self.verdict = self.verdict or assess(self.training)
        io.write_text(path, html_report(self.training, self.verdict), overwrite)
        yield StatusLine(f"Saved {path}")

    def _finish(self, source: LayerImage, previewer: Previewer, stop: Event) -> Iterator[Any]:
        assert self.model
        self.result = None
        is_quick = math.prod(source.image.shape) <= _QUICK_PIXELS
        if not is_quick:
            yield from previewer.refresh(self.view, at_once=True)
        if is_quick or not stop.is_set():
            halt = Event() if is_quick else stop
            for update in results.predict(self.model, source, "denoised", self.folder, halt):
                yield update
                if isinstance(update, Finished):
                    self.result = update.result
                elif not is_quick:
                    yield from previewer.refresh(self.view)
        yield from self._conclude(stop)

    def _conclude(self, stop: Event) -> Iterator[StatusLine]:
        from napari_hush.review import assess

        if not self.result:
            yield StatusLine("Stopped. The model is kept: Apply model denoises the whole image.")
        elif stop.is_set():
            yield StatusLine(f"Stopped. The model is kept. {_where(self.result)}")
        else:
            if self.training and not self.verdict:
                yield StatusLine("Checking the result", 0)
                self.verdict = assess(self.training)
            yield StatusLine(f"Done. {_where(self.result)}")


def warm_up() -> Iterator[Any]:
    """Load the engine while the user is still choosing an image."""
    load_engine()
    yield from ()


def with_advice(device: str) -> Device:
    from napari_hush.runtime.device import idle_gpu_advice

    return Device(device, idle_gpu_advice())


def _where(result: Result) -> str:
    if result.path:
        return f"The result is too large for memory, so it is saved as\n{result.path}"
    return "The result is a new layer."


def _describe(training: "Training") -> Iterator[Checked | Device]:
    yield Checked(training.report)
    yield with_advice(training.model.device)


def _curves(model: "Model", index: int) -> Curves:
    channel = model.channels[index]
    title, lines = f"Channel {index + 1}. " * (len(model.channels) > 1), channel.curves()
    if channel.trials:
        name, strength, error = min(channel.trials, key=lambda trial: trial[2])
        title += f"Error against strength. Best: {name}, {strength:g}"
        return Curves(title, lines, (strength, error))
    kept = next((at for at in lines["validation"] if at[0] == channel.history.kept_step), None)
    return Curves(title + "Change in error (%) against step; lower is better", lines, kept)
