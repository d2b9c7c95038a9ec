"""Whether what the verdict and the intervals say is true, against known truths and real pairs."""

import argparse

import numpy as np
from hard_cases import expose, real, tissue
from scipy import ndimage
from scoring import fmd, fmd_names, other_pairs, print_header, print_row

import napari_hush as hush

FMD_EXPOSURES = 50
W2S_EXPOSURES = 400


def real_pairs():
    """Each with its reference on its own scale, and how many exposures that is the mean of."""
    for name in fmd_names():
        (first, *_), reference = fmd(name)
        line = np.polyfit(reference.ravel().astype(float), first.ravel(), 1)
        yield name, first, np.polyval(line, reference), FMD_EXPOSURES
    yield from ((*pair, W2S_EXPOSURES) for pair in other_pairs() if pair[0].startswith("w2s"))


def spot_centres(reference, deviation):
    """Peaks of the reference that stand at least half a noise deviation above their ground."""
    near, wide = (ndimage.gaussian_filter(reference, width) for width in (1, 4))
    return (near == ndimage.maximum_filter(near, 7)) & (near - wide > 0.5 * deviation)


def intervals(method):
    print_header("Real pair", "90% interval covers, %", "at spot centres, %")
    rows = []
    for name, raw, reference, exposures in real_pairs():
        model = hush.train(raw, "YX", method=method)
        deviation = model.noise_map(raw)
        width = np.hypot(model.uncertainty(raw), 1.645 * deviation / np.sqrt(exposures))
        is_covered = np.abs(model.predict(raw) - reference) <= width
        centres = spot_centres(reference, deviation)
        rows.append((100 * is_covered.mean(), 100 * is_covered[centres].mean()))
        print_row(name, *rows[-1])
    print_row("**mean of FMD**", *np.mean(rows[:12], 0))
    print_row("**mean of W2S**", *np.mean(rows[12:], 0))


def spots(method):
    """Spots are made part of the specimen before it is exposed, trained on and denoised."""
    print_header("Specimen", "sigma", "height, deviations", "truly kept", "stated")
    rng, misses = np.random.default_rng(0), []
    scenes = {"cells": 3 + 30 * np.kron(np.ones((2, 2)), tissue(rng))}
    for name in "Confocal_MICE", "TwoPhoton_BPAE_G":
        scenes[name] = (real(name, 1, 15, rng)[1] - 200) / 1.7
    for name, photons in scenes.items():
        for sigma, height in (1, 1.5), (1, 4), (2, 1), (1.5, 2.5):
            marks = np.zeros(photons.shape)
            marks[10::20, 10::20] = 1
            distance = ndimage.distance_transform_edt(marks == 0)
            light = height * np.sqrt(photons.mean()) * np.exp(-((distance / sigma) ** 2) / 2)
            noisy, truth, _ = expose(rng, photons + light)
            model, inside = hush.train(noisy, method=method), distance <= 2 * sigma
            kept = 1 + (model.predict(noisy) - truth)[inside].sum() / (1.7 * light[inside].sum())
            stated = model.assess(noisy).spot_kept(sigma, 1.7 * light.max())
            misses.append(abs(kept - stated))
            print_row(name, sigma, height, kept, stated)
    print_row("**largest difference**", "", "", "", max(misses))


def real_spots(method):
    """What the result keeps of the reference's own spots, against planted ones like them."""
    print_header("Real pair", "spots", "height", "truly kept", "stated")
    for name, raw, reference, _ in real_pairs():
        near, wide = (ndimage.gaussian_filter(reference, width) for width in (1, 4))
        rows, columns = np.nonzero(near == ndimage.maximum_filter(near, 9))
        inner = (np.minimum(rows, columns) > 6) & (np.maximum(rows, columns) < len(raw) - 7)
        chosen = np.argsort((wide - near)[rows[inner], columns[inner]])[:60]
        model = hush.train(raw, "YX", method=method)
        down, across = np.indices((13, 13)) - 6
        at = rows[inner][chosen, None, None] + down, columns[inner][chosen, None, None] + across
        distance = np.hypot(down, across)
        ring = (distance > 4.5) & (distance < 6.5)
        true, got = (
            it[at].mean(0) - it[at].mean(0)[ring].mean() for it in (reference, model.predict(raw))
        )
        sigma = np.sqrt(true[distance <= 4.5].sum() / (2 * np.pi * true.max()))
        kept = got[distance <= 2 * sigma].sum() / true[distance <= 2 * sigma].sum()
        print_row(
            name,
            f"sigma {sigma:.1f}",
            true.max(),
            kept,
            model.assess(raw).spot_kept(sigma, true.max()),
        )


TABLES = {table.__name__: table for table in (intervals, spots, real_spots)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    for table in options.tables or TABLES:
        TABLES[table](options.method)
