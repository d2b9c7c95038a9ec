"""`hush.measure`: from labels to a table."""

from numbers import Integral
from os import PathLike
from typing import Any, get_args

import numpy as np

from napari_hush.data import Choice, Image, ImageLike, as_images, has_run
from napari_hush.errors import HushError
from napari_hush.measuring.derived import Background, By, completed
from napari_hush.measuring.meter import Meter, Table, planes
from napari_hush.measuring.motion import Shifts, motion_of
from napari_hush.measuring.noise import raw_noise
from napari_hush.measuring.regions import NOT_LABELS, Region, labelled


def measure(
    source: ImageLike,
    labels: Any,
    axes: str | None = None,
    *,
    by: By = "plane",
    background: Background = None,
    follow: bool = True,
    grain: Choice = "auto",
    stripes: Choice = "auto",
) -> Table:
    """Measure labelled regions in raw pixels, with standard errors from the image's own noise.

    Find the objects on the denoised image, but give this function the raw one: only raw pixels
    have errors that can be measured.

    Parameters
    ----------
    source : array, Image or path
        The raw image. It is read a plane at a time.
    labels : array of integers, Image or path
        0 is background. It has the image's shape, or lacks its channels, or its leading axes,
        or all but the plane. Labels apply at every position of an axis that they lack.
    axes : str, optional
        A letter for each axis of the image. By default they come from the file, or are guessed.
    by : {"plane", "object"}
        A row for each label in each plane, or through all its slices.
    background : "surroundings" or int, optional
        What to subtract: the mean of a ring around each region, or that of one label.
    follow : bool
        Whether labels without a time axis move with the tissue of a movie, by whole pixels.
    grain, stripes : {"auto", "noise", "specimen"}
        As for `denoise`. But where "auto" cannot decide, they count as noise, which widens the
        errors.

    Returns
    -------
    dict of str to ndarray
        Columns, as from ``skimage.measure.regionprops_table``: ``label``; the plane's position,
        under each axis's letter; ``area``, the number of finite pixels; ``mean`` and its standard
        ``error``; ``sum`` and ``sum_error``; ``centroid-0`` and ``centroid-1``, in pixels; and
        ``size``, ``x``, ``y`` and ``z``, in the image's units. A background adds
        ``background_mean``, ``net_mean``, ``net_sum`` and their errors, and in a movie
        ``baseline``, ``dff`` and ``dff_error``. Errors are NaN where the noise cannot be measured.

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
    if by not in get_args(By):
        raise HushError(f'Measure by "plane" or by "object", not by {by!r}.')
    if not (isinstance(background, Integral) or background in (None, "surroundings")):
        raise HushError(f'The background is "surroundings" or a label, not {background!r}.')
    marks = _with_axes(image, labels)
    follows = follow and has_run(image, "T") and marks.size("T") == 1
    shift = Shifts(motion_of(image)).at if follows else None
    meter = Meter(image, raw_noise(image, grain, stripes), background == "surroundings", shift)
    parts = [
        part
        for place in planes(marks, {})
        if (regions := labelled(marks.read(place, image.plane_axes)))
        for _, part in meter.rows(regions, {a: at for a, at in place.items() if marks.size(a) > 1})
    ]
    if parts:
        return completed(image, parts, by, background)
    # One pixel's rows give the names of the columns.
    pixel = Region(background if isinstance(background, int) else 1, *np.zeros((2, 1), int))
    _, part = next(meter.rows([pixel], {}))
    return {name: it[:0] for name, it in completed(image, [part], by, background).items()}


def _with_axes(image: Image, labels: Any) -> Image:
    """The labels, with those of the image's axes that they have."""
    if isinstance(labels, Image | str | PathLike):
        (labels,) = as_images(labels)
        long = {axis for axis in labels.axes if labels.size(axis) > 1} | set(image.plane_axes)
        if not labels.axes_guessed and all(labels.size(it) == image.size(it) for it in long):
            return labels
        labels = labels.data
    labels = labels if hasattr(labels, "shape") else np.asarray(labels)
    # A file may hold labels as floats, but an array of floats is more likely the image.
    if np.dtype(labels.dtype).kind not in "bui" + "f" * (not isinstance(labels, np.ndarray)):
        raise HushError(NOT_LABELS)
    shape, without_channels = tuple(labels.shape), image.axes.replace("C", "")
    plane = "".join(axis for axis in image.axes if axis in image.plane_axes)
    for axes in without_channels[-len(shape) :], image.axes[-len(shape) :], plane:
        if set(plane) <= set(axes) and tuple(map(image.size, axes)) == shape:
            return Image(labels, axes)
    raise HushError(
        f"The labels have shape {shape}, which does not fit the image's {image.shape} "
        f"({image.axes}). They need its shape, or that of one of its planes."
    )
