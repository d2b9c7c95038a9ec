"""Fine waves of electrical interference."""

from dataclasses import dataclass

from napari_hush.data import Correction, Finding, Masked, Ripple, Window
from napari_hush.noise import without_ripples


@dataclass(frozen=True)
class Ripples(Correction):
    waves: tuple[Ripple, ...]

    def findings(self) -> list[Finding]:
        message = (
            "A fine wave runs across the frames and moves between them, as electrical interference "
            "does. It is as strong in dark areas as in bright ones, so it is subtracted."
        )
        return [Finding("ripple", message)]

    def before(self, planes: Masked, where: Window) -> Masked:
        return planes._replace(usable=without_ripples(planes.usable, self.waves))
