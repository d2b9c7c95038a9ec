"""A model at work on one image. Whatever is learned of that image lives here, and dies with it."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from napari_hush import checks
from napari_hush.align import merged
from napari_hush.assessment import Verdict, assess_result, calibrated_interval
from napari_hush.corrections import Waves
from napari_hush.data import Image, Plan, Preset
from napari_hush.errors import HushError
from napari_hush.model.channel import Channel
from napari_hush.model.precedent import normalisation_of, precedent_of
from napari_hush.nets import MovieNetwork, Network
from napari_hush.noise import Normalisation
from napari_hush.predict import (
    Computation,
    Denoiser,
    Predictor,
    Quantity,
    Scene,
    Writable,
    denoised_value,
    is_recording,
    motion_table,
    noise_deviation,
)
from napari_hush.runtime import CPU, falls_back, heavy_steps, heavy_work

if TYPE_CHECKING:
    from napari_hush.model.model import Model

_DEFAULT = Preset()
_ALIKE_COLOURS = 0.25
"""Weights for a `Noise.colour` that is further off lose more than adaptation gained."""


class Run:
    """One image's noise, corrections and scene, and the model that denoises it.

    `Model.on` makes it. The image's pixels must not change while it is in use.

    Attributes
    ----------
    model : Model
    image : Image
    report : Report
        What the checks found in this image, and the plan for each channel.
    """

    def __init__(
        self,
        model: "Model",
        image: Image,
        report: checks.Report | None = None,
        normalisations: Sequence[Normalisation] = (),
    ) -> None:
        self.model, self.image = model, image
        self.exposures = 1
        """If the image is a mean of repeats, their number."""
        self.torch_device = model.torch_device
        self.scene = Scene(image, [])
        self._study(report, normalisations)

    @falls_back
    def _study(self, report: checks.Report | None, scales: Sequence[Normalisation]) -> None:
        with heavy_work():
            self.report = report or _examine(self.model, self.image)
            scales = scales or [self._normalisation(it) for it in range(self.image.size("C"))]
            self.scene = Scene(self.image, [self._untrained(*it) for it in enumerate(scales)])

    def move_to_cpu(self) -> None:
        self.model.move_to_cpu()
        if self.torch_device != CPU:
            self.torch_device = CPU
            if self.scene.denoisers:
                self._study(self.report, [it.normalisation for it in self.scene.denoisers])

    def using(self, model: "Model") -> "Run":
        """The same run with later weights of its model. The image is not studied again."""
        run = copy.copy(self)
        run.model = model
        if model.torch_device != run.torch_device:  # The GPU has failed one of them.
            run.move_to_cpu()
        return run

    @property
    def channels(self) -> list[Channel]:
        """The model's, or a pretrained one wherever the model's weights do not suit this image."""
        channels = []
        for trained, own in zip(
            self.model.channels_for(self.image), self.scene.denoisers, strict=True
        ):
            if not _suits(trained, own.plan):
                trained = Channel("pretrained", own.network, trained.precedent, reason=_OTHER_KIND)
            channels.append(replace(trained, precedent=precedent_of(own, [self.image])))
        return channels

    @property
    def denoisers(self) -> list[Denoiser]:
        pairs = zip(self.channels, self.scene.denoisers, strict=True)
        return [replace(own, network=channel.network) for channel, own in pairs]

    @property
    def fitted(self) -> "Model":
        """The model as it is applied here. The two share their weights."""
        return replace(self.model, channels=self.channels)

    def predict(self, preset: Preset = _DEFAULT, quantity: Quantity = "denoised") -> np.ndarray:
        result = np.empty(self.image.shape, np.float32)
        for _ in self.write(result, preset, quantity):
            pass
        return result

    @heavy_steps
    @falls_back
    def write(
        self, sink: Writable, preset: Preset = _DEFAULT, quantity: Quantity = "denoised"
    ) -> Iterator[float]:
        """Stream the result into an array or an open file, yielding the fraction done."""
        yield from self.predictor(preset, quantity).write(sink)

    @falls_back
    def preview(self, region: Mapping[str, int | slice]) -> np.ndarray:
        """The result in one plane, or a window of it, with axes `image.plane_axes`.

        `region` has an index for every other axis. A window starts at multiples of 32.
        """
        with heavy_work():
            return self.predictor().plane(region)

    @falls_back
    def assess(self, preset: Preset = _DEFAULT) -> Verdict:
        with heavy_work():
            histories = [channel.history for channel in self.channels]
            return assess_result(self.scene, self.denoisers, histories, self.report, preset.purpose)

    @falls_back
    def motion(self) -> dict[str, np.ndarray]:
        with heavy_work():
            return motion_table(self.scene)

    @falls_back
    def merged(self, cached: Callable[[Image], Image] = lambda mean: mean) -> "Run":
        """The run on the lazy, aligned mean of this image's repeats."""
        axis = "R" if "R" in self.image.axes else self.model.settings.get("repeat_axis")
        if axis is None or axis not in self.image.axes:
            raise HushError(
                f"Merging needs repeats, but the axes are {self.image.axes}. Name their axis R."
            )
        plans, count = self.report.plans, self.image.size(axis)
        mean = cached(merged(self.image, axis, plans))
        # The noise of a mean follows from that of its repeats, unless they share a pattern.
        if any(plan.shared_hole for plan in plans):
            run = Run(self.model, mean)
        else:
            report = replace(self.report, plans=tuple(_for_mean_of(count, it) for it in plans))
            run = Run(self.model, mean, report, [it.normalisation for it in self.scene.denoisers])
        run.exposures = count
        return run

    @falls_back
    def predictor(self, preset: Preset = _DEFAULT, quantity: Quantity = "denoised") -> Predictor:
        """What works out one quantity, for the whole image or for parts of it."""
        computations: list[Computation]
        denoisers = self.denoisers
        if quantity == "uncertainty":
            computations = [
                calibrated_interval(self.scene, *it, preset.purpose) for it in enumerate(denoisers)
            ]
        elif quantity == "noise":
            computations = [noise_deviation] * len(denoisers)
        else:
            computations = [partial(denoised_value, preset)] * len(denoisers)
        return Predictor(self.scene, denoisers, computations, preset.stabilise)

    def draft_predictor(self) -> Predictor | None:
        """A quicker stand-in for a long movie's result, or None if the result is as quick.

        The result draws on hundreds of frames around each one, which take seconds to study.
        """
        if not any(is_recording(self.image, plan) for plan in self.report.plans):
            return None
        drafts = [replace(it, plan=replace(it.plan, uses_still=False)) for it in self.denoisers]
        draft = partial(denoised_value, Preset(purpose="viewing"))
        return Predictor(Scene(self.image, drafts), drafts, [draft] * len(drafts))

    def _normalisation(self, index: int) -> Normalisation:
        if (plan := self.report.plans[index]).has_known_noise:
            return self.model.channels_for(self.image)[index].precedent.normalisation
        return normalisation_of([self.image], index, plan)

    def _untrained(self, index: int, normalisation: Normalisation) -> Denoiser:
        plan, trained = self.report.plans[index], self.model.channels_for(self.image)[index]
        denoiser = Denoiser.untrained(plan, normalisation, self.model.torch_device)
        if isinstance(trained.network, MovieNetwork) and _suits(trained, plan):
            # A saved model has its own describer, which adaptation leaves alone.
            denoiser = replace(denoiser, network=trained.network)
        return denoiser


