"""What all trained methods share."""

from functools import cached_property

from torch import Tensor

from napari_hush.engine.batch import START, Batch, Clock
from napari_hush.engine.judge import Judge
from napari_hush.engine.masks import USUAL_DENSITY, with_holes
from napari_hush.engine.network import Network
from napari_hush.engine.patches import Part, PatchSource
from napari_hush.methods.material import Material
from napari_hush.simulate.dice import Dice


class Method:
    """A method says how to make a batch, and what its loss is. By default: pairs, and MSE."""

    trains_estimator = False
    effort = 1.0
    """The share of the usual steps to begin with."""
    is_extensible = True
    """Whether a falling held-out error is a reason to train for longer."""

    def __init__(self, material: Material) -> None:
        self.material = material
        self.plan = material.denoiser.plan
        self.source = self.make_source()

    def make_source(self) -> PatchSource:
        return PatchSource(self.material.stacks, self.material.denoiser)

    def batch(self, dice: Dice, count: int, part: Part, clock: Clock = START) -> Batch:
        return self.source.draw(dice, count, part)

    def blinded(self, dice: Dice, batch: Batch, density: float = USUAL_DENSITY) -> Batch:
        return with_holes(dice, batch, self.plan.hole, self.plan.shared_hole is not None, density)

    def loss(self, network: Network, batch: Batch) -> Tensor:
        estimate = network(batch.image, batch.hidden, batch.context)
        return batch.mean((estimate.image - batch.target).square())

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.batch, self.source, self.material.denoiser.device)
