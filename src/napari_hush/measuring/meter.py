"""Measuring regions plane by plane, which `hush.measure` and the panel share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from napari_hush.data import Image, Noise
from napari_hush.measuring.regions import Region, Regions
from napari_hush.measuring.surroundings import surroundings

Table = dict[str, np.ndarray]
"""Columns of equal length, by name."""
Place = Mapping[str, int]
"""A position along some of the axes outside the plane."""

_LARGEST_WINDOW, _FEW = 2**22, 64
"""A few regions that are spread over more pixels than this are read one by one."""


@dataclass(frozen=True)
class Meter:
    image: Image
    noise: Sequence[Noise | None]
    """For each channel."""
    has_surroundings: bool = False
    shift: Callable[[Place], np.ndarray] | None = None
    """By how many whole rows and columns the regions are moved in a plane."""
    denoised: Callable[[Regions, Place, np.ndarray], np.ndarray] | None = None
    """The means of the regions in a result's plane, at a shift."""

    def rows(self, regions: Sequence[Region], place: Place) -> Iterator[tuple[float, Table]]:
        """A table for each plane that agrees with `place`, and the share that is done then."""
        shape = tuple(map(self.image.size, self.image.plane_axes))
        around = surroundings(regions, shape) if self.has_surroundings else [None] * len(regions)
        pairs, places = list(zip(regions, around, strict=True)), planes(self.image, place)
        is_spread = len(regions) <= _FEW and Regions(regions).area > _LARGEST_WINDOW
        groups = [[pair] for pair in pairs] if is_spread else [pairs]
        for number, group in enumerate(groups):
            own, rings = [it for it, _ in group], [it for _, it in group if it]
            together, has_ring = Regions(own + rings), np.array([bool(it) for _, it in group])
            for done, at in enumerate(places, number * len(places) + 1):
                yield done / (len(groups) * len(places)), self._plane(together, has_ring, at)

    def _plane(self, regions: Regions, has_ring: np.ndarray, place: Place) -> Table:
        """`regions` ends with the surroundings of those that have any."""
        count, shift = len(has_ring), self.shift(place) if self.shift else np.zeros(2, int)
        areas, means = regions.means(regions.read(self.image, place, shift))
        values = {"mean": means}
        values["error"] = regions.errors(areas, means, self.noise[place.get("C", 0)])
        if self.denoised:
            values["denoised"] = self.denoised(regions, place, shift)
        table = {
            "label": regions.labels[:count],
            **{axis: np.full(count, at) for axis, at in place.items()},
            "area": areas[:count],
            **{name: column[:count] for name, column in values.items()},
            **{f"centroid-{n}": regions.centroids[:count, n] + shift[n] for n in (0, 1)},
        }
        for name, column in values.items() if self.has_surroundings else ():
            table[f"background_{name}"] = np.full(count, np.nan)
            table[f"background_{name}"][has_ring] = column[count:]
        return table


def planes(image: Image, place: Place) -> list[dict[str, int]]:
    """The positions of all planes that agree with `place` along the axes that it names."""
    stacked = [axis for axis in image.axes if axis not in image.plane_axes]
    spans = [[place[axis]] if axis in place else range(image.size(axis)) for axis in stacked]
    return [dict(zip(stacked, at, strict=True)) for at in product(*spans)]
