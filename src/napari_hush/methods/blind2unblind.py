"""Blind2Unblind (Wang et al. 2022): the re-visible loss ties the blind pass to the seeing one.

The paper's mask mapper gathers 16 blind passes into one image. Here each patch has one random
mask, which samples that image at a sixteenth of the cost.
"""

import torch
from torch import Tensor

from napari_hush.methods.blind import BlindMethod
from napari_hush.nets.network import Network
from napari_hush.simulate.rng import Rng
from napari_hush.training.batch import START, Batch, Clock
from napari_hush.training.patches import Part


class Blind2Unblind(BlindMethod):
    def batch(self, rng: Rng, count: int, part: Part, clock: Clock = START) -> Batch:
        batch = self.blinded(rng, super().batch(rng, count, part))
        beta = 2 + 18 * max(clock.progress - 0.4, 0) / 0.6
        return batch._replace(beta=batch.image.new_full((), beta))

    def loss(self, network: Network, batch: Batch) -> Tensor:
        assert batch.beta is not None
        noisy, beta = batch.target, batch.beta
        blind = network(batch.image, batch.hidden, batch.context).image
        with torch.no_grad():
            seeing = network(batch.image, batch.missing, batch.context).image
        revisible = batch.mean((blind + beta * seeing - (1 + beta) * noisy).square())
        regulariser = batch.mean((blind - noisy).square())
        return revisible + regulariser
