"""A model fitted to the image that it is given: rescaled, and rid of stale corrections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import torch

from napari_hush import checks
from napari_hush.align.mending import mend
from napari_hush.data.image import Image
from napari_hush.data.plan import Choices, Plan
from napari_hush.data.sampling import has_run, sample
from napari_hush.nets.network import Network
from napari_hush.noise.curve import variance_at
from napari_hush.noise.scaling import Normalisation
from napari_hush.predict.denoiser import Denoiser

_NORMALISATION_PIXELS = 2**21
_TOLERANCE = 1.4
"""The network makes up for a variance that is off by this factor. So one recording in several
files keeps one normalisation."""
_CHANCE = 10
"""Over the root of the number of pixels: how far a small image's measurement may be off."""
_UNIT_TOLERANCE = 3
"""Without a noise curve to compare, the finest detail may differ by this factor."""
_STRAYS = 1e-3
"""If more of the pixels lie beyond a limit, this detector does not have it."""
_LONGEST_OUTLINE = 0.1
"""Of blank areas, along the rows, for each pixel that is not blank. Speckle means no photons."""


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
    stacks = [mend(stack, plan) for stack in sample(images, channel, _NORMALISATION_PIXELS)]
    return Denoiser.untrained(plan, Normalisation.of(stacks, plan.noise_curve), device)


_fits: WeakKeyDictionary[Image, dict[object, Fit]] = WeakKeyDictionary()


def fitted_denoiser(denoiser: Denoiser, image: Image, channel: int, choices: Choices) -> Denoiser:
    """Worked out once for each image, however often it is previewed."""
    fits = _fits.setdefault(image, {})
    key = channel, denoiser.plan, denoiser.normalisation, choices
    if key not in fits:
        fits[key] = found = _fit(denoiser, image, channel, choices)
        fits[channel, found.plan, found.normalisation, choices] = replace(found, keeps_network=True)
    return fits[key].applied_to(denoiser)


def _fit(denoiser: Denoiser, image: Image, channel: int, choices: Choices) -> Fit:
    plan, scaling = denoiser.plan, denoiser.normalisation
    if (exposures := image.exposures / plan.exposures) != 1 and not plan.shared_hole:
        # The mean of repeats has their noise over their number. The estimating network sees that.
        curve = tuple((level, value / exposures) for level, value in plan.noise_curve)
        plan = replace(
            plan,
            exposures=image.exposures,
            noise_curve=curve if plan.is_white else plan.noise_curve,
        )
    if image.exposures > 1 and not (plan.shared_hole and plan.is_white):
        return Fit(plan, scaling)

    survey = checks.Survey([image], channel, denoiser.device, choices)
    if survey.noise is None:
        return Fit(plan, scaling)
    found, undecided = checks.read_noise(survey)
    # What the training data showed to be noise stays noise where this image cannot tell.
    is_settled = not plan.is_white and bool(plan.noise_curve) and bool(undecided)
    if plan.noise_curve and not plan.is_given:
        is_same_kind = is_settled or found.is_white == plan.is_white
    else:
        # Formats 1 and 2 took any grain for noise, and any sharp specimen too.
        is_same_kind = plan.is_given or not (
            survey.noise.is_bounded or (found.is_white and plan.hole != (1, 1))
        )
    if plan.noise_curve and not (is_settled or plan.is_given):
        is_same_scale = _explains(plan, found, survey)
    else:
        here = Normalisation.of(survey.stacks, plan.noise_curve if plan.is_given else ())
        is_same_scale = _is_near(here.unit / scaling.unit, _UNIT_TOLERANCE)
    if is_same_kind and is_same_scale:
        return Fit(_without_stale_corrections(plan, found, survey), scaling)

    if is_settled:
        choices = Choices(
            *("noise" if name in undecided else it for name, it in choices._asdict().items())
        )
    fresh = checks.plan_channel(checks.Survey([image], channel, denoiser.device, choices))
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
    scaling = untrained_denoiser([image], channel, fresh, denoiser.device).normalisation
    return Fit(fresh, scaling, keeps_network)


def _explains(plan: Plan, found: Plan, survey: checks.Survey) -> bool:
    """Whether the model's noise lies between what is surely this image's and its upper limit."""
    assert survey.noise is not None
    levels = survey.noise.levels
    told, least = (variance_at(it.noise_curve, levels) for it in (plan, found))
    most = np.maximum(least, survey.noise.variances)
    # Nearly black areas have next to no noise, and its ratio there means nothing.
    floor = 0.2 * told.mean()
    outside = np.log((told + floor) / (told.clip(least, most) + floor))
    tolerance = np.log(_TOLERANCE) + _CHANCE / np.sqrt(survey.finite.size)
    return bool(np.abs(outside).mean() < tolerance)


def _is_near(ratio: float, tolerance: float) -> bool:
    return 1 / tolerance < ratio < tolerance


def _without_stale_corrections(plan: Plan, found: Plan, survey: checks.Survey) -> Plan:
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
    if plan.context_axis == "T" and has_run(survey.images[0], "T"):
        plan = checks.check_motion(survey, replace(plan, is_shaking=False))[0]
    lines = tuple(sorted({*plan.kept_lines, *found.kept_lines}))
    return replace(plan, ripples=found.ripples or plan.ripples, kept_lines=lines)


def _is_speckled(planes: Sequence[np.ndarray], value: float | None) -> bool:
    outline = sum(np.count_nonzero(np.diff(plane == value)) for plane in planes)
    return bool(outline > _LONGEST_OUTLINE * sum(np.sum(plane != value) for plane in planes))
