"""A model fitted to the image that it is given: rescaled, and rid of stale corrections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import torch

from napari_hush import checks
from napari_hush.align import mend
from napari_hush.data import Choices, Image, Plan, has_run, sample
from napari_hush.nets import MovieNetwork, Network
from napari_hush.noise import NoiseMeasurement, Normalisation, variance_at
from napari_hush.predict import Denoiser, is_recording

_NORMALISATION_PIXELS = 2**21
"""Eight times the checks' sample, since a few places may miss how bright the rest is."""
_TOLERANCE = 1.4
"""The network makes up for a variance that is off by this factor. So one recording in several
files keeps one normalisation."""
_CHANCE = 10
"""A measurement may be off by this, divided by the root of the number of pixels."""
_RATIO_FLOOR = 0.2
"""Of the mean variance. Nearly black areas have next to no noise, so ratios there mean nothing."""
_UNIT_TOLERANCE = 3
"""Without a noise curve to compare, the finest detail may differ by this factor."""
_STRAYS = 1e-3
"""If more of the pixels lie beyond a limit, this detector does not have it."""
_LONGEST_OUTLINE = 0.1
"""Edges of blank areas for each other pixel. More are pixels without a photon, not padding."""


@dataclass(frozen=True)
class Fit:
    """How a channel's network is to be used on one image. It outlasts further training."""

    plan: Plan
    normalisation: Normalisation
    keeps_network: bool = True
    """False if the noise is of another kind than the network was trained for."""

    def applied_to(self, denoiser: Denoiser) -> Denoiser:
        if self.keeps_network:
            return Denoiser(denoiser.network, denoiser.device, self.normalisation, self.plan)
        return Denoiser.untrained(self.plan, self.normalisation, denoiser.device)


def untrained_denoiser(
    images: Sequence[Image], channel: int, plan: Plan, device: torch.device
) -> Denoiser:
    """The pretrained network that suits the plan, normalised to these images."""
    stacks = [mend(stack, plan) for stack in sample(images, channel, _NORMALISATION_PIXELS)]
    return Denoiser.untrained(plan, Normalisation.of(stacks, plan.noise_curve), device)


_fits: WeakKeyDictionary[Image, dict[object, Fit]] = WeakKeyDictionary()


def fitted_denoiser(denoiser: Denoiser, image: Image, channel: int, choices: Choices) -> Denoiser:
    """Worked out once for each image, however often it is previewed."""
    fits = _fits.setdefault(image, {})
    key = channel, denoiser.plan, denoiser.normalisation, choices
    if key not in fits:
        fits[key] = found = _for_network(denoiser, _fit(denoiser, image, channel, choices), image)
        fits[channel, found.plan, found.normalisation, choices] = replace(found, keeps_network=True)
    return fits[key].applied_to(denoiser)


def mark_as_fitted(denoiser: Denoiser, image: Image, channel: int, choices: Choices) -> None:
    """Its plan was made from this very image, so fitting would only repeat the checks."""
    key = channel, denoiser.plan, denoiser.normalisation, choices
    _fits.setdefault(image, {})[key] = Fit(denoiser.plan, denoiser.normalisation)


def _fit(denoiser: Denoiser, image: Image, channel: int, choices: Choices) -> Fit:
    """Measure the image's noise. Keep the plan if that is as in training; else check afresh."""
    denoiser = replace(denoiser, plan=_for_mean_of(1, denoiser.plan))
    plan, scaling = denoiser.plan, denoiser.normalisation
    # The noise of a mean follows from that of its repeats, unless they share a pattern.
    if image.repeats and not (plan.shared_hole and plan.is_white):
        of_one = _fit(denoiser, image.repeats[0], channel, choices)
        return replace(of_one, plan=_for_mean_of(image.repeats[1], of_one.plan))

    survey = checks.Survey([image], channel, denoiser.device, choices)
    if survey.noise is None:
        return Fit(plan, scaling)
    found, undecided = checks.read_noise(survey)
    # What the training data showed to be noise stays noise where this image cannot tell.
    settled = undecided if plan.noise_curve and not plan.is_white else ()
    is_same_kind = bool(settled) or _is_same_kind(plan, found, survey.noise)
    if plan.noise_curve and not (settled or plan.is_given):
        is_same_scale = _explains(plan, found, survey)
    else:
        here = Normalisation.of(survey.stacks, plan.noise_curve if plan.is_given else ())
        is_same_scale = 1 / _UNIT_TOLERANCE < here.unit / scaling.unit < _UNIT_TOLERANCE
    if is_same_kind and is_same_scale:
        return Fit(_without_stale_corrections(plan, found, survey), scaling)
    choices = Choices(
        *("noise" if name in settled else it for name, it in choices._asdict().items())
    )
    return _checked_afresh(
        denoiser, checks.Survey([image], channel, denoiser.device, choices), is_same_kind
    )


