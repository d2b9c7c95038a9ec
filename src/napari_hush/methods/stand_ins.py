"""What `synthetic` needs when the user has only noisy data: a noise model, and clean images."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from napari_hush.engine import calibration
from napari_hush.engine.patches import Part, PatchSource
from napari_hush.engine.weights import pretrained
from napari_hush.methods.method import Material
from napari_hush.simulate.calibrated import CalibratedNoise
from napari_hush.simulate.dice import Dice
from napari_hush.simulate.specimens import specimens

_CALIBRATION_PIXELS = 2**18
_OWN_PIXELS = 2**20
_SIMULATED_SIZE = 96
_DEPTH = 9


def noise_model(material: Material) -> CalibratedNoise:
    """As typed; else measured between repeats, against targets, or in single images."""
    denoiser, stacks = material.denoiser, material.stacks
    partners = material.targets
    if not partners and all(len(stack) > 1 for stack in stacks):
        partners = [np.roll(stack, 1, 0) for stack in stacks]
    as_recorded = replace(denoiser, plan=replace(denoiser.plan, isotropic=False))
    source = PatchSource(stacks, as_recorded, partners)
    if material.noise:
        return calibration.from_data_sheet(material.noise, denoiser.normalisation, source.size, source.device)

    count = min(_CALIBRATION_PIXELS, 2 * source.pixel_count) // source.size**2
    patches = source.draw(Dice(0, source.device), count, Part.ALL, evenly=True)
    noisy, partner, usable, missing, context = patches
    if material.targets:
        return calibration.from_noise(partner, (noisy - partner) * usable)
    with torch.no_grad():
        given = tree_map_only(torch.Tensor, lambda t: t.to(denoiser.device), (noisy, missing, context))
        signal = pretrained(denoiser.device)(*given).image.to(source.device)
    if partners:
        return calibration.from_noise(signal, (noisy - partner) * usable / math.sqrt(2))
    others = source.draw(Dice(1, source.device), 3 * count, Part.ALL, evenly=True)
    whole = others.image[others.allowed.flatten(1).all(1)]
    noisy = torch.cat([torch.where(usable, noisy, signal), whole])
    return calibration.from_single_images(noisy, signal, denoiser.plan.hole == (1, 1))


def clean_images(material: Material) -> list[np.ndarray]:
    """Some of the user's images, denoised, and as many simulated ones of their brightness."""
    denoiser = material.denoiser
    start = replace(denoiser, estimator=pretrained(denoiser.device), plan=replace(denoiser.plan, unclipping=()))
    runs = [stack[0] for stack in material.stacks]
    depth = min(len(runs[0]), _DEPTH)
    side = min(math.isqrt(_OWN_PIXELS // depth), 512)
    own, pixels = [], 0
    for index in np.random.default_rng(0).permutation(len(runs)):
        run = runs[index]
        top, left = (max(length - side, 0) // 2 for length in run.shape[1:])
        part = np.ascontiguousarray(run[:depth, top : top + side, left : left + side])
        own.append(start(part, with_context=len(part) > 1).denoised.cpu().numpy()[None])
        if (pixels := pixels + part.size) > _OWN_PIXELS / 2:
            break

    count = max(pixels // (depth * _SIMULATED_SIZE**2), 4)
    scenes = specimens(Dice(0), count, depth, _SIMULATED_SIZE).numpy()
    dark, *bright = np.nanpercentile(np.concatenate(own, axis=None), [1, *np.linspace(60, 99.9, count)])
    scenes -= scenes.min((1, 2, 3), keepdims=True)
    scenes /= np.percentile(scenes, 99, (1, 2, 3), keepdims=True) + 1e-3
    return own + [(dark + (level - dark) * scene[None]).astype(np.float32) for scene, level in zip(scenes, bright, strict=True)]
