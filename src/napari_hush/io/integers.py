"""Store real numbers as integers, without losing the light that is less than one count."""

import math
from collections.abc import Iterable
from contextlib import suppress
from itertools import product

import numpy as np

from napari_hush.data import LARGEST_VALUE, Box, Image
from napari_hush.errors import HushError
from napari_hush.io.layout import bands

_PLASTIC_NUMBER = 1.324717957244746
"""Multiples of its first two inverse powers, modulo 1, spread evenly over any patch of pixels."""
_INT16_MAX = np.iinfo(np.int16).max
_HEADROOM = 4
"""A result may exceed its input, and a watched folder's later files its first ones."""


def dithered(pixels: np.ndarray, box: Box, dtype: np.dtype) -> np.ndarray:
    """`pixels`, which hold `box` of a stack of planes, as `dtype`. Nothing wraps around.

    Plain rounding would erase an even glow of 0.4 counts. Here 40% of its pixels are rounded up.
    The thresholds depend only on the place, so tiles may come in any order.
    """
    if dtype.kind == "f" or np.can_cast(pixels.dtype, dtype):
        return pixels.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    if pixels.dtype.kind != "f":
        own = np.iinfo(pixels.dtype)
        return pixels.clip(max(limits.min, own.min), min(limits.max, own.max)).astype(dtype)
    # The largest 64-bit integers round up, out of range, as floats.
    highest = limits.max if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
    *stack, rows, columns = box
    exact = np.float32 if dtype.itemsize <= 2 and pixels.dtype == np.float32 else np.float64
    down, across = np.array(rows) / _PLASTIC_NUMBER**2, np.array(columns) / _PLASTIC_NUMBER
    pattern = np.add.outer(down % 1, across % 1, dtype=np.float32)
    out = np.empty(pixels.shape, dtype)
    for index, at in zip(np.ndindex(pixels.shape[:-2]), product(*stack), strict=True):
        # A random phase for each plane keeps the pattern from becoming a rhythm in time.
        thresholds = pattern + np.random.default_rng(at).random(dtype=np.float32)
        thresholds -= np.floor(thresholds)
        values = np.nan_to_num(pixels[index].astype(exact).clip(limits.min, highest), copy=False)
        whole = np.floor(values)
        values -= whole
        whole += values > thresholds
        out[index] = whole
    return out


def int16_gain(images: Iterable[Image]) -> float:
    """The power of two that makes these images fill int16, with room to spare.

    Parameters
    ----------
    images : iterable of Image
        All their pixels are read.
    """
    peak = 0.0
    for image in images:
        with suppress(HushError):  # The damage is reported when that image is written.
            for _, pixels in bands(image):
                sizes = np.abs(pixels, dtype=np.float32)
                peak = max(peak, float(sizes.max(initial=0, where=sizes <= LARGEST_VALUE)))
    return 2.0 ** math.floor(math.log2(_INT16_MAX / _HEADROOM / peak)) if peak else 1.0


def scaled(pixels: np.ndarray, gain: float | None) -> np.ndarray:
    if gain is None:
        return pixels
    values = pixels * np.float32(gain)
    if np.abs(values).max(initial=0, where=np.abs(pixels) <= LARGEST_VALUE) > _INT16_MAX:
        raise HushError(
            f"it is too bright for 16 bits at the gain of the files before it, {gain:g}. "
            "Write them all again in one run, or this one to another folder."
        )
    return values
