"""Whether the slices or frames beside a plane show anything of its specimen."""

from collections.abc import Sequence

import numpy as np

from napari_hush.checks.survey import Run, Survey
from napari_hush.data.arrays import average, structure

RELATED = 0.3
_PLANES = 4
_TOO_FAINT_TO_TELL = 0.001


def likeness(survey: Survey, runs: Sequence[Run]) -> float:
    """How much of a plane's structure is in the next: 1 if still, 0 if unrelated.

    Where one plane shows too little to tell, it tends to 1: context is needed most there.
    """
    shared = own = 0.0
    for run in runs:
        split = survey.split(run.planes[: min(run.consecutive, _PLANES)])
        clean, noisy = structure(split.signal), structure(split.pixels)
        doubt = _TOO_FAINT_TO_TELL * average(split.deviation**2, (1, 2))[:, None, None]
        # Bright objects count like dim ones.
        weight = 1 / np.sqrt(clean**2 + 4 * (clean**2).mean((1, 2), keepdims=True) + doubt + 1e-30)
        for here, there in (np.s_[:-1], np.s_[1:]), (np.s_[1:], np.s_[:-1]):
            shared += float(((clean[here] * noisy[there] + doubt[here]) * weight[here]).sum())
            own += float(((clean[here] ** 2 + doubt[here]) * weight[here]).sum())
    return shared / own if own else 0.0
