"""The mean of a region's pixels, and its standard error.

For n pixels whose noise has variance v and autocorrelation rho, the mean has the variance

    v / n * (1 / n) * sum over all pairs i, j of rho(i - j).

The second factor is the region's variance inflation. It is 1 for independent noise. Stripes
add their own variance, over the number of lines that the region spans.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse

from napari_hush.data import Image, Noise
from napari_hush.errors import HushError

NOT_LABELS = "Labels must be whole numbers or a mask. Give the image first, and then its labels."
_LEAST_INFLATION = 0.25
"""Sharpened noise cancels in a mean, but never as fully as a rough autocorrelation may say."""


@dataclass(frozen=True, eq=False)
class Region:
    """Some pixels of a plane. Regions may overlap."""

    label: int
    rows: np.ndarray
    columns: np.ndarray

    def inflation(self, autocorrelation: np.ndarray) -> float:
        """How many times the variance of its mean exceeds that under independent noise."""
        rows, columns = self.rows - self.rows.min(), self.columns - self.columns.min()
        mask = np.zeros((rows.max() + 1, columns.max() + 1), np.float32)
        mask[rows, columns] = 1
        shared = ndimage.correlate(mask, autocorrelation, mode="constant")[rows, columns]
        return max(float(shared.mean(dtype=float)), _LEAST_INFLATION)

    def stripe_variance(self, noise: Noise) -> float:
        """What the offsets of whole lines add to the variance of its mean."""
        rows, columns = (np.bincount(lines) / len(lines) for lines in (self.rows, self.columns))
        return float(noise.rows * rows @ rows + noise.columns * columns @ columns)


def labelled(labels: np.ndarray) -> list[Region]:
    """A region for each label above 0 in a plane."""
    if labels.dtype.kind == "f" and (labels != labels.round()).any():
        raise HushError(NOT_LABELS)
    found = ndimage.value_indices(labels.astype(np.int64, copy=False), ignore_value=0)
    return [Region(int(label), *pixels) for label, pixels in found.items() if label > 0]


class Regions:
    """Regions that are measured together, in any number of planes."""

    def __init__(self, regions: Sequence[Region]) -> None:
        self.regions = regions
        rows = np.concatenate([region.rows for region in regions])
        columns = np.concatenate([region.columns for region in regions])
        top, left = int(rows.min()), int(columns.min())
        height, width = int(rows.max()) + 1 - top, int(columns.max()) + 1 - left
        self.window = slice(top, top + height), slice(left, left + width)
        """The part of a plane that holds them all."""
        self.area = height * width
        self.labels = np.array([region.label for region in regions])
        self.centroids = np.array([(it.rows.mean(), it.columns.mean()) for it in regions])
        owners = np.repeat(np.arange(len(regions)), [len(region.rows) for region in regions])
        self._members = sparse.csr_array(
            (np.ones(len(rows)), (owners, (rows - top) * width + columns - left)),
            (len(regions), height * width),
        )
        self._by_shape: dict[Noise, np.ndarray] = {}

    def read(self, image: Image, place: Mapping[str, int], shift: Iterable[int]) -> np.ndarray:
        """The window in one of an image's planes, moved by `shift`. It is NaN beyond the edge."""
        inside, margins = {}, []
        for axis, span, by in zip(image.plane_axes, self.window, shift, strict=True):
            start, stop = span.start + by, span.stop + by
            inside[axis] = slice(max(start, 0), min(stop, image.size(axis)))
            margins.append((inside[axis].start - start, stop - inside[axis].stop))
        if any(span.start >= span.stop for span in inside.values()):
            return np.full(self.area, np.nan)
        pixels = image.read({**place, **inside}, image.plane_axes).astype(float)
        return np.pad(pixels, margins, constant_values=np.nan)

    def means(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each region's number of finite pixels in `window`, and their mean."""
        pixels = np.asarray(window, float).ravel()
        is_known = np.isfinite(pixels)
        areas = self._members @ is_known
        sums = self._members @ np.where(is_known, pixels, 0)
        return areas.astype(int), sums / np.where(areas > 0, areas, np.nan)

    def errors(self, areas: np.ndarray, means: np.ndarray, noise: Noise | None) -> np.ndarray:
        """The standard errors of `means`; NaN where the noise could not be measured."""
        if noise is None:
            return np.full(len(means), np.nan)
        if noise not in self._by_shape:
            table = noise.autocorrelation
            terms = [(it.inflation(table), it.stripe_variance(noise)) for it in self.regions]
            self._by_shape[noise] = np.array(terms).T
        inflations, stripes = self._by_shape[noise]
        # The variance is linear in the level, so that at the mean is the pixels' mean variance.
        return np.sqrt(noise.variance(means) * inflations / np.maximum(areas, 1) + stripes)
