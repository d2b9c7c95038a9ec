"""Noise-free specimens as a microscope's optics would show them: images, movies and z-stacks."""

import torch
from torch import Tensor

from napari_hush.simulate import structures
from napari_hush.simulate.fields import filtered, frequencies, gaussian, random_field
from napari_hush.simulate.rng import Rng

_SHARE_OF_SPECIMENS = (
    (structures.bodies, 0.5),
    (structures.bodies, 0.15),
    (structures.ridges, 0.25),
    (structures.ridges, 0.12),
    (structures.cells, 0.25),
    (structures.puncta, 0.4),
    (structures.puncta, 0.12),
    (structures.filaments, 0.35),
    (structures.texture, 0.12),
)


def specimens(rng: Rng, count: int, frames: int, size: int) -> Tensor:
    """Non-negative scenes of shape (count, frames, size, size), each with unit RMS."""
    time = torch.arange(frames, device=rng.device).view(1, -1, 1, 1) - frames // 2
    change = time * rng.log_uniform(count, 0.01, 0.8) * rng.chance(count, 0.7)
    haze = random_field(rng, change, size, rng.log_uniform(count, 10, 40))
    scene = (haze * 0.4).exp() * rng.log_uniform(count, 0.001, 0.3)
    for structure, share in _SHARE_OF_SPECIMENS:
        chosen = rng.subset(count, share)
        pace = rng.log_uniform(len(chosen), 0.4, 2)
        layer = unit_rms(structure(rng, change[chosen] * pace, size))
        scene[chosen] += layer * rng.log_uniform(len(chosen), 0.15, 1)
    scene = unit_rms(scene)
    # Brightfield and electron microscopy show what the specimen absorbs.
    absorbed = torch.exp(-scene * rng.log_uniform(count, 0.1, 1.5))
    scene = torch.where(rng.chance(count, 0.13), absorbed, scene)
    optics = _optics(rng, count, size)
    sharp = rng.subset(count, 0.1 if count > 1 else 0)
    if len(sharp):
        scene[sharp] = unit_rms(structures.leaves(rng, change[sharp], size))
        optics[sharp] = gaussian(size, rng.uniform(len(sharp), 0, 0.7))
    if frames > 1:
        scene = _through_depth_or_time(rng, scene, time)
    return unit_rms(filtered(scene, optics).clamp_min(0))


def _optics(rng: Rng, count: int, size: int) -> Tensor:
    width = rng.log_uniform(count, 0.4, 2.6)
    width = torch.where(rng.chance(count, 0.08), width * 2, width)
    width = torch.where(rng.chance(count, 0.08), 0, width)
    out_of_focus = rng.uniform(count, 0, 0.85) * rng.chance(count, 0.6)
    haze = gaussian(size, (width + 0.3) * rng.log_uniform(count, 2, 8))
    return gaussian(size, width) * (1 - out_of_focus) + haze * out_of_focus


def _through_depth_or_time(rng: Rng, scene: Tensor, time: Tensor) -> Tensor:
    """Axial blur as in z-stacks; drift, shaking, flicker, bleaching and cuts as in movies."""
    count, frames, size, _ = scene.shape
    is_stack = rng.chance(count, 0.35)
    depth_of_field = torch.where(is_stack, rng.log_uniform(count, 0.4, 2.5), 0.01)
    mixing = torch.exp(-0.5 * ((time - time.transpose(1, 2)) / depth_of_field) ** 2)[..., 0]
    scene = (mixing / mixing.sum(2, keepdim=True) @ scene.flatten(2)).view_as(scene)

    drift = rng.log_uniform(count, 0.02, 2) * rng.chance(count, 0.25)
    shake = rng.log_uniform(count, 0.05, 1.5) * rng.chance(count, 0.12)
    phase = sum(
        k * (time * drift * rng.normal(count, 1, 1, 1) + shake * rng.normal(count, frames, 1, 1))
        for k in frequencies(size, rng.device)
    )
    scene = filtered(scene, torch.exp(torch.as_tensor(phase) * 1j))

    flicker = rng.normal(count, frames, 1, 1) * rng.log_uniform(count, 0.003, 0.15)
    bleaching = time * rng.normal(count, 1, 1, 1) * rng.log_uniform(count, 0.002, 0.06)
    scene = scene * torch.exp(
        flicker * rng.chance(count, 0.25) + bleaching * rng.chance(count, 0.4)
    )

    cut = (time > rng.uniform(count, 0, 5)) | (time < rng.uniform(count, -5, 0))
    unrelated = (cut & rng.chance(count, 0.05)) | ((time != 0) & rng.chance(count, 0.07))
    others = torch.stack([scene[:, frame].roll(frame + 1, 0) for frame in range(frames)], 1)
    return torch.where(unrelated, others.flip(-1), scene)


def unit_rms(images: Tensor) -> Tensor:
    return images / images.square().mean((1, 2, 3), keepdim=True).sqrt().clamp_min(1e-4)
