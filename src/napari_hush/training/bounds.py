"""Training the network that bounds the noise, on simulated images whose noise is known."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from napari_hush.nets import BoundsNetwork, Guess
from napari_hush.noise import FINEST, MIDDLE, SHARES, Origin, Spectra, block_spectra
from napari_hush.simulate import Rng, confusing_specimens, record

_SIZES = 64, 96, 96, 128, 128, 192
_AT_ONCE, _CAMERAS = 16, 2
"""Scenes that are simulated together, and how often each is recorded."""
_WHITE_SHARE, _BRIGHT_SHARE = 0.55, 0.46
# What simulations are measured in: how often, and the share whose specimen holds still.
_ORIGINS: tuple[tuple[Origin, float, float], ...] = (
    ("spectrum", 0.68, 0),
    ("slices", 0.08, 0.1),
    ("frames", 0.16, 0.5),
    ("repeats", 0.08, 0.93),
)
_DRAWS, _VARIANTS = 12, 2
"""How often each simulation is learned from, and in how many variants."""
_COLOURED = 0.17
"""Noise counts as grain if the log power of its spectrum's quadrants varies by more."""
_MOSTLY_NOISE = 0.55
"""The grain counts as noise if that has this share of the middle band."""
_STEEPEST = 2.3
"""The log of how much more a far too high lower bound costs than a far too low one."""


class Example(NamedTuple):
    features: Tensor
    quiet: Tensor
    variances: Tensor
    spectrum: Tensor
    """These two are the noise's, in the terms of a `Guess`."""
    is_coloured: Tensor


def train_bounds(network: BoundsNetwork, steps: int, batch: int, rate: float) -> Iterator[Tensor]:
    """Yields the loss of each step."""
    chance = np.random.default_rng(0)
    simulated = islice(_simulated(seed=steps), max(steps * batch // _DRAWS, batch))
    examples = (_varied(chance, *it) for it in simulated for _ in range(_VARIANTS))
    return fit_bounds(
        network, Example(*map(torch.stack, zip(*examples, strict=True))), steps, batch, rate
    )


def fit_bounds(
    network: BoundsNetwork, examples: Example, steps: int, batch: int, rate: float
) -> Iterator[Tensor]:
    rng = Rng(0)
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.3)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 100, 1 - step / steps)
        draws = zip(network, rng.below(len(examples.quiet), len(network), batch), strict=True)
        losses = [
            _loss(member, Example(*(it[at].float() for it in examples))) for member, at in draws
        ]
        loss = torch.stack(losses).mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        yield loss.detach()


def _loss(network: torch.nn.Module, examples: Example) -> Tensor:
    """Each reading of the grain is learned where it is true, and the evidence everywhere."""
    features, quiet, variances, spectrum, _ = examples
    guess: Guess = network(features, quiet)
    shares, power = torch.from_numpy(SHARES).float(), variances[..., None, None] + spectrum[:, None]
    weights = shares.sqrt() / shares.sqrt().sum()
    middle, seen, finest = (
        it.exp()[..., torch.from_numpy(band)].mean(2)
        for it, band in ((power, MIDDLE), (quiet, MIDDLE), (power, FINEST))
    )
    is_coloured = examples.is_coloured.bool()
    is_noise = is_coloured & ((middle / seen).clamp_max(1) @ shares > _MOSTLY_NOISE)

    floor = torch.where(is_coloured[:, None], finest.log(), variances)
    low, high = (guess.floors - floor[:, None]).unbind(1)
    # The Itakura-Saito divergence is least at the harmonic mean: unbiased if sure, and else low.
    capped = low.clamp_max(_STEEPEST)
    lower = capped.exp() * (1 + low - capped) - low - 1
    # The pinball loss is least at the 90th percentile.
    upper = torch.maximum(0.1 * high, -0.9 * high)
    # Frequencies with under 2% of the mean power do not matter.
    faint = variances[..., None, None] - 4
    grain = F.smooth_l1_loss(
        guess.grain.logaddexp(faint), power.logaddexp(faint), beta=0.3, reduction="none"
    )
    errors = torch.where(is_noise[:, None], 3 * grain.mean((2, 3)), lower + 2 * upper) @ weights
    return errors.mean() + 2 * F.binary_cross_entropy_with_logits(guess.evidence, 1.0 * is_noise)


