"""Noise2Noise (Lehtinen et al. 2018, arXiv:1803.04189): predict the other repeats from one.

For a repeat y, loss = (f(y) - mean of the other repeats)**2. It is squared error, because
absolute error is biased at low photon counts.
"""

import numpy as np

from napari_hush.align import mean_of_others
from napari_hush.errors import HushError
from napari_hush.methods.method import Method
from napari_hush.simulate import Rng
from napari_hush.training import START, Batch, Clock, Part, PatchSource, StartErrors, with_holes


class Noise2Noise(Method):
    effort = 1.3
    """More than usual: a step is one pass of the network, and learns from every pixel."""

    def make_source(self) -> PatchSource:
        stacks = [stack for stack in self.training_data.stacks if len(stack) > 1]
        if not stacks:
            raise HushError(
                "Noise2Noise needs two different exposures of one scene, and none were found. "
                "Add another exposure, or choose the automatic method."
            )
        return PatchSource(stacks, self.training_data.denoiser, [mean_of_others(s) for s in stacks])

    def batch(self, rng: Rng, count: int, part: Part, clock: Clock = START) -> Batch:
        batch = super().batch(rng, count, part)
        # Noise that the repeats share would be learned as specimen, unless the pixel is hidden.
        hole = self.plan.shared_hole
        return with_holes(rng, batch, hole, is_shared=True) if hole else batch

    @property
    def start_errors(self) -> StartErrors | None:
        if self.plan.shared_hole:
            return None
        # A target is the mean of n - 1 repeats, so its noise is one nth of the difference.
        stacks = [stack for stack in self.training_data.stacks if len(stack) > 1]
        counts = np.concatenate(
            [np.isfinite(stack).sum(0)[..., ::4, ::4] for stack in stacks], None
        )
        counts = counts[counts > 1]
        return self.errors_against_targets(float(1 / counts.mean())) if counts.size else None
