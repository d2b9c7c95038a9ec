"""Find channels that take turns in what a file presents as one run of frames.

Light sources that alternate, and software that writes channels page by page, leave no trace in
the header. Taken for time, such channels would be denoised with each other's help.
"""

from dataclasses import replace

import numpy as np

from napari_hush.data import Image, alternation_period
from napari_hush.errors import HushError
from napari_hush.io.lazy import rearrange


def divide_into_channels(image: Image) -> Image:
    """`image` with an axis C if its frames alternate, and otherwise as it is."""
    try:
        period = alternation_period(image, image.axes[0]) if image.axes in ("TYX", "ZYX") else 1
    except HushError:  # It is reported when the pixels are needed.
        return image
    if period == 1:
        return image
    cycles, spare = divmod(image.shape[0], period)
    data = rearrange(image.data, np.arange(cycles * period).reshape(cycles, period))
    data.undivided = image
    note = (
        f"Its frames alternate between {period} pictures, so they are read as {period} channels"
        + (f", and the last {spare} frame(s) are left out" if spare else "")
        + f". If they are not, give the axes as {image.axes}."
    )
    (step, *plane_scale), (unit, *plane_units) = image.scale, image.units
    return replace(
        image,
        data=data,
        axes=image.axes[0] + "CYX",
        scale=(step * period if unit else step, 1.0, *plane_scale),
        units=(unit, None, *plane_units),
        channel_names=(),
        channel_colors=(),
        excitation_nm=(),
        emission_nm=(),
        notes=(*image.notes, note),
    )
