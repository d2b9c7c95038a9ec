"""Blind2Unblind (Wang et al. 2022): the re-visible loss ties the masked pass to the unmasked one.

The paper's mask mapper gathers 16 blind passes into one image. Here each patch has one random
mask, which samples that image at a sixteenth of the cost.
"""

import torch
from torch import Tensor

from napari_hush.methods.blind import BlindMethod
from napari_hush.nets import Network
from napari_hush.simulate import Rng
from napari_hush.training import START, Batch, Clock, Part

# The paper's schedule for beta: constant for the first 40% of training, then rising linearly.
_FIRST_BETA, _LAST_BETA = 2, 20
_RISE_START = 0.4


class Blind2Unblind(BlindMethod):
    def batch(self, rng: Rng, count: int, part: Part, clock: Clock = START) -> Batch:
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
        noisy, beta = batch.target, batch.beta
        masked = network(batch.image, batch.hidden, batch.context).image
        with torch.no_grad():
            unmasked = network(batch.image, batch.missing, batch.context).image
        revisible = batch.mean((masked + beta * unmasked - (1 + beta) * noisy).square())
        regulariser = batch.mean((masked - noisy).square())
        return revisible + regulariser
