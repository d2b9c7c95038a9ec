"""Noise that frames have in common. One frame would give it away to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from napari_hush.checks.report import Finding
from napari_hush.checks.survey import Run
from napari_hush.data.arrays import TINY, average, known, mean3x3
from napari_hush.data.sampling import binned
from napari_hush.noise.measurement import NoiseMeasurement

_NOTABLE_SHARE = 0.04
_NOTABLE_IN_THE_MEAN = 0.08
LEAKING_SHARE = 0.1
"""From here on, training loses more to the shared noise than to hiding it."""
LEAKING_THROUGH_WIDE_HOLES = 0.3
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

    def leaks(self, limit: float = LEAKING_SHARE) -> bool:
        return self.fixed + self.carried > limit or self.has_copies


def measure_sharing(
    runs: Sequence[Run], noise: NoiseMeasurement | None, *, are_repeats: bool = False
) -> Sharing:
    near: list[float] = []
    far: list[float] = []
    blocks, faint = 0, []
    for run in runs:
        grain = _grain(run.planes[:, :256, :512])
        power, count = binned(grain**2, _BLOCK), len(grain)
        faint.append(_faint_pattern(grain, power.sum(0)) if are_repeats else 0.0)
        neighbours = [(i, i + 1) for i in range(run.consecutive - 1)]
        late = range((count + 1) // 2, count)
        distant = [(i, j) for i in range(count // 2) for j in late if j - i >= late[0]][:12]
        blocks += power[0].size * len(distant)
        for shares, pairs in (near, neighbours), (far, distant):
            shares += [
                _typical(binned(grain[i] * grain[j], _BLOCK), power[i] + power[j]) for i, j in pairs
            ]
    fixed, beside = (float(average(np.array(it)[np.less(it, _COPY)])) for it in (far, near))
    chance = 0.9 / np.sqrt(blocks)
    carried = float((beside - fixed) * (beside - max(fixed, 0) > 0.15 + chance))
    if fixed <= max(_NOTABLE_SHARE, chance):
        fixed = 0.0 if carried else min(faint)
    if noise and noise.has_fine_specimen:
        # Detail as fine as noise that lasts from frame to frame is then the specimen's.
        beside_each_other = (pair for run in runs for pair in pairwise(run.planes))
        return Sharing(has_copies=any(np.array_equal(*pair) for pair in beside_each_other))
    return Sharing(fixed, carried, has_copies=max(near) >= _COPY)


def _faint_pattern(grain: np.ndarray, power: np.ndarray) -> float:
    """The share that all pairs of repeats have in common, if it matters and is beyond chance."""
    count, pairs = len(grain), len(grain) * (len(grain) - 1) / 2
    product = (binned(grain.sum(0) ** 2, _BLOCK) - power) / (count - 1)
    share = _typical(product / 2, power, 0.35 / np.sqrt(pairs))
    chance = 0.7 / np.sqrt(power.size * pairs)
    return share if share > max(_NOTABLE_IN_THE_MEAN / count, chance) else 0.0


def _grain(planes: np.ndarray) -> np.ndarray:
    """Detail finer than optics can pass: noise. Lone spots may be specimen and are left out."""
    grain = known(np.diff(np.diff(planes, 4, 1), 4, 2))
    lasting = np.abs(grain.mean(0))
    usual = np.median(lasting[lasting > 0]) if lasting.any() else 1
    return grain / usual * (mean3x3(mean3x3((lasting > 7 * usual).astype(np.float32))) == 0)


def _typical(product: np.ndarray, power: np.ndarray, leeway: float = 0.0) -> float:
    """Blocks' correlation, held near the median: a pattern is everywhere, sharp detail is not."""
    correlations = (2 * product / (power + TINY)).ravel()
    weights = np.minimum(power, np.quantile(power, 0.75)).ravel() + TINY
    order = correlations.argsort()
    running = weights[order].cumsum(dtype=float)
    median = correlations[order[np.searchsorted(running, running[-1] / 2)]]
    return float(correlations.clip(median - leeway, median + leeway) @ (weights / running[-1]))


def sharing_findings(sharing: Sharing, *, are_repeats: bool, is_acted_on: bool) -> list[Finding]:
    findings = []
    if not is_acted_on:
        remedy = "It is too weak to change the method, but more frames do not average it away."
    elif are_repeats:
        remedy = "Each pixel is hidden while it is learned, so what is shared is treated as noise."
    else:
        remedy = "Neighbouring frames would pass it off as specimen, so each is denoised alone."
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
