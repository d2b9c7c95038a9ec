"""The evidence on one result: what was removed, what was kept, and how much was gained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from napari_hush.align import mean_of_others, mend
from napari_hush.assessment import measures
from napari_hush.assessment.probe import take_probes
from napari_hush.assessment.removal import about_what_was_removed
from napari_hush.assessment.survival import about_own_spots, about_planted_features
from napari_hush.assessment.verdict import Evidence, Excerpt, Verdict, like_averaging
from napari_hush.checks import Report, channel_label
from napari_hush.data import Image, Plan, Purpose, has_run, sample
from napari_hush.predict import Denoiser, Scene
from napari_hush.training import History

_REPEAT_PIXELS = 2**20
"""Over all repeats. It bounds the time of measuring the gain."""
_LEAST_GAIN = 0.5
"""In decibels. Less is like averaging 1.1 exposures, which is no reason to denoise."""
_ORIGINS = {
    "repeats": "The noise was measured in the differences between the repeats.",
    "frames": "The noise was measured in the differences between neighbouring planes.",
    "spectrum": "The noise was measured in the finest detail of the quietest areas.",
}


def assess_result(
    scene: Scene,
    denoisers: Sequence[Denoiser],
    histories: Sequence[History],
    report: Report,
    purpose: Purpose,
) -> Verdict:
    evidence, excerpts, probed, image = [], [], [], scene.image
    for channel, (denoiser, history) in enumerate(zip(denoisers, histories, strict=True)):
        probes = take_probes(scene, channel, denoiser, purpose)
        noisy, result, *_ = (planes[len(planes) // 2] for planes in probes[0].plain)
        excerpts.append(Excerpt(noisy, result))
        probed.append(probes)
        # A blank channel beside others has nothing to denoise, and so no evidence.
        if len(denoisers) > 1 and np.ptp(np.nan_to_num(noisy)) == 0:
            continue
        found = [
            *_about_the_noise(report, channel, denoiser.plan),
            *about_what_was_removed(probes, report.noise[channel]),
            *about_own_spots(probes),
            *about_planted_features(probes),
            *_from_other_repeats(denoiser, image, channel, history, purpose),
            *_about_memorisation(history),
        ]
        label = channel_label(image, channel)
        for it in found:
            brief = it.brief and label + it.brief
            evidence.append(replace(it, message=label + it.message, brief=brief, channel=channel))
    return Verdict(tuple(evidence), report, tuple(excerpts), purpose, tuple(probed))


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
            "The grain was taken for noise, but a grainy specimen can look the same. "
            "Look at the removed noise, or acquire a second exposure."
        )
        yield Evidence("reading", False, message)
    elif "spatial-correlation" in codes:
        yield Evidence("reading", True, "The grain was taken for noise.")
    kept = [name for name in ("grain", "stripes") if f"undecided-{name}" in codes]
    if kept and plan.is_white:
        message = f"The {' and the '.join(kept)} could be noise or specimen, and stayed."
        yield Evidence("reading", True, message)


def _from_other_repeats(
    denoiser: Denoiser, image: Image, channel: int, history: History, purpose: Purpose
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
    results = [
        as_recorded(run, with_context=len(run) > 1).result(purpose).cpu().numpy() for run in runs
    ]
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
