"""Blind2Unblind (Wang et al. 2022): the re-visible loss ties the masked pass to the unmasked one.

The paper's global-aware mask mapper gathers 16 masked passes of a patch into one image. A step
then sees few patches, which pays only on much data. Otherwise each patch has one random mask,
which samples that image at a sixteenth of the cost.
"""

import math

import torch
from torch import Tensor

from napari_hush.methods.blind import BlindMethod
from napari_hush.methods.method import TrainingData
from napari_hush.nets import Network
from napari_hush.simulate import Rng
from napari_hush.training import START, Batch, Clock, Part

# The paper's schedule for beta: constant for the first 40% of training, then rising linearly.
_FIRST_BETA, _LAST_BETA = 2, 20
_RISE_START = 0.4
_CELL = 4
"""The side of the paper's grid cells. Each of a cell's pixels is hidden in one pass."""
_PHASES = _CELL**2
MAPPER_PIXELS = 2**21
"""The least data for the mask mapper. It loses on one image of 512 x 512, and wins on BSD68, which
is 40 times that; this lies between them."""


class Blind2Unblind(BlindMethod):
    def __init__(self, training_data: TrainingData) -> None:
        super().__init__(training_data)
        # A grid of single pixels would leave shared noise in view.
        is_independent = self.plan.hole == (1, 1) and self.plan.shared_hole is None
        self.uses_mapper = is_independent and self.source.pixel_count >= MAPPER_PIXELS
        cell = torch.eye(_PHASES, dtype=torch.bool, device=training_data.denoiser.device)
        cells = self.source.size // _CELL
        self._phases = cell.view(_PHASES, 1, 1, _CELL, _CELL).repeat(1, 1, 1, cells, cells)

    def batch(self, rng: Rng, count: int, part: Part, clock: Clock = START) -> Batch:
        # Validation always has random masks, so that its errors compare with other methods'.
        if self.uses_mapper and part is Part.TRAINING:
            batch = super().batch(rng, math.ceil(count / _PHASES), part)
        else:
            batch = self.blinded(rng, super().batch(rng, count, part))
        rise = max(clock.progress - _RISE_START, 0) / (1 - _RISE_START)
        beta = _FIRST_BETA + (_LAST_BETA - _FIRST_BETA) * rise
        return batch._replace(beta=batch.image.new_full((), beta))

    def loss(self, network: Network, batch: Batch) -> Tensor:
        """The re-visible loss and its regulariser (Wang et al. 2022, arXiv:2203.06967).

        For the noisy image y, the masked pass h, and the unmasked pass f without gradient::

            loss = (h + beta * f - (1 + beta) * y)**2 + (h - y)**2
        """
        assert batch.beta is not None
        noisy, beta, masked = batch.target, batch.beta, self.masked(network, batch)
        with torch.no_grad():
            unmasked = network(batch.image, batch.missing, batch.context).image
        revisible = batch.mean((masked + beta * unmasked - (1 + beta) * noisy).square())
        regulariser = batch.mean((masked - noisy).square())
        return revisible + regulariser

    def masked(self, network: Network, batch: Batch) -> Tensor:
        """h: at each scored pixel of a training batch, the output of a pass that hid it."""
        if not self.uses_mapper:
            return network(batch.image, batch.hidden, batch.context).image
        copies = batch._replace(beta=None).map(lambda field: field.repeat(_PHASES, 1, 1, 1))
        phases = self._phases.expand(_PHASES, *batch.image.shape)
        hidden = phases if batch.missing is None else phases | batch.missing
        passes = network(copies.image, hidden.flatten(0, 1), copies.context).image
        return (passes.reshape(phases.shape) * phases).sum(0)
