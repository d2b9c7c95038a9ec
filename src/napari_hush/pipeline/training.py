"""One run, top to bottom: measure and check the data, choose a method, and train each channel."""

import copy
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from threading import Event
from typing import Any

from napari_hush import checks
from napari_hush.data import Choice, Image, ImageLike, checked_choices
from napari_hush.errors import HushError
from napari_hush.methods import METHODS, TRIAL_COUNT, Method, TrainingData, filter_trials
from napari_hush.model import Channel, Model, Run, normalisation_of, precedent_of
from napari_hush.nets import Network
from napari_hush.noise import NoiseModel
from napari_hush.pipeline.dataset import Dataset
from napari_hush.pipeline.self_test import choose_device
from napari_hush.predict import Denoiser, is_recording
from napari_hush.runtime import CPU, falls_back, heavy_steps, heavy_work
from napari_hush.training import adapt


@dataclass(frozen=True)
class Progress:
    channel: int
    step: int
    steps: int
    """As planned so far; it grows while training keeps paying."""
    fraction: float
    """Of the whole run."""


class Training:
    """One run. Creating it checks the data and gives a usable `model`, which `run` improves.

    Parameters
    ----------
    source, axes, method, steps, seed, device, context, target, clean, noise, grain, stripes
        As for `denoise`.

    Attributes
    ----------
    report : Report
        What the checks found and decided.
    model : Model
        It only ever takes on weights that do better on held-out pixels.
    """

    def __init__(
        self,
        source: ImageLike,
        axes: str | None = None,
        *,
        method: str = "auto",
        steps: int | None = None,
        seed: int = 0,
        device: str = "auto",
        context: bool = True,
        target: ImageLike = None,
        clean: ImageLike = None,
        noise: NoiseModel | None = None,
        grain: Choice = "auto",
        stripes: Choice = "auto",
    ) -> None:
        _require_known(method)
        for name, number in ("steps", steps or 0), ("seed", seed):
            if not isinstance(number, Integral) or not 0 <= number < 2**62:
                raise HushError(f"The {name} must be a whole number from 0 up, not {number!r}.")
        if noise and "noise" not in METHODS[method].inputs:
            raise HushError(f"The method {method} uses no noise model. Choose synthetic.")
        self._choices = checked_choices(grain, stripes)
        self.steps, self._seed, self._noise = steps, int(seed), noise
        self.torch_device = choose_device(device)
        self._denoisers: list[Denoiser] = []
        self._run: Run | None = None
        self._latest: tuple[int, Method] | None = None
        self.data = data = Dataset.of(source, axes, method, target, clean)
        self.report = self._examine("synthetic" if noise else method, context)
        settings = {"method": method, "seed": self._seed, "axes": data.images[0].axes}
        settings |= {"context": context, "repeat_axis": data.repeat_axis}
        self._start({**settings, **self._choices._asdict(), "noise": noise and asdict(noise)})

    @falls_back
    def _examine(self, method: str, context: bool) -> checks.Report:
        with heavy_work():
            return checks.examine(
                self.data.images,
                self.torch_device,
                method,
                repeat_axis=self.data.repeat_axis,
                has_targets=bool(self.data.targets),
                has_clean=bool(self.data.clean),
                choices=self._choices,
                context=context,
                data_sheet=self._noise,
            )

    def move_to_cpu(self) -> None:
        """Training goes on from the weights that were last kept."""
        self.torch_device, self._latest = CPU, None
        self._denoisers = [
            Denoiser.untrained(it.plan, it.normalisation, CPU) for it in self._denoisers
        ]
        if self._denoisers:
            (self._run or self.model).move_to_cpu()
            for channel, denoiser in zip(self.model.channels, self._denoisers, strict=True):
                # A denoiser tells its network the noise.
                channel.network = replace(denoiser, network=channel.network).network

    def with_method(self, method: str) -> "Training":
        """A fresh run of another method on the same data, which is not checked again."""
        _require_known(method)
        other, inputs = copy.copy(self), METHODS[method].inputs
        other.data = replace(
            self.data,
            targets=self.data.targets if "target" in inputs else [],
            clean=self.data.clean if "clean" in inputs else [],
        )
        other._noise, other._latest = self._noise if "noise" in inputs else None, None
        plans = (
            checks.with_method(plan, method) if noise and method != "auto" else plan
            for plan, noise in zip(self.report.plans, self.report.noise, strict=True)
        )
        other.report = replace(self.report, plans=tuple(plans))
        other._start({**self.model.settings, "method": method})
        return other

    def on(self, image: Image) -> Run:
        """As `model.on`. If the model is trained on this image alone, it is not examined again."""
        return self._run if self._run and self._run.image is image else self.model.on(image)

    @heavy_steps
    def run(self, stop: Event | None = None) -> Iterator[Progress]:
        """Train until done, or until `stop` is set. Calling it again trains on."""
        stop = stop or Event()
        if self.model.torch_device != self.torch_device:  # The GPU failed it in a prediction.
            self.move_to_cpu()
        channels = self.model.channels
        for index, channel in enumerate(channels):
            if stop.is_set():
                return
            for step, steps in self._train(index, channel, stop):
                yield Progress(index, step, steps, (index + step / steps) / len(channels))

    def objective(self, index: int) -> Method:
        """The method's batches for a channel. The latest is kept, since it takes time to make."""
        if self._latest is None or self._latest[0] != index:
            self._latest = None
            method = METHODS[self.model.channels[index].method].load()
            self._latest = index, method(self.training_data(index))
        return self._latest[1]

    def training_data(self, index: int) -> TrainingData:
        """A channel's sample for training. What is mended in its targets joins the report."""
        denoiser = replace(self._denoisers[index], network=self.model.channels[index].network)
        data, plan, clean = self.data, denoiser.plan, self.data.clean_stacks(index)
        if not data.targets and any(is_recording(image, plan) for image in data.images):
            pixels, beside, overviews = data.steadied(index, self._denoisers)
            return TrainingData(denoiser, pixels, (), clean, self._noise, overviews, beside)
        stacks = data.stacks(index, plan)
        if not data.targets:
            pixels, beside = [it.pixels for it in stacks], data.beside(stacks, self._denoisers)
            return TrainingData(denoiser, pixels, (), clean, self._noise, beside=beside)
        stacks, targets, findings = self.data.pairs(stacks, denoiser.plan)
        new = [finding for finding in findings if finding not in self.report.findings]
        self.report = replace(self.report, findings=(*self.report.findings, *new))
        self._note_findings()
        pixels, beside = [it.pixels for it in stacks], data.beside(stacks, self._denoisers)
        return TrainingData(denoiser, pixels, targets, clean, self._noise, beside=beside)

    @falls_back
    def _start(self, settings: dict[str, Any]) -> None:
        """Make the model: for each channel, the pretrained network that suits its plan."""
        self._denoisers = []
        images, plans, device = self.data.images, self.report.plans, self.torch_device
        with heavy_work():
            scales = [normalisation_of(images, *it) for it in enumerate(plans)]
            denoisers = [Denoiser.untrained(*it, device) for it in zip(plans, scales, strict=True)]
            self.model = Model(list(map(self._untrained, denoisers)), settings, device)
        self._denoisers = denoisers
        self._run = Run(self.model, images[0], self.report, scales) if len(images) == 1 else None
        self._note_findings()

    def _untrained(self, denoiser: Denoiser) -> Channel:
        plan, network = denoiser.plan, denoiser.network
        if METHODS[plan.method].trainer:
            network = copy.deepcopy(network)  # The shipped one is shared.
        precedent = precedent_of(denoiser, self.data.images)
        channel = Channel(plan.method, network, precedent, reason=plan.reason)
        channel.back_up()
        return channel

    @falls_back
    def _train(self, index: int, channel: Channel, stop: Event) -> Iterator[tuple[int, int]]:
        """Yields the steps done, and those planned so far."""
        if channel.method == "classical":
            yield from self._tune_filters(index, channel, stop)
        elif METHODS[channel.method].trainer and self.steps != 0:
            assert isinstance(channel.network, Network)
            objective = self.objective(index)
            history = channel.history
            for done in adapt(channel.network, objective, history, self._seed, self.steps, stop):
                channel.back_up()
                yield done

    def _tune_filters(self, index: int, channel: Channel, stop: Event) -> Iterator[tuple[int, int]]:
        channel.trials = []
        for candidate, error in filter_trials(self.training_data(index)):
            if all(error < earlier for _, _, earlier in channel.trials):
                channel.network = candidate
            channel.trials.append((candidate.name, candidate.strength, error))
            yield len(channel.trials), TRIAL_COUNT
            if stop.is_set():
                return

    def _note_findings(self) -> None:
        if self._run:
            self._run.report = self.report
        self.model.settings["findings"] = sorted({f.code for f in self.report.findings})


def _require_known(method: str) -> None:
    if method not in METHODS:
        raise HushError(f"Unknown method {method!r}. Choose one of {', '.join(METHODS)}.")
