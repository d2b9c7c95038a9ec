"""A clean reference made fit to be the target for its noisy image."""

import numpy as np

from napari_hush.checks.arrays import average, fit_line, shifted
from napari_hush.checks.drift import find_shift, landmarks
from napari_hush.checks.report import Finding
from napari_hush.errors import HushError

_NOTABLE_SCALING = 0.02


def mend_pair(noisy: np.ndarray, clean: np.ndarray) -> tuple[np.ndarray, list[Finding]]:
    """The reference (planes, Y, X) on its noisy image's pixels and intensity scale."""
    if noisy.shape != clean.shape:
        raise HushError(
            f"The noisy images have shape {noisy.shape} but their references {clean.shape}. "
            "Give one reference of the same size for each noisy image."
        )
    if np.array_equal(noisy, clean, equal_nan=True):
        raise HushError(
            "The reference is the noisy image itself, so training would learn to change nothing. "
            "Choose a cleaner image of the same scene, or a method that needs no reference."
        )
    noisy, clean = (np.where(np.isfinite(part), part, np.nan) for part in (noisy, clean))
    shifts = [find_shift(landmarks(a), landmarks(b)) for a, b in zip(noisy, clean, strict=True)]
    clean = np.stack([shifted(plane, shift) for plane, shift in zip(clean, shifts, strict=True)])
    findings = []
    if drift := max(np.hypot(*shift) for shift in shifts):
        message = f"The reference lies up to {drift:.0f} px off its noisy image. It is moved back."
        findings.append(Finding("drift", message))
    both = ~np.isnan(noisy + clean)
    gain, offset = fit_line(clean[both], noisy[both], np.ones(both.sum()))
    misfit = noisy - (gain * clean + offset)
    if average(((gain - 1) * clean + offset) ** 2) > _NOTABLE_SCALING * average(misfit**2):
        clean = gain * clean + offset
        message = "The reference is on another intensity scale. It is put on the noisy image's."
        findings.append(Finding("brightness-change", message))
    return clean, findings
