"""Whether a result can be trusted, with the evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from napari_hush.checks.report import channel_label
from napari_hush.methods import TRAINED, classical
from napari_hush.methods.noise2noise import mean_of_others
from napari_hush.pipeline.training import Training
from napari_hush.review import measures
from napari_hush.runtime.memory import heavy_work
from napari_hush.training.validation import improvement

_PIXELS = 2**20
_STRUCTURE = 0.1
_INTENSITY = 0.05
_IDENTITY = 0.2
_WORSE = 0.005


@dataclass(frozen=True)
class Evidence:
    topic: Literal["identity", "structure", "intensity", "held-out", "memorisation", "gain"]
    is_good: bool
    message: str
    value: float
    channel: int


@dataclass(frozen=True)
class Excerpt:
    """The part of a channel that was looked at, before and after."""

    noisy: np.ndarray
    denoised: np.ndarray


@dataclass(frozen=True)
class Verdict:
    evidence: tuple[Evidence, ...]
    excerpts: tuple[Excerpt, ...]

    @property
    def is_trusted(self) -> bool:
        return all(item.is_good for item in self.evidence)

    @property
    def gain_db(self) -> float | None:
        """The estimated gain in PSNR, averaged over channels. It takes repeats to know."""
        gains = [item.value for item in self.evidence if item.topic == "gain"]
        return sum(gains) / len(gains) if gains else None

    @property
    def summary(self) -> str:
        doubts = [item for item in self.evidence if not item.is_good]
        if doubts:
            return f"Use this result with care. {doubts[0].message}"
        gain = "" if self.gain_db is None else f" It gains about {self.gain_db:.1f} dB."
        return f"The result passed every check.{gain}"


def assess(training: Training) -> Verdict:
    channels = len(training.model.channels)
    evidence, excerpts = [], []
    with heavy_work():
        for channel in range(channels):
            has_noise = training.report.noise[channel] is not None
            held_out = list(_from_held_out_pixels(training, channel)) if has_noise else []
            memorised = sum(item.value for item in held_out if item.topic == "memorisation")
            excerpt, found = _from_the_result(training, channel, memorised)
            # A blank channel has nothing to denoise, and so nothing to doubt.
            is_blank = np.ptp(np.nan_to_num(excerpt.noisy)) == 0
            found = [] if is_blank and channels > 1 else found + held_out
            prefix = channel_label(training.data.images[0], channel)
            evidence += [replace(item, message=prefix + item.message) for item in found]
            excerpts.append(excerpt)
    return Verdict(tuple(evidence), tuple(excerpts))


def _from_the_result(
    training: Training, channel: int, memorised: float
) -> tuple[Excerpt, list[Evidence]]:
    denoiser = training.model.channels[channel].denoiser
    plan = denoiser.plan
    # The de-clipped brightness differs from the input's on purpose, so it is left out here.
    as_trained = replace(denoiser, plan=replace(plan, unclipping=()))
    stacks = [stack.pixels for stack in training.data.stacks(channel, plan, _PIXELS)]
    stacks = [stack for stack in stacks if stack.shape[2:] == stacks[0].shape[2:]]
    results = [as_trained(run, with_context=len(run) > 1) for stack in stacks for run in stack]
    noisy = np.concatenate([run for stack in stacks for run in stack])
    result = np.concatenate([part.denoised.cpu().numpy() for part in results])
    deviation = np.concatenate([part.noise.cpu().numpy() for part in results])
    shown = int(np.argmax(np.nan_to_num(result).std((1, 2))))

    evidence = [
        _identity(measures.share_removed(noisy, result, deviation), channel),
        _structure(measures.leftover_structure((noisy - result) / deviation, plan.hole), channel),
        _intensity(
            measures.intensity_by_level(noisy, result), denoiser.normalisation.unit, channel
        ),
    ]
    if any(len(stack) > 1 for stack in stacks):
        others = np.concatenate([run for stack in stacks for run in mean_of_others(stack)])
        counts = [np.isfinite(stack).sum(0).clip(1) for stack in stacks for _ in stack]
        # Noise2Noise has trained on these very targets, and fits them a little too well.
        optimism = memorised if plan.method == "noise2noise" else 0
        gain = measures.gain_in_decibels(noisy, result, others, np.concatenate(counts), optimism)
        if gain is not None:
            message = f"Judged by the other repeats, one exposure gains about {gain:.1f} dB."
            evidence.append(Evidence("gain", gain > 0.5, message, gain, channel))
    return Excerpt(noisy[shown], result[shown]), evidence


def _identity(share: float, channel: int) -> Evidence:
    message = f"About {min(share, 1):.0%} of the noise was removed."
    if share < _IDENTITY:
        message = (
            "The result is almost the same as the input. Either the image has little noise, or "
            "earlier processing made its noise look like structure: try the unprocessed file."
        )
    return Evidence("identity", share >= _IDENTITY, message, share, channel)


def _structure(likeness: float, channel: int) -> Evidence:
    message = f"What was removed looks like noise (correlation {likeness:.2f})."
    if likeness > _STRUCTURE:
        message = (
            f"What was removed holds structure (correlation {likeness:.2f}). "
            "Look at the removed noise for features of your specimen."
        )
    return Evidence("structure", likeness <= _STRUCTURE, message, likeness, channel)


def _intensity(levels: list[tuple[float, float, float]], unit: float, channel: int) -> Evidence:
    # Near zero a percentage means nothing, so a level counts as at least as large as the noise.
    changes = [(abs(b - a) / max(abs(a), unit), abs(b - a) > 3 * doubt) for a, b, doubt in levels]
    worst = max((change for change, _ in changes), default=0)
    is_good = not any(change > _INTENSITY and is_clear for change, is_clear in changes)
    message = f"From dim to bright areas, mean intensity is kept within {worst:.1%}."
    if not is_good:
        message = f"Mean intensity changed by up to {worst:.1%} at some brightness levels."
    return Evidence("intensity", is_good, message, worst, channel)


def _from_held_out_pixels(training: Training, channel: int) -> Iterator[Evidence]:
    denoiser = training.model.channels[channel].denoiser
    method, validator = denoiser.plan.method, training.objective(channel).validator
    errors = validator.errors(denoiser.network)
    best_blur, _ = min(classical.trials(validator, "Gaussian"), key=lambda trial: trial[1])
    gain, doubt = improvement(validator.errors(validator.start), errors)
    over_blur, blur_doubt = improvement(validator.errors(best_blur), errors)
    is_good = min(gain + 2 * doubt, over_blur + 2 * blur_doubt) > -_WORSE
    pixels = "simulated pairs" if method == "synthetic" else "pixels held out from training"
    message = (
        f"On {pixels}, the error is {_versus(gain)} the pretrained network's, "
        f"and {_versus(over_blur)} the best Gaussian filter's."
    )
    yield Evidence("held-out", is_good, message, gain, channel)

    if method in TRAINED and method != "synthetic":
        gap, is_memorised = validator.memorised(denoiser.network, errors)
        message = "Pixels that were trained on fit no better than others: no noise was memorised."
        if is_memorised:
            message = (
                f"Pixels that were trained on fit {gap:.0%} better than others: "
                "some noise was memorised. Train for fewer steps."
            )
        yield Evidence("memorisation", not is_memorised, message, gap, channel)


def _versus(gain: float) -> str:
    if abs(gain) < 0.0005:
        return "the same as"
    return f"{abs(gain):.1%} {'below' if gain > 0 else 'above'}"
