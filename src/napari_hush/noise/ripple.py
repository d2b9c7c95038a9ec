"""Electrical interference: a wave across each frame, whose phase moves from one to the next."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from napari_hush.data import TINY, Choice, Ripple, average, binned, known
from napari_hush.noise.additive import adds_to_the_light
from napari_hush.noise.measurement import NoiseMeasurement

_MOST_RIPPLES = 3
"""Each costs time in every plane that is denoised."""
_FEWEST_FRAMES, _SMALLEST_SIDE = 3, 32
"""With less, a moving phase cannot be told from a change of specimen, or a peak from chance."""
_NEIGHBOURING_FREQUENCIES = 25
"""A peak is compared with so many along each axis: far more than the taper spreads it over."""
_REFINEMENTS = 81
"""Frequencies tried around a peak, a fortieth of a cycle across the frame apart."""
_MOST_AMPLITUDE = 1.3
"""Times the measured amplitude. No more is subtracted anywhere, which spares the specimen."""
_PROMINENCE = 15
"""Times the power around it. Among a million frequencies of three frames, noise reaches 8."""
_LASTING = 0.7
"""Of a wave's amplitude. Three frames with unrelated phases leave about 0.6 in their mean."""
_SLOWEST = 0.08
"""In cycles a pixel. A slower wave makes the bright and dark areas that it would be judged in."""
_TILE, _UNEVEN = 8, 0.25
"""Interference varies by less than this share between tiles of this side, whatever lies there."""
_SPAN = 128
"""The phase is fitted anew every so many pixels, as the frequency is not known exactly."""


def find_ripples(frames: np.ndarray, noise: NoiseMeasurement, choice: Choice) -> tuple[Ripple, ...]:
    """In frames (count, Y, X) of one scene. A wave that scales with the light is illumination."""
    if (
        len(frames) < _FEWEST_FRAMES
        or min(frames.shape[1:]) < _SMALLEST_SIDE
        or choice == "specimen"
    ):
        return ()
    mean = average(frames, 0)
    changes = known(frames - mean) * np.sqrt(len(frames) / (len(frames) - 1))
    ripples: list[Ripple] = []
    while len(ripples) < _MOST_RIPPLES and (frequency := _strongest_wave(changes)):
        rows, columns = np.indices(mean.shape)
        carrier = np.exp(-2j * np.pi * (frequency[0] * rows + frequency[1] * columns))
        waves = changes * carrier
        amplitude = 2 * float(np.sqrt(np.mean(np.abs(waves.mean((1, 2))) ** 2)))
        # A periodic specimen that drifts is in the mean too, whereas interference averages out.
        is_in_the_mean = 2 * abs(np.mean((mean - mean.mean()) * carrier)) > _LASTING * amplitude
        if choice == "auto" and (is_in_the_mean or not _is_interference(waves, mean, noise)):
            break
        ripples.append((*frequency, amplitude))
        changes = without_ripples(torch.from_numpy(changes).float(), (ripples[-1],)).numpy()
    return tuple(ripples)


def without_ripples(planes: Tensor, ripples: tuple[Ripple, ...]) -> Tensor:
    """Subtract each wave from planes (..., Y, X), at the phase that fits there."""
    for down, across, amplitude in ripples:
        # Only real numbers, which every device has: a cosine and a sine along each axis.
        values = (planes - planes.nanmean((-2, -1), keepdim=True)).nan_to_num(0, 0, 0)
        (cos_y, sin_y, area_y), (cos_x, sin_x, area_x) = (
            _windowed_waves(length, frequency, planes)
            for length, frequency in zip(planes.shape[-2:], (down, across), strict=True)
        )
        by_cos, by_sin = values @ cos_x, values @ sin_x
        parts = torch.stack(
            [cos_y.T @ by_cos - sin_y.T @ by_sin, sin_y.T @ by_cos + cos_y.T @ by_sin]
        )
        parts = 2 * parts / (area_y[:, None] * area_x)
        even, odd = parts * (_MOST_AMPLITUDE * amplitude / (parts.norm(dim=0) + TINY)).clamp_max(1)
        planes = (
            planes - (cos_y @ even + sin_y @ odd) @ cos_x.T - (cos_y @ odd - sin_y @ even) @ sin_x.T
        )
    return planes


def _windowed_waves(length: int, frequency: float, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A cosine and a sine (length, windows) under overlapping triangles, and each one's area."""
    position, count = np.arange(length), length // _SPAN
    nodes = np.linspace(0, length - 1, max(count, 1))
    windows = np.stack([np.interp(position, nodes, node) for node in np.eye(len(nodes))], 1)
    phase = 2 * np.pi * frequency * position[:, None]
    parts = windows * np.cos(phase), windows * np.sin(phase), windows.sum(0)
    cosine, sine, area = (like.new_tensor(part) for part in parts)
    return cosine, sine, area


def _strongest_wave(changes: np.ndarray) -> tuple[float, float] | None:
    height, width = changes.shape[1:]
    tapered = changes * np.outer(np.hanning(height), np.hanning(width))
    power = (np.abs(np.fft.fft2(tapered)) ** 2).mean(0) + TINY
    down, across = np.fft.fftfreq(height), np.fft.fftfreq(width)
    # Stripes fill a whole axis, so a peak must stand out along its row and its column.
    around = [
        np.exp(
            ndimage.uniform_filter1d(np.log(power), _NEIGHBOURING_FREQUENCIES, axis, mode="wrap")
        )
        for axis in (0, 1)
    ]
    prominence = power / np.maximum(*around) * (np.hypot(down[:, None], across) > _SLOWEST)
    row, column = np.unravel_index(prominence.argmax(), power.shape)
    if prominence[row, column] < _PROMINENCE:
        return None
    offsets = np.linspace(-1, 1, _REFINEMENTS)
    downs, acrosses = down[row] + offsets / height, across[column] + offsets / width
    left = np.exp(-2j * np.pi * np.outer(downs, np.arange(height)))
    right = np.exp(-2j * np.pi * np.outer(np.arange(width), acrosses))
    fine = (np.abs(left @ changes @ right) ** 2).sum(0)
    row, column = np.unravel_index(fine.argmax(), fine.shape)
    return float(downs[row]), float(acrosses[column])


def _is_interference(waves: np.ndarray, mean: np.ndarray, noise: NoiseMeasurement) -> bool:
    """Whether the wave is equally strong in all tiles. `waves` are the frames times its carrier."""
    tiles, whole = binned(waves, _TILE), waves.mean((1, 2), keepdims=True)
    ratios = (tiles * whole.conj()).sum(0) / (np.square(np.abs(whole)).sum() + TINY)
    # The part that is out of phase with the whole wave holds as much noise as the part in phase.
    is_even = ratios.real.var() - ratios.imag.var() < _UNEVEN**2
    return bool(is_even) and adds_to_the_light(ratios.real, binned(mean, _TILE), noise)
