"""The one predictor: reads, denoises and writes an image block by block, all at the same time."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from napari_hush.data import Image, has_run
from napari_hush.nets import Context, around
from napari_hush.predict.denoiser import Denoiser
from napari_hush.predict.quantities import Computation
from napari_hush.predict.recording import recording_of
from napari_hush.predict.tiling import TILE_STEP, Block, whole_runs
from napari_hush.runtime import is_out_of_memory

Piece = tuple[tuple[int | slice, ...], np.ndarray]
"""Where in the image a result belongs, and the result, in the image's order of axes."""

# Pixels in one pass of the network, and the side of a tile. A CPU is fastest within its cache.
_LIMITS = {"cpu": (2**18, 1024), "cuda": (2**22, 2048), "mps": (2**20, 1024)}
_PENDING_WRITES = 3


class Writable(Protocol):
    def __setitem__(self, index: Any, pixels: np.ndarray, /) -> None: ...


class Predictor:
    def __init__(
        self, denoisers: Sequence[Denoiser], image: Image, computations: Sequence[Computation]
    ) -> None:
        """Both sequences have one entry per channel of `image`."""
        self._denoisers, self._image, self._computations = denoisers, image, computations
        self.context_axes = [denoiser.plan.context_axis for denoiser in denoisers]
        self._device = denoisers[0].device
        self.limit, self.side = _LIMITS[self._device.type]

    @property
    def image(self) -> Image:
        return self._image

    def blocks(self, box: Mapping[str, slice] | None = None) -> list[Block]:
        """Those of the whole image, or of a box that has a slice for every axis."""
        return self._cut(list(whole_runs(self._image, self.context_axes, box)))

    def write(self, sink: Writable) -> Iterator[float]:
        """Fill `sink`, yielding the fraction done."""
        done, total = 0, math.prod(self._image.shape)
        writes: deque[Future[None]] = deque()
        with ThreadPoolExecutor(1) as writer:
            for index, pixels in self.pieces(self.blocks()):
                writes.append(writer.submit(sink.__setitem__, index, pixels))
                if len(writes) > _PENDING_WRITES:
                    writes.popleft().result()
                done += pixels.size
                yield min(done / total, 1)
            for write in writes:
                write.result()

    def plane(self, region: Mapping[str, int | slice]) -> np.ndarray:
        """The result in a window of one plane, as `write` would give it."""
        image = self._image
        core: dict[str, int | slice] = {axis: region.get(axis, 0) for axis in "C" + image.axes}
        for axis in image.plane_axes:
            window = region.get(axis, slice(None))
            assert isinstance(window, slice)
            core[axis] = slice(*window.indices(image.size(axis))[:2])
        block = Block(core, None, False)
        along = self.context_axes[block.channel]
        if along and has_run(image, along):
            at = block.span(along)
            block = Block({**core, along: slice(at.start, at.stop)}, along, True)
        return next(self._results(block, self._read(block)))[1][0].numpy()

    def pieces(self, blocks: Sequence[Block]) -> Iterator[Piece]:
        """The results of some blocks. When memory runs out, the rest are cut smaller."""
        pending = deque(blocks)
        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(self._read, pending[0])
            while pending:
                block, planes = pending.popleft(), ahead.result()
                if pending:
                    ahead = reader.submit(self._read, pending[0])
                try:
                    yield from self._compute(block, planes)
                except (RuntimeError, MemoryError) as error:
                    if not is_out_of_memory(error) or self.limit <= TILE_STEP**2:
                        raise
                    self.limit, self.side = self.limit // 4, max(self.side // 2, TILE_STEP)
                    pending = deque(self._cut([block, *pending]))
                    ahead = reader.submit(self._read, pending[0])

    def _cut(self, blocks: Sequence[Block]) -> list[Block]:
        return [part for block in blocks for part in block.cut(self._image, self.limit, self.side)]

    def _read(self, block: Block) -> Tensor:
        order = (block.run_axis or "n") + self._image.plane_axes
        pixels = self._image.read(block.surroundings(self._image).core, order)
        planes = self._staging(pixels.shape)
        np.copyto(planes.numpy(), pixels, casting="unsafe")
        return planes

    def _compute(self, block: Block, planes: Tensor) -> Iterator[Piece]:
        image = self._image
        order = (block.run_axis or "") + image.plane_axes
        as_stored = [order.index(axis) for axis in image.axes if axis in order]
        for run, result in self._results(block, planes):
            if block.run_axis:
                index = image.index({**block.core, block.run_axis: slice(run.start, run.stop)})
                yield index, result.numpy().transpose(as_stored)
            else:
                yield image.index(block.core), result[0].numpy().transpose(as_stored)

    def _results(self, block: Block, planes: Tensor) -> Iterator[tuple[range, Tensor]]:
        """As many of the block's planes at a time as the network takes in one pass."""
        image, denoiser = self._image, self._denoisers[block.channel]
        outer = block.surroundings(image)
        # Only CUDA keeps the source alive until the copy ends; Apple's GPU reads freed memory.
        planes = planes.to(self._device, non_blocking=self._device.type == "cuda")
        where = outer.span(image.plane_axes[0]), outer.span(image.plane_axes[1])
        hot = denoiser.hot_pixels(tuple(map(image.size, image.plane_axes)), where)
        screened = denoiser.screen(planes, hot, block.with_context)
        recording = recording_of(image, denoiser, block.core) if block.with_context else None
        rows, columns = (_within(block.span(axis), outer.span(axis)) for axis in image.plane_axes)
        run = block.span(block.run_axis)
        at_once = max(self.limit // planes[0].numel(), 1)
        for start in range(0, len(run), at_once):
            part = run[start : start + at_once]
            wanted = _within(part, outer.span(block.run_axis))
            context: Context | None
            if recording:
                context = recording.context(screened.usable, outer.span("T"), wanted, where)
            else:
                context = around(screened.usable, wanted) if block.with_context else None
            result = self._computations[block.channel](denoiser, screened, wanted, context)[
                :, rows, columns
            ]
            yield part, result if result.is_cpu else self._staging(result.shape).copy_(result)

    def _staging(self, shape: Sequence[int]) -> Tensor:
        return torch.empty(
            tuple(shape), dtype=torch.float32, pin_memory=self._device.type == "cuda"
        )


def _within(inner: range, outer: range) -> slice:
    return slice(inner.start - outer.start, inner.stop - outer.start)
