"""The one predictor: reads, denoises and writes an image block by block, all at the same time."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from napari_hush.data import Image, Masked, has_run
from napari_hush.predict.denoiser import Denoiser
from napari_hush.predict.motion import stabilised
from napari_hush.predict.quantities import Computation
from napari_hush.predict.scene import Scene
from napari_hush.predict.tiling import TILE_STEP, Block, whole_runs
from napari_hush.predict.view import View
from napari_hush.runtime import cores, in_order, is_out_of_memory, taking_turns

Piece = tuple[tuple[int | slice, ...], np.ndarray]
"""Where in the image a result belongs, and the result, in the image's order of axes."""

Pass = Callable[[], tuple[range, Tensor]]
"""Gives some planes of a block: their places along its run, and their result."""

# Pixels in one pass of the network, the side of a tile, and passes in a block. A CPU is fastest
# within its cache. Long blocks spare reading and screening their neighbours again and again.
_LIMITS = {"cpu": (2**18, 1024, 16), "cuda": (2**22, 2048, 4), "mps": (2**20, 1024, 4)}
_PENDING_WRITES = 3
_MOST_PASSES_AT_ONCE = 12
"""Of the usual size, on all cores together. So many need as much memory as two large tiles."""


class Writable(Protocol):
    def __setitem__(self, index: Any, pixels: np.ndarray, /) -> None: ...


class Predictor:
    def __init__(
        self,
        scene: Scene,
        denoisers: Sequence[Denoiser],
        computations: Sequence[Computation],
        stabilise: bool = False,
    ) -> None:
        """Both sequences have one entry for each channel."""
        self._scene, self._image = scene, scene.image
        self._denoisers, self._computations = denoisers, computations
        self._stabilise = stabilise and has_run(scene.image, "T")
        self._device = denoisers[0].device
        self.limit, self.side, self._passes_in_block = _LIMITS[self._device.type]

    @property
    def image(self) -> Image:
        return self._image

    def blocks(self, box: Mapping[str, slice] | None = None) -> list[Block]:
        """Those of the whole image, or of a box that has a slice for every axis."""
        blocks = list(whole_runs(self._scene, box))
        if self._stabilise:
            # A frame may have moved by any distance, so all of it is denoised.
            blocks = [replace(it, halo=max(self._image.shape)) for it in blocks]
        return self._cut(blocks)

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
        box = {}
        for axis in image.axes:
            at = region.get(axis, slice(None) if axis in image.plane_axes else 0)
            span = range(image.size(axis))[at]
            box[axis] = (
                slice(span, span + 1) if isinstance(span, int) else slice(span.start, span.stop)
            )
        (block,) = whole_runs(self._scene, box)
        return next(self._passes(block, self._read(block)))()[1][0].numpy()

    def pieces(self, blocks: Sequence[Block]) -> Iterator[Piece]:
        """The results of some blocks. When memory runs out, the rest are cut smaller."""
        pending = deque(blocks)
        while pending:
            try:
                passes = self._all_passes(list(pending))
                for run, result in in_order(passes, self._workers(pending)):
                    block = pending[0]
                    yield self._piece(block, run, result)
                    if run.stop == block.span(block.run_axis).stop:
                        pending.popleft()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or self.limit <= TILE_STEP**2:
                    raise
                self.limit, self.side = self.limit // 4, max(self.side // 2, TILE_STEP)
                pending = deque(self._cut(pending))

    def _workers(self, blocks: Sequence[Block]) -> int:
        """One for each core, as far as there are passes, and memory for them."""
        passes, largest = 0, self.limit
        for block in islice(blocks, most := cores(self._device)):
            outer = block.surroundings(self._image)
            plane = outer.pixels // len(outer.span(block.run_axis))
            passes, largest = passes + len(self._runs(block, plane)), max(largest, plane)
        return max(min(most, passes, _MOST_PASSES_AT_ONCE * self.limit // largest), 1)

    def _cut(self, blocks: Sequence[Block]) -> list[Block]:
        pixels = self._passes_in_block * self.limit
        return [part for block in blocks for part in block.cut(self._image, pixels, self.side)]

    def _read(self, block: Block) -> Masked:
        with taking_turns():
            return self._scene.read(block.surroundings(self._image).core, block.run_axis)

    def _piece(self, block: Block, run: range, result: Tensor) -> Piece:
        image = self._image
        order = (block.run_axis or "") + image.plane_axes
        as_stored = [order.index(axis) for axis in image.axes if axis in order]
        if not block.run_axis:
            return image.index(block.core), result[0].numpy().transpose(as_stored)
        index = image.index({**block.core, block.run_axis: slice(run.start, run.stop)})
        return index, result.numpy().transpose(as_stored)

    def _runs(self, block: Block, plane_pixels: int) -> list[range]:
        """As many of the block's planes at a time as the network takes in one pass."""
        run, at_once = block.span(block.run_axis), max(self.limit // plane_pixels, 1)
        return [run[start : start + at_once] for start in range(0, len(run), at_once)]

    def _all_passes(self, blocks: Sequence[Block]) -> Iterator[Pass]:
        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(self._read, blocks[0])
            for index, block in enumerate(blocks, 1):
                planes = ahead.result()
                if index < len(blocks):
                    ahead = reader.submit(self._read, blocks[index])
                yield from self._passes(block, planes)

    def _passes(self, block: Block, planes: Masked) -> Iterator[Pass]:
        """Any thread may run them."""
        image, outer = self._image, block.surroundings(self._image)
        rows, columns = (_within(block.span(axis), outer.span(axis)) for axis in image.plane_axes)
        computation = partial(self._computations[block.channel], self._denoisers[block.channel])

        def compute(run: range, view: Callable[[], View]) -> tuple[range, Tensor]:
            result = computation(view())
            if self._stabilise:
                result = stabilised(self._scene, outer.core, block.run_axis, run, result)
            return run, result[:, rows, columns].cpu()

        runs = self._runs(block, planes.usable[0].numel())
        for run, view in self._scene.views(outer.core, block.run_axis, planes, runs):
            yield partial(compute, run, view)


def _within(inner: range, outer: range) -> slice:
    return slice(inner.start - outer.start, inner.stop - outer.start)