_OTHER_KIND = (
    "This image is of another kind than the model was trained on, so the pretrained network was "
    "used. Train on this image for a better result."
)


def _examine(model: "Model", image: Image) -> checks.Report:
    axis = model.settings.get("repeat_axis")
    return checks.examine(
        [image],
        model.torch_device,
        repeat_axis=axis if axis and axis in image.axes else None,
        choices=model.choices,
        context=model.settings.get("context", True),
        precedents=[channel.precedent for channel in model.channels_for(image)],
    )


def _for_mean_of(exposures: int, plan: Plan) -> Plan:
    unmeasured = tuple((level, value / exposures) for level, value in plan.unmeasured)
    noise = plan.noise.scaled(1 / exposures)
    # The filter of waves is set for the noise of one exposure.
    return replace(plan, noise=noise, unmeasured=unmeasured, repeat_axis=None).without(Waves)


def _suits(channel: Channel, plan: Plan) -> bool:
    """Whether the weights were trained for this kind of noise and of image."""
    network, known = channel.network, channel.precedent
    if not isinstance(network, Network):
        return True  # A filter suits any noise.
    if isinstance(network, MovieNetwork) != plan.uses_movie_network:
        return False
    is_alike = abs(known.noise.colour - plan.noise.colour) < _ALIKE_COLOURS
    return plan.has_known_noise or (network.is_told and is_alike)
