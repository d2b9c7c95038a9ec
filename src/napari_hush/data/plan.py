"""What the checks decided for one channel. Training and prediction act on it; models store it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from napari_hush.errors import HushError

Hole = tuple[int, int]
"""Height and width, both odd, of what is hidden around each scored pixel."""

WHOLE_LINE = 0
"""A hole's height or width that hides the entire column or row."""

Curve = tuple[tuple[float, float], ...]
"""Pairs of a rising brightness and a value. It is linear between them, and level beyond."""

Ripple = tuple[float, float, float]
"""Cycles a pixel down and across, and the amplitude, of a wave of interference."""

Choice = Literal["auto", "noise", "specimen"]


class Choices(NamedTuple):
    """What the user says that grain and stripes are."""

    grain: Choice = "auto"
    stripes: Choice = "auto"


def checked_choices(grain: Choice, stripes: Choice) -> Choices:
    choices = Choices(grain, stripes)
    for name, choice in choices._asdict().items():
        if choice not in get_args(Choice):
            raise HushError(f"The {name} must be auto, noise or specimen, not {choice!r}.")
    return choices


@dataclass(frozen=True)
class Plan:
    method: str = "pretrained"
    reason: str = ""

    repeat_axis: str | None = None
    """The axis whose planes are exposures of one scene."""
    context_axis: str | None = None
    """The axis, Z or T, whose neighbouring planes inform each plane."""
    context_steps: tuple[tuple[int, int], ...] = ()
    """If Z and T both do: steps along that axis and the other, the most similar plane's first."""

    hole: Hole = (1, 1)
    """Covers the pixels whose noise goes with a pixel's own."""
    shared_hole: Hole | None = None
    """Covers a pattern that all repeats or frames share, which training would otherwise keep."""
    isotropic: bool = True
    """Whether the noise looks the same along rows and columns, so patches may be transposed."""

    blank: float | None = None
    """The value of pixels that hold no measurement, such as padding."""
    plane_shape: tuple[int, int] | None = None
    hot_pixels: tuple[tuple[int, int], ...] = ()
    """Row and column of pixels to ignore, in planes of `plane_shape` only."""
    unclipping: tuple[tuple[float, float], ...] = ()
    """Rising pairs of a mean of clipped values and the brightness that gives it.

    Results are mapped through them linearly. The correction fades to nothing at both ends.
    """
    floor: float | None = None
    ceiling: float | None = None
    """Where the detector clips. Results are held between the two."""

    noise_curve: Curve = ()
    """The measured variance of the noise. What is removed never exceeds what it explains."""
    unmeasured: Curve = ()
    """Variance that may be noise too. It stays in the result, so it counts in the uncertainty."""
    is_white: bool = False
    """Whether pixels share no noise, so that the guided network can be told its level."""
    kept_lines: tuple[int, ...] = ()
    """Lines along these axes of a plane (1 for rows) are specimen, and each keeps its light."""
    ripples: tuple[Ripple, ...] = ()
    has_blinking_pixels: bool = False
    """Whether lone pixels that flash for a moment are the sensor's, however bright they are."""
    is_sharp: bool = False
    """Whether the specimen has detail down to single pixels."""
    is_given: bool = False
    """Whether a data sheet or clean references say what is noise, in place of the measurement."""
    exposures: int = 1
    """`noise_curve` is that of the mean of so many repeats."""

    uses_still: bool = False
    """Whether the mean of a long movie informs each of its frames."""
    uses_movie_network: bool = False
    """Whether the light network for long movies does as well here as the guided one."""
    is_shaking: bool = False
    is_warping: bool = False
    """Whether parts of a shaking movie's frames move apart, too."""

    @property
    def other_axis(self) -> str:
        """Of Z and T, the one that is not the context's."""
        return "T" if self.context_axis == "Z" else "Z"

    @property
    def mixes_axes(self) -> bool:
        return any(across for _, across in self.context_steps)
