"""The verdict on a result, with its evidence."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from napari_hush.assessment.planting import light_kept
from napari_hush.assessment.probe import Probe
from napari_hush.checks import Finding, Report
from napari_hush.data import Purpose
from napari_hush.errors import HushError
from napari_hush.runtime import heavy_work

Topic = Literal[
    "noise", "assumed", "reading", "identity", "excess", "structure", "intensity",
    "pattern", "summed", "stripes", "own-spots", "spots", "lines", "events", "responses",
    "cross-talk", "movement", "steps", "gain", "memorisation",
]  # fmt: skip
_FOR_VIEWING = (
    "This result is for viewing, not for statistics: faint signals are dimmed and spread."
)
_NEEDS_RAW_DATA = "Fluctuations and resolution need raw data."


@dataclass(frozen=True)
class Evidence:
    topic: Topic
    is_good: bool
    message: str
    value: float = math.nan
    brief: str = ""
    """What the summary says can be measured, if this is the worst case of its kind."""
    loss: float = 0.0
    """It finds that worst case among the channels."""
    channel: int = 0


@dataclass(frozen=True)
class Excerpt:
    """The part of a channel that was looked at, before and after."""

    noisy: np.ndarray
    denoised: np.ndarray


@dataclass(frozen=True)
class Verdict:
    """What can be measured in one model's result on one image.

    Attributes
    ----------
    evidence : tuple of Evidence
        Each has a ``message``, and ``is_good``.
    report : Report
        What the checks found in that image.
    excerpts : tuple of Excerpt
        One plane of each channel, before and after.
    """

    evidence: tuple[Evidence, ...]
    report: Report
    excerpts: tuple[Excerpt, ...]
    purpose: Purpose
    probes: tuple[list[Probe], ...] = field(repr=False, compare=False)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.report.findings

    @property
    def is_trusted(self) -> bool:
        """Whether nothing was found against using the result for its purpose."""
        return all(item.is_good for item in self.evidence)

    @property
    def gain_db(self) -> float | None:
        """The estimated gain in PSNR, averaged over channels. It takes repeats to know."""
        gains = [item.value for item in self.evidence if item.topic == "gain"]
        return sum(gains) / len(gains) if gains else None

    @property
    def summary(self) -> str:
        """The first warning, or else what can and cannot be measured, in the worst channel."""
        limit = _FOR_VIEWING if self.purpose == "viewing" else _NEEDS_RAW_DATA
        if warnings := [item for item in self.evidence if not item.is_good]:
            return f"Use this result with care. {warnings[0].message}" + f" {limit}" * (
                self.purpose == "viewing"
            )
        sentences = [limit]
        if self.purpose == "measuring":
            briefs = sorted((it for it in self.evidence if it.brief), key=lambda it: -it.loss)
            sentences[:0] = [it.brief for it in briefs[:1]] or ["Measure broad areas."]
        if self.gain_db is not None:
            sentences.append(f"It is {like_averaging(self.gain_db)}.")
        return " ".join(sentences)

    def spot_kept(self, sigma: float, height: float, channel: int | None = None) -> float:
        """The share of a Gaussian spot's light that this result keeps, within two sigmas of it.

        It is measured now, by adding such spots all over the image and denoising it again.

        Parameters
        ----------
        sigma : float
            The spot's standard deviation, in pixels.
        height : float
            Its peak above the background, in the image's units.
        channel : int, optional
            By default, the mean over all channels.

        Returns
        -------
        float
            1 if all of the light is kept.
        """
        if not (0 < sigma < math.inf and math.isfinite(height) and height != 0):
            raise HushError(
                f"A spot needs a sigma above zero and a height, not {sigma} and {height}."
            )
        chosen = self.probes if channel is None else [self.probes[channel]]
        with heavy_work():
            return float(np.mean([light_kept(it, "spots", sigma, [height]) for it in chosen]))


def like_averaging(gain_db: float) -> str:
    exposures = 10 ** (gain_db / 10)
    count = f"{exposures:.0f}" if exposures > 3 else f"{exposures:.1f}"
    return f"like averaging {count} exposures ({gain_db:.1f} dB)"
