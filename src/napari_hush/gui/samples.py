"""Simulated noisy cells for File > Open Sample. They are seeded, so always the same.

They do not come from `simulate`. That loads torch, which would freeze the window for a second or
more, and the network was pretrained on its scenes, so they would flatter it. The numbers in
`specimen` are chosen to look like cells, and nothing else rests on them.
"""

from typing import Any

import numpy as np
from scipy import ndimage, special

LayerData = tuple[np.ndarray, dict[str, Any], str]

_GAIN, _OFFSET, _READ_NOISE = 4, 100, 3
"""A typical camera, in grey levels."""
_CELL_SPACING = 190
"""In pixels."""


def cells() -> list[LayerData]:
    """One exposure, with about 10 photons in a bright pixel."""
    rng = np.random.default_rng(1)
    return [_layer(expose(rng, 10 * specimen(rng, 512).sum(0)[0]), "cells", ())]


def repeats() -> list[LayerData]:
    """Eight dim exposures of one scene."""
    rng = np.random.default_rng(2)
    photons = 5 * specimen(rng, 384).sum(0).repeat(8, 0)
    return [_layer(expose(rng, photons), "exposures", ("repeats",))]


def stack() -> list[LayerData]:
    """Nuclei and cytoskeleton in 12 slices."""
    rng = np.random.default_rng(3)
    cytoskeleton, nuclei = expose(rng, 10 * specimen(rng, 256, slices=12))
    return [
        _layer(cytoskeleton, "z-stack filaments", ("depth",), colormap="green"),
        _layer(nuclei, "z-stack nuclei", ("depth",), colormap="magenta", blending="additive"),
    ]


def movie() -> list[LayerData]:
    """Calcium imaging: 300 frames in which 20 cells fire, at about 2 photons a pixel."""
    rng, frames, size, count = np.random.default_rng(4), 300, 128, 20
    rows, columns = np.mgrid[:size, :size] + 1.2 * np.stack([_field(rng, size, 4) for _ in "yx"])
    radii = np.stack(
        [np.hypot(rows - y, columns - x) for y, x in rng.uniform(8, size - 8, (count, 2))]
    )
    bodies = _edge(6.5 - radii, 0.5) * (1 - 0.6 * _edge(3.5 - radii, 0.5))
    traces = np.zeros((frames, count))
    for frame, spikes in enumerate(rng.random(traces.shape) < 0.012):
        traces[frame] = 0.92 * traces[frame - 1] + 1.5 * spikes
    photons = 1 + 0.15 * _field(rng, size, 2) + 2.5 * np.tensordot(1 + traces, bodies, 1)
    return [_layer(expose(rng, photons), "calcium", ("time",))]


def specimen(rng: np.random.Generator, size: int, slices: int = 1) -> np.ndarray:
    """Noise-free (cytoplasm and nuclei, Z, Y, X), about 1 where it is bright."""
    shape = slices, size, size
    depth = (np.arange(slices)[:, None, None] - slices // 2) / (0.55 * max(slices, 2))

    # Each cell is the area nearest to a centre, on a grid that is warped to bend its outline.
    rows, columns = np.mgrid[:size, :size] + 7 * np.stack([_field(rng, size, 26) for _ in "yx"])
    count = max(round(size / _CELL_SPACING), 2)
    centres = (np.mgrid[:count, :count].reshape(2, -1).T + rng.uniform(0.2, 0.8, (count**2, 2))) * (
        size / count
    )
    distances = np.stack([np.hypot(rows - y, columns - x) for y, x in centres]) * count / size
    nearest, second = np.partition(distances, 1, axis=0)[:2]
    body = _edge(0.62 - nearest, 0.015) * _edge(second - nearest - 0.05, 0.012)
    nucleus = _edge(1 - np.hypot(nearest / 0.19, depth), 0.03)
    chromatin = (0.62 + 0.1 * _field(rng, size, 1.6)) * _edge(1.7 - _field(rng, size, 4), 0.2)

    # Filaments are persistent random walks away from each nucleus, and vesicles lie along them.
    starts = centres.repeat(46, 0)
    heading = rng.uniform(0, 2 * np.pi, (len(starts), 1))
    heading = heading + rng.normal(0, 0.035, (len(starts), 260)).cumsum(1)
    paths = starts[..., None] + 0.5 * np.stack([np.sin(heading), np.cos(heading)], 1).cumsum(2)
    heights = rng.uniform(0, slices, (len(starts), 1)) + np.zeros(heading.shape)
    points = np.stack([heights, paths[:, 0], paths[:, 1]]).reshape(3, -1)
    vesicles = points[:, rng.integers(points.shape[1], size=45 * count**2)]
    vesicles[1:] += rng.normal(0, 5, vesicles[1:].shape)
    thickness = slices**0.5
    details = _blurred(_dots(points, shape), 1.0) * 0.55 * thickness
    details += _blurred(_dots(vesicles, shape), 1.5) * 13 * thickness
    haze = 0.13 + 0.03 * _field(rng, size, 6) + 0.3 * np.exp(-((nearest / 0.3) ** 2))
    cytoplasm = body * (1 - nucleus) * (details + haze)
    return np.stack([cytoplasm, nucleus * chromatin]).clip(0) + 0.015


def expose(rng: np.random.Generator, photons: np.ndarray) -> np.ndarray:
    """What a camera records of a mean number of photons."""
    counts = _GAIN * rng.poisson(photons) + rng.normal(_OFFSET, _READ_NOISE, photons.shape)
    return counts.round().astype(np.uint16)


def _layer(pixels: np.ndarray, name: str, leading: tuple[str, ...], **look: str) -> LayerData:
    limits = _OFFSET - _READ_NOISE, float(np.percentile(pixels, 99.8))
    labels = *leading, "height", "width"
    return pixels, {"name": name, "contrast_limits": limits, "axis_labels": labels, **look}, "image"


def _edge(inside: np.ndarray, softness: float) -> np.ndarray:
    """A soft step from 0 to 1, where `inside` becomes positive."""
    return special.expit(inside / softness)


def _dots(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.histogramdd(points.T, shape, [(0, length) for length in shape])[0]


def _blurred(volume: np.ndarray, width: float) -> np.ndarray:
    # These blurs are wide, so this is faster than `ndimage.gaussian_filter`.
    spectrum = ndimage.fourier_gaussian(np.fft.rfftn(volume), width, volume.shape[-1])
    return np.fft.irfftn(spectrum, volume.shape, range(volume.ndim))


def _field(rng: np.random.Generator, size: int, width: float) -> np.ndarray:
    """A smooth random field of mean 0 and deviation 1."""
    field = _blurred(rng.normal(size=(size, size)), width)
    return (field - field.mean()) / field.std()
