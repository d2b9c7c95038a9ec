"""Measuring a noise model that the simulator can draw from.

Patches are normalised, and have the shape (count, 1, size, size).
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.methods.method import TrainingData
from napari_hush.noise import NoiseModel, Normalisation
from napari_hush.simulate import CalibratedNoise, Rng
from napari_hush.training import Part, PatchSource

_CALIBRATION_PIXELS = 2**18
"""As many as a 512 x 512 image has, so that calibration takes no longer on large data."""
_LEVEL_ENDS = 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.88, 0.94, 0.97, 0.99, 0.997
"""Quantiles that bin the signal. They crowd at the top, where few pixels span most of the range."""
_LEAST_GAIN = 1e-3
"""Below it, shot noise is a million photons, and as good as Gaussian."""
_FINEST = 0.35
"""In cycles a pixel. Beyond it a denoiser leaves next to none of white noise."""
_REFINEMENT = 1.1
"""At most. Beyond this factor, what was removed holds specimen."""
_FLATTEST = 0.25
"""This share of the patches, those with the least specimen, shows the slow noise."""
_MOST_UNSEEN = 2.5
"""Slow noise is held to this multiple of the plateau that was removed, since it may be specimen."""
_PLATEAU_QUANTILE = 0.9
"""A denoiser removes too little slow noise, so the plateau is near the top of what it removed."""

# Frequencies, in cycles a pixel.
_FINE = 0.2
"""Above it there is little specimen, so what the denoiser removed is taken for all the noise."""
_PLATEAU_END = 0.12
"""Below it the noise is taken to be at least as strong as its plateau."""
_SPECIMEN_END = 0.06
"""Below it lies most of a specimen's power, which therefore tells how flat a patch is."""
_SLOWEST_END, _SLOW_END = 0.04, 0.07
"""Two neighbouring bands, in which noise and specimen are told apart by their slopes."""
_NOISE_RISE, _SPECIMEN_RISE = 1.1, 3.5
"""The power that each is assumed to have in the slowest band, over that in the next."""


def calibrated_noise(training_data: TrainingData) -> CalibratedNoise:
    """As typed; else measured against targets, between repeats, or in single images."""
    denoiser, stacks = training_data.denoiser, training_data.stacks
    partners = training_data.targets
    if not partners and all(len(stack) > 1 for stack in stacks):
        partners = [np.roll(stack, 1, 0) for stack in stacks]
    source = PatchSource(stacks, denoiser, partners)
    if training_data.noise:
        scaling = denoiser.normalisation
        return from_data_sheet(training_data.noise, scaling, source.size, source.device)

    count = min(_CALIBRATION_PIXELS, 2 * source.pixel_count) // source.size**2
    pairs = source.draw(Rng(0, source.device), count, Part.ALL, evenly=True)
    difference = (pairs.image - pairs.target) * pairs.scored
    if training_data.targets:
        return from_noise(pairs.target, difference, pairs.scored)
    with torch.no_grad():
        given = pairs.to(denoiser.device)
        estimate = denoiser.for_stills.start(given.image, given.hidden, given.context)
    signal = estimate.image.to(source.device)
    if partners:
        # The difference of two repeats has twice the variance of one.
        return from_noise(signal, difference / math.sqrt(2), pairs.scored)
    removed = from_noise(signal, (pairs.image - signal) * pairs.scored, pairs.scored)
    if denoiser.plan.is_white:
        return completed_as_white(removed, denoiser.variance(removed.levels))
    # Only the flattest quarter of these is used, so four times as many are drawn.
    others = source.draw(Rng(1, source.device), 4 * count, Part.ALL, evenly=True)
    return completed(removed, others.image[others.scored.flatten(1).all(1)])


def from_data_sheet(
    model: NoiseModel, scaling: Normalisation, size: int, device: torch.device
) -> CalibratedNoise:
    gain, read = model.gain / scaling.unit, (model.read_noise / scaling.unit) ** 2
    dark = (model.offset - scaling.mean) / scaling.unit
    levels, variances = torch.tensor([[dark, dark + 1], [read, read + gain]], device=device)
    return CalibratedNoise(levels, variances, gain, torch.ones(size, size, device=device))


def from_noise(signal: Tensor, noise: Tensor, known: Tensor) -> CalibratedNoise:
    """Fit patches of pure `noise`, which lay on about this `signal` and is 0 unless `known`."""
    power = _power(noise)
    signal, noise = (values[known if known.any() else ~known] for values in (signal, noise))
    order = signal.argsort()
    ends = [round(share * len(order)) for share in _LEVEL_ENDS]
    bins = [chosen for chosen in order.tensor_split(ends) if len(chosen)]
    levels = torch.stack([signal[chosen].mean() for chosen in bins])
    variances = torch.stack([noise[chosen].square().mean() for chosen in bins]) + 1e-6
    # The gain is the slope up to a bright bin; the very brightest have too few pixels.
    bright = len(bins) * 3 // 4
    gain = float((variances[bright] - variances[0]) / (levels[bright] - levels[0] + 1e-3))
    return CalibratedNoise(levels, variances, gain if gain > _LEAST_GAIN else 0, power)


