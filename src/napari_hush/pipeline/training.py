"""One run, top to bottom: measure and check the data, choose a method, and train each channel."""

import copy
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from threading import Event
from typing import Any

from napari_hush import checks
from napari_hush.data import Choice, ImageLike, Plan, checked_choices
from napari_hush.errors import HushError
from napari_hush.methods import METHODS, TRIAL_COUNT, Method, TrainingData, filter_trials
from napari_hush.model import Channel, Model, mark_as_fitted, untrained_denoiser
from napari_hush.nets import Network
from napari_hush.noise import NoiseModel
from napari_hush.pipeline.dataset import Dataset
from napari_hush.runtime import heavy_steps, heavy_work
from napari_hush.training import adapt, choose_device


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
        self._device = choose_device(device)
        self._latest: tuple[int, Method] | None = None
        self.data = data = Dataset.of(source, axes, method, target, clean)

        with heavy_work():
            self.report = checks.examine(
                data.images,
                self._device,
                "synthetic" if noise else method,
                repeat_axis=data.repeat_axis,
                has_targets=bool(data.targets),
                has_clean=bool(data.clean),
                choices=self._choices,
            )
        plans = (self._as_given(index, plan) for index, plan in enumerate(self.report.plans))
        plans = (plan if context else replace(plan, context_axis=None) for plan in plans)
        self.report = replace(self.report, plans=tuple(plans))
        settings = {"method": method, "seed": self._seed, "axes": data.images[0].axes}
        self._start({**settings, **self._choices._asdict(), "noise": noise and asdict(noise)})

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
            replace(plan, method=method, reason="") if noise and method != "auto" else plan
            for plan, noise in zip(self.report.plans, self.report.noise, strict=True)
        )
        other.report = replace(self.report, plans=tuple(plans))
        other._start({**self.model.settings, "method": method})
        return other

    @heavy_steps
    def run(self, stop: Event | None = None) -> Iterator[Progress]:
        """Train until done, or until `stop` is set. Calling it again trains on."""
        stop = stop or Event()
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
            method = METHODS[self.model.channels[index].denoiser.plan.method].load()
            self._latest = index, method(self.training_data(index))
        return self._latest[1]

    def training_data(self, index: int) -> TrainingData:
        """A channel's sample for training. What is mended in its targets joins the report."""
        denoiser = self.model.channels[index].denoiser
        stacks, clean = self.data.stacks(index, denoiser), self.data.clean_stacks(index)
        if not self.data.targets:
            pixels, beside, overviews = self.data.with_surroundings(stacks, denoiser)
            return TrainingData(denoiser, pixels, (), clean, self._noise, overviews, beside)
        stacks, targets, findings = self.data.pairs(stacks, denoiser.plan)
        new = [finding for finding in findings if finding not in self.report.findings]
        self.report = replace(self.report, findings=(*self.report.findings, *new))
        self._note_findings()
        pixels, beside = [it.pixels for it in stacks], self.data.beside(stacks, denoiser)
        return TrainingData(denoiser, pixels, targets, clean, self._noise, beside=beside)

    def _start(self, settings: dict[str, Any]) -> None:
        """Make the model: each channel's plan, with the pretrained network."""
        with heavy_work():
            channels = [
                self._untrained(index, plan) for index, plan in enumerate(self.report.plans)
            ]
        self.model = Model(channels, settings)
        self._note_findings()

    def _as_given(self, index: int, plan: Plan) -> Plan:
        """A data sheet, or clean references, know more about the noise than any measurement."""
        measured = self.report.noise[index]
        if measured and self._noise:
            curve = self._noise.curve(float(measured.levels[-1]))
            return replace(plan, noise_curve=curve, unmeasured=(), is_white=True, is_given=True)
        if measured and self.data.targets and (measured.is_bounded or measured.grain != "none"):
            return replace(
                plan, noise_curve=(), is_white=False, is_given=True, has_blinking_pixels=False
            )
        return plan

    def _untrained(self, index: int, plan: Plan) -> Channel:
        if METHODS[plan.method].inputs or not plan.context_axis:
            # Methods that take other images learn without the recording around them.
            plan = replace(plan, uses_movie_network=False)
        denoiser = untrained_denoiser(self.data.images, index, plan, self._device)
        if METHODS[plan.method].trainer:
            denoiser.network = copy.deepcopy(denoiser.network)  # The shipped one is shared.
        if self._needs_no_fitting(index, plan):
            mark_as_fitted(denoiser, self.data.images[0], index, self._choices)
        return Channel(denoiser)

    def _needs_no_fitting(self, index: int, plan: Plan) -> bool:
        """Whether fitting the model to the training image would only give this plan again."""
        first, *others = self.data.images
        # A fit looks at one image under its own axes, and at a mean through its repeats.
        is_same_data = not (others or self.data.repeat_axis or first.repeats)
        # It takes the noise as measured, hot pixels included, and may settle what was undecided.
        is_plain = not (plan.is_given or plan.hot_pixels or self.report.undecided)
        return is_same_data and is_plain and self.report.noise[index] is not None

    def _train(self, index: int, channel: Channel, stop: Event) -> Iterator[tuple[int, int]]:
        """Yields the steps done, and those planned so far."""
        denoiser = channel.denoiser
        if denoiser.plan.method == "classical":
            yield from self._tune_filters(index, channel, stop)
        elif METHODS[denoiser.plan.method].trainer and self.steps != 0:
            assert isinstance(denoiser.network, Network)
            objective = self.objective(index)
            yield from adapt(
                denoiser.network, objective, channel.history, self._seed, self.steps, stop
            )

    def _tune_filters(self, index: int, channel: Channel, stop: Event) -> Iterator[tuple[int, int]]:
        channel.trials = []
        for candidate, error in filter_trials(self.training_data(index)):
            if all(error < earlier for _, _, earlier in channel.trials):
                channel.denoiser.network = candidate
            channel.trials.append((candidate.name, candidate.strength, error))
            yield len(channel.trials), TRIAL_COUNT
            if stop.is_set():
                return

    def _note_findings(self) -> None:
        self.model.settings["findings"] = sorted({f.code for f in self.report.findings})


def _require_known(method: str) -> None:
    if method not in METHODS:
        raise HushError(f"Unknown method {method!r}. Choose one of {', '.join(METHODS)}.")
