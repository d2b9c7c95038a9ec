"""Whether the specimen, or its illumination, is periodic."""

import numpy as np
import torch

from napari_hush.checks.survey import Survey
from napari_hush.corrections import Waves, prominence
from napari_hush.data import Finding, Plan

_HAS_WAVES = 45
"""A `prominence`. Noise and most specimens have 15 to 40."""
_PERIODIC = 80, 160
"""Straight edges and filaments stay below the first, where the Wiener filter starts to help."""
_IN_LINES = 2.5
"""Whole lines that are specimen spread over all frequencies, so they count this many times."""
_MOST_PLANES = 4


def check_waves(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    # Stripes and correlated noise are no flat background for a peak to stand on.
    if not plan.is_white:
        return plan, []
    planes = (torch.from_numpy(it[None]) for it in survey.planes[:_MOST_PLANES])
    found = np.median(list(map(prominence, planes))) * (_IN_LINES if plan.kept_lines else 1)
    if found < _HAS_WAVES:
        return plan, []
    # With context, the result has less noise than a filter of one plane would bring back.
    filtering = 0.0 if plan.context_axis else float(np.interp(found, _PERIODIC, (0, 1)))
    periodic = [it.along for it in survey.stripes if it.is_periodic]
    traces = tuple(it for it in plan.kept_lines if it not in periodic)
    return plan.with_correction(Waves(plan.noise_curve, filtering, traces)), []
