"""Whether repeats are valid Noise2Noise pairs.

Values called tuned were set on the simulations of benchmarks/checks.py.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_hush.align import Match
from napari_hush.data import TINY, Finding
from napari_hush.errors import HushError

_NOTABLE_DIMMING = 0.004
"""Mean square, in noise variances. Tuned: a smaller change of brightness is not reported."""
_NOTABLE_CHANGE = 0.003
"""Of the specimen. Tuned: a smaller change of the scene is not reported."""
_SIGNIFICANT_TREND = 3.0
"""In standard errors. Steady brightness shows such a trend in under 1 run of 300."""
_AGREEING_SHARE = 1 / 3
"""If fewer repeats agree with the first, using them as pairs would discard most of the data."""
_STILL_CHANGED, _STILL_UNLIKE = 0.01, 0.05
"""Frames are offered as repeats only below these shares: merging a live scene would blur it."""


def are_pairs(others: Sequence[Match]) -> bool:
    """Whether enough of the repeats after the first show its scene, with noise of their own."""
    distinct = [match for match in others if not match.is_duplicate]
    agreeing = sum(match.is_usable for match in distinct)
    return bool(distinct) and agreeing >= _AGREEING_SHARE * len(distinct)


def are_still(others: Sequence[Match]) -> bool:
    """Stricter than `are_pairs`, for frames that nobody has called repeats."""
    return all(
        match.is_usable
        and match.changed < _STILL_CHANGED
        and match.unlike < _STILL_UNLIKE
        and not any(match.shift)
        for match in others
    )


def _trend(run: Sequence[Match]) -> float:
    """The slope of brightness, in standard errors. It finds bleaching too slow for one repeat."""
    rises = [match.rise for match in run if match.is_usable]
    time = np.arange(len(rises)) - (len(rises) - 1) / 2
    return float(abs(time @ rises) / np.sqrt(time @ time / 2 + TINY))


def repeat_findings(runs: Sequence[Sequence[Match]]) -> Iterator[Finding]:
    others = [match for run in runs for match in run[1:]]
    if copies := sum(match.is_duplicate for match in others):
        yield Finding(
            "duplicate-frames",
            f"{copies} of the repeats examined {'is a copy' if copies == 1 else 'are copies'} of "
            "another, noise included. Copies are left out, or the noise would be learned.",
        )
    if not are_pairs(others):
        if copies < len(others):
            yield Finding(
                "scene-change",
                "The repeats do not show the same scene: most of the specimen moves or changes "
                "between them. They are denoised as separate frames, not used as pairs.",
            )
        return
    usable = [match for match in others if match.is_usable]
    if drift := max(np.hypot(*match.shift) for match in usable):
        yield Finding(
            "drift",
            f"The specimen drifts by up to {drift:.0f} px between repeats. They are aligned by "
            "whole pixels for training and merging; each result still lies on its own frame.",
        )
    has_trend = sum(map(_trend, runs)) > _SIGNIFICANT_TREND * len(runs)
    if has_trend or max(match.dimming for match in usable) > _NOTABLE_DIMMING:
        change = max(abs(match.gain - 1) for match in usable)
        amount = f"by up to {change:.0%}" if change >= 0.01 else "slightly"
        yield Finding(
            "brightness-change",
            f"Brightness changes {amount} between repeats, as with bleaching or flicker. It is "
            "matched for training; each result keeps its own brightness.",
        )
    changed = max(it.changed if it.is_usable or it.is_duplicate else 1 for it in others)
    if changed >= _NOTABLE_CHANGE:
        yield Finding(
            "scene-change",
            f"Up to {max(changed, 0.01):.0%} of the specimen moves or changes between repeats. "
            "Those regions or frames are left out of the pairs and of the merged image, so they "
            "leave no ghosts.",
        )


def no_pairs_error(others: Sequence[Match], label: str, *, is_measurable: bool) -> HushError:
    if not is_measurable:
        cause = "the image is constant or under 32 px a side"
    elif not others:
        cause = "there is only one. If an axis holds repeats, name it R"
    elif all(match.is_duplicate for match in others):
        cause = "these repeats are duplicates of one exposure, identical even in their noise"
    else:
        cause = "the scene changes between these repeats"
    return HushError(
        f"{label}Noise2Noise needs at least two separate exposures (repeats) of the same scene, "
        f"but {cause}. The automatic choice works without repeats."
    )
