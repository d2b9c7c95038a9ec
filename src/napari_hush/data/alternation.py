"""Whether frames take turns, as channels do that are stored page by page."""

import numpy as np

from napari_hush.data.arrays import window
from napari_hush.data.image import Image

_PERIODS = (2, 3, 4)
"""Microscopes seldom interleave more channels than this."""
_FRAMES = 24
"""How many are looked at. Every period divides it."""
_WINDOW = 512
"""Only the middle of a larger frame is read, which bounds the time."""
_SIDE = 128
"""The middle of the frames is thinned out to at most this many pixels each way."""
_FEWEST_PIXELS = 256
"""With fewer, noise could make such a peak."""
_PEAK = 1.5
"""Times the power at the neighbouring frequencies. Noise on 256 pixels varies by 9%."""
_DISTINCT = 0.02
"""The alternating picture's power over the steady one's. Flicker of 14% stays below it."""


def alternation_period(image: Image, axis: str, channel: int = 0) -> int:
    """1 if there is none. It shows in the pixels' spectrum over time, as peaks at its harmonics."""
    if axis in image.plane_axes or image.size(axis) < _FRAMES:
        return 1
    start = (image.size(axis) - _FRAMES) // 2
    region: dict[str, int | slice] = {**dict.fromkeys(image.axes, 0), "C": channel}
    region[axis] = slice(start, start + _FRAMES)
    for letter in image.plane_axes:
        span = window(image.size(letter) // 2, _WINDOW, image.size(letter))
        region[letter] = slice(span.start, span.stop, -(-(span.stop - span.start) // _SIDE))
    frames = image.read(region, axis + image.plane_axes)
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
