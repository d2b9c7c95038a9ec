"""Noise that frames have in common, which a network would keep as if it were specimen.

Values called tuned were set on the simulations of benchmarks/checks.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from napari_hush.checks.survey import Run
from napari_hush.data import TINY, Finding, average, binned, known, mean3x3
from napari_hush.noise import NoiseMeasurement

# Shares of the noise's variance.
_NOTABLE_SHARE = 0.04
"""Tuned: a weaker fixed pattern is not reported."""
_NOTABLE_IN_THE_MEAN = 0.08
"""Of the noise left in the mean of repeats, where a weak pattern matters more. Tuned."""
_NOTABLE_CARRY = 0.15
"""Tuned: neighbours must share so much more than distant frames, as moving detail adds some too."""
LEAKING_SHARE = 0.1
"""From here on, training loses more to the shared noise than to hiding it."""
LEAKING_THROUGH_WIDE_HOLES = 0.3
"""The same under correlated noise, where hiding needs wide holes and so costs more."""
_LEAST_CONTRAST = 1.15
"""Of the noise in bright and dark areas. With less, they cannot tell a pattern from tissue."""
_COPY = 0.97
"""Frames that share this much are copies. The rest allows for rounding."""

_BLOCK = 12
"""Correlations are measured in blocks this wide, so that those with sharp detail are outvoted."""
_CHANCE, _POOLED_CHANCE = 0.9, 0.7
"""Tuned: the correlation that chance may give, times the root of the number of blocks compared."""
_BLOCK_SCATTER = 0.35
"""Tuned: how far one block's correlation strays by chance, for a single pair of frames."""
_HEAVIEST_QUANTILE = 0.75
"""No block weighs more than this quantile of them, so that bright ones cannot decide."""
_SPOT = 7
"""Times the median of the lasting detail. Gaussian noise passes it in 2 pixels of a million."""
# Limits on what is compared, which bound the time.
_ROWS, _COLUMNS = 256, 512
_MOST_PAIRS = 12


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
        grain = _grain(run.planes[:, :_ROWS, :_COLUMNS])
        power, count = binned(grain**2, _BLOCK), len(grain)
        faint.append(_faint_pattern(grain, power.sum(0)) if are_repeats else 0.0)
        neighbours = [(i, i + 1) for i in range(run.consecutive - 1)]
        late = range((count + 1) // 2, count)
        distant = [(i, j) for i in range(count // 2) for j in late if j - i >= late[0]]
        distant = distant[:_MOST_PAIRS]
        blocks += power[0].size * len(distant)
        for shares, pairs in (near, neighbours), (far, distant):
            shares += [
                _robust_correlation(binned(grain[i] * grain[j], _BLOCK), power[i] + power[j])
                for i, j in pairs
            ]
    fixed, beside = (float(average(np.array(it)[np.less(it, _COPY)])) for it in (far, near))
    chance = _CHANCE / np.sqrt(blocks)
    carried = float((beside - fixed) * (beside - max(fixed, 0) > _NOTABLE_CARRY + chance))
    if fixed <= max(_NOTABLE_SHARE, chance) or not (are_repeats or proven_pattern(runs[0].planes)):
        fixed = 0.0 if carried else min(faint)
    if noise and noise.has_fine_specimen:
        # Detail as fine as noise that lasts from frame to frame is then the specimen's.
        beside_each_other = (pair for run in runs for pair in pairwise(run.planes))
        return Sharing(has_copies=any(np.array_equal(*pair) for pair in beside_each_other))
    return Sharing(fixed, carried, has_copies=max(near) >= _COPY)


def proven_pattern(planes: np.ndarray) -> float:
    """The variance of the sensor's own pattern in the dark; 0 without proof.

    Tissue has lasting detail as fine as pixels too, but that detail scales with the light, and so
    its share of the noise grows. A sensor's offsets are there in the dark.
    """
    grain = known(np.diff(np.diff(planes[:, :_ROWS, :_COLUMNS], 4, 1), 4, 2))
    first, second = (half.mean(0) for half in np.array_split(grain, 2))
    lasting, noise = (binned(it, _BLOCK // 2).ravel() for it in (first * second, grain.var(0)))
    level = binned(
        known(planes[:, 2 : _ROWS - 2, 2 : _COLUMNS - 2]).mean(0)[: len(first), : first.shape[1]],
        _BLOCK // 2,
    )
    dark, _, bright = np.array_split(level.argsort(None), 3)
    if not len(bright):
        return 0.0
    shares = [lasting[it].mean() / (noise[it].mean() + TINY) for it in (dark, bright)]
    contrast = noise[bright].mean() / (noise[dark].mean() + TINY)
    is_proven = contrast > _LEAST_CONTRAST and shares[1] < shares[0] * min(contrast, 2) ** 0.5
    # Two fourth differences multiply the variance of independent pixels by 70 each.
    return float(lasting[dark].mean()) / 70**2 if is_proven and shares[0] > _NOTABLE_SHARE else 0.0


def _faint_pattern(grain: np.ndarray, power: np.ndarray) -> float:
    """The share that all pairs of repeats have in common, if it matters and is beyond chance."""
    count, pairs = len(grain), len(grain) * (len(grain) - 1) / 2
    product = (binned(grain.sum(0) ** 2, _BLOCK) - power) / (count - 1)
    share = _robust_correlation(product / 2, power, _BLOCK_SCATTER / np.sqrt(pairs))
    chance = _POOLED_CHANCE / np.sqrt(power.size * pairs)
    return share if share > max(_NOTABLE_IN_THE_MEAN / count, chance) else 0.0


def _grain(planes: np.ndarray) -> np.ndarray:
    """Detail finer than optics can pass: noise. Lone spots may be specimen and are left out."""
    grain = known(np.diff(np.diff(planes, 4, 1), 4, 2))
    lasting = np.abs(grain.mean(0))
    usual = np.median(lasting[lasting > 0]) if lasting.any() else 1
    return grain / usual * (mean3x3(mean3x3((lasting > _SPOT * usual).astype(np.float32))) == 0)


def _robust_correlation(product: np.ndarray, power: np.ndarray, tolerance: float = 0.0) -> float:
    """The mean of the blocks' correlations, each clipped to within `tolerance` of their median.

    A pattern is in every block, so it moves the median. Sharp specimen is in a few, and does not.
    """
    correlations = (2 * product / (power + TINY)).ravel()
    weights = np.minimum(power, np.quantile(power, _HEAVIEST_QUANTILE)).ravel() + TINY
    # A weighted median. `np.quantile` takes weights only from numpy 2 on.
    order = correlations.argsort()
    running = weights[order].cumsum(dtype=float)
    median = correlations[order[np.searchsorted(running, running[-1] / 2)]]
    return float(
        correlations.clip(median - tolerance, median + tolerance) @ (weights / running[-1])
    )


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
