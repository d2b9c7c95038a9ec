"""A camera's noise, as its data sheet gives it."""

import math
from dataclasses import dataclass

from napari_hush.data import Curve
from napari_hush.errors import HushError
from napari_hush.noise.curve import FARTHEST, FEWEST_PHOTONS


@dataclass(frozen=True)
class NoiseModel:
    """variance = gain * (value - offset) + read_noise ** 2, all in the image's own units."""

    gain: float
    offset: float = 0.0
    read_noise: float = 0.0

    def __post_init__(self) -> None:
        is_finite = math.isfinite(self.gain + self.offset + self.read_noise)
        if not is_finite or min(self.gain, self.read_noise) < 0 or not self.gain + self.read_noise:
            raise HushError(
                f"A gain of {self.gain} and a read noise of {self.read_noise} describe no noise. "
                "Neither may be negative, and one must be above zero."
            )

    def curve(self, brightest: float) -> Curve:
        """From darkness to far beyond this level, with the same limits as a measured curve."""
        dark = self.read_noise**2 + FEWEST_PHOTONS * self.gain**2
        reach = FARTHEST * max(brightest - self.offset, self.gain, self.read_noise)
        return (self.offset, dark), (self.offset + reach, dark + self.gain * reach)
