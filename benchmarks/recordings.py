"""Long movies and volumes with default settings, as Markdown tables."""

import argparse

import numpy as np
import tifffile
from scipy import ndimage
from scoring import data_folder, print_header, print_row, psnr, shared_cases

import napari_hush as hush

PHOTONS = 2


def moving(seed):
    movies, rng = shared_cases("movies"), np.random.default_rng(seed)
    noisy, truth, _ = movies.calcium(seed)

    def show(name, noisy, truth):
        print_row(name, movies.snr(hush.denoise(noisy, "TYX"), truth))

    def moved(movie, shifts, order):
        pairs = zip(movie, shifts, strict=True)
        return np.stack([ndimage.shift(*it, order=order, mode="grid-wrap") for it in pairs])

    def exposed(light):
        """With the noise of the shared movie."""
        return rng.gamma(5 * rng.poisson(light.clip(0)) + 1e-9, 0.2) + rng.normal(
            0, 0.15, light.shape
        )

    print_header("The calcium movie", "SNR, dB")
    shifts = rng.integers(-3, 4, (len(noisy), 2))
    show("shifted by up to 3 whole pixels", moved(noisy, shifts, 0), moved(truth, shifts, 0))
    shifts = rng.uniform(-3, 3, shifts.shape)
    shaken = exposed(light := moved(truth, shifts, 3))
    show("shifted by up to 3 px, and by fractions", shaken, light)
    show("the same, registered by linear interpolation", moved(shaken, -shifts, 1), truth)
    fields = rng.standard_normal((2, *truth.shape), np.float32)
    fields = ndimage.gaussian_filter(fields, (0, 2, 40, 40), mode="wrap")
    places = np.indices(truth.shape[1:]) + 1.5 * fields.swapaxes(0, 1) / fields.std()
    pairs = zip(truth, places, strict=True)
    light = np.stack([ndimage.map_coordinates(*it, mode="reflect") for it in pairs])
    show("deformed by about 1.5 px", exposed(light), light)


def real(seed):
    """Bright recordings serve as the truth, and are given the noise of two photons a pixel."""
    print_header("Truth", "PSNR, dB")
    for path in [
        *sorted(data_folder().glob("movies/*-clean.tif")),
        *sorted(data_folder().glob("volumes/*.tif")),
    ]:
        rng, truth = np.random.default_rng(seed), tifffile.imread(path).astype(float)
        truth *= PHOTONS / truth.mean()
        noisy = rng.poisson(truth) + rng.normal(0, 0.5, truth.shape)
        result = hush.denoise(noisy, "TYX" if path.parent.name == "movies" else "ZYX")
        print_row(f"{path.parent.name}/{path.stem}", psnr(result, truth, truth.max()))


def held_out(_):
    """The even frames of a real recording, denoised, predict the odd ones."""
    movie = tifffile.imread(data_folder() / "movies/calcium-long.tif").astype(np.float32)
    even, odd = movie[::2], movie[1::2]
    is_known = (even.any(2) & odd.any(2))[..., None] & np.ones(even.shape, bool)
    noise = np.mean((even - odd)[is_known] ** 2) / 2
    print_header("Predicted by", "error, in the odd frames' noise")
    for name, result in ("the mean", even.mean(0)), ("the result", hush.denoise(even, "TYX")):
        print_row(name, f"{np.mean((result - odd)[is_known] ** 2) / noise:.4f}")


TABLES = {table.__name__: table for table in (moving, real, held_out)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for table in options.tables or TABLES:
        TABLES[table](options.seed)
