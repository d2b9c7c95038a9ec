"""What the checks decided for one channel. Training and prediction act on it; models store it."""

from dataclasses import dataclass

Hole = tuple[int, int]
"""Height and width, both odd, of what is hidden around each scored pixel."""

WHOLE_LINE = 0
"""A hole's height or width that hides the entire column or row."""


@dataclass(frozen=True)
class Plan:
    method: str = "pretrained"
    reason: str = ""

    repeat_axis: str | None = None
    """The axis whose planes are exposures of one scene."""
    context_axis: str | None = None
    """The axis, Z or T, whose neighbouring planes inform each plane."""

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
