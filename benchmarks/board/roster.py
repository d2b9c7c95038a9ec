"""The contestants: their environments, their versions, and how one is run."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from board.record import digest

BENCHMARKS = Path(__file__).resolve().parents[1]
THREAD_VARIABLES = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"
# A child's peak memory starts at its parent's, so a small process stands between them.
LAUNCH = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"


class WouldNotRun(Exception):
    pass


@dataclass(frozen=True)
class Contestant:
    label: str
    module: str
    """Its file in contestants/."""
    axes: tuple[str, ...] = ("YX", "TX", "TYX", "ZYX")
    """The kinds of data that it is made for."""
    is_seeded: bool = False
    installs: tuple[str, ...] = ()
    """The arguments of each `pip install` for its environment. Without any, it runs in ours."""

    def install(self, environments):
        folder = environments / self.module
        if self.installs and self._installed(environments) is None:
            print(f"Installing {self.label} in {folder}", file=sys.stderr)
            venv.create(folder, clear=True, with_pip=True)
            for arguments in self.installs:
                call([folder / "bin/pip", "install", *arguments.split()])
            releases = call([folder / "bin/pip", "freeze"])
            (folder / "installed.json").write_text(json.dumps([self.installs, releases]))

    def _installed(self, environments):
        """Every release in its environment. None if that was not made, or made otherwise."""
        path = environments / self.module / "installed.json"
        installs, releases = json.loads(path.read_text()) if path.exists() else ([], None)
        return releases if tuple(installs) == self.installs else None

    def version(self, environments):
        """A hash of what it runs: its file here, its libraries, and our source and weights."""
        files = [BENCHMARKS / "contestants" / f"{self.module}.py"]
        if self.installs:
            releases = str(self._installed(environments))
        else:
            releases = str([version(name) for name in ("numpy", "scipy", "torch")])
        if self.module == "hush":
            source = Path(find_spec("napari_hush").origin).parent
            files += sorted([*source.rglob("*.py"), *source.rglob("*.safetensors")])
        return digest(releases.encode(), *(file.read_bytes() for file in files))

    def run(self, case, environments, **request):
        """Times and memory, and a curve of scores against time whose first point is the end's."""
        python = environments / self.module / "bin/python" if self.installs else sys.executable
        source = Path(find_spec("napari_hush").origin).parents[1]
        paths = [BENCHMARKS] if self.installs else [BENCHMARKS, source]
        variables = os.environ | dict.fromkeys(THREAD_VARIABLES, str(request["threads"]))
        variables |= {"PYTHONPATH": os.pathsep.join(map(str, paths)), "CUDA_VISIBLE_DEVICES": ""}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            np.save(folder / "noisy.npy", case.noisy.astype(np.float32))
            np.save(folder / "truth.npy", case.truth.astype(np.float32))
            request |= {"module": self.module, "axes": case.axes}
            (folder / "request.json").write_text(json.dumps(request))
            command = [sys.executable, "-c", LAUNCH, python, "-m", "board.worker"]
            call(command, cwd=folder, env=variables)
            answer, curve = json.loads((folder / "answer.json").read_text()), []
            for index, (wall, cpu) in enumerate(answer.pop("times")):
                result = np.load(folder / f"result-{index}.npy")
                curve.append({"wall": wall, "cpu": cpu, "db": float(case.score(result))})
            result = np.load(folder / "result-0.npy")
        survives = {name: float(measure(result)) for name, measure in case.survives.items()}
        return answer | {"curve": curve, "survives": survives}


def call(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        print(done.stderr[-3000:], file=sys.stderr)
        raise WouldNotRun((done.stderr.strip() or "It was killed.").splitlines()[-1])
    return done.stdout


OURS = "napari-hush"
CONTESTANTS = {
    "raw": Contestant("raw", "raw"),
    "blur": Contestant("best blur", "blur"),
    OURS: Contestant(OURS, "hush", is_seeded=True),
    "bm3d": Contestant(
        "BM3D or BM4D",
        "block_matching",
        # For correlated noise it calls np.trapz, which numpy dropped.
        installs=("bm3d==4.0.3 bm4d==4.2.5 numpy<2.4",),
    ),
    "careamics": Contestant(
        "CAREamics N2V",
        "n2v",
        is_seeded=True,
        installs=("careamics==0.3.5 torch==2.9.1 torchvision==0.24.1",),
    ),
    "noise2vst": Contestant(
        "Noise2VST",
        "learned_vst",
        ("YX", "TX"),
        is_seeded=True,
        # What it calls needs neither napari nor torchvision.
        installs=("torch==2.13.0 numpy", "--no-deps napari-noise2vst==0.1.1 noise2vst==0.1.0"),
    ),
    "deepcad": Contestant(
        "DeepCAD-RT",
        "deepcad_rt",
        ("TYX",),
        is_seeded=True,
        # Release 1.3.0 holds no code. Its gdown needs pkg_resources, which setuptools dropped.
        installs=("deepcad==1.2.0 torch==2.13.0 setuptools<81",),
    ),
}
