"""The evidence on one result: what was removed, what was kept, and how much was gained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from napari_hush.align import mean_of_others, mend
from napari_hush.assessment import measures
from napari_hush.assessment.planting import SPOT_SIGMA, Feature, light_kept
from napari_hush.assessment.probe import Probe, take_probes
from napari_hush.assessment.verdict import Evidence, Excerpt, Verdict, like_averaging
from napari_hush.checks import Report, channel_label
from napari_hush.data import Image, Plan, has_run, sample
from napari_hush.noise import NoiseMeasurement, variance_at
from napari_hush.predict import Denoiser, Scene
from napari_hush.training import History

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
_HEIGHTS = np.array([0.5, 1, 1.6, 2.5, 4, 6, 10, 20])
"""Of the planted features, in noise deviations."""
_KEPT = 0.9
"""The verdict names the height from which features keep this share: within a tenth is usable."""
_LOST = 0.7
"""A result that keeps less than this of even the highest features loses specimen."""
_PLANTED: dict[Feature, tuple[float, str]] = {
    "spots": (SPOT_SIGMA, "Spots 3 px wide"),
    "lines": (0.85, "Lines 2 px wide"),
    "events": (SPOT_SIGMA, "Flashes 3 px wide that last one frame"),
}
"""Each feature's sigma in pixels, and its name, which gives its full width at half maximum."""
_REPEAT_PIXELS = 2**20
"""Over all repeats. It bounds the time of measuring the gain."""
_CLEAR_CHANGE = 3
"""In standard errors. A smaller change of intensity may be chance."""
_LEAST_GAIN = 0.5
"""In decibels. Less is like averaging 1.1 exposures, which is no reason to denoise."""
_FINEST_SHOWN = 0.001
"""Percentages have one decimal, and "within 0.0%" would claim too much."""
_REMOVED = {"spatial-correlation": "grain", "stripes": "stripes"}
_ORIGINS = {
    "repeats": "The noise was measured in the differences between the repeats.",
    "frames": "The noise was measured in the differences between neighbouring planes.",
    "spectrum": "The noise was measured in the finest detail of the quietest areas.",
}


def assess_result(
    scenes: Sequence[Scene],
    denoisers: Sequence[Denoiser],
    histories: Sequence[History],
    report: Report,
) -> Verdict:
    evidence, excerpts, probed, image = [], [], [], scenes[0].image
    for channel, (denoiser, history) in enumerate(zip(denoisers, histories, strict=True)):
        probes = take_probes(scenes[channel], denoiser)
        shown = max(probes, key=lambda probe: float(np.nan_to_num(probe.result).std()))
        excerpts.append(Excerpt(shown.noisy, shown.result))
        probed.append(probes)
        # A blank channel beside others has nothing to denoise, and so no evidence.
        if len(denoisers) > 1 and np.ptp(np.nan_to_num(shown.noisy)) == 0:
            continue
        found = [
            *_about_the_noise(report, channel, denoiser.plan),
            *_about_what_was_removed(probes, report.noise[channel], report.plans[channel]),
            *_about_what_survives(probes),
            *_from_other_repeats(denoiser, image, channel, history),
            *_about_memorisation(history),
        ]
        label = channel_label(image, channel)
        evidence += [replace(it, message=label + it.message, channel=channel) for it in found]
    return Verdict(tuple(evidence), report, tuple(excerpts), tuple(probed))


def _about_the_noise(report: Report, channel: int, plan: Plan) -> Iterator[Evidence]:
    noise = report.noise[channel]
    codes = {it.code for it in report.findings if it.channel in (None, channel)}
    if noise and noise.origin in _ORIGINS and not noise.is_bounded:
        yield Evidence("noise", True, _ORIGINS[noise.origin])
    if "assumed-noise" in codes:
        message = (
            "Grain or stripes were removed by your choice, and may be specimen. "
            "Look at the removed noise."
        )
        yield Evidence("assumed", False, message)
    elif noise and noise.is_doubtful and not plan.is_white:
        message = (
            "The grain behaved like noise and went, but a grainy specimen can look the same. "
            "Look at the removed noise, or acquire a second exposure."
        )
        yield Evidence("reading", False, message)
    elif gone := [name for code, name in _REMOVED.items() if code in codes]:
        message = f"The {' and the '.join(gone)} behaved like noise, and went."
        yield Evidence("reading", True, message)
    kept = [name for name in ("grain", "stripes") if f"undecided-{name}" in codes]
    if kept and plan.is_white:
        message = f"The {' and the '.join(kept)} could be noise or specimen, and stayed."
        yield Evidence("reading", True, message)


