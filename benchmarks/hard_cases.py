"""Specimens that look like noise and noise that looks like specimen, each with its truth.

None comes from the product's simulator. A case takes a generator and gives (noisy, truth, axes).
"""

from functools import partial

import imageio.v3 as iio
import numpy as np
import tifffile
from scipy import ndimage
from scoring import data_folder, fmd

SIDE = 160
ROWS, COLUMNS = np.indices((SIDE, SIDE))


def field(rng, width, shape=(SIDE, SIDE)):
    values = ndimage.gaussian_filter(rng.normal(size=shape), width)
    return (values - values.mean()) / values.std()


def tissue(rng):
    """Cells with nuclei on an empty background, from 0 to about 1."""
    outline = field(rng, 14)
    light = (outline > -0.2) * (0.3 + 0.08 * field(rng, 4)) + 0.6 * (outline > 1)
    return ndimage.gaussian_filter(light.clip(0), 1.8)


def points(rng, density, width, shape=(SIDE, SIDE)):
    """Spots of about one unit of light each."""
    fine = (*shape[:-2], 3 * shape[-2], 3 * shape[-1])
    spots = (rng.random(fine) < density / 9) * rng.lognormal(0, 0.3, fine)
    return binned(ndimage.gaussian_filter(spots, 3 * width, axes=(-2, -1)), 3) * 9


def binned(image, factor):
    *leading, rows, columns = (*image.shape[:-2], *(n // factor for n in image.shape[-2:]))
    image = image[..., : rows * factor, : columns * factor]
    return image.reshape(*leading, rows, factor, columns, factor).mean((-3, -1))


def expose(rng, photons, axes="YX", gain=1.7, offset=200, read=2.5):
    counts = gain * rng.poisson(photons) + rng.normal(offset, read, photons.shape)
    return counts.round().astype("f4"), gain * photons + offset, axes


def real(name, factor, photons, rng):
    """A real image, binned to a low magnification, with new noise at this mean photon count."""
    if name.startswith("bsd68"):
        image = iio.imread(data_folder() / name)
    elif "/" in name:
        image = tifffile.imread(data_folder() / name)
    else:
        image = fmd(name)[1]
    while image.ndim > 2:
        image = image[len(image) // 2]
    image = binned(image.astype(float), factor)[:256, :256]
    return expose(rng, image * photons / image.mean())


def puncta_in_cells(rng):
    return expose(rng, 20 + 600 * points(rng, 0.04, 1.1) * (tissue(rng) > 0.15))


def puncta_by_density(rng):
    """Their power grows with brightness exactly as that of shot noise does."""
    return expose(
        rng, 10 + 500 * points(rng, 0.02 + 0.3 * np.kron(tissue(rng), np.ones((3, 3))), 1)
    )


def faint_grain(rng):
    return expose(rng, 60 * (0.5 + tissue(rng)) * (1 + 0.15 * field(rng, 0.9)))


def sharp_grain(rng):
    """No flat floor anywhere, and grain that scales with the light."""
    return expose(rng, 20000 * (0.2 + tissue(rng)) * (1 + 0.15 * field(rng, 0.6)))


def speckle(rng):
    return expose(rng, 200 * (field(rng, 1.3) ** 2 + field(rng, 1.3) ** 2))


def grating(rng):
    return expose(rng, 8 + 25 * (1 + 0.5 * np.sin(ROWS * 1.7)) * (0.6 + tissue(rng)))


def slanted_grating(rng):
    return expose(rng, 40 * (1 + 0.5 * np.sin(ROWS * 2.3 + COLUMNS * 2.5)) * (0.3 + tissue(rng)))


def kymograph(rng):
    """Still particles make columns, which are not the sensor's."""
    return expose(rng, 6 + 30 * points(rng, 0.08, 0.8)[:1].repeat(SIDE, 0) * 4)


def sparks(rng):
    """A line scan that is saved as a picture."""
    trace = 1 + 0.8 * (rng.random((SIDE, 1)) < 0.08)
    return expose(rng, 25 * trace * (1 + 0.1 * field(rng, 5)[:1]))


def blinking_emitters(rng):
    return expose(rng, 15 + 800 * points(rng, 0.01, 1.1, (10, 96, 96)), "TYX")


def grainy_sections(rng):
    """The cells are the same in each slice, and their grain is not."""
    grain = 1 + 0.2 * field(rng, (0, 0.9, 0.9), (8, SIDE, SIDE))
    return expose(rng, 500 * (0.4 + tissue(rng)) * grain.clip(0), "ZYX")


def still_sharp_movie(rng):
    """Its grain is the same in every frame, as a sensor's pattern would be."""
    scene = 80 * (0.1 + tissue(rng)) * (1 + 0.3 * field(rng, 0.5)).clip(0)
    return expose(rng, np.stack([scene] * 10), "TYX")


def nearly_noise_free(rng):
    return expose(rng, 1e6 * (0.05 + tissue(rng)), gain=0.05, read=0.5)


def filtered_noise(widths, rng, frames=()):
    noisy, truth, axes = expose(rng, np.broadcast_to(4 + 50 * tissue(rng), (*frames, SIDE, SIDE)))
    noise = ndimage.gaussian_filter(noisy - truth, widths, axes=(-2, -1))
    return (truth + noise).round(), truth, "T" * len(frames) + axes


def registered(rng):
    noisy, truth, axes = expose(rng, 2 + 30 * tissue(rng))
    return *(ndimage.shift(x, 0.4, order=1, mode="nearest") for x in (noisy, truth)), axes


def puncta_under_filtered_noise(rng):
    noisy, truth, axes = expose(rng, 10 + 900 * points(rng, 0.04, 1.2) * (tissue(rng) > 0.15))
    return truth + ndimage.gaussian_filter(noisy - truth, 0.7), truth, axes


def sensor_stripes(shape, rng):
    noisy, truth, axes = expose(rng, 2 + 40 * tissue(rng))
    return (noisy + rng.normal(0, 4, shape)).round(), truth, axes


SPECIMENS = {
    case.__name__: case
    for case in (
        *(puncta_in_cells, puncta_by_density, faint_grain, sharp_grain, speckle, grating),
        *(slanted_grating, kymograph, sparks, blinking_emitters, grainy_sections),
        *(still_sharp_movie, nearly_noise_free),
    )
} | {
    f"{label}, binned {factor}, {photons} photons": partial(real, name, factor, photons)
    for label, name, factor in (
        ("embryo", "grainy/embryo-transmission.tif", 2),
        ("electron sections", "grainy/electron-sections.tif", 3),
        ("electron micrograph", "neubias/xy_8bit__em_mitochondria_er.tif", 2),
        ("mouse brain", "Confocal_MICE", 4),
        ("actin", "TwoPhoton_BPAE_G", 3),
        ("zebrafish", "Confocal_FISH", 4),
        ("photograph", "bsd68/test021.png", 2),
    )
    for photons in (30, 500, 20000)
}
NOISES = {
    "blurred noise": partial(filtered_noise, 0.9),
    "slightly blurred noise": partial(filtered_noise, 0.5),
    "scan lag": partial(filtered_noise, (0, 0.7)),
    "blurred noise, movie": partial(filtered_noise, 0.7, frames=(8,)),
    "registered": registered,
    "puncta under blurred noise": puncta_under_filtered_noise,
    "sensor rows": partial(sensor_stripes, (SIDE, 1)),
    "sensor columns": partial(sensor_stripes, SIDE),
}
