"""Does the default run ever harm a specimen, and does its verdict say so? One row a case."""

import argparse

import numpy as np
from hard_cases import NOISES, SPECIMENS
from scoring import print_header, print_row, shared_cases

import napari_hush as hush

HARM_DB = -0.5
GOOD_DB = 1.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", choices=("shared", "own"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    shared = shared_cases("specimens")
    cases = {case.__name__: case for case in shared.SPECIMENS + shared.NOISES}
    cases = cases if options.cases == "shared" else SPECIMENS | NOISES

    print_header("Case", "gain, dB: least", "most", "best blur", "feature", "warned of")
    runs = []
    for name, case in cases.items():
        features = []
        for seed in options.seeds:
            noisy, truth, axes = case(np.random.default_rng(seed))
            model = hush.train(noisy, axes, method=options.method)
            result, is_sound = model.predict(noisy, axes), True
            if case in shared.FEATURES:
                measure, least, most = shared.FEATURES[case]
                features.append(measure(result, truth))
                is_sound = least <= features[-1] <= most
            gain, blur = shared.gain(result, noisy, truth), shared.best_blur(noisy, truth)
            runs.append((gain, blur, is_sound, not model.assess(noisy, axes).is_trusted))
        gains, blurs, _, warned = np.array(runs[-len(options.seeds) :]).T
        feature = ", ".join(f"{value:.2f}" for value in features)
        print_row(name, gains.min(), gains.max(), blurs.mean(), feature, int(warned.sum()))

    gain, blur, is_sound, is_warned = np.array(runs).T
    is_harmed, is_good = (gain < HARM_DB) | (is_sound == 0), (gain > GOOD_DB) & (is_sound == 1)
    print(
        f"\nOf {len(runs)} runs, {np.sum(gain < HARM_DB)} are 0.5 dB or more below the raw image."
    )
    print(f"{np.sum(gain > blur - 0.5)} are within 0.5 dB of the best blur, or above it.")
    print(f"{np.sum(is_sound == 0)} lose a feature.")
    print(f"{np.sum(is_harmed & (is_warned == 0))} of the {is_harmed.sum()} harmed results pass.")
    print(
        f"{np.sum(is_good & (is_warned == 1))} of the {is_good.sum()} that gain 1 dB are warned of."
    )


if __name__ == "__main__":
    main()
