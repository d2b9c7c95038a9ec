"""Calibrating the 90% interval on the user's image, for the method that is used.

The result stands in for the truth. Faint spots are put back into it, since those are what a
denoiser dims. It is given noise like the image's, and denoised again.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from napari_hush.assessment.planting import SPOT_SIGMA, layout
from napari_hush.assessment.probe import Probe, in_turn, take_probes
from napari_hush.corrections import Clipping
from napari_hush.data import Purpose
from napari_hush.predict import Denoiser, Interval, Scene, interval_terms

_COVERAGE = 0.9
"""The share of pixels whose truth the interval is to hold."""
_COVERAGE_AT_SPOTS = 0.88
"""A little less, because there are few spots: the full share would widen it by chance."""
_NARROWEST = 0.88
"""The stand-in is smoother than the truth, so it may widen the interval but hardly narrow it."""
_PIXELS = 2**17
"""They hold about 200 spots, and bound the time."""
_SPACING = 24
"""Between spots, in pixels: wide enough for most pixels to be the image's own."""
_SPOT_HEIGHTS = np.array([1.5, 2, 3, 5])
"""In noise deviations: from where a spot is first seen to where it is kept."""
_PEAK_BIASES = np.linspace(0, 2, 21)
"""Values of `Interval.peak_bias`. The first that covers the spots is taken."""
_HOLE_IN_SIGMAS = 5.5
"""A hole covers the lags that correlate by 0.1, which span about so many sigmas of a blur."""


def calibrated_interval(
    scene: Scene, channel: int, denoiser: Denoiser, purpose: Purpose
) -> Interval:
    rng, probes = np.random.default_rng(0), take_probes(scene, channel, denoiser, purpose)
    trials = [_trial(probe, rng) for probe in in_turn(probes, _PIXELS)]
    *terms, error, is_centre = torch.cat(trials, 1)
    known = error.isfinite() & (terms[0] > 0)
    *terms, error, is_centre = (values[known] for values in (*terms, error, is_centre > 0))
    if not is_centre.any():
        return Interval(purpose)
    learned, peaks, by_method = terms
    at_spots = [term[is_centre] for term in terms]
    for bias in _PEAK_BIASES:
        needed = (error**2 - (bias * peaks) ** 2 - by_method**2).clamp_min(0).sqrt() / learned
        interval = Interval(
            purpose, max(float(needed.quantile(_COVERAGE)), _NARROWEST), float(bias)
        )
        if (error[is_centre] <= interval.of(*at_spots)).float().mean() >= _COVERAGE_AT_SPOTS:
            break
    return interval


def _trial(probe: Probe, rng: np.random.Generator) -> torch.Tensor:
    """Rows of the interval's three terms, the error, and whether a pixel is a spot's centre."""
    result = probe.plain.result[len(probe.plain.result) // 2]
    deviation = np.sqrt(probe.variance(result))
    distance, kind = layout(result.shape, _SPACING, False, len(_SPOT_HEIGHTS), rng)
    spots = _SPOT_HEIGHTS[kind] * deviation * np.exp(-((distance / SPOT_SIGMA) ** 2) / 2)
    # White noise is blurred until it is correlated as far as the image's.
    widths = [max(extent - 1, 0) / _HOLE_IN_SIGMAS for extent in probe.denoiser.plan.hole]
    noise = ndimage.gaussian_filter(rng.standard_normal(result.shape), widths)
    pixels = (probe.pixels + spots).astype(np.float32)
    pixels[probe.middle] = result + spots + deviation * noise / (noise.std() or 1)
    (view,) = probe.views(pixels, only_middle=True)
    # The stand-in has been corrected already.
    denoiser = replace(probe.denoiser, plan=probe.denoiser.plan.without(Clipping))
    again, *terms = (it.cpu() for it in interval_terms(denoiser, view, probe.purpose))
    rows = *terms, (again - torch.from_numpy(result + spots)).abs(), torch.from_numpy(distance == 0)
    return torch.stack([row.flatten().float() for row in rows])
