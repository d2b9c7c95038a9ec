"""Whole results: in memory if they fit, and otherwise in a file that the user can find. No Qt."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_hush import io
from napari_hush.data.image import Image
from napari_hush.gui import arrays
from napari_hush.gui.sources import LayerImage
from napari_hush.gui.updates import StatusLine

if TYPE_CHECKING:
    from napari_hush.model import Model
    from napari_hush.predict.denoiser import Quantity

LARGEST_IN_MEMORY = 2**28
"""In pixels: 1 GiB of float32."""

_QUANTITIES: dict[str, "Quantity"] = {
    "denoised": "denoised",
    "merged": "denoised",
    "noise map": "noise",
    "uncertainty": "uncertainty",
}


@dataclass(frozen=True, eq=False)
class Result:
    kind: str
    image: Image
    source: LayerImage
    provenance: dict[str, Any]
    path: Path | None = None
    """Where it lies, if it is too large for memory."""

    @property
    def name(self) -> str:
        return f"{self.source.image.name} {self.kind}"

    @property
    def is_picture(self) -> bool:
        """Whether it shows the specimen, as opposed to a map of the noise."""
        return _QUANTITIES.get(self.kind) == "denoised"


@dataclass(frozen=True)
class Finished:
    """A result with what its layers need, worked out off the GUI thread."""

    result: Result
    levels: list[list[Any]]
    contrasts: list[tuple[float, float] | None]


def predict(
    model: "Model", source: LayerImage, kind: str, folder: Path | None, stop: Event
) -> Iterator[StatusLine | Finished]:
    """Nothing is finished if it is stopped, because half a result must not pass for a whole."""
    image = model.averaged(source.image) if kind == "merged" else source.image
    provenance = {**model.provenance, "source": image.name, "result": kind}
    stage = "Denoising" if kind == "denoised" else f"Making the {kind} image"
    yield StatusLine(stage, 0)

    def fill(sink: Any) -> Iterator[StatusLine]:
        with closing(model.write(image, sink, _QUANTITIES[kind])) as fractions:  # type: ignore[type-var]
            for fraction in fractions:
                if stop.is_set() and fraction < 1:
                    raise InterruptedError
                yield StatusLine(stage, fraction)

    try:
        if math.prod(image.shape) <= LARGEST_IN_MEMORY:
            pixels = np.empty(image.shape, np.float32)
            yield from fill(pixels)
            yield for_display(Result(kind, replace(image, data=pixels), source, provenance))
            return
        path = free_path(folder or home_of(image), f"{image.name} {kind}", ".ome.tif")
        with io.create(path, image, provenance=provenance) as sink:
            yield from fill(sink)
    except InterruptedError:
        return
    stored = replace(image, data=io.read(path).data, sources=(*image.sources, path))
    yield for_display(Result(kind, stored, source, provenance, path))


def removed_noise(result: Result) -> Iterator[Finished]:
    difference = arrays.lazy(result.source.image).astype(np.float32) - arrays.lazy(result.image)
    image = replace(result.image, data=difference)
    kind = "removed noise"
    yield for_display(Result(kind, image, result.source, {**result.provenance, "result": kind}))


def for_display(result: Result) -> Finished:
    image, source = result.image, result.source
    parts = [image]
    if source.joined and source.joined in image.axes:
        parts = [arrays.part(image, source.joined, place) for place in range(len(source.layers))]
    pyramid = source.layers[0].multiscale or math.prod(image.shape) > LARGEST_IN_MEMORY
    return Finished(
        result,
        [arrays.levels(part, pyramid=pyramid) for part in parts],
        [None if result.is_picture else arrays.contrast(part) for part in parts],
    )


def save(
    result: Result, path: Path, overwrite: bool, source_type: bool, stop: Event
) -> Iterator[StatusLine]:
    image = result.image
    dtype = result.source.image.data.dtype if source_type and result.is_picture else np.float32
    try:
        with io.create(
            path, image, dtype=dtype, provenance=result.provenance, overwrite=overwrite
        ) as sink:
            for index, pixels in io.bands(image):
                if stop.is_set():
                    raise InterruptedError
                sink[index] = pixels
                yield StatusLine("Saving", sink.pixels_written / math.prod(image.shape))
    except InterruptedError:
        yield StatusLine("Stopped. Nothing was saved.")
    else:
        yield StatusLine(f"Saved {path}")


def home_of(image: Image) -> Path:
    """Beside the image's file, where she will look first; else in her home folder."""
    for path in image.sources[:1]:
        folder = next((it for it in reversed(path.parents) if io.is_zarr(it)), path).parent
        if os.access(folder, os.W_OK):
            return folder
    return Path.home() / "napari-hush results"


def free_path(folder: Path, name: str, suffix: str) -> Path:
    name = re.sub(r"[^\w-]+", "_", name).strip("_")[-120:]
    paths = (folder / f"{name}{f'_{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))
