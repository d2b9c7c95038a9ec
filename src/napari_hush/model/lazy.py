"""A prediction as an array whose parts are worked out when they are read."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.utils import SerializableLock

from napari_hush.data import Preset, chunk_shape
from napari_hush.model.run import Run
from napari_hush.predict import Predictor
from napari_hush.runtime import CPU, falls_back, heavy_work

_WITH_CONTEXT = 8
"""Chunks are so much longer where each must also read and steady the planes around it."""


class Prediction:
    """A predictor's result, a box at a time. Any thread may ask."""

    def __init__(self, run: Run, make_predictor: Callable[[], Any]) -> None:
        """`make_predictor` is one of the run's methods. It is called again if the GPU fails."""
        self._run, self._make_predictor = run, make_predictor
        self._predictor: Predictor = make_predictor()
        self.torch_device = run.torch_device
        # torch uses every core already, so a second box would only cost memory.
        self._lock = SerializableLock()

    def move_to_cpu(self) -> None:
        with self._lock, heavy_work():
            self._run.move_to_cpu()
            self._predictor, self.torch_device = self._make_predictor(), CPU

    @falls_back
    def __call__(self, index: tuple[slice, ...]) -> np.ndarray:
        """The result in a box. Along the plane's axes, it must start where a chunk does."""
        result = np.empty([part.stop - part.start for part in index], np.float32)
        predictor = self._predictor
        with self._lock, heavy_work():
            blocks = predictor.blocks(dict(zip(predictor.image.axes, index, strict=True)))
            for where, pixels in predictor.pieces(blocks):
                result[tuple(map(_within, where, index))] = pixels
        return result


def _within(part: int | slice, box: slice) -> int | slice:
    if isinstance(part, slice):
        return slice(part.start - box.start, part.stop - box.start)
    return part - box.start


def lazy_prediction(run: Run, preset: Preset) -> da.Array:
    prediction, image = Prediction(run, partial(run.predictor, preset)), run.image

    def chunk(block_info: dict[Any, Any]) -> np.ndarray:
        return prediction(tuple(slice(*ends) for ends in block_info[None]["array-location"]))

    has_context = any(plan.context_axis for plan in run.report.plans)
    shape = chunk_shape(image, _WITH_CONTEXT if has_context else 1)
    chunks = da.core.normalize_chunks(shape, image.shape)
    meta = np.empty((0,) * len(chunks), np.float32)
    # A name of its own spares dask from hashing the image and the weights.
    name = f"denoised-{uuid4().hex}"
    return da.map_blocks(chunk, chunks=chunks, dtype=np.float32, meta=meta, name=name)
