"""What a model remembers of the noise that it was trained on."""

from dataclasses import dataclass

from napari_hush.data import Curve, Noise
from napari_hush.noise.scaling import Normalisation


@dataclass(frozen=True)
class Precedent:
    """The checks weigh it as evidence about the next image. It decides nothing by itself."""

    normalisation: Normalisation
    noise: Noise
    unmeasured: Curve = ()
    is_white: bool = False
    is_given: bool = False
    kept_lines: tuple[int, ...] = ()
    """These five are as in the training data's `Plan`."""
    hot_pixels: tuple[tuple[int, int], ...] = ()
    sensor: tuple[int, int] | None = None
    """The shape of the planes that had those hot pixels."""
    uses_movie_network: bool | None = None
    """The choice that training made for long movies. None if it made none."""
