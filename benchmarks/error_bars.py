"""How often the truth lies within one standard error of `hush.measure`'s mean. It should be 68%.

    python benchmarks/error_bars.py

Each image is measured on its own, with the noise that is found in it.
"""

import numpy as np
from scipy import ndimage

import napari_hush as hush
from napari_hush.gui import samples

SIZE, SEEDS, SIDES = 256, 4, (1, 3, 8, 20)
NOISES = {
    "independent": lambda noise, rng: noise,
    "blurred, 0.6 px": lambda noise, rng: ndimage.gaussian_filter(noise, 0.6, axes=(-2, -1)),
    "blurred, 1 px": lambda noise, rng: ndimage.gaussian_filter(noise, 1, axes=(-2, -1)),
    "along rows": lambda noise, rng: ndimage.uniform_filter1d(noise, 3),
    "resampled": lambda noise, rng: ndimage.shift(noise, (0, 0.5, 0.5), order=1, mode="wrap"),
    "striped": lambda noise, rng: noise + rng.normal(0, 0.7, (*noise.shape[:-1], 1)),
}
SCENES = {
    "cells": lambda rng: 20 * samples.specimen(rng, SIZE).sum(0)[0],
    "dim cells": lambda rng: 3 * samples.specimen(rng, SIZE).sum(0)[0],
    "even": lambda rng: np.full((SIZE, SIZE), 10.0),
}


def squares(side: int) -> np.ndarray:
    rows, columns = np.indices((SIZE, SIZE))
    pitch = side + 6
    labels = 1 + rows // pitch * SIZE + columns // pitch
    return labels * ((rows % pitch < side) & (columns % pitch < side))


def coverage(noise: str, scene: str, frames: int) -> list[float]:
    covered: dict[int, list[np.ndarray]] = {side: [] for side in SIDES}
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        light, shape = SCENES[scene](rng), (frames, SIZE, SIZE)
        raw = light + NOISES[noise](rng.poisson(light, shape) - light + rng.normal(size=shape), rng)
        for side in SIDES:
            labels = squares(side)
            table = hush.measure(raw, labels, "TYX", follow=False)
            truth = ndimage.mean(light, labels, table["label"])
            covered[side].append(abs(table["mean"] - truth) < table["error"])
    return [float(np.concatenate(hits).mean()) for hits in covered.values()]


def main() -> None:
    print("| Noise | Scene | Frames |", *(f"{side} x {side} px |" for side in SIDES))
    print("|---" * (3 + len(SIDES)) + "|")
    for noise in NOISES:
        for scene, frames in [(scene, 1) for scene in SCENES] + [("cells", 4)]:
            shares = (f"{share:.0%} |" for share in coverage(noise, scene, frames))
            print(f"| {noise} | {scene} | {frames} |", *shares, flush=True)


if __name__ == "__main__":
    main()
