"""What people look for in a movie is added to an excerpt of hers. What becomes of each?"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_hush.assessment.planting import SPOT_SIGMA
from napari_hush.assessment.probe import Probe
from napari_hush.data import average, known

_SPACING, _RADIUS = 16, 5
"""Of the planted cells, in pixels."""
_SMALLEST_CELL, _LARGEST_CELL, _FEWEST_CELLS = 20, 500, 4
"""In pixels. With fewer such cells of her own in the excerpt, discs are planted as cells."""
_PERIODS, _DECAY = (24, 31), 6
"""Of the responses in cells and where none shows, in frames."""
# Heights above the surroundings, in noise deviations of one pixel.
_CELL, _SPOT, _FLASH, _STEP = 1.5, 4.0, 4.0, 1.0
_RESPONSE = 2.0
"""In deviations of a cell's trace: only repeats make such a response certain."""
_STEP_LENGTH = 0.25
"""Of the moving spots, in pixels a frame."""
_FLASHES = 40


class Activity(NamedTuple):
    """Each is a share of what was planted; NaN if the excerpt has no room for it."""

    responses: float
    """Kept of weak, repeated responses in cells."""
    cross_talk: float
    """Of those, seen in silent cells beside them."""
    unseen: float
    """Kept of twice as strong ones where no cell shows."""
    steps: float
    """Kept of the steps of spots that diffuse."""
    early: float
    """Of a lasting change, seen a frame before it happens."""
    flashes: float
    """Kept of spots that last one frame."""


def planted_activity(probe: Probe) -> Activity:
    rng, (frames, height, width) = np.random.default_rng(0), probe.plain.noisy.shape
    deviation = np.sqrt(probe.variance(still := average(probe.plain.result, 0)))
    places, cells, lasting = _sites(height, width), _own_cells(still, deviation), 0.0
    if len(cells) < _FEWEST_CELLS:
        cells = _discs(deviation, places[: 2 * len(places) // 5])
        places, lasting = places[len(cells) :], _CELL * cells.sum(0)
    places = places[np.argsort(ndimage.gaussian_filter(cells.sum(0), 3)[*places.T], kind="stable")]
    empty, starts, stepped_places = np.array_split(places, 3)
    discs = {
        "responding": _equally_visible(cells[::2], deviation),
        "silent": _equally_visible(cells[1::2], deviation),
        "unseen": _equally_visible(_discs(deviation, empty), deviation),
        "stepping": _discs(deviation, stepped_places).sum(0),
    }
    time = np.arange(frames)
    course, other_course = (
        _RESPONSE * np.exp(-((time + it // 2) % it) / _DECAY) for it in _PERIODS
    )
    is_after = time >= frames // 2
    # A walk that is drawn back to its start stays clear of the other features.
    steps = rng.normal(0, _STEP_LENGTH, (frames, len(starts), 2))
    moving = _SPOT * _spots(
        deviation, starts + np.tensordot(np.tril(0.98 ** (time[:, None] - time)), steps, 1)
    )
    flashes = np.zeros(moving.shape, np.float32)
    at = rng.permutation(frames)[:_FLASHES]
    flashes[at] = _FLASH * _spots(deviation, rng.uniform(0, (height, width), (len(at), 1, 2)))
    responding = np.multiply.outer(course, discs["responding"])
    responding += np.multiply.outer(2 * other_course, discs["unseen"])
    stepping = np.multiply.outer(_STEP * is_after, discs["stepping"])
    light = lasting + responding + stepping + moving + flashes

    added = np.zeros(probe.pixels.shape, np.float32)
    added += light[:, None] if added.ndim > 3 else light
    is_known = np.isfinite(response := probe.response(added, rng))
    # Where a pixel is missing, nothing is lost.
    lost = np.where(is_known, light - known(response), 0)

    def trace(kind: str) -> np.ndarray:
        """What is lost within those cells' outlines, in units of their light there."""
        inside = discs[kind] > ndimage.maximum_filter(discs[kind], 9) / 2
        return lost[:, inside].sum(1) / (discs[kind][inside].sum() or np.nan)

    stepped, course = trace("stepping") / _STEP, course - course.mean()
    return Activity(
        1 - _share(trace("responding"), course),
        -_share(trace("silent"), course),
        1 - _share(trace("unseen"), 2 * (other_course - other_course.mean())),
        1 - _share(np.diff(lost, axis=0), np.diff(moving, axis=0)),
        float(stepped[: frames // 2 - 1].mean() - stepped[frames // 2 - 1]),
        1 - _share(lost, flashes),
    )


def _share(values: np.ndarray, planted: np.ndarray) -> float:
    return float(np.sum(values * planted) / (np.square(planted).sum() or np.nan))


def _sites(height: int, width: int) -> np.ndarray:
    rows, columns = (np.arange(_SPACING // 2, size - _RADIUS, _SPACING) for size in (height, width))
    return np.stack(np.meshgrid(rows, columns, indexing="ij"), -1).reshape(-1, 2)


def _own_cells(still: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """(cells, Y, X): the light of each patch that is above half the height of its surroundings."""
    height = still - ndimage.grey_opening(ndimage.gaussian_filter(still, 1), 25)
    hills = ndimage.gaussian_filter(height, 1)
    is_inside = hills > np.maximum(ndimage.maximum_filter(hills, 15), deviation) / 2
    labels, count = ndimage.label(ndimage.binary_fill_holes(is_inside))
    areas = np.bincount(labels.ravel(), minlength=count + 1)[1:]
    (chosen,) = np.nonzero((areas >= _SMALLEST_CELL) & (areas <= _LARGEST_CELL))
    wider = np.where(labels > 0, labels, ndimage.maximum_filter(labels, 5))
    return height.clip(0) * (wider == chosen[:, None, None] + 1)


def _discs(deviation: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(count, Y, X). Each is as high as the noise's deviation at its centre."""
    away = np.indices(deviation.shape)[:, None] - places.T[..., None, None]
    discs = (np.hypot(*away) < _RADIUS) * deviation[*places.T][:, None, None]
    return ndimage.gaussian_filter(discs, (0, 0.8, 0.8))


def _equally_visible(cells: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Their sum, with each as bright as the noise of its trace."""
    return np.sum(cells / np.linalg.norm(cells / deviation, axis=(1, 2), keepdims=True), 0)


def _spots(deviation: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(frames, Y, X), from places (frames, spots, 2). They are as high as the deviation there."""
    down, across = (
        np.exp(-(((np.arange(size) - places[..., axis, None]) / SPOT_SIGMA) ** 2) / 2)
        for axis, size in enumerate(deviation.shape)
    )
    return down.swapaxes(1, 2) @ across * ndimage.uniform_filter(deviation, _SPACING)
