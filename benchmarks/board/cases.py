"""Each job's cases: noisy data, its truth, its score in dB, and what should survive."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import tifffile
from scipy import ndimage
from scoring import data_folder, fmd, fmd_names, psnr, shared_cases

PHOTONS, READ_NOISE = 2, 0.5
PIXELS_PER_SPOT, FEWEST_SPOTS = 4096, 16
"""So many of the truth's spots are scored: 64 in an image of 512 x 512."""


@dataclass
class Case:
    noisy: np.ndarray
    truth: np.ndarray
    axes: str
    score: Callable
    survives: dict[str, Callable]


def spots_kept(result, truth):
    """The share of their height above their surroundings that the strongest spots keep."""

    def heights(image):
        near, wide = (ndimage.gaussian_filter(image, s, output="f4", axes=(-2, -1)) for s in (1, 4))
        return near - wide

    true = heights(truth)
    peaks = np.flatnonzero(true == ndimage.maximum_filter(true, 7))
    spots = peaks[np.argsort(-true.flat[peaks])[: max(truth.size // PIXELS_PER_SPOT, FEWEST_SPOTS)]]
    return heights(result).flat[spots].sum() / true.flat[spots].sum()


def still(noisy, truth, axes, peak, measure=spots_kept):
    survives = {measure.__name__.replace("_", " "): partial(measure, truth=truth)}
    return Case(noisy, truth, axes, partial(psnr, reference=truth, peak=peak), survives)


def image(name, _):
    repeats, reference = fmd(name)
    return still(repeats[0], reference, "YX", 255)


def specimen_names():
    shared = shared_cases("specimens")
    return [case.__name__ for case in shared.SPECIMENS + shared.NOISES]


def specimen(name, seed):
    shared = shared_cases("specimens")
    make = getattr(shared, name)
    noisy, truth, axes = make(np.random.default_rng(seed))
    return still(noisy, truth, axes, np.ptp(truth), shared.FEATURES.get(make, [spots_kept])[0])


def movie(name, seed):
    shared = shared_cases("movies")
    noisy, truth, *known = getattr(shared, name)(seed)
    survives = {"spots kept": partial(spots_kept, truth=truth)}
    if name != "particles":
        cells = {"truth": truth, "bodies": known[0]}
        survives = {"trace correlation": partial(shared.trace_correlation, **cells)}
        if name == "voltage":
            survives["spikes kept"] = partial(shared.spike_height, **cells, spikes=known[1])
    return Case(noisy, truth, "TYX", partial(shared.snr, truth=truth), survives)


def volume(name, seed):
    """A bright stack serves as the truth."""
    truth = tifffile.imread(data_folder() / f"volumes/{name}.tif").astype(float)
    truth *= PHOTONS / truth.mean()
    rng = np.random.default_rng(seed)
    noisy = rng.poisson(truth) + rng.normal(0, READ_NOISE, truth.shape)
    return still(noisy, truth, "ZYX", truth.max())


class Job(NamedTuple):
    make: Callable[[str, int], Case]
    score: str
    usual: tuple[str, ...]
    names: Callable[[], list[str]]


MOVIES, VOLUMES = ("calcium", "voltage", "particles"), ("golgi", "nuclei")
JOBS = {
    "images": Job(
        image,
        "PSNR",
        ("Confocal_FISH", "Confocal_MICE", "TwoPhoton_BPAE_B", "WideField_BPAE_G"),
        fmd_names,
    ),
    "specimens": Job(
        specimen,
        "PSNR",
        (
            "dense_puncta",
            "granular_brightfield",
            "bright_sharp_cells",
            "sarcomeres",
            "calcium_line_scan",
            "one_pixel_beads",
        ),
        specimen_names,
    ),
    "movies": Job(movie, "SNR", MOVIES, lambda: MOVIES),
    "volumes": Job(volume, "PSNR", VOLUMES, lambda: VOLUMES),
}
