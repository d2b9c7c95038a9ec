"""The methods on photographs with Gaussian noise, for comparison with their papers."""

import argparse
import math
import time

import imageio.v3 as iio
import numpy as np
from scoring import data_folder, print_header, print_row, psnr

import napari_hush as hush
from napari_hush.methods import blind2unblind

DEVIATION = 25
# Each run's method, and the least data for which it uses the mask mapper.
RUNS = {
    "pretrained": ("pretrained", math.inf),
    "blind-spot": ("blind-spot", math.inf),
    "mask-mapper": ("blind2unblind", 0),
    "random-mask": ("blind2unblind", math.inf),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--steps", type=int, help="default: as many as pay")
    parser.add_argument("--images", type=int, default=68, help="use only the first so many")
    options = parser.parse_args()

    rng, paths = np.random.default_rng(0), sorted((data_folder() / "bsd68").glob("*.png"))
    clean = [iio.imread(path).astype(float) for path in paths[: options.images]]
    noisy = [image + rng.normal(0, DEVIATION, image.shape) for image in clean]
    checked = hush.Training(noisy, "YX", steps=options.steps)
    print_header(f"{len(clean)} images", "steps", "step kept", "PSNR", "seconds", "on")
    for name in options.runs:
        method, blind2unblind.MAPPER_PIXELS = RUNS[name]
        start, training = time.perf_counter(), checked.with_method(method)
        list(training.run())
        seconds, model = time.perf_counter() - start, training.model
        score = np.mean(list(map(psnr, model.predict(noisy, "YX", purpose="viewing"), clean)))
        history = model.channels[0].history
        print_row(name, history.steps, history.kept_step, score, seconds, model.device)


if __name__ == "__main__":
    main()
