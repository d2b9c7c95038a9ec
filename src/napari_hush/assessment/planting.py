"""Known spots, lines and events are added to the image. How much of their light survives?

It is an experiment, so it does not rely on the denoiser or on the measured noise being right.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from napari_hush.assessment.probe import Probe, in_turn

Feature = Literal["spots", "lines", "events"]

SPOT_SIGMA = 1.3
"""In pixels. Such a spot is 3 px wide at half its height, as well-sampled optics make it."""
_APERTURE = 2
"""In a feature's sigmas. Light that is spread further than this has left it."""
_FEATURES_PER_HEIGHT = 40
_FEATURES_FOR_ONE_HEIGHT = 150
"""One feature's share is noisy, so many are averaged; more if no other heights bear it out."""
_SPACING = 8
"""In sigmas. Neighbouring features then lend each other no light."""
_CLOSEST = 14
"""In pixels. Closer features would pass for texture."""


def light_kept(
    probes: list[Probe], feature: Feature, sigma: float, heights: Sequence[float]
) -> np.ndarray:
    """For each of the heights, the share of the light that stays in place. NaN if none fits.

    Features count most where the specimen is bright: real ones lie there, in the loudest noise.
    """
    rng = np.random.default_rng(0)
    spacing = max(_CLOSEST, round(_SPACING * sigma))
    count = max(_FEATURES_PER_HEIGHT * len(heights), _FEATURES_FOR_ONE_HEIGHT)
    kept, planted = np.zeros((2, len(heights)))
    for probe in in_turn(probes, count * spacing**2):
        distance, kind = layout(
            probe.pixels.shape[-2:], spacing, feature == "lines", len(heights), rng
        )
        light = np.asarray(heights)[kind] * np.exp(-((distance / sigma) ** 2) / 2)
        responses = probe.response(probe.spread(light, feature == "events"), rng)
        response = responses[len(responses) // 2]
        counts = (distance <= max(_APERTURE * sigma, 1)) & np.isfinite(response)
        weights = probe.specimen[counts]
        kept += np.bincount(kind[counts], weights * response[counts], len(heights))
        planted += np.bincount(kind[counts], weights * light[counts], len(heights))
    return kept / np.where(planted != 0, planted, np.nan)


def layout(
    shape: tuple[int, ...], spacing: int, are_lines: bool, kinds: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance from the feature in its cell of a grid, and which kind that is."""
    rows, columns = np.indices(shape) + rng.integers(spacing, size=(2, 1, 1))
    cell = rows // spacing, columns // spacing
    cells = cell[0].max() + 1, cell[1].max() + 1
    # Each is moved by up to a pixel, since the network might recognise a regular grid.
    centres = spacing // 2 + rng.integers(-1, 2, (2, *cells))
    down, across = rows % spacing - centres[0][cell], columns % spacing - centres[1][cell]
    if are_lines:
        angle = rng.uniform(0, np.pi, cells)[cell]
        along = (down * np.sin(angle) + across * np.cos(angle)).clip(-spacing / 4, spacing / 4)
        down, across = down - along * np.sin(angle), across - along * np.cos(angle)
    kind = rng.permutation(np.prod(cells)).reshape(cells) % kinds
    return np.hypot(down, across), kind[cell]
