"""From results and layers to calibrated files: the panel's Save, and napari's writer. No Qt."""

import math
import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from napari.layers import Image as Layer

from napari_hush import io
from napari_hush.data import Image
from napari_hush.errors import HushError
from napari_hush.gui import arrays
from napari_hush.gui.results import PLACES, RESULTS, Result
from napari_hush.gui.sources import RECORD, Choice, pixels_of
from napari_hush.gui.updates import StatusLine

IMAGE_KINDS = {format.suffixes[0]: format.label for format in io.OUTPUT_FORMATS.values()}
_LONGEST_NAME = 120
"""Leaves room for a folder within the 260 characters that Windows allows a path."""


def save(
    result: Result, path: Path, overwrite: bool, source_type: bool, stop: Event
) -> Iterator[StatusLine]:
    """All the channels, at the strength that is set now."""
    yield StatusLine("Saving", 0)
    io.check_output(path, overwrite, result.noisy.sources)
    result.assess()
    result = replace(result)  # The slider may be moved meanwhile.
    image = result.image
    dtype = result.source.image.data.dtype if source_type else np.float32
    record = result.record_for(path) | {"source_type": source_type}
    try:
        with (
            io.create(path, image, dtype=dtype, provenance=record, overwrite=overwrite) as sink,
            closing(_write(result, sink)) as fractions,
        ):
            for fraction in fractions:
                if stop.is_set():
                    raise InterruptedError
                yield StatusLine("Saving", fraction)
    except InterruptedError:
        yield StatusLine("Stopped. Nothing was saved.")
    else:
        yield StatusLine(f"Saved {path}")


def _write(result: Result, sink: io.ImageWriter) -> Generator[float, None, None]:
    assert result.pixels
    if result.pixels.fits or result.run is None:
        for index, pixels in io.bands(result.image):
            sink[index] = pixels
            yield sink.pixels_written / math.prod(result.shape)
    else:  # The model's own blocks read each plane once, and leave the screen's chunks alone.
        yield from result.run.write(sink, result.preset)


def write_layers(path: str, layer_data: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    """napari's hook for File > Save. Several layers are the channels of one image."""
    if any(kind != "image" for *_, kind in layer_data):
        raise HushError("Only image layers can be saved in this type. Select those alone.")
    target = Path(path)
    # napari's dialog asked about replacing the name as typed, not one with a suffix added.
    overwrite = io.output_suffix(target) is not None
    if not overwrite:
        target = target.with_name(target.name + next(iter(IMAGE_KINDS)))
    # napari hands over the layers' parts only. Hidden, these copies read no pixels.
    layers = tuple(Layer(data, **{**state, "visible": False}) for data, state, _ in layer_data)
    originals = [_original(layer) for layer in layers]
    results = [layer and RESULTS[layer] for layer in originals]
    records = [layer.metadata.get(RECORD, {}) for layer in layers]
    for at, result in enumerate(results):
        if result and not result.is_final:
            raise HushError("This is only a preview. Wait until training ends, or press Stop.")
        if result:
            records[at] = result.record_for(target)
    image = _image_of(layers, originals)
    record = records[0] if all(it == records[0] for it in records) else {"layers": records}
    sources = [path for result in filter(None, results) for path in result.noisy.sources]
    dtype = np.float32 if any(results) else image.data.dtype
    io.write(target, image, dtype=dtype, provenance=record, overwrite=overwrite, protect=sources)
    return [str(target)]


def _original(copy: Layer) -> Layer | None:
    """The result's layer that has these very pixels."""
    return next((layer for layer in RESULTS if pixels_of(layer) is pixels_of(copy)), None)


def _image_of(layers: tuple[Layer, ...], originals: list[Layer | None]) -> Image:
    """A result knows its axes and calibration, even where its layers do not."""
    results = {layer and RESULTS[layer] for layer in originals}
    if len(results) == 1 and (result := results.pop()):
        image, joined = result.image, result.source.joined
        if joined not in set(image.axes):
            return image
        return arrays.chosen(image, joined, sorted(PLACES[it] for it in filter(None, originals)))
    source = Choice(layers[:1], channels=layers).open()
    if len(source.layers) < len(layers):
        raise HushError("These layers have channels of their own. Save one of them at a time.")
    return source.image


def free_path(folder: Path, name: str, suffix: str) -> Path:
    name = re.sub(r"[^\w-]+", "_", name).strip("_")[-_LONGEST_NAME:]
    paths = (folder / f"{name}{f'_{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def home_of(image: Image) -> Path:
    """Beside the image's file, where the user will look first; else the home folder."""
    for path in image.sources[:1]:
        return next((it for it in reversed(path.parents) if io.is_zarr(it)), path).parent
    return Path.home()
