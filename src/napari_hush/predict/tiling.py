"""Cutting an image of any size into blocks whose results equal the whole's."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from napari_hush.data import Image, run_axis
from napari_hush.predict.scene import Scene

TILE_STEP = 256
"""Tiles start at multiples of this, which suits the network's grids and the files' chunks."""

_FEWEST_WITH_CONTEXT = 8


@dataclass(frozen=True)
class Block:
    """A run of tiles of one channel: the unit that is read, and that one worker computes."""

    core: dict[str, int | slice]
    run_axis: str | None
    """The one axis outside the plane that `core` has a slice of."""
    halo: int
    reach: int
    """The planes along that axis that are read on each side; 0 without context."""

    @property
    def channel(self) -> int:
        channel = self.core.get("C", 0)
        assert isinstance(channel, int)
        return channel

    def span(self, axis: str | None) -> range:
        part = self.core.get(axis or "", slice(0, 1))
        return range(part.start, part.stop) if isinstance(part, slice) else range(part, part + 1)

    @property
    def pixels(self) -> int:
        return math.prod(len(self.span(axis)) for axis in self.core)

    def surroundings(self, image: Image) -> "Block":
        """The core with everything that affects its result."""
        margins = dict.fromkeys(image.plane_axes, self.halo)
        if self.run_axis:
            margins[self.run_axis] = self.reach
        grown = {
            axis: slice(
                max(self.span(axis).start - margin, 0),
                min(self.span(axis).stop + margin, image.size(axis)),
            )
            for axis, margin in margins.items()
        }
        return replace(self, core={**self.core, **grown})

    def cut(self, image: Image, limit: int, side: int) -> Iterator["Block"]:
        """Blocks with planes of about `side` squared at most, and about `limit` pixels."""
        height, width = (len(self.span(axis)) for axis in image.plane_axes)
        extents = dict.fromkeys(self.core, 1)
        # A plane that is no larger than a tile with its halo is quicker done whole.
        is_whole = height * width <= (side + 2 * self.halo) ** 2
        for axis, length in zip(image.plane_axes, (height, width), strict=True):
            even = length / math.ceil(length / side)
            extents[axis] = length if is_whole else math.ceil(even / TILE_STEP) * TILE_STEP
        if self.run_axis:
            fewest = _FEWEST_WITH_CONTEXT if self.reach else 1
            planes = limit // math.prod(extents.values())
            extents[self.run_axis] = max(planes, fewest)
        pieces = [
            [
                slice(start, min(start + extents[axis], self.span(axis).stop))
                for start in self.span(axis)[:: extents[axis]]
            ]
            if isinstance(part, slice)
            else [part]
            for axis, part in self.core.items()
        ]
        for parts in product(*pieces):
            core: dict[str, int | slice] = dict(zip(self.core, parts, strict=True))  # type: ignore[arg-type]
            yield replace(self, core=core)


def whole_runs(scene: Scene, box: Mapping[str, slice] | None = None) -> Iterator[Block]:
    """The image, or a box of it, as uncut blocks."""
    image = scene.image
    box = box or {axis: slice(0, image.size(axis)) for axis in image.axes}
    for channel in range(image.size("C"))[box.get("C", slice(None))]:
        denoiser, reach = scene.denoisers[channel], scene.reach(channel)
        along = denoiser.plan.context_axis if reach else run_axis(image)
        whole = {axis: box[axis] for axis in (along or "") + image.plane_axes}
        single = [axis for axis in image.axes if axis not in ("C", *whole)]
        for index in product(*(range(box[axis].start, box[axis].stop) for axis in single)):
            core = {"C": channel, **dict(zip(single, index, strict=True)), **whole}
            yield Block(core, along, denoiser.kind.halo, reach)  # type: ignore[arg-type]
