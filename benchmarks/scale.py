"""Time and peak memory through the API and the command, on simulated inputs of many sizes.

Start it through avx2.py to measure with AVX2 and float32 only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from scoring import SIZES, print_header, print_row
from timed_run import stages

import napari_hush as hush
from napari_hush.runtime import fastest_precision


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


def start_up(options):
    print_header("Start-up, best of 5", "seconds")
    for name, arguments in {
        "--help": ("-m", "napari_hush", "--help"),
        "import": ("-c", "import napari_hush"),
    }.items():
        print_row(name, min(run(*arguments)[0] for _ in range(5)))


def sizes(options):
    hush.denoise(Simulated((64, 64))[:, :], steps=4)
    print_header(
        "Input", "check, s", "train, s", "predict, s", "megapixels/s", "command, s", "command, MB"
    )
    for axes, shape in SIZES.values():
        pixels = Simulated(shape)[(slice(None),) * len(shape)]
        seconds = stages(pixels, axes)
        name = " x ".join(map(str, shape))
        print_row(
            name, *seconds, pixels.size / 1e6 / seconds[-1], *through_the_command(axes, shape)
        )


def growth(options):
    print_header("Z-stack of 1024 x 1024, through the command", "seconds", "peak MB")
    for suffix in ".ome.tif", ".ome.zarr":
        for planes in 24, 240:
            print_row(
                f"{planes} planes, {suffix}",
                *through_the_command("ZYX", (planes, 1024, 1024), suffix),
            )


def length(options):
    print_header("Movie of 256 x 256, through the command", "seconds", "peak MB")
    for frames in 400, 4000:
        print_row(f"{frames} frames", *through_the_command("TYX", (frames, 256, 256)))


def plane(options):
    print_header("One plane, through the command", "seconds", "peak MB")
    print_row("20,000 x 20,000", *through_the_command("YX", (20_000, 20_000)))


@contextmanager
def saved(pixels):
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "pixels.npy"), pixels)
        yield path


def through_the_api(path, axes, source=None):
    """Seconds to check, to train and to predict, in a new process that uses this source folder."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    command = [sys.executable, Path(__file__).with_name("timed_run.py"), path, axes]
    return np.array(json.loads(subprocess.check_output(command, env=environment)))


@contextmanager
def another_program():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def held(options):
    title = f"One of {torch.get_num_threads()} cores held, median of {options.rounds}"
    print_header(title, "idle, s", "held, s", "speed kept, %", "in training", "in prediction")
    for pixels in Simulated((512, 512))[:, :], movie(options, 300):
        with saved(pixels) as path:
            runs = {nullcontext: [], another_program: []}
            for load in [*runs] * options.rounds:
                with load():
                    runs[load].append(through_the_api(path, "TYX"[-pixels.ndim :]))
        idle, busy = (np.median(seconds, 0) for seconds in runs.values())
        kept = (round(100 * it) for it in (idle.sum() / busy.sum(), *(idle / busy)[1:]))
        print_row(" x ".join(map(str, pixels.shape)), idle.sum(), busy.sum(), *kept)


def against(options):
    pixels, sources = movie(options, 1500), {"other": options.source, "this": None}
    title = " x ".join(map(str, pixels.shape))
    print_header(title, "check, s", "train, s", "predict, s", "all, s")
    totals = {name: [] for name in sources}
    with saved(pixels) as path:
        # In turns, so that both meet the same changes in the machine's speed.
        for name in [*sources] * options.rounds:
            seconds = through_the_api(path, "TYX", sources[name])
            totals[name].append(seconds.sum())
            print_row(f"{name} source", *seconds, seconds.sum())
    share = np.median(totals["this"]) / np.median(totals["other"])
    print(f"\nThis source takes {share:.0%} of the other's time.")


def movie(options, frames):
    frames = options.frames or frames
    if options.movie:
        return np.asarray(hush.read(options.movie).data[:frames])
    return Simulated((frames, 256, 256))[:, :, :]


TABLES = {
    table.__name__: table for table in (start_up, sizes, growth, length, plane, held, against)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--source", type=Path, help="against: another checkout's src folder")
    parser.add_argument("--movie", type=Path, help="held, against: a file with axes TYX")
    parser.add_argument("--frames", type=int, help="held, against: in place of 300 and 1,500")
    parser.add_argument("--rounds", type=int, default=3, help="held, against: runs of each kind")
    options = parser.parse_args()
    tables = options.tables or [name for name in TABLES if options.source or name != "against"]
    if "against" in tables and not (options.source and (options.source / "napari_hush").is_dir()):
        parser.error("against needs --source, a folder that holds napari_hush")
    instructions = torch.backends.cpu.get_cpu_capability()
    precision = fastest_precision(torch.device("cpu"))
    print(f"CPU: {torch.get_num_threads()} cores, {instructions}, {precision}")
    for table in tables:
        TABLES[table](options)
