"""The one predictor: reads, denoises and writes an image block by block, all at the same time."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from napari_hush.data.image import Image
from napari_hush.predict.denoiser import Denoiser, Quantity
from napari_hush.predict.tiling import TILE_STEP, Block, uses_context, whole_runs
from napari_hush.runtime.memory import is_out_of_memory

Piece = tuple[tuple[int | slice, ...], np.ndarray]
"""Where in the image a result belongs, and the result, in the image's order of axes."""

# Pixels in one pass of the network, and the side of a tile. A CPU is fastest within its cache.
_LIMITS = {"cpu": (2**18, 1024), "cuda": (2**22, 2048), "mps": (2**20, 1024)}
_PENDING_WRITES = 3


class Writable(Protocol):
    def __setitem__(self, index: Any, pixels: np.ndarray, /) -> None: ...


class Predictor:
    def __init__(
        self, denoisers: Sequence[Denoiser], image: Image, quantity: Quantity = "denoised"
    ) -> None:
        """`denoisers` has one entry per channel of `image`."""
        self._denoisers, self._image, self._quantity = denoisers, image, quantity
        self._device = denoisers[0].device
        self.limit, self.side = _LIMITS[self._device.type]

    def blocks(self) -> list[Block]:
        context_axes = [denoiser.plan.context_axis for denoiser in self._denoisers]
        return self._cut(list(whole_runs(self._image, context_axes)))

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
        along = self._denoisers[block.channel].plan.context_axis
        if along and uses_context(image, along):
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
        ignored = self._hot_pixels(denoiser, outer)
        rows, columns = (_within(block.span(axis), outer.span(axis)) for axis in image.plane_axes)
        run = block.span(block.run_axis)
        at_once = max(self.limit // planes[0].numel(), 1)
        for start in range(0, len(run), at_once):
            part = run[start : start + at_once]
            wanted = _within(part, outer.span(block.run_axis))
            denoised = denoiser(planes, wanted, block.with_context, ignored)
            result = getattr(denoised, self._quantity)[:, rows, columns]
            yield part, result if result.is_cpu else self._staging(result.shape).copy_(result)

    def _staging(self, shape: Sequence[int]) -> Tensor:
        return torch.empty(
            tuple(shape), dtype=torch.float32, pin_memory=self._device.type == "cuda"
        )

    def _hot_pixels(self, denoiser: Denoiser, block: Block) -> Tensor | None:
        plan, axes = denoiser.plan, self._image.plane_axes
        if not plan.hot_pixels or plan.plane_shape != tuple(map(self._image.size, axes)):
            return None
        rows, columns = (block.span(axis) for axis in axes)
        hot = np.zeros((len(rows), len(columns)), bool)
        for row, column in plan.hot_pixels:
            if row in rows and column in columns:
                hot[row - rows.start, column - columns.start] = True
        return torch.from_numpy(hot).to(self._device)


def _within(inner: range, outer: range) -> slice:
    return slice(inner.start - outer.start, inner.stop - outer.start)
