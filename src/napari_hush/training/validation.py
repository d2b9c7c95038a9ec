"""Errors on fixed batches of held-out pixels, so that denoisers can be compared pixel by pixel."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from napari_hush.predict import Denoiser, NetworkLike, spread
from napari_hush.simulate import Rng
from napari_hush.training.batch import Batch
from napari_hush.training.patches import Part, PatchSource

_MOST_PIXELS = {"cpu": 2**18, "cuda": 2**20, "mps": 2**19}
"""Of each fixed batch. It bounds the time of one validation, so faster devices get more."""
_MEMORISED = 0.02
"""A smaller gap between the gains of trained-on and held-out pixels is too slight to act on."""
_SIGNIFICANCE = 3
"""In standard errors. Chance makes such a gap about once in 700 validations."""
GLANCED_PATCHES = 3
"""For the curve between validations. So few are enough, because all of their pixels count."""


class Validator:
    def __init__(
        self, draw: Callable[[Rng, int, Part], Batch], source: PatchSource, denoiser: Denoiser
    ) -> None:
        self.start, device = denoiser.start, denoiser.device
        self._at_start: dict[Part, Tensor] = {}
        pixels = min(2 * source.pixel_count, _MOST_PIXELS[device.type])
        count = math.ceil(pixels / source.size**2)
        counts = {Part.HELD_OUT: count, Part.SEEN: count, Part.ALL: GLANCED_PATCHES}
        self._batches = {
            part: draw(Rng(0, source.device), count, part).to(device)
            for part, count in counts.items()
        }
        self.held_out = self._batches[Part.HELD_OUT]

    @torch.no_grad()
    def errors(self, network: NetworkLike, part: Part = Part.HELD_OUT) -> Tensor:
        """The squared error of each scored pixel, against a target that may itself be noisy."""
        is_start = network is self.start
        if is_start and part in self._at_start:
            return self._at_start[part]
        batch = self._batches[part]
        estimate = spread(network, batch.image, batch.hidden, batch.context).image
        errors = (estimate - batch.target)[batch.scored.expand_as(estimate)].square()
        if is_start:
            self._at_start[part] = errors
        return errors

    def memorised(self, seen_errors: Tensor, held_out_errors: Tensor) -> tuple[float, bool]:
        """How much more the trained-on pixels gained than the held-out, and if that is too much."""
        held_out, held_out_sem = improvement(self.errors(self.start), held_out_errors)
        seen, seen_sem = improvement(self.errors(self.start, Part.SEEN), seen_errors)
        gap = seen - held_out
        return gap, gap > max(_MEMORISED, _SIGNIFICANCE * math.hypot(held_out_sem, seen_sem))


def improvement(before: Tensor, after: Tensor) -> tuple[float, float]:
    """How much lower the errors `after` are, and its standard error, as shares of `before`."""
    if len(before) < 2:
        return 0.0, math.inf
    deviation, mean = torch.std_mean((before - after) / before.mean().clamp_min(1e-12))
    return float(mean), float(deviation) / math.sqrt(len(before))
