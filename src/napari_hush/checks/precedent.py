"""Whether an image has the noise that a model was trained on.

If it has, it takes the model's measurement of that noise, which came from more data. So one
recording in several files is treated alike throughout.
"""

from dataclasses import replace

import numpy as np

from napari_hush.checks.survey import Survey
from napari_hush.data import Finding, Plan
from napari_hush.noise import Normalisation, Precedent, variance_at

_TOLERANCE = 1.4
"""The network makes up for a variance that is off by this factor."""
_CHANCE = 10
"""A measurement may be off by this, divided by the root of the number of pixels."""
_RATIO_FLOOR = 0.2
"""Of the mean variance. Nearly black areas have next to no noise, so ratios there mean nothing."""
_UNIT_TOLERANCE = 3
"""Without a noise curve to compare, the finest detail may differ by this factor."""


def check_precedent(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    known, noise = survey.precedent, survey.noise
    # A long movie shows its noise better than any data but another long movie.
    if not (known and noise) or (survey.movie and known.uses_movie_network is None):
        return plan, []
    is_same_kind = known.is_white == plan.is_white
    if known.noise.curve and not known.is_given:
        is_same = is_same_kind and _explains(known, plan, survey)
    else:
        ratio = Normalisation.of(survey.stacks, known.noise.total).unit / known.normalisation.unit
        is_same = 1 / _UNIT_TOLERANCE < ratio < _UNIT_TOLERANCE
        # Model formats 1 and 2 hold no measurement, and took any sharp specimen for noise.
        is_same &= known.is_given or (is_same_kind and not noise.is_bounded)
    if not is_same:
        return plan, []
    # This image supplies whatever an older format does not hold.
    own = noise.upper if known.is_given else plan.noise
    correlations = known.noise.correlations or (() if known.is_white else own.correlations)
    shared = replace(known.noise, correlations=correlations) if known.noise.curve else own
    plan = replace(plan, noise=shared, unmeasured=known.unmeasured)
    return replace(plan, is_given=known.is_given, has_known_noise=True), []


def _explains(known: Precedent, plan: Plan, survey: Survey) -> bool:
    """Whether the model's noise lies between what is surely this image's and its upper limit."""
    assert survey.noise is not None
    levels = survey.noise.levels
    expected, least = (variance_at(it, levels) for it in (known.noise.total, plan.noise_curve))
    most = np.maximum(least, survey.noise.upper.variance(levels))
    if known.unmeasured and survey.noise.is_bounded:
        # Next to nothing is sure on either side, so the two upper limits are compared.
        expected, least = expected + variance_at(known.unmeasured, levels), most
    floor = _RATIO_FLOOR * expected.mean()
    outside = np.log((expected + floor) / (expected.clip(least, most) + floor))
    tolerance = np.log(_TOLERANCE) + _CHANCE / np.sqrt(survey.finite.size)
    return bool(np.abs(outside).mean() < tolerance)
