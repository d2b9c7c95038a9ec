"""Noise2Self (Batson and Royer 2019): classical filters, tuned by their J-invariant loss."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
import skimage
from torch import Tensor

from napari_hush.engine.context import Context
from napari_hush.engine.filters import box, fill
from napari_hush.engine.judge import Judge
from napari_hush.engine.network import Estimate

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
        if hidden is not None:
            image = fill(image, hidden)
        apply = FILTERS[self.name][0]
        planes = [apply(plane, self.strength) for plane in image[:, 0].cpu().numpy()]
        result = torch.from_numpy(np.stack(planes)).to(image).view_as(image)
        removed = (box(box((image - result).square()), 3) + 1e-4).log() / 2
        return Estimate(result, removed, torch.full_like(removed, torch.nan))


def trials(judge: Judge, *names: str) -> Iterator[tuple[ClassicalFilter, float]]:
    """The named filters, or all, at each strength, with their errors on hidden pixels."""
    for name in names or FILTERS:
        for strength in FILTERS[name][1]:
            candidate = ClassicalFilter(name, strength)
            yield candidate, float(judge.errors(candidate).mean())