def _varied(
    chance: np.random.Generator, spectra: Spectra, variances: np.ndarray, spectrum: np.ndarray
) -> Example:
    """As another instrument might have given it. That costs far less than simulating anew."""
    if chance.random() < 0.5:
        spectra, spectrum = spectra.transposed, spectrum.T
    noise = np.exp(variances[:, None, None] + spectrum) * spectra.scale[:, None, None]
    is_coloured = np.log(noise[0].reshape(2, 4, 2, 4).mean((1, 3))).std() > _COLOURED

    def tilt(strength: float) -> np.ndarray:
        """Real spectra have shapes that no simulated one has."""
        knots = chance.normal(0, strength * chance.random(), (5, 5))
        return np.exp(ndimage.zoom((knots + knots.T) / 2, 8 / 5, order=1))

    of_all = tilt(0.6 * is_coloured)
    power = (spectra.power + (spectra.power - noise[:, None]).clip(0) * (tilt(0.3) - 1)) * of_all
    noise, of_planes = noise * of_all, spectra.of_planes * power / spectra.power

    # Most cameras give a photon a few grey levels, and scanners may give it hundreds.
    gain = 0.3 * 20 ** chance.random() if chance.random() < 0.75 else 6 * 100 ** chance.random()
    rounding = gain**-2 / 12
    if max(rounding, spectra.rounding) > 0.05 * noise.min() or chance.random() < 0.2:
        rounding = spectra.rounding
    # No offset, a camera's, or that of a subtracted background or mean.
    levels, deviation = spectra.levels, np.sqrt(spectra.scale[0] + power[0, 1].mean())
    offsets = 0, deviation * 300 ** chance.random()
    subtracted = deviation * chance.uniform(0, 4) - levels[0], -levels[4]
    levels = levels + chance.choice([*offsets, *subtracted], p=[0.5, 0.42, 0.05, 0.03])

    spectra = replace(spectra, levels=levels, power=power, of_planes=of_planes, rounding=rounding)
    means = noise.mean((1, 2))
    truth = np.log(means / spectra.scale), np.log(noise[0] / means[0])
    parts = spectra.features(), spectra.relative_quiet, *truth, is_coloured
    return Example(*(torch.tensor(it).half() for it in parts))


def _simulated(seed: int) -> Iterator[tuple[Spectra, np.ndarray, np.ndarray]]:
    """Endless spectra, each with the noise's log variance in its bins, and its log spectrum."""
    rng, chance = Rng(seed), np.random.default_rng(seed)
    while True:
        origin, _, still = _ORIGINS[chance.choice(len(_ORIGINS), p=[it[1] for it in _ORIGINS])]
        size = int(chance.choice(_SIZES))
        scenes = confusing_specimens(rng, _AT_ONCE, 1 if origin == "spectrum" else 2, size)
        if origin != "spectrum":
            bleached = scenes[:, 1:] * rng.uniform(_AT_ONCE, 0.8, 1) ** rng.chance(_AT_ONCE, 0.2)
            scenes[:, :1] = torch.where(rng.chance(_AT_ONCE, still), bleached, scenes[:, :1])
            shaken = scenes[:, :1].roll(chance.integers(-3, 4, 2).tolist(), (2, 3))
            scenes[:, :1] = torch.where(rng.chance(_AT_ONCE, 0.1), shaken, scenes[:, :1])
        for _ in range(_CAMERAS):
            acquired = record(rng, scenes, _WHITE_SHARE, _BRIGHT_SHARE)
            step = acquired.deviation.flatten(1).median(1).values.view(-1, 1, 1, 1)
            step = step * rng.log_uniform(_AT_ONCE, 0.01, 1.5)
            is_rounded = rng.chance(_AT_ONCE, 0.75) & acquired.exact
            noisy = torch.where(is_rounded, (acquired.noisy / step).round() * step, acquired.noisy)
            noises = (noisy - acquired.offsets)[:, -1] - acquired.truth[:, 0]
            for planes, noise in zip(noisy.numpy(), noises.numpy(), strict=True):
                for crop in _crops(chance, size):
                    if spectra := block_spectra(planes[-1:, *crop], planes[:-1, *crop], origin):
                        power = spectra.of_same_blocks([noise[crop]])
                        power = power + 1e-4 * power.mean() + 1e-30
                        variances = power.mean((1, 2))
                        spectrum = np.average(power / variances[:, None, None], 0, SHARES)
                        yield spectra, np.log(variances / spectra.scale), np.log(spectrum)


def _crops(chance: np.random.Generator, size: int) -> Iterator[tuple[slice, ...]]:
    """The whole image; and of a large one, a part that may be as narrow as one block."""
    yield slice(None), slice(None)
    if size > 96:
        sides = (8 * (size / 8) ** (chance.random(2) ** 0.4)).astype(int) + 1
        starts = chance.integers(size - sides + 1)
        yield tuple(map(slice, starts, starts + sides))
