"""Time and peak memory through the API and the command, on simulated inputs of many sizes."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import ndimage
from scoring import SIZES, print_header, print_row

import napari_hush as hush


class Simulated:
    """A lazy array of any size: one scene repeated over the plane, with new noise at each read."""

    dtype = np.dtype("uint16")

    def __init__(self, shape):
        self.shape, self._rng = shape, np.random.default_rng(0)
        field = ndimage.gaussian_filter(self._rng.normal(size=(600, 600)), 3, mode="wrap")
        self._scene = (4 + 60 * field.clip(0) / field.max()).astype(np.float32)

    def __getitem__(self, index):
        spans = [np.arange(length)[part] for length, part in zip(self.shape, index, strict=True)]
        light = self._scene[np.ix_(spans[-2] % 600, spans[-1] % 600)]
        shape = [len(span) for span in spans if np.ndim(span)]
        noise = self._rng.standard_normal(shape, np.float32) * np.sqrt(light + 2)
        return (100.5 + light + noise).astype(self.dtype)


# A child's peak memory starts at its parent's, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(*arguments):
    """Seconds and peak megabytes of a Python process."""
    seconds, peak = subprocess.check_output([sys.executable, "-c", MEASURE, *arguments]).split()
    return float(seconds), round(int(peak) / (1e6 if sys.platform == "darwin" else 1e3))


def through_the_command(axes, shape, suffix=".ome.tif"):
    with tempfile.TemporaryDirectory() as folder:
        source, output = (Path(folder, name + suffix) for name in ("in", "out"))
        hush.write(source, hush.Image(Simulated(shape), axes), dtype=np.uint16)
        return run("-m", "napari_hush", "denoise", source, "-o", output)


def start_up():
    print_header("Start-up, best of 5", "seconds")
    for name, arguments in {
        "--help": ("-m", "napari_hush", "--help"),
        "import": ("-c", "import napari_hush"),
    }.items():
        print_row(name, min(run(*arguments)[0] for _ in range(5)))


def sizes():
    hush.denoise(Simulated((64, 64))[:, :], steps=4)
    print_header(
        "Input", "check, s", "train, s", "predict, s", "megapixels/s", "command, s", "command, MB"
    )
    for axes, shape in SIZES.values():
        pixels, marks = Simulated(shape)[(slice(None),) * len(shape)], [time.perf_counter()]
        training = hush.Training(pixels, axes)
        marks.append(time.perf_counter())
        list(training.run())
        marks.append(time.perf_counter())
        training.model.predict(pixels, axes)
        seconds = np.diff([*marks, time.perf_counter()])
        name = " x ".join(map(str, shape))
        print_row(
            name, *seconds, pixels.size / 1e6 / seconds[-1], *through_the_command(axes, shape)
        )


def growth():
    print_header("Z-stack of 1024 x 1024, through the command", "seconds", "peak MB")
    for suffix in ".ome.tif", ".ome.zarr":
        for planes in 24, 240:
            print_row(
                f"{planes} planes, {suffix}",
                *through_the_command("ZYX", (planes, 1024, 1024), suffix),
            )


def plane():
    print_header("One plane, through the command", "seconds", "peak MB")
    print_row("20,000 x 20,000", *through_the_command("YX", (20_000, 20_000)))


TABLES = {table.__name__: table for table in (start_up, sizes, growth, plane)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    for table in parser.parse_args().tables or TABLES:
        TABLES[table]()
