"""Noise that frames have in common. One frame would give it away to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_hush.checks.arrays import TINY, known
from napari_hush.checks.report import Finding
from napari_hush.checks.survey import Run
from napari_hush.engine.sampling import binned

NOTABLE_SHARE = 0.1
_COPY = 0.97
_BLOCK = 12


@dataclass(frozen=True)
class Sharing:
    """Shares of the noise's variance; zero where they do not matter."""

    fixed: float = 0.0
    """The same in all frames."""
    carried: float = 0.0
    """Handed on from one frame to the next, as in a running average."""
    has_copies: bool = False

    def __bool__(self) -> bool:
        return bool(self.fixed or self.carried or self.has_copies)


def measure_sharing(runs: Sequence[Run]) -> Sharing:
    near: list[float] = []
    far: list[float] = []
    blocks = 0
    for run in runs:
        # Optics pass nothing this fine, so what is left of a frame is its noise.
        grain = known(np.diff(np.diff(run.planes[:, :256, :512], 4, 1), 4, 2))
        grain /= np.abs(grain).mean() + TINY
        power, count = binned(grain**2, _BLOCK), len(grain)
        blocks += power[0].size * max(count // 2, 1)
        neighbours = [(i, i + 1) for i in range(run.consecutive - 1)]
        distant = [(i, i + (count + 1) // 2) for i in range(count // 2)]
        for shares, pairs in (near, neighbours), (far, distant):
            shares += [_typical(grain[i] * grain[j], power[i] + power[j]) for i, j in pairs]
    fixed, beside = (np.mean([it for it in shares if it < _COPY] or 0) for shares in (far, near))
    least = max(NOTABLE_SHARE, 1.2 / np.sqrt(blocks))
    return Sharing(
        fixed=float(fixed * (fixed > least)),
        carried=float((beside - fixed) * (beside - max(fixed, 0) > 1.5 * least)),
        has_copies=max(near) >= _COPY,
    )


def _typical(product: np.ndarray, power: np.ndarray) -> float:
    """The median correlation over blocks: a sensor's pattern is everywhere, sharp detail is not."""
    correlations = (2 * binned(product, _BLOCK) / (power + TINY)).ravel()
    weights = np.minimum(power, np.quantile(power, 0.75)).ravel() + TINY
    order = correlations.argsort()
    running = weights[order].cumsum(dtype=float)
    return float(correlations[order[np.searchsorted(running, running[-1] / 2)]])


def sharing_findings(sharing: Sharing, *, are_repeats: bool) -> list[Finding]:
    findings = []
    remedy = (
        "Each pixel is hidden while it is learned, so what is shared is treated as noise."
        if are_repeats
        else "Neighbouring frames would pass it off as specimen, so each is denoised on its own."
    )
    if sharing.fixed:
        message = (
            f"About {sharing.fixed:.0%} of the noise is the same in every frame: the sensor's own "
            f"pattern. {remedy} Broad patches of it look like specimen and remain; a dark frame "
            "and a flat field would remove them."
        )
        findings.append(Finding("fixed-pattern", message))
    if sharing.carried or sharing.has_copies:
        cause = "Some frames are copies" if sharing.has_copies else "Frames are running averages"
        message = f"{cause}, so each shares its noise with the next. {remedy}"
        findings.append(Finding("duplicate-frames", message))
    return findings
