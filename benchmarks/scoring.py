"""The benchmark's data, from the folder that HUSH_DATA names, and its scores."""

import os
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import tifffile

PURPOSES = "measuring", "viewing"
# The inputs that the API, the command and the panel are timed on.
SIZES = {
    "128": ("YX", (128, 128)),
    "512": ("YX", (512, 512)),
    "4096": ("YX", (4096, 4096)),
    "movie": ("TYX", (2000, 256, 256)),
    "5d": ("TZCYX", (5, 12, 2, 256, 256)),
}


def data_folder():
    if "HUSH_DATA" not in os.environ:
        sys.exit("Set HUSH_DATA to the folder that holds data/; docs/benchmarks.md describes it.")
    return Path(os.environ["HUSH_DATA"]) / "data"


def fmd_names():
    return sorted(path.stem for path in (data_folder() / "fmd/repeats").glob("*.tif"))


def fmd(name):
    """A field's repeats, and the mean of 50 exposures."""
    return tuple(
        tifffile.imread(data_folder() / "fmd" / part / f"{name}.tif")
        for part in ("repeats", "reference")
    )


def other_pairs():
    """Real images whose reference is on another scale: it is fitted to the raw image."""
    for collection in "w2s", "hagen", "tirf", "niddl":
        for path in sorted((data_folder() / collection / "raw").glob("*.tif")):
            raw = tifffile.imread(path)
            reference = tifffile.imread(path.parents[1] / "reference" / path.name).astype(float)
            line = np.polyfit(reference.ravel(), raw.ravel().astype(float), 1)
            yield f"{collection}/{path.stem}", raw, np.polyval(line, reference)


def for_each_purpose(raw, axes, seed=0):
    """The results of one default training."""
    import napari_hush as hush  # The peers' environments lack it.

    model = hush.train(raw, axes, seed=seed)
    return [model.predict(raw, axes, purpose=it) for it in PURPOSES]


def psnr(image, reference, peak=255):
    return 10 * np.log10(peak**2 / np.mean((np.asarray(image, float) - reference) ** 2))


def print_row(*cells):
    texts = (
        f"{cell:.2f}" if isinstance(cell, float | np.floating) else str(cell) for cell in cells
    )
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def shared_cases(name):
    """A module of cases that lies beside the data, and is not part of the project."""
    sys.path.append(str(data_folder().parent / "cases"))
    return import_module(name)
