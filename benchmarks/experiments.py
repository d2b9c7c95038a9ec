"""Whether denoising changes the answers of experiments, as Markdown tables."""

import argparse

import numpy as np
import tifffile
from scipy import ndimage, signal
from scoring import PURPOSES, data_folder, for_each_purpose, print_header, print_row, shared_cases

import napari_hush as hush


def answers(seed, tremor=0.0):
    """Each is analysed alike in the raw data, a Gaussian filter of it, our result and the truth."""
    cases = shared_cases("answers")

    def routes(truth, axes, sigma, rng):
        light = truth
        if tremor:
            shifts = np.random.default_rng(seed).normal(0, tremor, (len(truth), 2))
            pairs = zip(truth, shifts - shifts.mean(0), strict=True)
            light = np.stack([ndimage.shift(*it, mode="nearest") for it in pairs]).clip(0)
        raw = (rng.poisson(light) + rng.normal(0, 0.5, light.shape)).astype(np.float32)
        result = hush.denoise(raw, axes, seed=seed, purpose=options.purpose)
        return raw, ndimage.gaussian_filter(raw, sigma), result, light

    def show(question, answers, is_right=None):
        if is_right:
            marks.append(bool(is_right(answers[2], answers[0], answers[3])))
            print_row(question, *(f"{it:.3g}" for it in answers), "yes" if marks[-1] else "**no**")

    marks, cases.routes, cases.show = [], routes, show
    movies = cases.tracking, cases.frap, cases.calcium, cases.voltage
    print_header("Question", "raw", "filter", options.purpose, "truth", "right")
    for number, job in enumerate(cases.JOBS):
        if job in movies or not tremor:
            job(np.random.default_rng([seed, number]))
    print(f"\n{sum(marks)} of {len(marks)} answers are right.")


def trembling(seed):
    """The movies among them, with a tremor of half a pixel."""
    answers(seed, tremor=0.5)


def responses(seed):
    """Responses are added, with their shot noise, to nine discs in a real calcium recording."""
    cases, rng = shared_cases("answers"), np.random.default_rng(seed)
    movie = tifffile.imread(data_folder() / "movies/calcium-long.tif").astype(np.float32)
    discs = cases.discs(96, cases.lattice(96, 28, rng), 5)[0].sum(0)
    course = signal.lfilter([1], [1, -np.exp(-1 / 6)], np.arange(len(movie)) % 32 == 14)
    is_recorded = movie.any(2, keepdims=True)
    gain = np.mean(np.diff(movie, axis=0) ** 2) / 2 / movie.mean()
    plain = for_each_purpose(movie, "TYX", seed)
    print_header("Response, over the movie's mean", *(f"kept for {it}, %" for it in PURPOSES))
    for height in 0.3, 0.45, 1:
        light = height * movie.mean() * course[:, None, None] * discs * is_recorded
        added = light + np.sqrt(gain * light) * rng.normal(size=movie.shape)
        weights = (light - light.mean(0)) * is_recorded
        pairs = zip(for_each_purpose(np.float32(movie + added), "TYX", seed), plain, strict=True)
        print_row(
            height, *(100 * np.vdot(a - b, weights) / np.vdot(added, weights) for a, b in pairs)
        )


TABLES = {table.__name__: table for table in (answers, trembling, responses)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--purpose", choices=PURPOSES, default=PURPOSES[0])
    options = parser.parse_args()
    for table in options.tables or TABLES:
        TABLES[table](options.seed)
