"""Long movies and volumes with default settings, as Markdown tables."""

import argparse

import numpy as np
import tifffile
from scoring import (
    PURPOSES,
    data_folder,
    for_each_purpose,
    print_header,
    print_row,
    psnr,
    shared_cases,
)

PHOTONS = 2


def simulated(seed):
    movies = shared_cases("movies")
    print_header("Movie, SNR in dB", *PURPOSES)
    for case in movies.calcium, movies.voltage, movies.particles:
        noisy, truth, *_ = case(seed)
        print_row(case.__name__, *(movies.snr(it, truth) for it in for_each_purpose(noisy, "TYX")))


def living(seed):
    """One calcium movie, under the things that happen to real ones."""
    cases = shared_cases("living")
    print_header("Movie", "gain for viewing, dB")
    for case in cases.CASES:
        noisy, truth = cases.recording(case, seed)
        print_row(case.__name__, cases.gain(cases.smoothest(noisy), noisy, truth))


def real(seed):
    """Bright recordings serve as the truth, and are given the noise of two photons a pixel."""
    print_header("Truth, PSNR in dB", *PURPOSES)
    for path in [
        *sorted(data_folder().glob("movies/*-clean.tif")),
        *sorted(data_folder().glob("volumes/*.tif")),
    ]:
        rng, truth = np.random.default_rng(seed), tifffile.imread(path).astype(float)
        truth *= PHOTONS / truth.mean()
        noisy = rng.poisson(truth) + rng.normal(0, 0.5, truth.shape)
        results = for_each_purpose(noisy, "TYX" if path.parent.name == "movies" else "ZYX")
        print_row(
            f"{path.parent.name}/{path.stem}", *(psnr(it, truth, truth.max()) for it in results)
        )


def held_out(_):
    """The even frames of real recordings, denoised, predict the odd ones."""
    cases = shared_cases("real_movies")
    print_header("Error, in the odd frames' noise", "local SVD", "viewing")
    for name in cases.MOVIES:
        movie = tifffile.imread(data_folder() / f"{name}.tif")[:, :128, :128]
        scores = (cases.score(it, movie) for it in (cases.local_svd, cases.smoothest))
        print_row(name, *(f"{it:.4f}" for it in scores))


TABLES = {table.__name__: table for table in (held_out, real, simulated, living)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for table in options.tables or TABLES:
        TABLES[table](options.seed)
