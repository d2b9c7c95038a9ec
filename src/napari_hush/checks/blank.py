"""Pixels that hold no measurement: padding, masked areas, dropped frames and dead pixels.

They have one exact value, far below all that the camera's offset and noise allow.
"""

from collections.abc import Sequence

import numpy as np

from napari_hush.checks.arrays import box
from napari_hush.checks.report import Finding

_FEWEST_OTHERS = 500
_FEWEST_UNLESS_ZERO = 9
_GAP_IN_STEPS = 5


def find_blank(planes: Sequence[np.ndarray]) -> tuple[float, float] | None:
    """That value, and a level between it and the measurements."""
    values = np.concatenate([plane[~np.isnan(plane)] for plane in planes])
    lowest = values.min(initial=np.inf)
    others = values[values > lowest]
    count = len(values) - len(others)
    if len(others) < _FEWEST_OTHERS or (lowest != 0 and count < _FEWEST_UNLESS_ZERO):
        return None
    darkest, dark = np.quantile(others[:: len(others) // 30000 | 1], [0.02, 0.2])
    halfway = (lowest + darkest) / 2
    # Single photons leave a gap above zero too, but there the steps between pixels are as wide.
    steps = np.concatenate(
        [np.abs(np.diff(it))[((it > lowest) & (it <= dark))[:, :-1]] for it in planes]
    )
    steps = steps[~np.isnan(steps)]
    has_gap = steps.size and 0 < _GAP_IN_STEPS * np.quantile(steps, 0.75) < darkest - lowest
    # Dark specimen that was cut off at zero has pixels on the way down.
    is_apart = np.sum(others < halfway) < count / 2
    return (float(lowest), float(halfway)) if has_gap and is_apart else None


def dead_pixel_findings(planes: Sequence[np.ndarray], value: float) -> list[Finding]:
    blanks = [plane == value for plane in planes]
    lone = sum(int(np.sum(it & (box(it.astype(np.float32)) < 1.5 / 9))) for it in blanks)
    message = (
        f"{lone:,} of the pixels examined {'is' if lone == 1 else 'are'} dead: exactly {value:g}, "
        "far below the camera's offset. Lone ones are filled in from their surroundings."
    )
    return [Finding("hot-pixels", message)] if lone else []
