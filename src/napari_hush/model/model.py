"""A trained model: predict with it, save it, load it."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from napari_hush import __version__
from napari_hush.align.merging import merged
from napari_hush.data.image import Image
from napari_hush.data.inputs import ImageLike, as_images, gives_list
from napari_hush.errors import HushError
from napari_hush.model.channel import Channel
from napari_hush.model.file import encode, read_model, write_model
from napari_hush.nets.network import Network
from napari_hush.nets.weights import pretrained
from napari_hush.predict.denoiser import Denoiser, Quantity
from napari_hush.predict.predictor import Predictor, Writable
from napari_hush.runtime.device import describe
from napari_hush.runtime.memory import heavy_work
from napari_hush.training.self_test import choose_device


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

    def predict(self, source: ImageLike, axes: str | None = None) -> Any:
        """The denoised data: float32, in the source's shape and units; a list for a list."""
        return self._arrays(source, axes, "denoised")

    def lazy(self, source: ImageLike, axes: str | None = None) -> Any:
        """`predict`'s result as a dask array, whose parts are denoised when they are read."""
        from napari_hush.model.lazy import lazy_prediction  # Only this needs dask.

        results = [lazy_prediction(self, image) for image in as_images(source, axes)]
        return results if gives_list(source, axes) else results[0]

    def noise_map(self, source: ImageLike, axes: str | None = None) -> Any:
        """The estimated standard deviation of each pixel's noise."""
        return self._arrays(source, axes, "noise")

    def uncertainty(self, source: ImageLike, axes: str | None = None) -> Any:
        """How far from each denoised pixel the truth lies at most, 9 times in 10."""
        return self._arrays(source, axes, "uncertainty")

    def merge(self, source: ImageLike, axes: str | None = None) -> Any:
        """One denoised image from all repeats. It lies on the first, at their mean brightness."""
        means = [self.averaged(image) for image in as_images(source, axes)]
        return self.predict(means if gives_list(source, axes) else means[0])

    def averaged(self, image: Image) -> Image:
        """The lazy, aligned mean of an image's repeats, which `merge` denoises."""
        plans = [denoiser.plan for denoiser in self._denoisers(image, "denoised")]
        axis = "R" if "R" in image.axes else plans[0].repeat_axis
        if axis is None or axis not in image.axes:
            raise HushError(
                f"Merging needs repeats, but the axes are {image.axes}. Name their axis R."
            )
        return merged(image, axis, plans)

    def predictor(self, image: Image, quantity: Quantity = "denoised") -> Predictor:
        return Predictor(self._denoisers(image, quantity), image, quantity)

    def write(
        self, image: Image, sink: Writable, quantity: Quantity = "denoised"
    ) -> Iterator[float]:
        """Stream the result into an array or an open file, yielding the fraction done."""
        with heavy_work():
            yield from self.predictor(image, quantity).write(sink)

    def preview(self, image: Image, region: Mapping[str, int | slice]) -> np.ndarray:
        """The result in one plane, or a window of it, with axes `image.plane_axes`.

        `region` has an index for every other axis. A window starts at multiples of 32.
        """
        with heavy_work():
            return self.predictor(image).plane(region)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model. An existing file is replaced only if it is a model too."""
        write_model(Path(path), self.channels, self.settings)

    def _arrays(self, source: ImageLike, axes: str | None, quantity: Quantity) -> Any:
        results = []
        for image in as_images(source, axes):
            with heavy_work():
                results.append(np.empty(image.shape, np.float32))
            for _ in self.write(image, results[-1], quantity):
                pass
        return results if gives_list(source, axes) else results[0]

    def _denoisers(self, image: Image, quantity: Quantity) -> list[Denoiser]:
        denoisers = [channel.denoiser for channel in self.channels]
        if len(denoisers) not in (1, image.size("C")):
            raise HushError(
                f"The model was trained on {len(denoisers)} channels, but the image has "
                f"{image.size('C')}. Check its axes, or train a model on it."
            )
        # The interval was learned in pretraining, where the truth was known; adapting forgets it.
        denoisers = [
            denoiser
            if quantity == "denoised"
            or (quantity == "noise" and isinstance(denoiser.network, Network))
            else replace(denoiser, network=pretrained(denoiser.device))
            for denoiser in denoisers
        ]
        return denoisers * (image.size("C") // len(denoisers))


def load(path: str | PathLike[str], device: str = "auto") -> Model:
    """Read a model that `Model.save` wrote."""
    return Model(*read_model(Path(path), choose_device(device)))
