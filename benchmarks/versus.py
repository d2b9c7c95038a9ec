"""napari-hush against CAREamics, on the same data and machine in one run.

CAREamics is installed from PyPI into an environment of its own, unless --peer names one.
"""

import argparse
import hashlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from functools import cache
from pathlib import Path

from scoring import data_folder, fmd_names, print_header, print_row

HERE = Path(__file__).resolve().parent
PEER_PACKAGES = "careamics==0.3.5", "torch==2.9.1", "torchvision==0.24.1"
OURS, THEIRS = "napari-hush", "CAREamics"
# Our run that is given the same data as each of the peer's methods.
RIVALS = {"N2V": "one image", "N2V2": "one image", "N2N": "repeats"}


def peer_python():
    folder = HERE.parent / ".venv-careamics"
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PEER_PACKAGES], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def measure(python, **request):
    environment = {**os.environ, "HUSH_DATA": str(data_folder().parent.resolve())}
    with tempfile.TemporaryDirectory() as folder:
        command = [python, HERE / "contestant.py", json.dumps(request), "answer.json"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{request} failed:\n{done.stderr[-3000:]}")
        return {**request, **json.loads(Path(folder, "answer.json").read_text())}


@cache
def setting(python):
    """The hardware, the threads and every installed version, as that Python sees them."""
    code = (
        "import importlib.metadata as m, platform, torch;"
        "print(platform.node(), torch.get_num_threads(), torch.backends.cpu.get_cpu_capability(),"
        "torch.cuda.is_available() and torch.cuda.get_device_name(),"
        "sorted((d.name, d.version) for d in m.distributions()))"
    )
    return hashlib.sha256(subprocess.check_output([python, "-c", code])).hexdigest()[:12]


class Record:
    """The runs so far, saved after each. CAREamics' take hours, so those are made only once."""

    def __init__(self, path):
        self.path = path
        self.runs = json.loads(path.read_text()) if path and path.exists() else {}

    def run(self, python, **request):
        # Timings from another machine or version must not be resumed.
        named = request | {"on": setting(python)}
        name = ", ".join(f"{key} {value}" for key, value in named.items())
        if request["tool"] == OURS or name not in self.runs:
            self.runs[name] = measure(python, **request)
            if self.path:
                self.path.write_text(json.dumps(self.runs))
        return self.runs[name]


def compare_field(record, field, methods, long_methods, peer):
    """Print a field's rows, and return its runs."""
    runs = []
    for data in dict.fromkeys(RIVALS[method] for method in methods):
        ours = record.run(sys.executable, tool=OURS, method=data, field=field)
        show(ours, f"{OURS}, {data}", "", "")
        runs.append(ours)
        for method in (method for method in methods if RIVALS[method] == data):
            for is_long in (False, True) if method in long_methods else (False,):
                theirs = record.run(peer, tool=THEIRS, method=method, field=field, is_long=is_long)
                goal = theirs["curve"][-1]
                reached = (p["seconds"] for p in ours["curve"] if p["psnr"] >= goal["psnr"])
                seconds = next(reached, math.inf)
                theirs["ratio"] = goal["seconds"] / seconds
                lead = (
                    (seconds, f"{theirs['ratio']:.0f}x")
                    if seconds < math.inf
                    else ("never", "**CAREamics wins**")
                )
                show(theirs, f"{THEIRS} {method}", *lead)
                runs.append(theirs)
    return runs


def show(run, name, *lead):
    last = run["curve"][-1]
    scores = last["steps"], last["psnr"], f"{run['ssim']:.3f}", last["seconds"], run["start_up"]
    print_row(run["field"], name, *scores, round(run["memory"]), *lead)


def plot(runs, path):
    import matplotlib.pyplot as plt

    names = list(dict.fromkeys(run["field"] for run in runs))[:4]
    figure, panels = plt.subplots(1, len(names), figsize=(1 + 3.4 * len(names), 3.6), squeeze=False)
    for field, panel in zip(names, panels[0], strict=True):
        lines = {}
        for run in (run for run in runs if run["field"] == field):
            points = lines.setdefault(f"{run['tool']}, {run['method']}", [])
            points += [(point["seconds"], point["psnr"]) for point in run["curve"]]
        for label, points in lines.items():
            style = "o-" if label.startswith(OURS) else "s:"
            panel.semilogx(*zip(*points, strict=True), style, label=label, markersize=4)
        panel.set(title=field, xlabel=f"seconds, {runs[0]['device']}", ylabel="PSNR, dB")
        panel.legend(fontsize=7)
    figure.tight_layout()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one field, and 8 planes to predict")
    parser.add_argument("--fields", nargs="*", help="default: all twelve")
    parser.add_argument("--methods", nargs="+", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--long", nargs="*", choices=RIVALS, help="also run these for 3,000 steps")
    parser.add_argument("--planes", type=int, help="of 1024 x 1024, to predict; 0 for none")
    parser.add_argument("--peer", type=Path, help="a Python that has CAREamics")
    parser.add_argument("--json", type=Path, help="keep the runs here, and resume from it")
    parser.add_argument("--plot", type=Path, help="save quality against time here (matplotlib)")
    options = parser.parse_args()
    defaults = {"fields": fmd_names(), "long": list(RIVALS), "planes": 64}
    if options.quick:
        defaults = {"fields": ["Confocal_MICE"], "long": ["N2V"], "planes": 8}
    vars(options).update(
        {name: value for name, value in defaults.items() if vars(options)[name] is None}
    )
    peer = options.peer or peer_python()

    columns = "steps", "PSNR", "SSIM", "seconds", "start-up, s", "peak RAM, MB"
    print_header("Field", "Run", *columns, "we reach it after, s", "lead")
    record, runs = Record(options.json), []
    for field in options.fields:
        runs += compare_field(record, field, options.methods, options.long, peer)
    print()
    for method in options.long:
        if ratios := [r["ratio"] for r in runs if r.get("is_long") and r["method"] == method]:
            median = statistics.median(ratios)
            print(f"Median lead over {method} at 3,000 steps, {len(ratios)} fields: {median:.0f}x")
    if options.plot:
        plot(runs, options.plot)
    if options.planes:
        print_header(f"{options.planes} planes", "setting", "megapixels/s", "peak RAM, MB", "on")
        for tool, python in (OURS, sys.executable), (THEIRS, peer):
            run = measure(python, tool=tool, planes=options.planes)
            where = f"{run['device']}, torch {run['torch']}"
            print_row(tool, run["setting"], run["speed"], round(run["memory"]), where)


if __name__ == "__main__":
    main()
