"""Measuring a noise model that the simulator can draw from. Everything is in normalised units."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.engine.denoiser import Normalisation
from napari_hush.engine.network import Network
from napari_hush.noise_model import NoiseModel
from napari_hush.simulate.calibrated import CalibratedNoise
from napari_hush.simulate.dice import Dice

_QUANTILES = 0, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.88, 0.94, 0.97, 0.99, 0.997, 1
_REFINEMENTS = 3


def from_data_sheet(
    model: NoiseModel, scaling: Normalisation, size: int, device: torch.device
) -> CalibratedNoise:
    gain, read = model.gain / scaling.unit, (model.read_noise / scaling.unit) ** 2
    dark = (model.offset - scaling.mean) / scaling.unit
    levels, variances = torch.tensor([[dark, dark + 1], [read, read + gain]], device=device)
    return CalibratedNoise(levels, variances, gain, torch.ones(size, size // 2 + 1, device=device))


def from_noise(signal: Tensor, noise: Tensor) -> CalibratedNoise:
    """Fit patches of pure `noise` (count, 1, Y, X), which lay on about this `signal`."""
    order = signal.flatten().argsort()
    ends = [round(share * len(order)) for share in _QUANTILES[1:-1]]
    bins = [chosen for chosen in order.tensor_split(ends) if len(chosen)]
    levels = torch.stack([signal.flatten()[chosen].mean() for chosen in bins])
    variances = torch.stack([noise.flatten()[chosen].square().mean() for chosen in bins]) + 1e-6
    middle = len(bins) * 3 // 4
    slope = (variances[middle] - variances[0]) / (levels[middle] - levels[0]).clamp_min(1e-3)
    white = CalibratedNoise(
        levels, variances, max(float(slope), 0) * bool(slope > 1e-3), torch.ones(())
    )
    # Plain power, not standardised: bright areas, where most of the error is, count most.
    weight = (white.variance(signal) + variances.median()).rsqrt()
    return replace(white, power=_smooth_power(noise * weight))


@torch.no_grad()
def from_single_images(dice: Dice, network: Network, noisy: Tensor) -> CalibratedNoise:
    """The noise which, added to the denoised patches, the network takes out as it did the real.

    What a denoiser removes lacks the noise that it could not tell from signal, above all at low
    frequencies. Simulating the same loss reveals how much that is.
    """

    def denoised(patches: Tensor) -> Tensor:
        return network(patches.to(network.device)).image.to(patches.device)

    signal = denoised(noisy)
    model = real = from_noise(signal, noisy - signal)
    for _ in range(_REFINEMENTS):
        simulated = signal + model.draw(dice, signal)
        found = from_noise(signal, simulated - denoised(simulated))
        power = model.power * (real.power / found.power).clamp(0.5, 2)
        # Shaping the spectrum changes the total too.
        scale = _mean_power(power)
        variances = model.variances * (real.variances / found.variances).clamp(0.5, 2) * scale
        model = replace(model, variances=variances, power=power / scale)
    return model


def _smooth_power(noise: Tensor) -> Tensor:
    """The mean periodogram, smoothed. Stripes lie on its two axes, which are kept apart."""
    power = torch.fft.fft2(noise).abs().square().mean((0, 1))
    on_axis = torch.zeros_like(power)
    on_axis[0, 1:], on_axis[1:, 0] = 1, 2
    smooth = torch.zeros_like(power)
    for kind in 1, 2, 0:
        belongs = (on_axis == kind).float()
        padded = F.pad(torch.stack([power * belongs, belongs]), (1, 1, 1, 1), mode="circular")
        total, count = F.avg_pool2d(padded, 3, 1)
        smooth += belongs * total / count.clamp_min(1e-6)
    smooth = smooth[:, : power.shape[1] // 2 + 1] + 1e-12
    return smooth / _mean_power(smooth)


def _mean_power(power: Tensor) -> Tensor:
    return torch.fft.irfft2(power, s=(len(power), len(power)))[0, 0]
