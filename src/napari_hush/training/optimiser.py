"""Muon (Jordan et al. 2024) for the hidden convolutions, Adam for the rest, and a weight average.

Written out because importing torch.optim's machinery takes seconds. Every quantity is a tensor
on the device, so that a step can be replayed as a CUDA graph. The `torch._foreach_` functions
act on a list of tensors at once; torch documents them, and has no other name for them.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn

from napari_hush.runtime import fastest_precision

_MOMENTUM = 0.9
"""Adam's usual beta1. Muon uses the same."""
_SECOND_MOMENT = 0.99
"""Adam's beta2. It averages about 100 steps; the usual 0.999 would outlast a short run."""
_MUON_BOOST = 4
"""Muon's rate over Adam's: the entries of an orthogonal update are far below Adam's, of about 1."""
_LARGEST_GRADIENT_NORM = 1
"""Gradients are clipped to it, so that one unusual batch cannot dominate the momentum."""
# Muon's five steps of x = a x + b (x x^T) x + c (x x^T)^2 x, with its authors' coefficients.
_NEWTON_SCHULZ_STEPS = 5
_A, _B, _C = 3.4445, -4.775, 2.0315


def trained_weights(network: nn.Module) -> list[Tensor]:
    return [weight for weight in network.parameters() if weight.requires_grad]


class Optimiser:
    def __init__(self, network: nn.Module, average: nn.Module) -> None:
        trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._weights: list[Tensor] = trained_weights(network)
        self._averages: list[Tensor] = [average.get_parameter(name) for name in trained]
        self._rate, self._blend, self._steps = torch.zeros(3, device=self._weights[0].device)

        by_shape = defaultdict(list)
        self._adam: list[int] = []
        for index, (name, weight) in enumerate(trained.items()):
            if "body" in name and weight.ndim == 4:
                by_shape[weight.shape].append(index)
            else:
                self._adam.append(index)
        self._muon = [
            (group, self._rate.new_zeros(len(group), *shape).flatten(2))
            for shape, group in by_shape.items()
        ]
        self._first = [torch.zeros_like(self._weights[i]) for i in self._adam]
        self._second = [torch.zeros_like(self._weights[i]) for i in self._adam]

    def schedule(self, rate: float, blend: float) -> None:
        """Set the next step's learning rate, and its share in the average."""
        self._rate.fill_(rate)
        self._blend.fill_(blend)

    def step(self, gradients: list[Tensor]) -> None:
        """`gradients` are those of the `trained_weights`, and are overwritten."""
        with torch.no_grad():
            norm = nn.utils.get_total_norm(gradients)
            torch._foreach_mul_(gradients, 1 / (norm / _LARGEST_GRADIENT_NORM).clamp_min(1))
            self._step_adam(gradients)
            self._step_muon(gradients)
            moves = torch._foreach_sub(self._weights, self._averages)
            torch._foreach_mul_(moves, self._blend)
            torch._foreach_add_(self._averages, moves)

    def _step_adam(self, gradients: list[Tensor]) -> None:
        gradients = [gradients[i] for i in self._adam]
        self._steps += 1
        squares = torch._foreach_mul(gradients, gradients)
        torch._foreach_lerp_(self._first, gradients, 1 - _MOMENTUM)
        torch._foreach_lerp_(self._second, squares, 1 - _SECOND_MOMENT)
        rms = torch._foreach_add(torch._foreach_sqrt(self._second), 1e-8)
        update = torch._foreach_div(self._first, rms)
        bias_correction = (1 - _SECOND_MOMENT**self._steps).sqrt() / (1 - _MOMENTUM**self._steps)
        torch._foreach_mul_(update, self._rate * bias_correction)
        torch._foreach_sub_([self._weights[i] for i in self._adam], update)

    def _step_muon(self, gradients: list[Tensor]) -> None:
        for group, momentum in self._muon:
            weights = [self._weights[i] for i in group]
            gradient = torch.stack([gradients[i] for i in group]).flatten(2)
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            update = _orthogonalised(gradient.lerp(momentum, _MOMENTUM)) * self._rate * _MUON_BOOST
            torch._foreach_sub_(weights, update.view(-1, *weights[0].shape).unbind())


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz iteration: the nearest matrices whose singular values are about 1."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.to(fastest_precision(x.device))
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C)
        x = torch.baddbmm(x, polynomial, x, beta=_A)
    return x.float()
