"""Whether frames take turns, as channels do that are stored page by page.

A heartbeat makes frames take turns too, and shaking does so by chance. So two places in the cycle
count as different channels only if they differ in cycle after cycle, and no movement turns one
picture into the other.
"""

from itertools import product

import numpy as np

from napari_hush.data.arrays import TINY, correlation, mean3x3, overlap, structure, window
from napari_hush.data.image import Image
from napari_hush.data.sampling import LARGEST_VALUE

_MOST_CHANNELS = 4
"""Microscopes seldom interleave more. A longer cycle is more likely a stimulus or a z-scan."""
_CYCLES = (8, 6, 5, 4, 3, 2)
"""Longer cycles come first, so that one of 6 is not taken for one of 3."""
_FEWEST_TURNS = 6
_FRAME_COUNTS = (96, 48, 24)
"""As many as there are of these are looked at."""
_WINDOW = 512
"""Only the middle of a larger frame is read, which bounds the time."""
_SIDE = 128
"""That middle is thinned out and binned to at most this many pixels each way."""
_FEWEST_PIXELS = 256
"""With fewer, noise could pass for a picture."""
_VISIBLE = 0.5
"""Two halves of a set that correlate less than this show noise, and no picture."""
_CONTRAST_RATIO = 1.33
"""Motion keeps a picture's contrast, and a lamp that flickers by 14% stays below this."""
_SIGNIFICANT = 6
"""In standard errors. It is high because there may be only five turns to judge by."""
_UNEXPLAINED = 0.15
"""The share of two pictures' difference that may be left after aligning them."""
_NEGLIGIBLE = 0.01
"""Of one minus their correlation. Motion blur and a little defocus leave this much."""
_TILE, _REACH = 16, 3
"""After the whole picture is aligned, each tile may move this many pixels more."""


