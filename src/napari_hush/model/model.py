"""A trained model: predict with it, save it, load it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from napari_hush import __version__, checks
from napari_hush.align import merged
from napari_hush.assessment import Verdict, assess_result, calibrated_interval
from napari_hush.data import Arrays, Choices, Image, ImageLike, as_images, gives_list
from napari_hush.errors import HushError
from napari_hush.model.channel import Channel
from napari_hush.model.file import encode, read_model, write_model
from napari_hush.model.fitting import fitted_denoiser
from napari_hush.predict import (
    Computation,
    DenoisedValue,
    Denoiser,
    Predictor,
    Quantity,
    Writable,
    checked_strength,
    noise_deviation,
    recording_of,
)
from napari_hush.runtime import describe, heavy_steps, heavy_work
from napari_hush.training import choose_device


@dataclass(repr=False)
class Model:
    channels: list[Channel]
    settings: dict[str, Any]
    """How it was trained, as plain data."""

    def __repr__(self) -> str:
        return f"<Model: {self.method}, {len(self.channels)} channel(s), on {self.device}>"

    @property
    def method(self) -> str:
        """The method that was used; the commonest, if channels differ."""
        return mode(channel.denoiser.plan.method for channel in self.channels)

    @property
    def device(self) -> str:
        return describe(self.channels[0].denoiser.device)

    @property
    def provenance(self) -> dict[str, Any]:
        """How its results are made, for their files and layers."""
        channels = [
            {"method": c.denoiser.plan.method, "steps": c.history.kept_step} for c in self.channels
        ]
        settings = {name: value for name, value in self.settings.items() if name != "inputs"}
        return {"software": f"napari-hush {__version__}", **settings, "channels": channels}

    def fingerprint(self) -> str:
        """The same for two models only if they give the same results."""
        return hashlib.sha256(encode(self.channels, {})).hexdigest()

    def predict(
        self, source: ImageLike, axes: str | None = None, *, strength: float = 1.0
    ) -> Arrays:
        """Denoise. The model first fits itself to each image, as `fitted` describes.

        Parameters
        ----------
        source : array, Image, path or list of these
        axes : str, optional
            One letter for each axis. By default, the file's, or a guess from the shape.
        strength : float
            From 0 to 1. The result is ``raw + strength * (denoised - raw)``.

        Returns
        -------
        numpy.ndarray or list
            float32, in the source's shape and units; a list for a list.
        """
        return self._arrays(source, axes, "denoised", strength)

    def assess(
        self, source: ImageLike, axes: str | None = None, *, report: checks.Report | None = None
    ) -> Verdict:
        """Whether this model's result on this image can be trusted.

        Parameters
        ----------
        source : array, Image, path or list of these
            Of a list of separate images, the first is denoised, and all are checked.
        axes : str, optional
        report : Report, optional
            What the checks found in it, to spare running them again.

        Returns
        -------
        Verdict
        """
        images = as_images(source, axes)
        with heavy_work():
            denoisers = self._denoisers(images[0])
            axis = denoisers[0].plan.repeat_axis
            report = report or checks.examine(
                images,
                denoisers[0].device,
                repeat_axis=axis if axis and axis in images[0].axes else None,
                choices=self._choices,
            )
            histories = [channel.history for channel in self._channels_for(images[0])]
            return assess_result(denoisers, histories, images[0], report)

    def fitted(self, source: ImageLike, axes: str | None = None) -> "Model":
        """The model as it is applied to one image. The two share their weights.

        If the image's noise is that of the training data, only corrections that the image
        contradicts are dropped. If it is on another scale, the image gets its own normalisation and
        checks. If it is of another kind, it gets the pretrained network too.
        """
        image = as_images(source, axes)[0]
        pairs = zip(self._channels_for(image), self._denoisers(image), strict=True)
        channels = [
            replace(channel, denoiser=denoiser)
            if denoiser.plan.method == channel.denoiser.plan.method
            else Channel(denoiser)
            for channel, denoiser in pairs
        ]
        return Model(channels, self.settings)

    def lazy(self, source: ImageLike, axes: str | None = None) -> Any:
        """`predict`'s result as a dask array, whose parts are denoised when they are read."""
        from napari_hush.model.lazy import lazy_prediction  # Only this needs dask.

        with heavy_work():
            results = [lazy_prediction(self.predictor(it)) for it in as_images(source, axes)]
        return results if gives_list(source, axes) else results[0]

    def noise_map(self, source: ImageLike, axes: str | None = None) -> Arrays:
        """The estimated standard deviation of each pixel's noise."""
        return self._arrays(source, axes, "noise")

    def uncertainty(self, source: ImageLike, axes: str | None = None) -> Arrays:
        """How far from each denoised pixel the truth lies at most, 9 times in 10."""
        return self._arrays(source, axes, "uncertainty")

    def merge(self, source: ImageLike, axes: str | None = None) -> Arrays:
        """One denoised image from all repeats. It lies on the first, at their mean brightness."""
        means = [self.averaged(image) for image in as_images(source, axes)]
        return self.predict(means if gives_list(source, axes) else means[0])

    def averaged(self, image: Image) -> Image:
        """The lazy, aligned mean of an image's repeats, which `merge` denoises."""
        plans = [denoiser.plan for denoiser in self._denoisers(image)]
        axis = "R" if "R" in image.axes else plans[0].repeat_axis
        if axis is None or axis not in image.axes:
            raise HushError(
                f"Merging needs repeats, but the axes are {image.axes}. Name their axis R."
            )
        return merged(image, axis, plans)

    def predictor(
        self, image: Image, quantity: Quantity = "denoised", strength: float = 1.0
    ) -> Predictor:
        """What works out one quantity for this image, once the model has been fitted to it."""
        return make_predictor(self._denoisers(image), image, quantity, strength)

    def draft_predictor(self, image: Image) -> Predictor | None:
        """A quicker stand-in for a long movie's result, or None if the result is as quick.

        The result draws on hundreds of frames around each one, which take seconds to summarise.
        """
        denoisers, place = self._denoisers(image), dict.fromkeys(image.axes, 0)
        if not any(recording_of(image, denoiser, place) for denoiser in denoisers):
            return None
        drafts = [replace(it, plan=replace(it.plan, uses_still=False)) for it in denoisers]
        return make_predictor(drafts, image)

    @heavy_steps
    def write(
        self,
        image: Image,
        sink: Writable,
        quantity: Quantity = "denoised",
        *,
        strength: float = 1.0,
    ) -> Iterator[float]:
        """Stream the result into an array or an open file, yielding the fraction done."""
        yield from self.predictor(image, quantity, strength).write(sink)

    def preview(self, image: Image, region: Mapping[str, int | slice]) -> np.ndarray:
        """The result in one plane, or a window of it, with axes `image.plane_axes`.

        `region` has an index for every other axis. A window starts at multiples of 32.
        """
        with heavy_work():
            return self.predictor(image).plane(region)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model. An existing file is replaced only if it is a model too."""
        write_model(Path(path), self.channels, self.settings)

    def _arrays(
        self, source: ImageLike, axes: str | None, quantity: Quantity, strength: float = 1.0
    ) -> Arrays:
        results = []
        with heavy_work():
            for image in as_images(source, axes):
                results.append(np.empty(image.shape, np.float32))
                for _ in self.write(image, results[-1], quantity, strength=strength):
                    pass
        return results if gives_list(source, axes) else results[0]

    @property
    def _choices(self) -> Choices:
        return Choices(*(self.settings.get(name, "auto") for name in Choices._fields))

    def _channels_for(self, image: Image) -> list[Channel]:
        if len(self.channels) not in (1, image.size("C")):
            raise HushError(
                f"The model was trained on {len(self.channels)} channels, but the image has "
                f"{image.size('C')}. Check its axes, or train a model on it."
            )
        return self.channels * (image.size("C") // len(self.channels))

    def _denoisers(self, image: Image) -> list[Denoiser]:
        return [
            fitted_denoiser(channel.denoiser, image, index, self._choices)
            for index, channel in enumerate(self._channels_for(image))
        ]


def load(path: str | PathLike[str], device: str = "auto") -> Model:
    """Read a model that `Model.save` wrote."""
    return Model(*read_model(Path(path), choose_device(device)))


def make_predictor(
    denoisers: Sequence[Denoiser],
    image: Image,
    quantity: Quantity = "denoised",
    strength: float = 1.0,
) -> Predictor:
    """From one denoiser for each channel. They must have been fitted to the image already."""
    computations: list[Computation]
    if quantity == "uncertainty":
        computations = [calibrated_interval(it, image, at) for at, it in enumerate(denoisers)]
    elif quantity == "noise":
        computations = [noise_deviation] * len(denoisers)
    else:
        computations = [DenoisedValue(checked_strength(strength))] * len(denoisers)
    return Predictor(denoisers, image, computations)
