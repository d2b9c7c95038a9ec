"""Noise2Self (Batson and Royer 2019): classical filters, tuned by their J-invariant loss."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import skimage
import torch
from torch import Tensor

from napari_hush.methods.method import Method, TrainingData
from napari_hush.methods.synthetic import Synthetic
from napari_hush.nets import Context, Estimate, fill, mean3x3
from napari_hush.simulate import Rng
from napari_hush.training import Part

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

_TUNING_PATCHES = 12
"""Of 64 x 64 pixels. Every pixel is scored, so this tells filters apart to about 1%."""
_SUBSETS = 8
"""Each costs a pass of the filter. With fewer, the result is visibly grainier."""
_PERIOD = 32
"""Of the partition into subsets. Tiles start at multiples of it, so they share one partition."""
_SCATTERED = np.random.default_rng(0).permutation(_PERIOD**2).reshape(_PERIOD, _PERIOD) % _SUBSETS


@dataclass(frozen=True)
class ClassicalFilter:
    """A filter in a network's place."""

    name: str
    strength: float
    is_scattered: bool = False
    """Whether the subsets are scattered. Formats 1 and 2 use the four phases of a 2 x 2 grid."""

    def __post_init__(self) -> None:
        if self.strength not in FILTERS[self.name][1]:
            raise ValueError(f"the {self.name} filter has no strength {self.strength}")

    def __call__(self, image: Tensor, hidden: Tensor | None, context: Context | None) -> Estimate:
        """The J-invariant filter: each subset of the pixels is predicted from the others."""
        rows, columns = np.indices(image.shape[-2:])
        subsets = (
            _SCATTERED[rows % _PERIOD, columns % _PERIOD]
            if self.is_scattered
            else rows % 2 * 2 + columns % 2
        )
        result, apply = torch.empty_like(image), FILTERS[self.name][0]
        for index in np.unique(subsets):
            subset = torch.from_numpy(subsets == index).to(image.device).expand_as(image)
            filled = fill(image, subset if hidden is None else subset | hidden)
            planes = [apply(plane, self.strength) for plane in filled[:, 0].cpu().numpy()]
            result[subset] = torch.from_numpy(np.stack(planes)).to(image).view_as(image)[subset]
        removed = (mean3x3(mean3x3((image - result).nan_to_num().square()), 3) + 1e-4).log() / 2
        return Estimate(result, removed, torch.full_like(removed, torch.nan))


def filter_trials(training_data: TrainingData) -> Iterator[tuple[ClassicalFilter, float]]:
    """Each filter at each strength, exactly as it would be applied, with its error on the data."""
    # Where pixels share their noise, a filter that keeps it would predict them best.
    method = (Method if training_data.denoiser.plan.is_white else Synthetic)(training_data)
    batch = method.batch(Rng(0, method.source.device), _TUNING_PATCHES, Part.ALL)
    for name, (_, strengths) in FILTERS.items():
        for strength in strengths:
            candidate = ClassicalFilter(name, strength, is_scattered=True)
            errors = (candidate(batch.image, batch.hidden, None).image - batch.target).square()
            yield candidate, float(batch.mean(errors))