def alternation_period(image: Image, axis: str, channel: int = 0) -> int:
    """The number of channels that take turns along `axis`; 1 if none do."""
    count = next((count for count in _FRAME_COUNTS if count <= image.size(axis)), 0)
    if axis in image.plane_axes or not count:
        return 1
    frames = _pictures(image, axis, channel, count)
    if frames[0].size < _FEWEST_PIXELS or min(frames[0].shape) < 2:
        return 1
    flat = frames.reshape(count, -1).astype(float)
    products = flat @ flat.T
    distances = np.add.outer(np.diag(products), np.diag(products)) - 2 * products

    def pairs(cycle: int, lag: int) -> list[list[np.ndarray]]:
        """The frames at two places of the cycle, for all places `lag` apart that take turns."""
        places = [at + cycle * np.arange(count // cycle) for at in range(cycle)]
        found = [[places[at], places[at + lag]] for at in range(cycle - lag)]
        return [pair for pair in found if _take_turns(distances, *pair)]

    cycles = [cycle for cycle in _CYCLES if count >= _FEWEST_TURNS * cycle]
    cycle = next((n for n in cycles if all(pairs(n, lag) for lag in _divisors(n))), 1)
    # Two channels in a tissue that beats every fourth frame have a cycle of 4, and a period of 2.
    for period in _divisors(cycle):
        if all(_is_one_picture(frames[a], frames[b]) for a, b in pairs(cycle, period)):
            return period
    return cycle if cycle <= _MOST_CHANNELS else 1


def _divisors(number: int) -> list[int]:
    return [it for it in range(1, number) if number % it == 0]


def _pictures(image: Image, axis: str, channel: int, count: int) -> np.ndarray:
    """Frames from the middle of the recording, with little noise and no shading."""
    region: dict[str, int | slice] = {**dict.fromkeys(image.axes, 0), "C": channel}
    region[axis] = window(image.size(axis) // 2, count, image.size(axis))
    for letter in image.plane_axes:
        span = window(image.size(letter) // 2, _WINDOW, image.size(letter))
        region[letter] = slice(span.start, span.stop, -(-(span.stop - span.start) // (2 * _SIDE)))
    frames = image.read(region, axis + image.plane_axes).astype(np.float32)
    down, across = (-(-side // _SIDE) for side in frames.shape[1:])
    with np.errstate(invalid="ignore", over="ignore"):  # Blank pixels become gaps.
        frames = _blocks(frames, down, across).sum(2).sum(3)
    frames[:, ~(np.abs(frames) < LARGEST_VALUE).all(axis=0)] = np.nan
    pictures = mean3x3(structure(frames))
    return pictures / (np.abs(pictures).max() + TINY)


def _take_turns(distances: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether frames are clearly more like the next of their own set than the one in between.

    In any movie of one channel, the squared distance between frames grows with the time between
    them. Noise adds the same to both sides.
    """
    across = distances[first[:-1], second[:-1]] + distances[second[:-1], first[1:]]
    margins = across - distances[first[:-1], first[1:]] - distances[second[:-1], second[1:]]
    margins = margins.clip(*np.quantile(margins, (0.1, 0.9)))  # Against sudden events.
    return bool(margins.mean() > _SIGNIFICANT * margins.std(ddof=1) / len(margins) ** 0.5)


def _is_one_picture(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of frames show one picture, moved or gently deformed.

    Each set is averaged in two halves. Their product has no part from noise, and their mismatch
    is what noise alone leaves.
    """
    halves = [np.stack([it[::2].mean(0), it[1::2].mean(0)]) for it in (first, second)]
    if max(correlation(*it) for it in halves) < _VISIBLE:
        return True
    contrasts = [max(float((a * b).mean()), TINY) ** 0.5 for a, b in halves]
    if max(contrasts) > _CONTRAST_RATIO * min(contrasts):
        return False
    (a0, a1), (b0, b1) = (it / contrast for it, contrast in zip(halves, contrasts, strict=True))
    excess = _mismatch(a0, b1) + _mismatch(a1, b0) - _mismatch(a0, a1) - _mismatch(b0, b1)
    unaligned = 1 - float((a0 * b1 + a1 * b0).mean()) / 2
    return excess / 4 < _NEGLIGIBLE + _UNEXPLAINED * unaligned


def _mismatch(fixed: np.ndarray, moving: np.ndarray) -> float:
    """The mean squared difference that is left after aligning the whole, and then each tile."""
    spectrum = np.fft.rfft2(fixed).conj() * np.fft.rfft2(moving)
    shifts = [np.fft.fftfreq(side, 1 / side).round().astype(int) for side in fixed.shape]
    near = np.outer(*(np.abs(it) <= len(it) // 4 for it in shifts))
    peak = np.where(near, np.fft.irfft2(spectrum, fixed.shape), -np.inf).argmax()
    down, across = np.unravel_index(peak, fixed.shape)
    shared = overlap(fixed.shape, (shifts[0][down], shifts[1][across]))
    fixed, moving = fixed[shared[0]], np.pad(moving[shared[1]], _REACH, "edge")
    height, width = fixed.shape
    offsets = product(range(2 * _REACH + 1), repeat=2)
    left = _tiles(np.stack([moving[y : y + height, x : x + width] - fixed for y, x in offsets]))
    left = left[(left**2).sum(-1).argmin(0), np.arange(left.shape[1])]
    # A shift by a fraction of a pixel adds a multiple of the picture's slopes.
    slopes = np.linalg.qr(_tiles(np.stack(np.gradient(fixed))).transpose(1, 2, 0))[0]
    return float((left**2).sum() - ((left[:, None] @ slopes) ** 2).sum()) / left.size


def _tiles(planes: np.ndarray) -> np.ndarray:
    """(plane, tile, pixel)."""
    blocks = _blocks(planes, *(min(_TILE, side) for side in planes.shape[1:])).swapaxes(2, 3)
    return blocks.reshape(len(planes), blocks.shape[1] * blocks.shape[2], -1)


def _blocks(planes: np.ndarray, height: int, width: int) -> np.ndarray:
    rows, columns = planes.shape[1] // height, planes.shape[2] // width
    return planes[:, : rows * height, : columns * width].reshape(-1, rows, height, columns, width)