def _for_network(denoiser: Denoiser, fit: Fit, image: Image) -> Fit:
    """The movie network serves only long movies that suit it, and no other takes its place."""
    plan = fit.plan
    suits = plan.uses_movie_network and is_recording(image, plan)
    if fit.keeps_network and not isinstance(denoiser.network, MovieNetwork):
        return replace(fit, plan=replace(plan, uses_movie_network=False))
    if suits:
        return fit
    plan = replace(plan, method="pretrained", uses_movie_network=False)
    return Fit(plan, fit.normalisation, keeps_network=False)


def _for_mean_of(exposures: int, plan: Plan) -> Plan:
    """Divide white noise by the number of repeats. For other noise the network estimates it."""
    share = plan.exposures / exposures if plan.is_white else 1
    curve, unmeasured = (
        tuple((level, share * value) for level, value in it)
        for it in (plan.noise_curve, plan.unmeasured)
    )
    return replace(plan, exposures=exposures, noise_curve=curve, unmeasured=unmeasured)


def _is_same_kind(plan: Plan, found: Plan, noise: NoiseMeasurement) -> bool:
    if plan.is_given:
        return True
    if plan.noise_curve:
        return found.is_white == plan.is_white
    # Formats 1 and 2 took any grain for noise, and any sharp specimen too.
    return not (noise.is_bounded or (found.is_white and plan.hole != (1, 1)))


def _checked_afresh(denoiser: Denoiser, survey: checks.Survey, is_same_kind: bool) -> Fit:
    plan, fresh = denoiser.plan, checks.plan_channel(survey)
    # A filter suits any noise. The guided network suits only white noise.
    keeps_network = not isinstance(denoiser.network, Network) or (
        is_same_kind and (fresh.is_white or not plan.is_white)
    )
    fresh = replace(
        fresh,
        method=plan.method if keeps_network else "pretrained",
        reason=plan.reason,
        repeat_axis=plan.repeat_axis,
        context_axis=plan.context_axis and fresh.context_axis,
        is_white=fresh.is_white and (plan.is_white or not keeps_network),
    )
    untrained = untrained_denoiser(survey.images, survey.channel, fresh, denoiser.device)
    return Fit(fresh, untrained.normalisation, keeps_network)


def _explains(plan: Plan, found: Plan, survey: checks.Survey) -> bool:
    """Whether the model's noise lies between what is surely this image's and its upper limit."""
    assert survey.noise is not None
    levels = survey.noise.levels
    told, least = (variance_at(it.noise_curve, levels) for it in (plan, found))
    most = np.maximum(least, survey.noise.variances)
    if plan.unmeasured and survey.noise.is_bounded:
        # Next to nothing is sure on either side, so the two upper limits are compared.
        told, least = told + variance_at(plan.unmeasured, levels), most
    floor = _RATIO_FLOOR * told.mean()
    outside = np.log((told + floor) / (told.clip(least, most) + floor))
    tolerance = np.log(_TOLERANCE) + _CHANCE / np.sqrt(survey.finite.size)
    return bool(np.abs(outside).mean() < tolerance)


def _without_stale_corrections(plan: Plan, found: Plan, survey: checks.Survey) -> Plan:
    """The model's plan, less what this image contradicts. `found` is from this image's noise."""
    values = survey.finite
    if plan.context_axis in survey.periods:
        plan = replace(plan, context_axis=None)
    if plan.floor is not None and np.mean(values < plan.floor) > _STRAYS:
        plan = replace(plan, floor=None, unclipping=())
    if plan.ceiling is not None and np.mean(values > plan.ceiling) > _STRAYS:
        plan = replace(plan, ceiling=None, unclipping=())
    if found.blank is not None or _is_speckled(survey.planes, plan.blank):
        plan = replace(plan, blank=found.blank)
    if not plan.noise_curve:
        return plan
    if plan.other_axis in survey.periods:
        plan = replace(plan, context_steps=())
    if plan.context_steps:
        plan = checks.with_both_axes(survey, plan, may_turn=False)
    if plan.context_axis == "T" and has_run(survey.images[0], "T"):
        plan = checks.check_motion(
            survey, replace(plan, is_shaking=False, is_warping=False, uses_movie_network=False)
        )[0]
    lines = tuple(sorted({*plan.kept_lines, *found.kept_lines}))
    return replace(plan, ripples=found.ripples or plan.ripples, kept_lines=lines)


def _is_speckled(planes: Sequence[np.ndarray], value: float | None) -> bool:
    outline = sum(np.count_nonzero(np.diff(plane == value)) for plane in planes)
    return bool(outline > _LONGEST_OUTLINE * sum(np.sum(plane != value) for plane in planes))