def completed_as_white(removed: CalibratedNoise, measured: Tensor) -> CalibratedNoise:
    """White noise, from what a denoiser removed: that is all of it at the finest scales only.

    That denoiser was held to the `measured` variances, which this refines. In a very noisy image
    an error of 3% in them is as large as all the error that is left in the result.
    """
    finest = removed.power[_radius(removed.power) > _FINEST].mean()
    variances = (removed.variances * finest).clamp(measured / _REFINEMENT, measured * _REFINEMENT)
    return CalibratedNoise(removed.levels, variances, removed.gain, torch.ones_like(removed.power))


def completed(removed: CalibratedNoise, noisy: Tensor) -> CalibratedNoise:
    """What a denoiser removed, plus the noise that it could not tell from the specimen."""
    return _with_power(removed, _with_slow_noise(removed.power, noisy))


def _with_power(noise: CalibratedNoise, power: Tensor) -> CalibratedNoise:
    total = float(power.mean())
    return CalibratedNoise(noise.levels, noise.variances * total, noise.gain * total, power / total)


def _radius(spectrum: Tensor) -> Tensor:
    frequency = torch.fft.fftfreq(len(spectrum), device=spectrum.device)
    return torch.hypot(frequency[:, None], frequency)


def _with_slow_noise(removed: Tensor, noisy: Tensor) -> Tensor:
    """The spectrum `removed`, with its missing low frequencies taken from the flattest patches.

    Those may still hold some specimen. Its spectrum keeps rising towards zero frequency, whereas
    that of noise levels off, so two bands tell how high the noise's plateau is.
    """
    radius = _radius(removed)
    fine, off_axes = radius > _FINE, torch.ones_like(radius, dtype=torch.bool)
    off_axes[0], off_axes[:, 0] = False, False
    plateau = removed[off_axes & ~fine].quantile(_PLATEAU_QUANTILE)
    slowest = off_axes & (radius <= _SLOWEST_END)
    slow = off_axes & (radius > _SLOWEST_END) & (radius <= _SLOW_END)
    if slowest.any() and len(noisy):
        detail = _without_gradients(noisy)
        spectra = torch.fft.fft2(detail[:, 0]).abs().square()
        structure = spectra[:, off_axes & (radius < _SPECIMEN_END)].mean(1) / (
            spectra[:, fine].mean(1) + 1e-12
        )
        chosen = structure.argsort()[: max(round(_FLATTEST * len(noisy)), 1)]
        scale = removed[fine].mean() / (spectra[chosen][:, fine].mean() + 1e-12)
        spectrum = spectra[chosen].mean(0) * scale
        # Solve slow = noise + specimen, slowest = noise * its rise + specimen * its rise.
        specimen = (spectrum[slowest].mean() - _NOISE_RISE * spectrum[slow].mean()) / (
            _SPECIMEN_RISE - _NOISE_RISE
        )
        height = _NOISE_RISE * (spectrum[slow].mean() - specimen.clamp_min(0))
        flat = _power(detail[chosen])
        flat = (flat * removed[fine].mean() / flat[fine].mean()).minimum(
            height.minimum(_MOST_UNSEEN * plateau)
        )
        removed = torch.where(fine, removed, removed.maximum(flat))
    return removed.maximum(plateau * (radius < _PLATEAU_END))


def _without_gradients(patches: Tensor) -> Tensor:
    """Minus the best plane, whose wrapped edges would otherwise look like stripes."""
    ramp = torch.linspace(-1, 1, patches.shape[-1], device=patches.device)
    for slope in torch.ones_like(ramp), ramp, ramp[:, None]:
        patches = patches - slope * (patches * slope).mean((2, 3), True) / slope.square().mean()
    return patches


def _power(noise: Tensor) -> Tensor:
    """The mean periodogram, smoothed, with mean 1. Stripes lie on its axes, which stay apart."""
    power = torch.fft.fft2(noise).abs().square().mean((0, 1))
    on_axis = torch.zeros_like(power)
    on_axis[0, 1:], on_axis[1:, 0] = 1, 2
    smooth = torch.full_like(power, 1e-12)
    for kind in range(3):
        belongs = (on_axis == kind).float()
        padded = F.pad(torch.stack([power * belongs, belongs]), (1, 1, 1, 1), mode="circular")
        total, count = F.avg_pool2d(padded, 3, 1)
        smooth += belongs * total / count.clamp_min(1e-6)
    return smooth / smooth.mean()
