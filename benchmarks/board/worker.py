"""One timed run, in a process of its own. Its request and its results are files in its folder."""

import json
import resource
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np

LARGE = 2**22
"""Beyond so many pixels a prediction takes long, and only the first of the marks is scored."""


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


class Run:
    """What a contestant is given. One that trains sets `steps`, and its own `usual_steps`."""

    steps = usual_steps = None

    def __init__(self, axes, seed, threads, most_steps):
        self.axes, self.seed, self.threads, self.most_steps = axes, seed, threads, most_steps
        self.noisy, self.marks = np.load("noisy.npy"), []
        self.start = clocks()

    @property
    def truth(self):
        return np.load("truth.npy")

    def mark(self, predict):
        """Note an earlier result. It is made after the run, so that the run is not disturbed."""
        self.marks.append((clocks() - self.start, predict))


def main():
    request = json.loads(Path("request.json").read_text())
    denoise = import_module(f"contestants.{request.pop('module')}").denoise
    start_up, run = time.process_time(), Run(**request)
    result = denoise(run)
    times = [clocks() - run.start]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    np.save("result-0.npy", result)
    for elapsed, predict in run.marks[: 1 if result.size > LARGE else None]:
        start, result = clocks(), predict()
        times.append(elapsed + clocks() - start)
        np.save(f"result-{len(times) - 1}.npy", result)
    answer = {
        "times": np.array(times).tolist(),
        "start_up": start_up,
        "megabytes": peak / (1e6 if sys.platform == "darwin" else 1e3),
        "steps": run.steps,
        "usual_steps": run.usual_steps,
    }
    Path("answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
