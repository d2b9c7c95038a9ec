"""A small network that says how much of an image's block spectra is noise: at least, and at most.

One image seldom proves what its fine detail is. Trained on simulations, whose noise is known, this
weighs all the signs at once: a flat floor, empty areas, growth with the light, and evenness.
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from safetensors.torch import load
from torch import Tensor, nn

from napari_hush.nets.weights import shipped_file
from napari_hush.runtime import taking_turns

_BINS, _FEATURES, _SIDE = 8, 94, 8
_KNOTS = 5
"""Along each axis of the spectrum. A noise's spectrum is smooth, so it is interpolated."""
_MEMBERS = 4
_JITTER = 0.22
"""In deviations of a feature. Training with this noise keeps answers from hanging on details."""


def _layers(*widths: int) -> nn.Sequential:
    layers = [it for pair in pairwise(widths) for it in (nn.Linear(*pair), nn.GELU())]
    return nn.Sequential(*layers[:-1])


class Guess(NamedTuple):
    """Logarithms of power, relative to each bin's `Spectra.scale`."""

    floors: Tensor
    """(count, 2, bins): the least and the most white noise, if the grain is specimen."""
    grain: Tensor
    """(count, bins, 8, 8): the noise, if the grain is noise."""
    evidence: Tensor
    """(count,): the log odds that the grain is noise."""


class BoundsNetwork(nn.ModuleList):
    """Several small networks, trained apart. On an unusual image their errors partly cancel."""

    name = "bounds"

    def __init__(self) -> None:
        super().__init__(_Member() for _ in range(_MEMBERS))

    def forward(self, features: Tensor, quiet: Tensor) -> Guess:
        """Both are (count, bins, ...): `Spectra.features` and `Spectra.relative_quiet`."""
        guesses = (member(features, quiet) for member in self)
        return Guess(*(torch.stack(it).mean(0) for it in zip(*guesses, strict=True)))


class _Member(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scaling = nn.BatchNorm1d(_FEATURES, affine=False)
        self.of_bin = _layers(_FEATURES, 80, 64, 24)
        self.of_image = _layers((_BINS + 2) * 24, 96, 96, 48)
        self.levels = _layers(_FEATURES + 24 + 48, 64, 48, 4)
        self.spectrum = _layers(48, 64, _KNOTS**2 + 2)

    def forward(self, features: Tensor, quiet: Tensor) -> Guess:
        features = self.scaling(features.flatten(0, 1)).view_as(features)
        if self.training:
            features = features + _JITTER * torch.randn_like(features)
        bins = self.of_bin(features)
        image = self.of_image(torch.cat([bins.flatten(1), bins.mean(1), bins.amax(1)], 1))
        together = torch.cat([features, bins, image[:, None].expand(-1, _BINS, -1)], 2)
        floors, level, plainness = self.levels(together).mT.split([2, 1, 1], 1)
        # The noise has one spectrum at every brightness, which the plainest bins show best.
        plainest = (plainness.softmax(2)[:, 0, :, None, None] * quiet).sum(1, keepdim=True)
        knots, share, evidence = self.spectrum(image).split([_KNOTS**2, 1, 1], 1)
        knots = knots.view(-1, 1, _KNOTS, _KNOTS)
        spectrum = F.interpolate(knots, _SIDE, mode="bilinear", align_corners=True)
        spectrum = spectrum + share.sigmoid()[..., None, None] * plainest
        return Guess(floors, level[:, 0, :, None, None] + spectrum, evidence[:, 0])


@cache
@taking_turns()
def pretrained_bounds() -> BoundsNetwork:
    with torch.device("meta"):
        network = BoundsNetwork()
    weights = load(shipped_file(network.name).read_bytes())
    network.load_state_dict({key: it.float() for key, it in weights.items()}, assign=True)
    return network.requires_grad_(False).eval()
