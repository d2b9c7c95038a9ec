"""Seeded random tensors that leave torch's global generator alone."""

import math

import torch
from torch import Tensor


class Rng:
    """Methods that take a `count` draw one value an item, shaped (count, 1, 1, 1) to broadcast."""

    def __init__(self, seed: int, device: torch.device | str = "cpu") -> None:
        self.device = torch.device(device)
        self.generator = torch.Generator(self.device).manual_seed(seed)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def unit(self, *shape: int) -> Tensor:
        """Uniform between 0 and 1."""
        return torch.rand(shape, generator=self.generator, device=self.device)

    def below(self, limit: int, *shape: int) -> Tensor:
        """Whole numbers from 0 to `limit - 1`."""
        return torch.randint(limit, shape, generator=self.generator, device=self.device)

    def poisson(self, rate: Tensor) -> Tensor:
        return torch.poisson(rate, generator=self.generator)

    def uniform(self, count: int, low: float, high: float) -> Tensor:
        return low + (high - low) * self.unit(count, 1, 1, 1)

    def log_uniform(self, count: int, low: float, high: float) -> Tensor:
        return self.uniform(count, math.log(low), math.log(high)).exp()

    def chance(self, count: int, probability: Tensor | float) -> Tensor:
        return self.unit(count, 1, 1, 1) < probability

    def subset(self, count: int, share: float) -> Tensor:
        """Indices of about `share` of the items, and at least one."""
        return self.unit(count).argsort()[: math.ceil(count * share)]
