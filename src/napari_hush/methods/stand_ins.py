"""Clean images for `synthetic`, when the user has none."""

import math
from dataclasses import replace

import numpy as np

from napari_hush.methods.method import TrainingData
from napari_hush.simulate import Rng, specimens

# Limits on what is denoised and simulated, which bound the time spent before training starts.
_OWN_PIXELS = 2**20
_LARGEST_SIDE = 512
_DEPTH = 9
_SIMULATED_SIZE = 96
_FEWEST_SIMULATED = 4
"""Even a small image gets scenes of several kinds and brightnesses."""
_BLACK_PERCENTILE = 1
"""Of the user's images. It ignores a few stray pixels."""
_PEAK_PERCENTILES = 60, 99.9
"""The scenes' peaks are spread between these, so that the noise of every brightness is learned."""


def stand_ins(training_data: TrainingData) -> list[np.ndarray]:
    """Some of the user's images, denoised, and as many simulated ones of their brightness."""
    denoiser = training_data.denoiser
    start = replace(denoiser, network=denoiser.start, plan=replace(denoiser.plan, corrections=()))
    runs = [stack[0] for stack in training_data.stacks]
    depth = min(len(runs[0]), _DEPTH)
    side = min(math.isqrt(_OWN_PIXELS // depth), _LARGEST_SIDE)
    own, pixels = [], 0
    for index in np.random.default_rng(0).permutation(len(runs)):
        run = runs[index]
        top, left = (max(length - side, 0) // 2 for length in run.shape[1:])
        part = np.ascontiguousarray(run[:depth, top : top + side, left : left + side])
        own.append(start(part, with_context=len(part) > 1).result("viewing").cpu().numpy()[None])
        if (pixels := pixels + part.size) > _OWN_PIXELS / 2:
            break

    count = max(pixels // (depth * _SIMULATED_SIZE**2), _FEWEST_SIMULATED)
    scenes = specimens(Rng(0), count, depth, _SIMULATED_SIZE).numpy()
    dark, *bright = np.nanpercentile(
        np.concatenate(own, axis=None), [_BLACK_PERCENTILE, *np.linspace(*_PEAK_PERCENTILES, count)]
    )
    # Each scene runs from 0 to about 1, and is then put on the user's scale.
    scenes -= scenes.min((1, 2, 3), keepdims=True)
    scenes /= np.percentile(scenes, 99, (1, 2, 3), keepdims=True) + 1e-3
    return own + [
        (dark + (level - dark) * scene[None]).astype(np.float32)
        for scene, level in zip(scenes, bright, strict=True)
    ]
