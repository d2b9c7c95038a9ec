"""The verdict on a result, with its evidence."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from napari_hush.assessment.planting import light_kept
from napari_hush.assessment.probe import Probe
from napari_hush.checks import Finding, Report
from napari_hush.errors import HushError
from napari_hush.runtime import heavy_work

Topic = Literal[
    "noise", "assumed", "reading", "identity", "excess", "structure", "intensity",
    "spots", "lines", "events", "gain", "memorisation",
]  # fmt: skip


@dataclass(frozen=True)
class Evidence:
    topic: Topic
    is_good: bool
    message: str
    value: float = math.nan
    channel: int = 0


@dataclass(frozen=True)
class Excerpt:
    """The part of a channel that was looked at, before and after."""

    noisy: np.ndarray
    denoised: np.ndarray


@dataclass(frozen=True)
class Verdict:
    """Whether one model's result on one image can be trusted.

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
    probes: tuple[list[Probe], ...] = field(repr=False, compare=False)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.report.findings

    @property
    def is_trusted(self) -> bool:
        return all(item.is_good for item in self.evidence)

    @property
    def gain_db(self) -> float | None:
        """The estimated gain in PSNR, averaged over channels. It takes repeats to know."""
        gains = [item.value for item in self.evidence if item.topic == "gain"]
        return sum(gains) / len(gains) if gains else None

    @property
    def summary(self) -> str:
        if warnings := [item for item in self.evidence if not item.is_good]:
            return f"Use this result with care. {warnings[0].message}"
        sentences = ["The result passed every check."]
        if self.gain_db is not None:
            sentences.append(f"It is {like_averaging(self.gain_db)}.")
        for topic in "reading", "spots":
            sentences += [item.message for item in self.evidence if item.topic == topic][:1]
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
