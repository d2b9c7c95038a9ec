"""Whether the slices or frames beside a plane show anything of its specimen.

Values called tuned were set on the simulations of benchmarks/checks.py.
"""

from collections.abc import Sequence

import numpy as np

from napari_hush.checks.survey import Run, Survey
from napari_hush.data import TINY, average, structure

RELATED = 0.3
"""Tuned: above this likeness, neighbouring planes are used as context."""
_PLANES = 4
"""Each costs a pass of the network."""
_TOO_FAINT_TO_TELL = 0.001
"""In noise variances. Tuned: structure this weak is added to both sums, and pulls them together."""
_BRIGHT = 2
"""In a plane's root mean square. Brighter structure is weighted down, so that it cannot decide."""


def likeness(survey: Survey, runs: Sequence[Run]) -> float:
    """How much of a plane's structure is in the next: 1 if still, 0 if unrelated.

    Where one plane shows too little to tell, it tends to 1: context is needed most there.
    """
    shared = own = 0.0
    for run in runs:
        split = survey.split(run.planes[: min(run.consecutive, _PLANES)])
        clean, noisy = structure(split.signal), structure(split.pixels)
        prior = _TOO_FAINT_TO_TELL * average(split.deviation**2, (1, 2))[:, None, None]
        power = (clean**2).mean((1, 2), keepdims=True)
        weight = 1 / np.sqrt(clean**2 + _BRIGHT**2 * power + prior + TINY)
        for here, there in (np.s_[:-1], np.s_[1:]), (np.s_[1:], np.s_[:-1]):
            shared += float(((clean[here] * noisy[there] + prior[here]) * weight[here]).sum())
            own += float(((clean[here] ** 2 + prior[here]) * weight[here]).sum())
    return shared / own if own else 0.0
