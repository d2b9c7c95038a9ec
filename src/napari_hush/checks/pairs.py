"""A clean reference made fit to be the target for its noisy image."""

import numpy as np

from napari_hush.align import find_shift, landmarks
from napari_hush.checks.clipping import pile
from napari_hush.data import (
    TINY,
    Finding,
    average,
    binned,
    correlation,
    fit_line,
    quarters,
    shifted,
)
from napari_hush.errors import HushError

_NOTABLE_SCALING = 0.004
"""Mean square, in noise variances. It is the bias from which clipping is corrected too."""
_SCALING_BY_CHANCE = 20
"""Over the pixel count. A fit of two numbers removes about 2 by chance; this is ten times that."""
_IDENTICAL = 1e-8
"""Of the image's variance. A smaller difference is rounding, not noise."""
_CLIPPED_DEVIATIONS = 4
"""In standard errors. The noisy image must clearly go beyond a level for it to be a limit."""
_SMALLEST_SIDE = 32
"""Smaller planes have under 16 blocks, too few to tell one scene from another."""
_SCENE_DEVIATIONS, _FIT_DEVIATIONS = 3, 4
"""In standard errors: the correlation that shows a common scene, and that a line is fitted to."""
_SCENE_CORRELATION, _FIT_CORRELATION = 0.3, 0.9
"""Those correlations are always enough. Otherwise a small image could never pass."""
_SHARE_OF_BEST_CORRELATION = 0.7
"""Of what a perfect reference would reach. It leaves room for the reference's noise and blur."""
_MOST_MISSING = 0.9
"""One gap spoils a whole block. If more blocks than this are lost, single pixels are fitted."""
_MESSAGES = {
    "drift": "The reference is shifted against its noisy image. It is moved by whole pixels.",
    "scene-change": "Some references show another scene than their noisy image. They are left out.",
    "brightness-change": "The reference has another intensity scale. It is put on the noisy one's.",
    "clipping": "Parts of the reference are saturated or cut off. Those pixels are left out.",
}


def mend_pair(noisy: np.ndarray, clean: np.ndarray) -> tuple[np.ndarray, list[Finding]]:
    """The reference (planes, Y, X) on its noisy image's pixels and intensity scale."""
    if noisy.shape != clean.shape:
        raise HushError(
            f"The noisy images have shape {noisy.shape} but their references {clean.shape}. "
            "Give one reference of the same size for each noisy image."
        )
    noisy, clean = (np.where(np.isfinite(part), part, np.nan) for part in (noisy, clean))
    shifts = [find_shift(landmarks(a), landmarks(b)) for a, b in zip(noisy, clean, strict=True)]
    clean = np.stack([shifted(plane, shift) for plane, shift in zip(clean, shifts, strict=True)])
    is_other_scene = [not _is_same_scene(a, b) for a, b in zip(noisy, clean, strict=True)]
    clean[is_other_scene] = np.nan
    if np.isnan(noisy + clean).all():
        raise HushError(
            "The reference does not show the same scene as the noisy image. Check that the files "
            "are paired in the same order, or choose a method that needs no reference."
        )
    limits = _at_limits(clean)
    inner = np.where(np.logical_or.reduce(limits), np.nan, clean) if limits else clean
    gain, offset = _scale(noisy, inner if average(_centred(inner) ** 2) else clean)
    misfit = noisy - (gain * clean + offset)
    variance = average(misfit**2)
    if variance <= _IDENTICAL * average(_centred(noisy) ** 2):
        raise HushError(
            "The reference is identical to the noisy image, so training would learn to change "
            "nothing. Choose a cleaner image of the same scene, or a method that needs none."
        )
    # A level that many pixels have may be real. It is a limit if the noisy image goes beyond it.
    clipped = [
        at
        for at in limits
        if abs(average(misfit[at])) > _CLIPPED_DEVIATIONS * np.sqrt(variance / at.sum())
    ]
    scaling = average(((gain - 1) * clean + offset) ** 2) / variance
    is_scaled = scaling > _NOTABLE_SCALING + _SCALING_BY_CHANCE / noisy.size
    clean = gain * clean + offset if is_scaled else clean
    for at in clipped:
        clean[at] = np.nan
    mended = np.any(shifts), any(is_other_scene), is_scaled, clipped
    return clean, [Finding(*it) for it, done in zip(_MESSAGES.items(), mended, strict=True) if done]


def _centred(values: np.ndarray) -> np.ndarray:
    return values - average(values)


def _is_same_scene(noisy: np.ndarray, clean: np.ndarray) -> bool:
    """Whether the two are about as alike as their noise allows."""
    if min(noisy.shape) < _SMALLEST_SIDE:
        return True
    # A reliability is the share of a plane's variance that is not noise.
    coarse, reliabilities = [], []
    for plane in noisy + 0 * clean, clean + 0 * noisy:  # Each gets the other's NaN too.
        mean, contrast = quarters(binned(plane, 4))
        coarse.append(_centred(mean))
        power = average(coarse[-1] ** 2)
        reliabilities.append(max(power - average(contrast**2), 0) / (power + TINY))
    chance = _SCENE_DEVIATIONS / np.sqrt(coarse[0].size)
    if max(reliabilities) < 2 * chance:  # Neither shows enough of a scene to tell.
        return True
    expected = _SHARE_OF_BEST_CORRELATION * np.sqrt(reliabilities[0])
    return correlation(*coarse) > max(expected, min(chance, _SCENE_CORRELATION))


def _at_limits(clean: np.ndarray) -> list[np.ndarray]:
    values = clean[~np.isnan(clean)]
    piles = ((sign, pile(sign * values)) for sign in (1, -1))
    return [clean == sign * limit for sign, limit in piles if limit is not None]


def _scale(noisy: np.ndarray, clean: np.ndarray) -> tuple[float, float]:
    """The line from reference to noisy values. Binning reduces the reference's own noise."""
    x, y = binned(clean, 2), binned(noisy, 2)
    if np.isnan(x + y).mean() > _MOST_MISSING:
        x, y = clean, noisy
    both = ~np.isnan(x + y)
    x, y = x[both].astype(float), y[both].astype(float)
    needed = min(_FIT_DEVIATIONS / np.sqrt(x.size + 1), _FIT_CORRELATION)
    if correlation(_centred(x), _centred(y)) < needed:
        return 1.0, float(average(y - x))
    return fit_line(x, y, np.ones_like(x))
