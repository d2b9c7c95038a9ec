"""Random fine specimens, some cropped, striped or under correlated noise.

No rule was set on the default seeds.
"""

import argparse

import numpy as np
import skimage.data
from hard_cases import binned, expose, field, points
from scipy import ndimage
from scoring import fmd, fmd_names, shared_cases

import napari_hush as hush


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def specimen(rng):
    side = int(rng.choice([96, 128, 200]))
    shape = side, side

    def between(low, high):
        return log_uniform(rng, low, high)

    outline = field(rng, between(6, 18), shape) > rng.uniform(-1, 0.5)
    body, background = ndimage.gaussian_filter(1.0 * outline, between(0.7, 4)), between(0.02, 1.5)
    match rng.integers(7):
        case 0:
            width, contrast = between(0.5, 1.6), between(0.05, 0.4)
            return (background + body) * (1 + contrast * field(rng, width, shape)).clip(0)
        case 1:
            width, contrast = between(0.5, 1.6), between(0.05, 0.3)
            return (1 + contrast * field(rng, width, shape) - rng.uniform(0.1, 0.6) * body).clip(0)
        case 2:
            width, density = between(0.35, 1.5), between(0.003, 0.2)
            puncta = points(rng, density, width, shape) * (body if rng.random() < 0.5 else 1)
            return background * 0.2 * (1 + body) + puncta / puncta.std()
        case 3:
            period, angle = between(2.3, 10), rng.choice([0, np.pi / 2, rng.uniform(0, 3)])
            rows, columns = np.indices(shape)
            wave = np.cos(6.283 * (columns * np.cos(angle) + rows * np.sin(angle)) / period)
            return (background + body) * (1 + between(0.1, 0.9) * wave)
        case 4:
            photograph = getattr(skimage.data, rng.choice(["brick", "grass", "gravel", "camera"]))()
            return binned(photograph.astype(float), int(rng.choice([1, 2])))[:side, :side] + 5
        case 5:
            reference = fmd(rng.choice(fmd_names()))[1].astype(float)
            return binned(reference, int(rng.choice([2, 3, 4])))[:side, :side]
    height, events = between(0.1, 1), 1.0 * (rng.random(side) < between(0.02, 0.3))
    trace = ndimage.gaussian_filter1d(events, between(0.2, 1.5))[:, None]
    return (background + body[:1]) * (1 + height * trace * 2)


def case(rng):
    light = specimen(rng)
    photons = light / light.mean() * log_uniform(rng, 3, 5000)
    gain, offset = log_uniform(rng, 0.5, 5), rng.choice([0, 100, 1000])
    noisy, truth, _ = expose(rng, photons, gain=gain, offset=offset, read=log_uniform(rng, 0.7, 6))
    if (lot := rng.random()) < 0.15:
        noisy = truth + ndimage.gaussian_filter(noisy - truth, log_uniform(rng, 0.45, 1))
    elif lot < 0.25:
        strength = log_uniform(rng, 0.2, 1) * (noisy - truth).std()
        noisy = noisy + rng.normal(0, strength, (len(noisy), 1))
    crop = slice(None), slice(None)
    if rng.random() < 0.25:
        sides = rng.integers(48, len(noisy), 2)
        starts = rng.integers(len(noisy) - sides)
        crop = tuple(map(slice, starts, starts + sides))
    return noisy.round()[crop], truth[crop]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(5000, 5300))
    scores, runs = shared_cases("specimens"), []
    for seed in range(*parser.parse_args().seeds):
        noisy, truth = case(np.random.default_rng(seed))
        model = hush.train(noisy, method="pretrained")
        runs.append(
            (scores.gain(model.predict(noisy), noisy, truth), model.assess(noisy).is_trusted)
        )
    gain, is_trusted = np.array(runs).T
    is_harmed, is_good = gain < -0.5, gain > 1
    print(f"{is_harmed.sum()} of {len(runs)} are 0.5 dB or more below the raw image.")
    print(f"The worst gain is {gain.min():.1f} dB, and the mean {gain.mean():.2f}.")
    print(f"{is_trusted[is_harmed].sum():.0f} of those pass the verdict.")
    print(
        f"{np.sum(is_trusted[is_good] == 0)} of the {is_good.sum()} that gain 1 dB are warned of."
    )
