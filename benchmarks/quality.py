"""Image quality with default settings, as Markdown tables."""

import argparse
import time
from functools import partial

import numpy as np
import tifffile
from scipy import ndimage
from scoring import (
    PURPOSES,
    data_folder,
    fmd,
    fmd_names,
    for_each_purpose,
    other_pairs,
    print_header,
    print_row,
    psnr,
)

import napari_hush as hush
from napari_hush.review import assess

random = partial(np.random.default_rng, 0)


def fields():
    print_header("FMD field", "raw", *PURPOSES, "mean moved, %")
    rows = []
    for name in fmd_names():
        (first, *_), reference = fmd(name)
        results = for_each_purpose(first, "YX")
        moved = max(100 * abs(it.mean() / first.mean() - 1) for it in results)
        rows.append([*(psnr(it, reference) for it in (first, *results)), moved])
        print_row(name, *rows[-1])
    print_row("**mean**", *np.mean(rows, 0))


def repeats():
    print_header("FMD field", "average", *(f"merged for {it}" for it in PURPOSES))
    rows = []
    for name in fmd_names():
        stack, reference = fmd(name)
        model = hush.train(stack, "RYX", method="noise2noise")
        results = (model.merge(stack, "RYX", purpose=it) for it in PURPOSES)
        rows.append([psnr(it, reference) for it in (stack.mean(0), *results)])
        print_row(name, *rows[-1])
    print_row("**mean**", *np.mean(rows, 0))


def methods():
    names = "Confocal_MICE", *fmd_names()[-3:]
    print_header("Method, one image", *names, "seconds")
    for method in "pretrained", "blind-spot", "blind2unblind", "synthetic", "classical":
        scores, start = [], time.perf_counter()
        for repeats, reference in map(fmd, names):
            scores.append(
                psnr(hush.denoise(repeats[0], "YX", method=method, purpose="viewing"), reference)
            )
        print_row(method, *scores, (time.perf_counter() - start) / len(names))


def supervised():
    """Three of the nine scanned fields are held out at a time."""
    print_header("Held-out field", "pretrained", "supervised on the other fields")
    scanned = fmd_names()[:9]
    for held_out in scanned[0::3], scanned[1::3], scanned[2::3]:
        pairs = [fmd(name) for name in scanned if name not in held_out]
        noisy, clean = ([pair[part] for pair in pairs] for part in (0, 1))
        model = hush.train(noisy, "RYX", method="supervised", target=clean)
        for name in held_out:
            (first, *_), reference = fmd(name)
            untrained = hush.denoise(first, method="pretrained")
            print_row(name, psnr(untrained, reference), psnr(model.predict(first), reference))


def others():
    print_header("Image", "raw", *PURPOSES)
    for name, raw, reference in other_pairs():
        results = raw, *for_each_purpose(raw, "YX")
        print_row(name, *(psnr(x, reference, np.ptp(reference)) for x in results))


def faults():
    (repeats, reference), rng = fmd("Confocal_MICE"), random()
    shifts = (0, 0), (6, -4), (-3, 6), (5, 5)
    rows = (repeats[0] - reference.astype(float)).std() * rng.normal(size=(512, 1))
    cases = {
        "repeats, untouched": repeats,
        "shifted by up to 6 px": [
            ndimage.shift(x, s, order=0, mode="reflect")
            for x, s in zip(repeats, shifts, strict=True)
        ],
        "dimmed by up to 30%": repeats * np.array([1, 0.9, 0.8, 0.7])[:, None, None],
        "one duplicated": repeats[[0, 1, 2, 0]],
        "row offsets on the first repeat": np.concatenate([repeats[:1] + rows, repeats[1:]]),
        "one exposure, untouched": repeats[:1],
        "one exposure with row offsets": repeats[:1] + rows,
    }
    print_header("Confocal_MICE", "first exposure", "merged", "findings")
    for name, case in cases.items():
        model = hush.train(case := np.asarray(case), "RYX")
        scores = psnr(model.predict(case[0]), reference), psnr(model.merge(case, "RYX"), reference)
        print_row(name, *scores, ", ".join(model.settings["findings"]))


def context():
    rng = random()
    lysosomes = tifffile.imread(data_folder() / "movies/lysosomes-clean.tif").astype(float)
    spots = 400 * (rng.random((32, 192, 192)) < 0.002) * rng.lognormal(0, 0.5, (32, 192, 192))
    bodies = 8 * (ndimage.gaussian_filter(rng.normal(size=spots.shape), (3, 7, 7)) > 0.008)
    crops = [fmd(name)[1][128:384, 128:384] / 6 for name in fmd_names()]
    cases = {
        "still, 16 frames": ("TYX", np.stack([crops[4]] * 16)),
        "lysosomes, 2 photons": ("TYX", lysosomes * 2 / lysosomes.mean()),
        "simulated z-stack": ("ZYX", 1 + ndimage.gaussian_filter(spots + bodies, 1.3)),
        "unrelated slices": ("ZYX", np.stack(crops)),
    }
    print_header("Stack, read noise 0.5", "slice by slice", "with context", "gain")
    for name, (axes, truth) in cases.items():
        noisy = rng.poisson(truth) + rng.normal(0, 0.5, truth.shape)
        alone, helped = (
            psnr(hush.denoise(noisy, axes, context=c), truth, truth.max()) for c in (False, True)
        )
        print_row(name, alone, helped, helped - alone)

    print_header("One-frame spot, 8 deviations high", "height kept, %", "in the frames beside, %")
    truth, (y, x) = cases["still, 16 frames"][1], np.mgrid[32:256:48, 32:256:48].reshape(2, -1)
    for width in 0.7, 1.5, 3:
        heights, spot = 8 * np.sqrt(truth[8, y, x] + 0.25), np.zeros(truth.shape)
        spot[8, y, x] = heights
        spot = ndimage.gaussian_filter(spot, (0, width, width))
        noisy = rng.poisson(truth + spot * heights[0] / spot[8, y[0], x[0]]) + rng.normal(
            0, 0.5, truth.shape
        )
        kept = 100 * ((hush.denoise(noisy, "TYX") - truth)[7:10, y, x] / heights).mean(1)
        print_row(f"sigma {width} px", kept[1], max(abs(kept[0]), abs(kept[2])))


def honesty():
    """The stated gain and intervals against the truth, on references with simulated noise."""
    rng = random()
    print_header("Simulated on", "photons at 255", "true gain", "stated gain", "90% covers, %")
    for name, photons in zip(fmd_names()[::2], (10, 30, 100, 300, 30, 100), strict=True):
        truth = ndimage.gaussian_filter(fmd(name)[1][128:384, 128:384] * (photons / 255), 0.7)
        noisy = rng.poisson(truth, (3, *truth.shape)) + rng.normal(0, 0.5, (3, *truth.shape))
        training = hush.Training(noisy, "RYX")
        list(training.run())
        result, interval = (
            training.model.predict(noisy, "RYX"),
            training.model.uncertainty(noisy, "RYX"),
        )
        covered = 100 * np.mean(np.abs(result - truth) <= interval)
        print_row(
            name,
            photons,
            psnr(result, truth) - psnr(noisy, truth),
            assess(training).gain_db,
            covered,
        )


TABLES = {
    table.__name__: table
    for table in (fields, repeats, methods, supervised, others, faults, context, honesty)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    for table in parser.parse_args().tables or TABLES:
        TABLES[table]()
