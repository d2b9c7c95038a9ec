"""Find channels that take turns in what a file presents as one run of frames.

Light sources that alternate, and software that writes channels page by page, leave no trace in
the header. Taken for time, such channels would be denoised with each other's help.
"""

from dataclasses import replace

import numpy as np

from napari_hush.data.image import Image
from napari_hush.errors import HushError
from napari_hush.io.lazy import rearrange

_PERIODS = (2, 3, 4)
_FRAMES = 24
"""How many are looked at. Every period divides it."""
_SIDE = 128
"""The frames are thinned out to at most this many pixels each way."""
_FEWEST_PIXELS = 256
_PEAK = 1.5
"""Times the power at the neighbouring frequencies. Noise on 256 pixels varies by 9%."""
_DISTINCT = 0.02
"""The alternating picture's power over the steady one's. Flicker of 14% stays below it."""


def divide_into_channels(image: Image) -> Image:
    """`image` with an axis C if its frames alternate, and otherwise as it is."""
    is_candidate = image.axes in ("TYX", "ZYX") and image.shape[0] >= _FRAMES
    period = _period(image) if is_candidate else 1
    if period == 1:
        return image
    cycles, spare = divmod(image.shape[0], period)
    data = rearrange(image.data, np.arange(cycles * period).reshape(cycles, period))
    data.undivided = image.data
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


def _period(image: Image) -> int:
    """Alternation shows in the pixels' spectrum over time, as peaks at its harmonics alone."""
    start = (image.shape[0] - _FRAMES) // 2
    rows, columns = (-(-length // _SIDE) for length in image.shape[1:])
    try:
        frames = image.data[start : start + _FRAMES, ::rows, ::columns]
    except HushError:  # It is reported when the pixels are needed.
        return 1
    frames = frames.reshape(_FRAMES, -1).astype(float)
    frames = frames[:, np.isfinite(frames).all(axis=0)]
    if frames.shape[1] < _FEWEST_PIXELS:
        return 1
    frames -= frames.mean(axis=1, keepdims=True)
    power = np.mean(np.abs(np.fft.fft(frames, axis=0)) ** 2, axis=1)
    beside = np.maximum(np.roll(power, 1), np.roll(power, -1))
    steady = power[0] - power[1:].min()
    is_peak = (power > _PEAK * beside) & (power - beside > _DISTINCT * steady)
    peaks = np.flatnonzero(is_peak[1:]) + 1
    fitting = (n for n in _PERIODS if len(peaks) and not (peaks % (_FRAMES // n)).any())
    return next(fitting, 1)
