"""One channel's training data, and the noise model that it shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from napari_hush.methods import calibration
from napari_hush.noise import NoiseModel
from napari_hush.predict import Denoiser
from napari_hush.simulate import CalibratedNoise, Rng
from napari_hush.training import Part, PatchSource

_CALIBRATION_PIXELS = 2**18
"""As many as a 512 x 512 image has, so that calibration takes no longer on large data."""


@dataclass
class TrainingData:
    """One channel's training data. Stacks are (repeats, depth, Y, X), in the input's units."""

    denoiser: Denoiser
    stacks: Sequence[np.ndarray]
    targets: Sequence[np.ndarray] = ()
    """The clean counterpart of each stack."""
    clean: Sequence[np.ndarray] = ()
    """Clean images of other specimens."""
    noise: NoiseModel | None = None
    """As the user typed it."""
    overviews: Sequence[np.ndarray] = ()
    """For each stack that is part of a long movie: its still picture and activity, (5, Y, X)."""


def calibrated_noise(training_data: TrainingData) -> CalibratedNoise:
    """As typed; else measured against targets, between repeats, or in single images."""
    denoiser, stacks = training_data.denoiser, training_data.stacks
    partners = training_data.targets
    if not partners and all(len(stack) > 1 for stack in stacks):
        partners = [np.roll(stack, 1, 0) for stack in stacks]
    source = PatchSource(stacks, denoiser, partners)
    if training_data.noise:
        scaling = denoiser.normalisation
        return calibration.from_data_sheet(training_data.noise, scaling, source.size, source.device)

    count = min(_CALIBRATION_PIXELS, 2 * source.pixel_count) // source.size**2
    pairs = source.draw(Rng(0, source.device), count, Part.ALL, evenly=True)
    difference = (pairs.image - pairs.target) * pairs.scored
    if training_data.targets:
        return calibration.from_noise(pairs.target, difference, pairs.scored)
    with torch.no_grad():
        given = pairs.to(denoiser.device)
        estimate = denoiser.start(given.image, given.hidden, given.context)
    signal = estimate.image.to(source.device)
    if partners:
        # The difference of two repeats has twice the variance of one.
        return calibration.from_noise(signal, difference / math.sqrt(2), pairs.scored)
    removed = calibration.from_noise(signal, (pairs.image - signal) * pairs.scored, pairs.scored)
    if denoiser.plan.is_white:
        return calibration.completed_as_white(removed, denoiser.variance(removed.levels))
    # Only the flattest quarter of these is used, so four times as many are drawn.
    others = source.draw(Rng(1, source.device), 4 * count, Part.ALL, evenly=True)
    return calibration.completed(removed, others.image[others.scored.flatten(1).all(1)])
