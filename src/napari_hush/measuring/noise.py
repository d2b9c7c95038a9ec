"""All the noise that a raw pixel may hold.

The denoiser removes only what is surely noise. An error bar must err the other way, so here
whatever may be noise counts as noise.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from napari_hush.data import Choice, Image, Noise, checked_choices

if TYPE_CHECKING:
    from napari_hush.checks import Survey


def raw_noise(image: Image, grain: Choice = "auto", stripes: Choice = "auto") -> list[Noise | None]:
    """For each channel; None where it is constant, or too small to measure."""
    import torch

    from napari_hush.checks import Survey

    choices, cpu = checked_choices(grain, stripes), torch.device("cpu")
    return [_of_channel(Survey([image], at, cpu, choices)) for at in range(image.size("C"))]


def is_shared(noise: Noise) -> bool:
    """Whether neighbouring pixels share enough of it to widen an error by 5%."""
    return bool(noise.autocorrelation.sum() > 1.1)


def _of_channel(survey: "Survey") -> Noise | None:
    if (measured := survey.noise) is None:
        return None
    lines = {it.along: it.variance for it in survey.stripes if it.reading != "specimen"}
    return replace(measured.upper, rows=lines.get(1, 0), columns=lines.get(0, 0))
