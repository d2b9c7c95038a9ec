"""How far each frame of a shaking movie lies from its mean, in whole pixels."""

import numpy as np
import torch

from napari_hush.data import average, known, mean3x3, shifted, structure

FARTHEST = 24
"""In pixels, and at most a sixth of the frame: well within a tile's halo."""
_ROUNDS = 3
"""The mean of a shaking movie is blurred. It is sharp after this many rounds of aligning."""
_SHAKING_SHARE = 0.1
_AGREEING_SHARE = 0.6
"""Noise, or a specimen that moves by itself, gives each half of a frame its own shift."""


def sharp_mean(frames: np.ndarray) -> np.ndarray:
    """The mean of frames (count, Y, X) once they are aligned on one another."""
    # From the blurred mean, the frames may settle in two groups a pixel apart. From one frame they
    # cannot, but that may be too noisy. So both are tried.
    means = []
    for mean in average(frames, 0), known(frames[0]):
        for _ in range(_ROUNDS):
            mean = average(aligned(frames, shifts_from(mean, frames)), 0)
        means.append(mean)
    inner = tuple(slice(size // 6, size - size // 6) for size in frames.shape[1:])
    return max(means, key=lambda mean: float((mean - mean3x3(mean))[inner].var()))


def aligned(frames: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """NaN where a frame does not reach."""
    pairs = zip(frames, shifts.tolist(), strict=True)
    return np.stack([shifted(frame, (down, across)) for frame, (down, across) in pairs])


def shifts_from(template: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(count, 2): where each frame has what the template has at the origin."""
    reach = min(FARTHEST, min(template.shape) // 6)
    # With the template's rim left out, every shift compares the same number of pixels.
    features = np.zeros(template.shape, np.float32)
    inner = (slice(reach, -reach or None),) * 2
    features[inner] = structure(template)[inner]
    features[inner] -= features[inner].mean()
    values = known(frames - average(frames, (1, 2))[:, None, None]).astype(np.float32)
    spectra = torch.fft.rfft2(torch.from_numpy(values))
    spectra *= torch.fft.rfft2(torch.from_numpy(features)).conj()
    steps = np.arange(-reach, reach + 1)
    surfaces = torch.fft.irfft2(spectra, template.shape).numpy()[:, steps[:, None], steps]
    best = surfaces.reshape(len(frames), -1).argmax(1)
    return steps[np.stack(np.divmod(best, len(steps)), 1)]


def is_shaking(frames: np.ndarray) -> bool:
    """Whether the frames move as a whole: then their upper and lower halves move alike."""
    upper, lower = (
        shifts_from(average(half[::2], 0), half[1::2]) for half in np.array_split(frames, 2, 1)
    )
    # A small half may match best a pixel away from where it is, and then in every frame.
    upper, lower = (shifts - np.median(shifts, 0).round() for shifts in (upper, lower))
    has_moved = upper.any(1) | lower.any(1)
    agrees = upper.any(1) & lower.any(1) & (np.abs(upper - lower).max(1) <= 1)
    return bool(agrees.sum() > max(_SHAKING_SHARE * len(upper), _AGREEING_SHARE * has_moved.sum()))
