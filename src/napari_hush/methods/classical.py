"""Noise2Self (Batson and Royer 2019): classical filters, tuned by their J-invariant loss."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import skimage
import torch
from torch import Tensor

from napari_hush.nets.context import Context
from napari_hush.nets.filters import box, fill
from napari_hush.nets.network import Estimate
from napari_hush.training.validation import Validator

Filter = Callable[[np.ndarray, float], np.ndarray]

# Strengths are in pixels, or in normalised units, where the noise is about 1.
FILTERS: dict[str, tuple[Filter, tuple[float, ...]]] = {
    "Gaussian": (
        lambda plane, width: skimage.filters.gaussian(plane, width),
        (0.5, 0.7, 0.9, 1.1, 1.4, 1.8, 2.4, 3.2, 4.5),
    ),
    "median": (
        lambda plane, side: skimage.filters.median(plane, np.ones((int(side), int(side)), bool)),
        (3, 5, 7),
    ),
    "total variation": (
        lambda plane, weight: skimage.restoration.denoise_tv_chambolle(plane, weight, 0, 40),
        (0.3, 0.6, 1, 1.6, 2.5, 4),
    ),
    "wavelet": (
        lambda plane, sigma: skimage.restoration.denoise_wavelet(
            plane, sigma, "db2", wavelet_levels=2
        ),
        (0.7, 1, 1.4, 2, 3),
    ),
    "non-local means": (
        lambda plane, cutoff: skimage.restoration.denoise_nl_means(plane, 5, 5, cutoff),
        (0.6, 0.9, 1.3, 1.9, 2.8),
    ),
}
TRIAL_COUNT = sum(len(strengths) for _, strengths in FILTERS.values())


@dataclass(frozen=True)
class ClassicalFilter:
    """A filter in a network's place."""

    name: str
    strength: float

    def __post_init__(self) -> None:
        if self.strength not in FILTERS[self.name][1]:
            raise ValueError(f"the {self.name} filter has no strength {self.strength}")

    def __call__(self, image: Tensor, hidden: Tensor | None, context: Context | None) -> Estimate:
        """The J-invariant filter, which is what was tuned: no pixel is used for its own value."""
        result = torch.empty_like(image)
        for row, column in product((0, 1), repeat=2):
            phase = torch.zeros_like(image, dtype=torch.bool)
            phase[..., row::2, column::2] = True
            result[phase] = self.once(image, phase if hidden is None else phase | hidden)[phase]
        removed = (box(box((image - result).nan_to_num().square()), 3) + 1e-4).log() / 2
        return Estimate(result, removed, torch.full_like(removed, torch.nan))

    def once(self, image: Tensor, hidden: Tensor | None) -> Tensor:
        filled = image if hidden is None else fill(image, hidden)
        apply = FILTERS[self.name][0]
        planes = [apply(plane, self.strength) for plane in filled[:, 0].cpu().numpy()]
        return torch.from_numpy(np.stack(planes)).to(image).view_as(image)


def trials(validator: Validator, *names: str) -> Iterator[tuple[ClassicalFilter, float]]:
    """The named filters, or all, at each strength, with their errors on hidden pixels."""
    batch = validator.held_out
    for name in names or FILTERS:
        for strength in FILTERS[name][1]:
            candidate = ClassicalFilter(name, strength)
            errors = (candidate.once(batch.image, batch.hidden) - batch.target).square()
            yield candidate, float(batch.mean(errors))
