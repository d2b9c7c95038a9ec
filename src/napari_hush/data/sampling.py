"""A bounded sample of a data set of any size: spread over all of it, and mostly not empty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_hush.data.image import Image

LARGEST_VALUE = 1e15
"""Values beyond this count as infinite: they mark missing data, and their squares overflow."""

# The data is cut into cells: windows of a plane, each with some of its repeats and slices.
_MOST_REPEATS = 16
"""The mean of so many has little noise left, so further pixels are better spent on new places."""
_DEEPEST = 24
"""Slices or frames in a cell. Those in its middle then have all 7 neighbours on each side."""
_DEEPEST_WITH_REPEATS = 8
"""Repeats multiply the planes of a cell, so it is shallower."""
_FEWEST_CELLS = 8
"""Cells are cut small enough for so many to fit the budget, so that the sample is spread."""
_SMALLEST_SIDE = 128
"""Planes up to this size are never cut, so that a cell has room for training patches."""
_MOST_CELLS = 256
"""Each cell is a separate read, so this bounds the time on slow storage."""
_CANDIDATES_PER_CELL = 16
"""So many places are looked at for each that is kept, which finds the specimen in sparse data."""
_MOST_CANDIDATES = 256
"""Each candidate costs the read of one plane."""
_CONTENT_BINNING = 4
"""Binning by this quarters the noise, so that structure decides how full a plane looks."""
_BACKGROUND_WEIGHT = 0.2
"""Of the mean weight. Empty cells keep this chance, because the noise of background matters too."""


@dataclass
class Stack:
    """Part of one channel of one image."""

    pixels: np.ndarray
    """float32, (repeats, depth, height, width). NaN marks pixels that must not be used."""
    image: int
    region: dict[str, int | slice]
    origin: tuple[int, int]
    """Row and column of the first pixel in its plane."""

    @property
    def window(self) -> tuple[range, range]:
        (top, left), (height, width) = self.origin, self.pixels.shape[-2:]
        return range(top, top + height), range(left, left + width)

    def span(self, axis: str) -> range:
        part = self.region[axis]
        return range(part.start, part.stop) if isinstance(part, slice) else range(part, part + 1)


def sample(
    images: Sequence[Image],
    channel: int,
    budget: int,
    repeat_axis: str | None = None,
    depth_axis: str | None = None,
    deepest: int = _DEEPEST,
) -> list[Stack]:
    """At most about `budget` pixels; all of them if they fit. The same input gives the same."""
    fits = sum(math.prod(image.shape) // image.size("C") for image in images) <= budget
    grids = [
        _Grid(image, None if fits else budget, repeat_axis, depth_axis, deepest) for image in images
    ]
    ends = np.cumsum([grid.count for grid in grids])
    wanted = min(budget // max(grid.cell_pixels for grid in grids), _MOST_CELLS) or 1
    if fits:
        wanted = _MOST_CELLS

    def locate(cell: int) -> tuple[int, dict[str, int | slice]]:
        index = int(np.searchsorted(ends, cell, side="right"))
        return index, {**grids[index].region(cell - ends[index] + grids[index].count), "C": channel}

    cells = [locate(cell) for cell in _spread(int(ends[-1]), wanted)]
    if len(cells) > wanted:
        content = [_content(images[index], region) for index, region in cells]
        cells = [cells[i] for i in _mostly_full(np.array(content), wanted)]
    return [
        read_stack(images[index], index, region, repeat_axis, depth_axis) for index, region in cells
    ]


def has_run(image: Image, axis: str) -> bool:
    """Whether the image has several planes along `axis`."""
    return axis not in image.plane_axes and image.size(axis) > 1


def spread_runs(frames: range, most: int, length: int) -> list[range]:
    """Runs of `length` consecutive frames: all of them, or about `most` that are evenly spread."""
    runs = [frames[start : start + length] for start in range(0, len(frames), length)]
    if len(frames) <= most:
        return runs
    return [runs[i] for i in np.linspace(0, len(runs) - 1, most // length).round().astype(int)]


def read_stack(
    image: Image,
    index: int,
    region: dict[str, int | slice],
    repeat_axis: str | None,
    depth_axis: str | None,
) -> Stack:
    plane = image.plane_axes
    leading = [
        axis if axis and axis not in plane else placeholder
        for axis, placeholder in ((repeat_axis, "r"), (depth_axis, "d"))
    ]
    pixels = image.read(region, "".join(leading) + plane).astype(np.float32, order="C")
    pixels[np.abs(pixels) > LARGEST_VALUE] = np.nan
    top, left = (part.start for axis in plane if isinstance(part := region[axis], slice))
    return Stack(pixels, index, region, (top, left))


class _Grid:
    """An image cut into equal cells that do not overlap; with no budget, into whole stacks."""

    def __init__(
        self,
        image: Image,
        budget: int | None,
        repeat_axis: str | None,
        depth_axis: str | None,
        deepest: int,
    ) -> None:
        self._sizes = {axis: image.size(axis) for axis in image.axes if axis != "C"}
        limits = {repeat_axis: _MOST_REPEATS, depth_axis: deepest}
        self._extents = {
            axis: size if budget is None else min(size, limits[axis])
            for axis, size in self._sizes.items()
            if axis in limits and axis not in image.plane_axes
        }
        if budget is not None and repeat_axis in self._extents and depth_axis in self._extents:
            self._extents[str(depth_axis)] = min(
                self._extents[str(depth_axis)], _DEEPEST_WITH_REPEATS
            )
        planes = math.prod(self._extents.values())
        side = math.isqrt(budget // planes // _FEWEST_CELLS) if budget else max(image.shape)
        for axis in image.plane_axes:
            size = self._sizes[axis]
            self._extents[axis] = size // math.ceil(size / max(side, _SMALLEST_SIDE))
        self._counts = [size // self._extents.get(axis, 1) for axis, size in self._sizes.items()]
        self.count = math.prod(self._counts)
        self.cell_pixels = math.prod(self._extents.values())

    def region(self, cell: int) -> dict[str, int | slice]:
        region: dict[str, int | slice] = {}
        for axis, at in zip(self._sizes, np.unravel_index(cell, self._counts), strict=True):
            extent = self._extents.get(axis)
            region[axis] = slice(int(at) * extent, (int(at) + 1) * extent) if extent else int(at)
        return region


def _spread(total: int, wanted: int) -> list[int]:
    """Candidates among `total` cells: one from each of equal stretches."""
    count = min(total, max(wanted, min(wanted * _CANDIDATES_PER_CELL, _MOST_CANDIDATES)))
    edges = np.arange(count + 1) * total // count
    return np.random.default_rng(0).integers(edges[:-1], edges[1:]).tolist()


def _content(image: Image, region: dict[str, int | slice]) -> float:
    """How much structure the middle plane of a cell holds, once binning has calmed the noise."""
    middle = {
        axis: (part.start + part.stop) // 2
        for axis, part in region.items()
        if isinstance(part, slice) and axis not in image.plane_axes
    }
    plane = read_stack(image, 0, {**region, **middle}, None, None).pixels
    return float(binned(np.nan_to_num(plane, copy=False), _CONTENT_BINNING).std())


def binned(planes: np.ndarray, factor: int) -> np.ndarray:
    """Means over squares of (..., Y, X); an incomplete last row or column of them is dropped."""
    rows, columns = (min(factor, length) for length in planes.shape[-2:])
    planes = planes[..., : planes.shape[-2] // rows * rows, : planes.shape[-1] // columns * columns]
    planes = planes.reshape(*planes.shape[:-2], -1, rows, planes.shape[-1]).mean(-2)
    return planes.reshape(*planes.shape[:-1], -1, columns).mean(-1)


def _mostly_full(content: np.ndarray, wanted: int) -> np.ndarray:
    """A random choice that favours cells with structure, and still takes some background."""
    weights = (content / (content.max() or 1)) ** 2
    weights += _BACKGROUND_WEIGHT * weights.mean() + 1e-9
    draw = np.random.default_rng(0).choice(len(content), wanted, False, weights / weights.sum())
    return np.sort(draw)
