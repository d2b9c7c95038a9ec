"""The light budget's simulated exposures against real ones.

    HUSH_DATA=... python benchmarks/light.py

The sum of a field's repeats is the good exposure, and each repeat is a real one with a share of its
light. Both that and the simulated share are denoised, and their features counted alike.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

import napari_hush as hush
from napari_hush.measuring import raw_noise
from napari_hush.measuring.dimming import Detector
from napari_hush.measuring.features import Features
from napari_hush.measuring.light import quickly_denoised


def main() -> None:
    print("field | features | found: real, simulated | invented: real, simulated | noise ratio")
    rows = []
    for path in sorted(Path(os.environ["HUSH_DATA"], "data/fmd/repeats").glob("*.tif")):
        repeats = tifffile.imread(path).astype(np.float32)
        total, light = repeats.sum(0, keepdims=True), 1 / len(repeats)
        (noise,) = raw_noise(hush.Image(total, "FYX"))
        assert noise
        denoised = partial(quickly_denoised, axes="FYX", noise=noise)
        good = denoised(total)
        detector, features = (
            Detector.measured(total, good, noise, None),
            Features.of(total, good, noise),
        )
        dim = detector.dimmed(total, light, np.random.default_rng(0))
        # The repeats differ in brightness, so the one nearest to their mean is taken.
        real = repeats[None, np.argmin(abs(repeats.mean((1, 2)) - repeats.mean()))]
        counts = np.array([features.compare(denoised(it) / light) for it in (real, dim)])
        found, invented = counts[:, 0] / len(features.peaks), counts[:, 1] / counts.sum(1)
        ratio = np.std(dim - light * good) / np.std(real - light * good)
        rows.append([*found, *invented, ratio])
        print(
            f"{path.stem} | {len(features.peaks)} | {found[0]:.0%}, {found[1]:.0%} | "
            f"{invented[0]:.0%}, {invented[1]:.0%} | {ratio:.2f}"
            + " | needs the offset"
            * detector.needs_offset
        )
    table = np.array(rows)
    for name, (real, dim) in {"found": table.T[:2], "invented": table.T[2:4]}.items():
        gaps = abs(real - dim)
        print(
            f"{name}: {real.mean():.0%} real, {dim.mean():.0%} simulated; they differ by "
            f"{gaps.mean():.1%} on average, and {gaps.max():.1%} at most"
        )


if __name__ == "__main__":
    main()
