"""What all trained methods share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from napari_hush.nets import Network
from napari_hush.noise import NoiseModel
from napari_hush.predict import Denoiser, NetworkLike
from napari_hush.simulate import Rng
from napari_hush.training import (
    START,
    USUAL_DENSITY,
    Batch,
    Clock,
    Part,
    PatchSource,
    StartErrors,
    Validator,
    with_holes,
)

_CLEAR_OF_NOISE = 0.04
"""Of the targets' noise, which the held-out pixels give to about 1%."""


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
    """For each stack that is part of a long movie: what `Recording.overview` gives."""
    beside: Sequence[np.ndarray] = ()
    """If Z and T both give context: the runs one step after and before each stack, or NaN."""


class Method:
    """A method says how to make a batch, and what its loss is. By default: pairs, and MSE."""

    trains_estimator = False
    effort = 1.0
    """The share of the usual steps to begin with."""
    is_extensible = True
    """Whether a falling held-out error is a reason to train for longer."""
    has_noisy_targets = True
    """Whether there is noise in the targets that could be memorised."""

    def __init__(self, training_data: TrainingData) -> None:
        self.training_data = training_data
        self.plan = training_data.denoiser.plan
        self.source = self.make_source()

    def make_source(self) -> PatchSource:
        return PatchSource(
            self.training_data.stacks,
            self.training_data.denoiser,
            overviews=self.training_data.overviews,
            beside=self.training_data.beside,
        )

    def batch(self, rng: Rng, count: int, part: Part, clock: Clock = START) -> Batch:
        return self.source.draw(rng, count, part)

    def blinded(self, rng: Rng, batch: Batch, density: float = USUAL_DENSITY) -> Batch:
        return with_holes(rng, batch, self.plan.hole, self.plan.shared_hole is not None, density)

    def loss(self, network: Network, batch: Batch) -> Tensor:
        estimate = network(batch.image, batch.hidden, batch.context)
        return batch.mean((estimate.image - batch.target).square())

    def keeps_quality(self, network: Network) -> bool:
        """A second opinion on weights whose held-out error is better."""
        return True

    def glance(self, network: NetworkLike) -> float:
        """A quick estimate of the error, but for a constant."""
        return float(self.validator.errors(network, Part.ALL).mean().nan_to_num())

    @property
    def start_errors(self) -> StartErrors | None:
        """None if they cannot be told from the noise of the targets."""
        return None

    def errors_against_targets(self, noise_share: float) -> StartErrors | None:
        """That share of the raw image's error against the targets is their own noise."""
        batch, validator = self.validator.held_out, self.validator
        raw = float(batch.mean((batch.image - batch.target).square()))
        denoised = float(validator.errors(validator.start).mean()) - noise_share * raw
        if not min(raw, denoised) > _CLEAR_OF_NOISE * noise_share * raw:
            return None
        return StartErrors((1 - noise_share) * raw, denoised)

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.batch, self.source, self.training_data.denoiser)
