"""A trained model: predict with it, save it, load it."""

import hashlib
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import torch

from napari_hush import __version__
from napari_hush.assessment import Verdict
from napari_hush.checks import Report
from napari_hush.data import (
    Arrays,
    Choices,
    Image,
    ImageLike,
    Preset,
    Purpose,
    as_images,
    gives_list,
)
from napari_hush.errors import HushError
from napari_hush.model.channel import Channel
from napari_hush.model.file import encode, write_model
from napari_hush.model.run import Run
from napari_hush.predict import (
    Quantity,
    Writable,
)
from napari_hush.runtime import CPU, describe, gives_way, heavy_work

_DECIDING_SETTINGS = *Choices._fields, "context", "repeat_axis"
"""Those that act when the model is used, and not only when it is trained."""


@dataclass(repr=False)
class Model:
    """Weights, and the noise that they were trained on. It holds nothing else of any image."""

    channels: list[Channel]
    settings: dict[str, Any]
    """How it was trained, as plain data."""
    torch_device: torch.device

    def __repr__(self) -> str:
        return f"<Model: {self.method}, {len(self.channels)} channel(s), on {self.device}>"

    @property
    def method(self) -> str:
        """The method that was used; the commonest, if channels differ."""
        return mode(channel.method for channel in self.channels)

    @property
    def device(self) -> str:
        return describe(self.torch_device)

    @property
    def provenance(self) -> dict[str, Any]:
        """How its results are made, for their files and layers."""
        channels = [
            {
                "method": it.method,
                "network": getattr(it.network, "name", ""),
                "steps": it.history.kept_step,
            }
            for it in self.channels
        ]
        settings = {name: value for name, value in self.settings.items() if name != "inputs"}
        software = f"napari-hush {__version__}"
        return {"software": software, **settings, "device": self.device, "channels": channels}

    def fingerprint(self) -> str:
        """The same for two models only if they give the same results."""
        deciding = {name: self.settings.get(name) for name in _DECIDING_SETTINGS}
        return hashlib.sha256(encode(self.channels, deciding)).hexdigest()

    def on(self, source: ImageLike, axes: str | None = None) -> Run:
        """Examine one image. Use the run for several results of it, to examine it only once."""
        return Run(self, as_images(source, axes)[0])

    def predict(
        self,
        source: ImageLike,
        axes: str | None = None,
        *,
        strength: float = 1.0,
        purpose: Purpose = "measuring",
        stabilise: bool = False,
    ) -> Arrays:
        """Denoise. Each image gets its own checks and corrections.

        Parameters
        ----------
        source : array, Image, path or list of these
        axes : str, optional
            One letter for each axis. By default, the file's, or a guess from the shape.
        strength : float
            From 0 to 1. The result is ``raw + strength * (denoised - raw)``.
        purpose : {"measuring", "viewing"}
            For measuring, the raw pixels of each plane set the brightness of what the network
            finds. For viewing, the error is least, but faint things are dimmed.
        stabilise : bool
            Move each frame of a movie onto its still picture.

        Returns
        -------
        numpy.ndarray or list
            float32, in the source's shape and units; a list for a list.
        """
        preset = Preset(strength, purpose=purpose, stabilise=stabilise)
        return self._each(source, axes, lambda run: run.predict(preset))

    def assess(
        self,
        source: ImageLike,
        axes: str | None = None,
        *,
        purpose: Purpose = "measuring",
        report: Report | None = None,
    ) -> Verdict:
        """What can be measured in this model's result on this image; of a list, on the first.

        A `report` of what the checks found in that image spares running them again.
        """
        return Run(self, as_images(source, axes)[0], report).assess(Preset(purpose=purpose))

    def fitted(self, source: ImageLike, axes: str | None = None) -> "Model":
        """The model as it is applied to one image. The two share their weights.

        If the image is of another kind than the training data, it has the pretrained network.
        """
        return self.on(source, axes).fitted

    def lazy(
        self,
        source: ImageLike,
        axes: str | None = None,
        *,
        purpose: Purpose = "measuring",
        stabilise: bool = False,
    ) -> Any:
        """`predict`'s result as a dask array, whose parts are denoised when they are read."""
        from napari_hush.model.lazy import lazy_prediction  # Only this needs dask.

        preset = Preset(purpose=purpose, stabilise=stabilise)
        return self._each(source, axes, lambda run: lazy_prediction(run, preset))

    def noise_map(self, source: ImageLike, axes: str | None = None) -> Arrays:
        """The estimated standard deviation of each pixel's noise."""
        return self._each(source, axes, lambda run: run.predict(quantity="noise"))

    def uncertainty(
        self, source: ImageLike, axes: str | None = None, *, purpose: Purpose = "measuring"
    ) -> Arrays:
        """How far from each denoised pixel the truth lies at most, 9 times in 10."""
        return self._each(
            source, axes, lambda run: run.predict(Preset(purpose=purpose), "uncertainty")
        )

    def merge(
        self, source: ImageLike, axes: str | None = None, *, purpose: Purpose = "measuring"
    ) -> Arrays:
        """One denoised image from all repeats. It lies on the first, at their mean brightness."""
        return self._each(source, axes, lambda run: run.merged().predict(Preset(purpose=purpose)))

    def motion(self, source: ImageLike, axes: str | None = None) -> dict[str, np.ndarray]:
        """Each frame's shift in pixels, as the columns T, y and x.

        A frame shows at (y, x) what the stabilised result shows at the origin. Slices, fields and
        repeats are followed separately, and have a column each.
        """
        return self.on(source, axes).motion()

    def write(
        self,
        image: Image,
        sink: Writable,
        quantity: Quantity = "denoised",
        *,
        strength: float = 1.0,
        purpose: Purpose = "measuring",
        stabilise: bool = False,
    ) -> Iterator[float]:
        """Stream the result into an array or an open file, yielding the fraction done."""
        preset = Preset(strength, purpose=purpose, stabilise=stabilise)
        yield from self.on(image).write(sink, preset, quantity)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model. An existing file is replaced only if it is a model too."""
        write_model(Path(path), self.channels, self.settings)

    @property
    def choices(self) -> Choices:
        return Choices(*(self.settings.get(name, "auto") for name in Choices._fields))

    def copy(self) -> "Model":
        """One that further training does not change."""
        try:
            with heavy_work():
                return deepcopy(self)
        except Exception as error:
            if not gives_way(self.torch_device, error):
                raise
        return deepcopy(self.on_cpu())

    def on_cpu(self) -> "Model":
        channels = [replace(it, history=deepcopy(it.history)) for it in self.channels]
        (model := replace(self, channels=channels)).move_to_cpu()
        return model

    def move_to_cpu(self) -> None:
        for channel in self.channels:
            channel.move_to_cpu()
        self.torch_device = CPU

    def channels_for(self, image: Image) -> list[Channel]:
        """One for each of the image's channels."""
        if len(self.channels) not in (1, image.size("C")):
            raise HushError(
                f"The model was trained on {len(self.channels)} channels, but the image has "
                f"{image.size('C')}. Check its axes, or train a model on it."
            )
        return self.channels * (image.size("C") // len(self.channels))

    def _each(self, source: ImageLike, axes: str | None, result: Callable[[Run], Any]) -> Any:
        with heavy_work():
            results = [result(self.on(image)) for image in as_images(source, axes)]
        return results if gives_list(source, axes) else results[0]
