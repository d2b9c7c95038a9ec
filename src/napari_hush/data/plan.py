"""What the checks decided for one channel of one image. Training and prediction act on it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar, get_args

from napari_hush.data.correction import Correction
from napari_hush.data.noise import Curve, Noise
from napari_hush.data.preset import Choice
from napari_hush.errors import HushError

Hole = tuple[int, int]
"""Height and width, both odd, of what is hidden around each scored pixel."""

WHOLE_LINE = 0
"""A hole's height or width that hides the entire column or row."""

Ripple = tuple[float, float, float]
"""Cycles a pixel down and across, and the amplitude, of a wave of interference."""

Kind = TypeVar("Kind", bound=Correction)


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

    corrections: tuple[Correction, ...] = ()
    """In the order in which they are made."""

    noise: Noise = field(default_factory=Noise)
    """What is surely noise. The network is given this, and removes no more."""
    unmeasured: Curve = ()
    """Variance that may be noise too. It stays in the result, so it counts in the uncertainty."""
    kept_lines: tuple[int, ...] = ()
    """Lines along these axes of a plane (1 for rows) are specimen, and each keeps its light."""
    is_sharp: bool = False
    """Whether the specimen has detail down to single pixels."""
    is_given: bool = False
    """Whether a data sheet or clean references say what is noise, in place of the measurement."""
    has_known_noise: bool = False
    """Whether the noise is that of the model's training data."""

    uses_still: bool = False
    """Whether the mean of a long movie informs each of its frames."""
    uses_movie_network: bool = False
    """Whether the light network for long movies does as well here as the guided one."""
    fixed_pattern: float = 0.0
    """The variance of the sensor's own pattern in the still picture."""

    @property
    def noise_curve(self) -> Curve:
        return self.noise.total

    @property
    def is_white(self) -> bool:
        return self.noise.is_white

    def correction(self, kind: type[Kind]) -> Kind | None:
        return next((it for it in self.corrections if isinstance(it, kind)), None)

    def with_correction(self, correction: Correction) -> "Plan":
        return replace(self, corrections=(*self.corrections, correction))

    def without(self, *kinds: type[Correction]) -> "Plan":
        kept = (it for it in self.corrections if not isinstance(it, kinds))
        return replace(self, corrections=tuple(kept))

    @property
    def other_axis(self) -> str:
        """Of Z and T, the one that is not the context's."""
        return "T" if self.context_axis == "Z" else "Z"

    @property
    def mixes_axes(self) -> bool:
        return any(across for _, across in self.context_steps)
