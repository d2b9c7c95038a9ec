"""A prediction as an array whose parts are worked out when they are read."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.utils import SerializableLock

from napari_hush.data import Image, chunk_shape, has_run, run_axis
from napari_hush.predict import Block, DenoisedValue, Predictor, Quantity, recording_of
from napari_hush.runtime import heavy_work

if TYPE_CHECKING:
    from napari_hush.model.model import Model


class Prediction:
    """One model's result for one image, a box at a time. Any thread may ask."""

    def __init__(
        self,
        model: "Model",
        image: Image,
        quantity: Quantity = "denoised",
        predictor: Predictor | None = None,
    ) -> None:
        self._image = image
        with heavy_work():
            self._predictor = predictor or model.predictor(image, quantity)
        # torch uses every core already, so a second box would only cost memory.
        self._lock = SerializableLock()

    def __call__(self, index: tuple[slice, ...]) -> np.ndarray:
        """The result in a box. Along the plane's axes, it must start where a chunk does."""
        result = np.empty([part.stop - part.start for part in index], np.float32)
        box = dict(zip(self._image.axes, index, strict=True))
        with self._lock, heavy_work():
            for where, pixels in self._predictor.pieces(self._blocks(box)):
                result[tuple(map(_within, where, index))] = pixels
        return result

    def _blocks(self, box: Mapping[str, slice]) -> list[Block]:
        image, predictor = self._image, self._predictor
        blocks: list[Block] = []
        channels = box.get("C", slice(0, 1))
        for channel in range(channels.start, channels.stop):
            context = predictor.context_axes[channel]
            with_context = bool(context and has_run(image, context))
            along = context if with_context else run_axis(image)
            single = [axis for axis in box if axis not in f"C{image.plane_axes}{along or ''}"]
            for place in product(*(range(box[axis].start, box[axis].stop) for axis in single)):
                core: dict[str, Any] = {**box, "C": channel}
                core.update(zip(single, place, strict=True))
                block = Block(core, along, with_context)
                blocks += block.cut(image, predictor.limit, predictor.side)
        return blocks


def draft_prediction(model: "Model", image: Image) -> Prediction | None:
    """A quicker stand-in for a long movie's result, or None if the result is as quick.

    The result draws on hundreds of frames around each one, which take seconds to summarise.
    """
    model = model.fitted(image)
    place = dict.fromkeys(image.axes, 0)
    if not any(recording_of(image, it.denoiser, place) for it in model.channels):
        return None
    # The model would fit itself to the movie again, so the predictor is made without it.
    denoisers = [
        replace(it.denoiser, plan=replace(it.denoiser.plan, uses_still=False))
        for it in model.channels
    ]
    return Prediction(
        model, image, predictor=Predictor(denoisers, image, [DenoisedValue()] * len(denoisers))
    )


def _within(part: int | slice, box: slice) -> int | slice:
    if isinstance(part, slice):
        return slice(part.start - box.start, part.stop - box.start)
    return part - box.start


def lazy_prediction(model: "Model", image: Image) -> da.Array:
    prediction = Prediction(model, image)

    def chunk(block_info: dict[Any, Any]) -> np.ndarray:
        return prediction(tuple(slice(*ends) for ends in block_info[None]["array-location"]))

    chunks = da.core.normalize_chunks(chunk_shape(image), image.shape)
    meta = np.empty((0,) * len(chunks), np.float32)
    # A name of its own spares dask from hashing the image and the weights.
    name = f"denoised-{uuid4().hex}"
    return da.map_blocks(chunk, chunks=chunks, dtype=np.float32, meta=meta, name=name)
