"""Evidence on what was removed: whether it is noise, and no more than there is."""

from collections.abc import Iterator

import numpy as np

from napari_hush.assessment import measures
from napari_hush.assessment.probe import Outcome, Probe
from napari_hush.assessment.verdict import Evidence
from napari_hush.corrections import Clipping
from napari_hush.data import Plan
from napari_hush.noise import NoiseMeasurement

_IDENTITY = 0.1
"""Removing less than this share of the noise gains under half a decibel."""
_EXCESS = 1.35
"""Times the measured noise, which is itself uncertain by up to a quarter."""
_STRUCTURE = 0.12
"""Of the removed noise's correlation. Real scanned images reach 0.08 with nothing lost."""
_INTENSITY = 0.05
"""Of a level's mean. Sound results stay within 3%."""
_UNSEEN = 0.12
"""In noise deviations. Dark areas beside bright ones gain this much from any denoiser."""
_CLEAR_CHANGE = 3
"""In standard errors. A smaller change of intensity may be chance."""
_FINEST_SHOWN = 0.001
"""Percentages have one decimal, and "within 0.0%" would claim too much."""
_SUMMED_EXCESS = 1.8
"""Times what noise gives, summed over cells or over time. Real movies reach 1.4 with a result that
predicts other frames well."""
_LOST_PATTERN = 0.3
"""Of a periodic pattern's amplitude."""
_STAYING_STRIPES = 0.5
"""Of their amplitude. If more stays, they have not been removed."""
_MOST_PLANES = 16
"""Of a movie, for the tests that look at single planes."""


def about_what_was_removed(
    probes: list[Probe], noise: NoiseMeasurement | None
) -> Iterator[Evidence]:
    first, plan = probes[0], probes[0].denoiser.plan
    alike = (it.plain for it in probes if it.pixels.shape == first.pixels.shape)
    whole = Outcome(*map(np.concatenate, zip(*alike, strict=True)))
    noisy, result, given, denoised = (it[:: len(it) // _MOST_PLANES + 1] for it in whole)
    removed, variance = given - denoised, first.variance(denoised)

    # The most that the noise can be, by this image's own measurement or by the model's.
    most = np.maximum(variance, noise.variance(np.nan_to_num(denoised))) if noise else variance
    share = measures.share_removed(removed, most)
    yield _identity(share, bool(noise and noise.is_bounded))
    if noise and share > _EXCESS and not plan.is_given:
        message = (
            f"{share:.1f} times as much was removed as the noise explains, so specimen was removed "
            "too. Train a model on this image."
        )
        yield Evidence("excess", False, message, share)
    if share >= _IDENTITY:
        yield _structure(measures.leftover_structure(removed / np.sqrt(variance), plan.hole))
        yield from _periodic(given, removed, plan)
        if first.is_movie and plan.is_white:
            yield _summed(
                (whole.given - whole.denoised) / np.sqrt(first.variance(whole.denoised)), plan
            )
    if plan.noise.rows or plan.noise.columns:
        yield _stripes(noisy, result, plan)
    clipping = plan.correction(Clipping)
    unclipped = np.nan_to_num(result - denoised) * bool(clipping and clipping.unclipping)
    yield _intensity(noisy, result, unclipped, first.denoiser.normalisation.unit)


def _identity(share: float, is_bounded: bool) -> Evidence:
    if share >= _IDENTITY:
        return Evidence(
            "identity", True, "What was removed is within what the noise explains.", share
        )
    cause = (
        "its noise cannot be told from its finest detail. A second exposure would show the noise."
        if is_bounded
        else "it has little noise beside its detail."
    )
    return Evidence(
        "identity", False, f"The result is almost the same as the input: {cause}", share
    )


def _structure(likeness: float) -> Evidence:
    message = "What was removed looks like noise: it shows no structure."
    if likeness > _STRUCTURE:
        message = "What was removed holds structure. Look at the removed noise for your specimen."
    return Evidence("structure", likeness <= _STRUCTURE, message, likeness)


def _intensity(
    noisy: np.ndarray, result: np.ndarray, unclipped: np.ndarray, unit: float
) -> Evidence:
    def changes(image: np.ndarray) -> list[tuple[float, bool]]:
        # Near zero a percentage means nothing, so a level counts as at least as large as the noise.
        levels = measures.intensity_by_level(noisy, image)
        return [
            (
                abs(b - a) / max(abs(a), unit),
                abs(b - a) > max(_CLEAR_CHANGE * error, _UNSEEN * unit),
            )
            for a, b, error in levels
        ]

    worst = max((change for change, _ in changes(result)), default=0)
    is_good = not any(it > _INTENSITY and is_clear for it, is_clear in changes(result - unclipped))
    if not is_good:
        message = f"Mean intensity changed by up to {worst:.1%} at some brightness levels."
    elif unclipped.any():
        message = (
            f"Mean intensity is changed by up to {worst:.1%}, on purpose: clipping had biased it."
        )
    else:
        within = f"{max(worst, _FINEST_SHOWN):.1%}"
        message = f"The mean intensity of large areas, dim or bright, is kept within {within}."
    return Evidence("intensity", is_good, message, worst)


def _periodic(given: np.ndarray, removed: np.ndarray, plan: Plan) -> Iterator[Evidence]:
    lost, period = measures.lost_pattern(
        given, removed, bool(plan.noise.rows or plan.noise.columns)
    )
    if lost > _LOST_PATTERN:
        message = (
            f"A regular pattern with a period of {period:.1f} px lost {lost:.0%} of its contrast. "
            "If it is illumination or specimen, use the raw data."
        )
        yield Evidence("pattern", False, message, lost)


def _summed(standardised: np.ndarray, plan: Plan) -> Evidence:
    """Signal that is too faint to see in one removed frame adds up over cells, and over time."""
    excess = measures.summed_power(standardised, 8, 4)
    if not plan.fixed_pattern:
        excess = max(excess, measures.summed_power(standardised, 2, len(standardised)))
    message = "Summed over cells and over time, what was removed is still like noise."
    if excess > _SUMMED_EXCESS:
        message = "Summed over cells and over time, what was removed holds signal."
    return Evidence("summed", excess <= _SUMMED_EXCESS, message, excess)


def _stripes(noisy: np.ndarray, result: np.ndarray, plan: Plan) -> Evidence:
    along = -1 if plan.noise.rows >= plan.noise.columns else -2
    stays = measures.stripe_amplitude(result, along) / (
        measures.stripe_amplitude(noisy, along) or 1
    )
    if stays > _STAYING_STRIPES:
        return Evidence(
            "stripes",
            False,
            f"The stripes were taken for noise, but {stays:.0%} of their strength stays.",
            stays,
        )
    return Evidence(
        "stripes",
        True,
        f"The stripes were taken for noise, and {1 - stays:.0%} of their strength went.",
        stays,
    )
