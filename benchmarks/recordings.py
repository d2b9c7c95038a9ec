"""Long movies and volumes with default settings, as Markdown tables."""

import argparse

import numpy as np
import tifffile
from scoring import data_folder, print_header, print_row, psnr, shared_cases

import napari_hush as hush

PHOTONS = 2


def simulated(seed):
    movies = shared_cases("movies")
    print_header("Movie", "SNR, dB", "trace correlation", "spike kept")
    noisy, truth, bodies = movies.calcium(seed)
    result = hush.denoise(noisy, "TYX")
    print_row(
        "calcium",
        movies.snr(result, truth),
        f"{movies.trace_correlation(result, truth, bodies):.3f}",
        "",
    )

    shifts = np.random.default_rng(seed).integers(-3, 4, (len(noisy), 2))
    noisy, truth = (
        np.stack(
            [np.roll(frame, shift, (0, 1)) for frame, shift in zip(movie, shifts, strict=True)]
        )
        for movie in (noisy, truth)
    )
    print_row(
        "calcium, shifted by up to 3 px", movies.snr(hush.denoise(noisy, "TYX"), truth), "", ""
    )

    noisy, truth, bodies, spikes = movies.voltage(seed)
    result = hush.denoise(noisy, "TYX")
    traces = f"{movies.trace_correlation(result, truth, bodies):.3f}"
    print_row(
        "voltage",
        movies.snr(result, truth),
        traces,
        movies.spike_height(result, truth, bodies, spikes),
    )

    noisy, truth, _ = movies.particles(seed)
    print_row("particles", movies.snr(hush.denoise(noisy, "TYX"), truth), "", "")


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


TABLES = {table.__name__: table for table in (simulated, real, held_out)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for table in options.tables or TABLES:
        TABLES[table](options.seed)
