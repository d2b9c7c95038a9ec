"""A table with a row for each region and plane."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from napari_hush.data import Choice, Image, ImageLike, as_images
from napari_hush.errors import HushError
from napari_hush.measuring.noise import raw_noise
from napari_hush.measuring.regions import Regions, labelled
from napari_hush.noise import RawNoise

Table = dict[str, np.ndarray]
"""Columns of equal length, by name."""

_MEASURES = "area", "mean", "error", "sum", "sum_error", "centroid-0", "centroid-1"


def measure(
    source: ImageLike,
    labels: Any,
    axes: str | None = None,
    *,
    grain: Choice = "auto",
    stripes: Choice = "auto",
) -> Table:
    """Measure labelled regions in raw pixels, with standard errors from the image's own noise.

    Find the objects on the denoised image, but give this function the raw one: denoising dims
    faint objects, and leaves errors that cannot be measured.

    Parameters
    ----------
    source : array, Image or path
        The raw image. It is read a plane at a time.
    labels : array of integers
        0 is background. It has the image's shape, or lacks its channels, or its leading axes,
        or all but the plane. Labels apply at every position of an axis that they lack.
    axes : str, optional
        A letter for each axis of the image. By default they come from the file, or are guessed.
    grain, stripes : {"auto", "noise", "specimen"}
        As for `denoise`. But where "auto" cannot decide, they count as noise, which widens the
        errors.

    Returns
    -------
    dict of str to ndarray
        Columns, as from ``skimage.measure.regionprops_table``, with a row for each label in each
        plane: ``label``; the plane's position, under each axis's letter; ``area``, the number of
        finite pixels; ``mean`` and its standard ``error``; ``sum`` and ``sum_error``; and
        ``centroid-0`` and ``centroid-1``, in pixels. The errors allow for noise that neighbouring
        pixels share. They are NaN if the image is constant, or too small to measure its noise.

    Examples
    --------
    >>> import numpy as np, napari_hush as hush
    >>> raw = np.random.default_rng(0).poisson(25, (96, 96))
    >>> labels = np.zeros((96, 96), int)
    >>> labels[10:20, 10:20] = 1
    >>> table = hush.measure(raw, labels)
    >>> int(table["area"][0]), round(float(table["error"][0]), 1)
    (100, 0.5)
    """
    image, *others = as_images(source, axes)
    if others:
        raise HushError("Labels belong to one image. Measure each image of the list on its own.")
    marks = _with_axes(image, labels)
    noise = raw_noise(image, grain, stripes)
    stacked = [axis for axis in image.axes if axis not in image.plane_axes]
    own = [axis for axis in stacked if axis in marks.axes]
    parts = []
    for at in np.ndindex(*map(image.size, own)):
        place = dict(zip(own, at, strict=True))
        if found := labelled(marks.read(place, image.plane_axes)):
            parts.append(measure_regions(image, Regions(found), planes(image, place), noise))
    if not parts:
        return {name: np.empty(0) for name in ("label", *stacked, *_MEASURES)}
    table = joined(parts)
    order = np.lexsort([table[name] for name in reversed([*stacked, "label"])])
    return {name: column[order] for name, column in table.items()}


def planes(image: Image, place: Mapping[str, int]) -> list[dict[str, int]]:
    """The positions of all planes that agree with `place` along the axes that it names."""
    stacked = [axis for axis in image.axes if axis not in image.plane_axes]
    spans = [[place[axis]] if axis in place else range(image.size(axis)) for axis in stacked]
    return [dict(zip(stacked, at, strict=True)) for at in product(*spans)]


def measure_regions(
    image: Image,
    regions: Regions,
    places: Sequence[Mapping[str, int]],
    noise: Sequence[RawNoise | None],
) -> Table:
    """A row for each region in each of these planes."""
    count = len(regions.labels)
    measured = np.empty((3, len(places), count))
    for at, place in enumerate(places):
        areas, means = regions.means(regions.read(image, place))
        measured[:, at] = areas, means, regions.errors(areas, means, noise[place.get("C", 0)])
    areas, means, errors = measured.reshape(3, -1)
    centroids = np.tile(regions.centroids.T, len(places))
    values = areas.astype(int), means, errors, means * areas, errors * areas, *centroids
    return {
        "label": np.tile(regions.labels, len(places)),
        **{axis: np.repeat([place[axis] for place in places], count) for axis in places[0]},
        **dict(zip(_MEASURES, values, strict=True)),
    }


def joined(parts: Sequence[Table]) -> Table:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _with_axes(image: Image, labels: Any) -> Image:
    """The labels, with those of the image's axes that they have."""
    labels = labels if hasattr(labels, "shape") else np.asarray(labels)
    if np.dtype(labels.dtype).kind not in "bui":
        raise HushError(
            f"Labels must be whole numbers or a mask, but these are {labels.dtype}. "
            "Give the image first, and then its labels."
        )
    shape, without_channels = tuple(labels.shape), image.axes.replace("C", "")
    plane = "".join(axis for axis in image.axes if axis in image.plane_axes)
    for axes in without_channels[-len(shape) :], image.axes[-len(shape) :], plane:
        if set(plane) <= set(axes) and tuple(map(image.size, axes)) == shape:
            return Image(labels, axes)
    raise HushError(
        f"The labels have shape {shape}, which does not fit the image's {image.shape} "
        f"({image.axes}). They need its shape, or that of one of its planes."
    )