def _about_what_was_removed(
    probes: list[Probe], noise: NoiseMeasurement | None, found: Plan
) -> Iterator[Evidence]:
    denoiser = probes[0].denoiser
    probes = [probe for probe in probes if probe.noisy.shape == probes[0].noisy.shape]
    noisy, result = (np.stack([getattr(it, name) for it in probes]) for name in ("noisy", "result"))
    deviation = np.stack([probe.plain.noise[0].cpu().numpy() for probe in probes])
    unclipped = np.nan_to_num(result - np.stack([probe.still_clipped for probe in probes]))
    removed = noisy - result + unclipped

    # The most that the noise can be, by this image's own measurement or by the model's.
    level = np.nan_to_num(result)
    limits = [variance_at(it.noise_curve, level) for it in (found, denoiser.plan) if it.noise_curve]
    variance = np.max([noise.variance(level), *limits], 0) if noise else deviation**2
    share = measures.share_removed(removed, variance)
    yield _identity(share, bool(noise and noise.is_bounded))
    if noise and share > _EXCESS and not denoiser.plan.is_given:
        message = (
            f"{share:.1f} times as much was removed as the noise explains, so specimen was removed "
            "too. Train a model on this image."
        )
        yield Evidence("excess", False, message, share)
    if share >= _IDENTITY:
        likeness = measures.leftover_structure(removed / deviation, denoiser.plan.hole)
        yield _structure(likeness)
    yield _intensity(noisy, result, unclipped, denoiser.normalisation.unit)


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


def _about_what_survives(probes: list[Probe]) -> Iterator[Evidence]:
    first = probes[0]
    deviation = measures.mean(first.plain.noise.square().cpu().numpy()) ** 0.5
    is_along_time = len(first.screened.usable) > 1 and first.denoiser.plan.context_axis == "T"
    is_movie = is_along_time or bool(first.beside)
    for feature, (sigma, what) in _PLANTED.items():
        if not deviation or (feature == "events" and not is_movie):
            continue
        heights = deviation * _HEIGHTS
        kept = light_kept(probes, feature, sigma, heights.tolist())
        if np.isnan(kept).any():
            continue
        # A height counts only if all greater heights keep as much.
        surely = np.minimum.accumulate(kept[::-1])[::-1]
        height = float(np.interp(_KEPT, surely, heights))
        if surely[-1] < _KEPT:
            message = (
                f"{what} keep only {kept[-1]:.0%} of their light at a height of {_number(height)}."
            )
        else:
            message = (
                f"{what} keep {_KEPT:.0%} of their light from {_number(height)} grey levels "
                "above their surroundings; fainter ones are dimmed."
            )
        yield Evidence(feature, bool(kept[-1] >= _LOST), message, height)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 10 <= value < 1e9 else f"{value:.2g}"


def _from_other_repeats(
    denoiser: Denoiser, image: Image, channel: int, history: History
) -> Iterator[Evidence]:
    plan = denoiser.plan
    if not (plan.repeat_axis and has_run(image, plan.repeat_axis)):
        return
    found = sample([image], channel, _REPEAT_PIXELS, plan.repeat_axis, plan.context_axis)
    stacks = [stack for it in found if len(stack := mend(it, plan).pixels) > 1]
    if not stacks:
        return
    as_recorded = replace(denoiser, plan=replace(plan, corrections=()))
    runs = [run for stack in stacks for run in stack]
    results = [as_recorded(run, with_context=len(run) > 1).denoised.cpu().numpy() for run in runs]
    others = [run for stack in stacks for run in mean_of_others(stack)]
    counts = [np.isfinite(stack).sum(0).clip(1) for stack in stacks for _ in stack]
    noisy, result, other, count = (
        np.concatenate(it, None) for it in (runs, results, others, counts)
    )
    # Noise2Noise has trained on these very targets, and fits them a little too well.
    optimism = (history.gap or 0) * (plan.method == "noise2noise")
    gain = measures.gain_in_decibels(noisy, result, other, count, optimism)
    if gain is not None:
        message = f"Judged by the other repeats, one denoised exposure is {like_averaging(gain)}."
        yield Evidence("gain", gain > _LEAST_GAIN, message, gain)


def _about_memorisation(history: History) -> Iterator[Evidence]:
    if history.gap is None:
        return
    message = "Training did not learn the noise by heart: other pixels fit just as well."
    if history.has_memorised:
        message = (
            f"Pixels that were trained on fit {history.gap:.0%} better than others: "
            "some noise was learned by heart. Train for fewer steps."
        )
    yield Evidence("memorisation", not history.has_memorised, message, history.gap)
