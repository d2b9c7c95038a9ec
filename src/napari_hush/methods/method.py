"""What all trained methods share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from napari_hush.engine.batch import Batch
from napari_hush.engine.denoiser import Denoiser
from napari_hush.engine.judge import Judge
from napari_hush.engine.network import Network
from napari_hush.engine.patches import Part, PatchSource
from napari_hush.noise_model import NoiseModel
from napari_hush.simulate.dice import Dice


@dataclass
class Material:
    """One channel's training data. Stacks are (repeats, depth, Y, X), in the input's units."""

    denoiser: Denoiser
    stacks: Sequence[np.ndarray]
    targets: Sequence[np.ndarray] = ()
    """The clean counterpart of each stack."""
    clean: Sequence[np.ndarray] = ()
    """Clean images of other specimens."""
    noise: NoiseModel | None = None
    """As the user typed it."""


class Method:
    """A method says how to make a batch, and what its loss is. By default: pairs, and MSE."""

    trains_estimator = False
    patience = 1.0
    """The share of the usual steps to begin with. Below 1, training is never extended."""

    def __init__(self, material: Material) -> None:
        self.material = material
        self.plan = material.denoiser.plan
        self.source = self.make_source()

    def make_source(self) -> PatchSource:
        return PatchSource(self.material.stacks, self.material.denoiser)

    def batch(self, dice: Dice, count: int, part: Part, progress: float = 0) -> Batch:
        """`progress` runs from 0 to 1 over the training."""
        image, partner, allowed, missing, context = self.source.draw(dice, count, part)
        return Batch(image, partner, allowed, missing, context)

    def loss(self, network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
        """What to minimise, and the figure to show on the training curve."""
        estimate = network(batch.image, batch.hidden, batch.context)
        error = batch.mean((estimate.image - batch.target).square())
        return error, error

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.batch, self.source, self.material.denoiser.device)
