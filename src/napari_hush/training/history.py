"""What training measured, and the curves that show it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

Points = list[tuple[float, float]]

_LEAST_ERROR = 0.1
"""Of the error at the start. Memorised noise can take an estimate of the error below zero."""


class StartErrors(NamedTuple):
    """Mean squared errors against the truth, as far as they can be estimated."""

    raw: float
    denoised: float
    """By the pretrained network."""
    is_unmasked: bool = False
    """Whether the glances are of the result itself, while the checks are of hidden pixels."""


@dataclass
class History:
    """Mean squared errors of fixed patches, in normalised units: lists of (step, error)."""

    training: list[tuple[int, float]] = field(default_factory=list)
    """At pixels that are trained on."""
    validation: list[tuple[int, float]] = field(default_factory=list)
    """At held-out pixels."""
    kept_step: int = 0
    """The step whose weights the model holds."""
    gap: float | None = None
    """At that step: how much more the trained-on pixels had gained than the held-out ones."""
    has_memorised: bool = False
    glances: list[tuple[int, float]] = field(default_factory=list)
    """Of a few patches, but for a constant, at many more steps. They decide nothing."""
    start: StartErrors | None = None

    @property
    def steps(self) -> int:
        return self.validation[-1][0] if self.validation else 0

    def changes(self) -> dict[str, Points]:
        """Both curves as percentages of their start, which takes out their targets' noise level."""
        return {
            name: _points(steps, 100 * (errors / (errors[0] or 1) - 1))
            for name, (steps, errors) in self._errors().items()
        }

    def gains(self) -> dict[str, Points]:
        """Over the raw image, in dB; none if they cannot be estimated.

        Noise adds the same to the error at every step, so the changes are known though it is not.
        """
        if not self.start:
            return {}
        raw, first, is_unmasked = self.start
        curves = {"result": np.transpose(self.glances)} if is_unmasked else self._errors()
        return {
            name: _points(
                steps, 10 * np.log10(raw / (first + errors - errors[0]).clip(_LEAST_ERROR * first))
            )
            for name, (steps, errors) in curves.items()
        }

    def _errors(self) -> dict[str, np.ndarray]:
        """Rows of steps and errors. Between checks they follow the glances, if those can say."""
        curves = {}
        for name, checks in ("training", self.training), ("validation", self.validation):
            if checks:
                is_dense = self.glances and not (self.start and self.start.is_unmasked)
                at, checked = np.transpose(checks)
                steps, glanced = np.transpose(self.glances if is_dense else checks)
                offsets = np.interp(steps, at, checked - np.interp(at, steps, glanced))
                curves[name] = np.stack([steps, glanced + offsets])
        return curves


def _points(steps: np.ndarray, values: np.ndarray) -> Points:
    return list(zip(steps.tolist(), values.tolist(), strict=True))
