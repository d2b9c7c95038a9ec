"""How often the data checks are right, and how long checking takes.

    python benchmarks/checks.py [rates] [real] [time] [--cases N] [--seed N]

`real` reads the folder named by HUSH_DATA.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import tifffile
import torch
from scipy import ndimage
from scoring import data_folder, psnr

from napari_hush.checks import Report, examine
from napari_hush.corrections import HotPixels
from napari_hush.data import Plan
from napari_hush.data.image import Image
from napari_hush.data.sampling import sample
from napari_hush.noise import measure_noise
from napari_hush.noise.scaling import Normalisation
from napari_hush.predict.denoiser import Denoiser
from napari_hush.simulate.rng import Rng as TorchRng
from napari_hush.simulate.specimens import specimens

CPU = torch.device("cpu")
COSTS_DB = 0.3, 3.0
Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@cache
def simulated_specimens(size: int) -> np.ndarray:
    return specimens(TorchRng(size), 96, 1, size)[:, 0].numpy().astype(float)


def draw_scene(rng: Rng, kind: str, size: int) -> np.ndarray:
    """From 0 to about 1. Only `specimen` comes from the simulator the network was trained on."""
    y, x = np.indices((size, size))
    if kind == "specimen":
        scene = np.rot90(rng.choice(simulated_specimens(size)), rng.integers(4))
    elif kind == "blobs":
        scene = ndimage.gaussian_filter(rng.normal(size=y.shape), rng.uniform(2, 8), mode="wrap")
        scene = scene.clip(rng.choice([0, -np.inf]))
    elif kind == "sinusoids":
        down, across = (np.sin(at / rng.uniform(2, 10) + rng.uniform(0, 7)) for at in (y, x))
        scene = down * across if rng.random() < 0.5 else down + across
    elif kind == "spots":
        scene = np.zeros(y.shape)
        scene[tuple(rng.integers(size, size=(2, size * size // 400)))] = 1
        scene = ndimage.gaussian_filter(scene, rng.uniform(0.8, 2.5), mode="wrap")
    else:
        return np.full(y.shape, 0.5)
    return (scene - scene.min()) / (np.quantile(scene, 0.999) - scene.min())


@dataclass(frozen=True)
class Case:
    """Frames (count, Y, X) of light, and the camera that records them."""

    light: np.ndarray
    axes: str
    kind: str
    seed: int
    has_shot_noise: bool
    read_noise: float
    gain: float
    offset: float
    dtype: type

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.light.mean() * self.has_shot_noise + self.read_noise**2))

    def expose(self) -> np.ndarray:
        """In photons. The same case always gets the same noise."""
        rng = np.random.default_rng(self.seed)
        read = rng.normal(0, self.read_noise, self.light.shape)
        return read + (rng.poisson(self.light) if self.has_shot_noise else self.light)

    def image(self, photons: np.ndarray) -> Image:
        values = photons * self.gain + self.offset
        if self.dtype is not np.float32:
            values = values.round().clip(0, np.iinfo(self.dtype).max)
        return Image(values.astype(self.dtype)[0 if self.axes == "YX" else ...], self.axes)


def draw_case(rng: Rng, layout: str) -> Case:
    size = int(rng.choice([64, 128, 128, 256]))
    kind = rng.choice(
        ["specimen", "blobs", "sinusoids", "spots", "flat"], p=[0.5, *[0.14] * 3, 0.08]
    )
    kind = "blobs" if kind == "flat" and layout == "unrelated" else str(kind)
    count = {"single": 1, "repeats": rng.choice([2, 3, 4, 8])}.get(
        layout, rng.choice([2, 3, 8, 16])
    )
    scene = draw_scene(rng, kind, size)
    frames = [scene] * count
    if layout == "moving":
        pace = rng.uniform(-1.5, 1.5, 2)
        frames = [ndimage.shift(scene, pace * t, order=1, mode="grid-wrap") for t in range(count)]
    elif layout in ("unrelated", "z-stack"):
        frames = [draw_scene(rng, kind, size) for _ in range(count)]
        if layout == "z-stack":
            frames = ndimage.gaussian_filter1d(frames, rng.uniform(0.8, 2), 0)
    peak = log_uniform(rng, 3, 300)
    light = peak * (np.stack(frames) + rng.choice([0, 0.05, 0.3]))
    camera = rng.choice(["poisson", "gaussian", "both", "both"])
    read = {"poisson": 0, "gaussian": peak / log_uniform(rng, 2, 20)}.get(
        camera, rng.uniform(0.5, 3)
    )
    dtype = [np.float32, np.uint16, np.uint8][rng.integers(3)]
    gain = 1.0 if camera == "poisson" else log_uniform(rng, 1, 8)
    top = light.max() + 6 * np.sqrt(light.max()) + 12 * read
    if dtype is np.uint8:
        gain = min(gain, 255 / top)
    offset = np.ceil(6 * read * gain) + (100 if dtype is np.uint16 and read else 0)
    axes = {"single": "", "repeats": "R", "z-stack": "Z"}.get(layout, "T") + "YX"
    seed = int(rng.integers(2**31))
    return Case(light, axes, kind, seed, camera != "gaussian", read, gain, offset, dtype)


def correlated(rng: Rng, case: Case) -> np.ndarray:
    width = rng.uniform(0.3, 1.2)
    noise = case.expose() - case.light
    mixed = ndimage.gaussian_filter(noise, [(0, width, width), (0, 0, width)][rng.integers(2)])
    return case.light + mixed * noise.std() / mixed.std()


def striped(rng: Rng, case: Case) -> np.ndarray:
    size = case.light.shape[-1]
    offsets = rng.normal(size=[(size, 1), (1, size)][rng.integers(2)])
    return case.expose() + offsets * case.deviation * log_uniform(rng, 0.05, 1.5)


def patterned(rng: Rng, case: Case) -> np.ndarray:
    pattern = rng.normal(size=case.light.shape[1:])
    return case.expose() + pattern * case.deviation * log_uniform(rng, 0.1, 1.5)


def with_hot_pixels(rng: Rng, case: Case) -> np.ndarray:
    photons = case.expose()
    rows, columns = rng.integers(photons.shape[-1], size=(2, rng.integers(1, 30)))
    height = case.deviation * log_uniform(rng, 10, 300)
    photons[:, rows, columns] += height * rng.uniform(0.5, 1, len(rows))
    return photons


def saturated(rng: Rng, case: Case) -> np.ndarray:
    photons = case.expose()
    return photons.clip(None, np.quantile(photons, 1 - log_uniform(rng, 0.001, 0.2)))


def cut_at_zero(rng: Rng, case: Case) -> np.ndarray:
    return case.expose().clip(0)


def drifting(rng: Rng, case: Case) -> np.ndarray:
    reach = rng.integers(1, 9)
    shifts = [(0, 0), *rng.integers(-reach, reach + 1, (len(case.light) - 1, 2))]
    light = [ndimage.shift(case.light[0], by, order=0, mode="reflect") for by in shifts]
    return replace(case, light=np.stack(light)).expose()


def bleaching(rng: Rng, case: Case) -> np.ndarray:
    left = np.linspace(1, 1 - log_uniform(rng, 0.02, 0.5), len(case.light))
    return replace(case, light=case.light * left[:, None, None]).expose()


def duplicated(rng: Rng, case: Case) -> np.ndarray:
    photons = case.expose()
    copy, original = rng.choice(len(photons), 2, replace=False)
    photons[copy] = photons[original]
    return photons


def changing(rng: Rng, case: Case) -> np.ndarray:
    """A blob wanders about the field, or a frame shows another one."""
    light, size = case.light.copy(), case.light.shape[-1]
    if rng.random() < 0.3:
        light[-1] = draw_scene(rng, "blobs", size) * light.max()
    else:
        y, x = np.indices((size, size))
        width, height = rng.uniform(1.5, 8), case.deviation * log_uniform(rng, 2, 30)
        for frame, (row, column) in zip(light[1:], rng.uniform(0, size, (16, 2)), strict=False):
            frame += height * np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * width**2))
    return replace(case, light=light).expose()


FAULTS: dict[str, tuple[str, str, Callable[[Rng, Case], np.ndarray]]] = {
    "correlated noise": ("spatial-correlation", "single", correlated),
    "stripes": ("stripes", "single", striped),
    "saturation": ("clipping", "single", saturated),
    "read noise cut at zero": ("clipping", "single", cut_at_zero),
    "hot pixels, moving scene": ("hot-pixels", "moving", with_hot_pixels),
    "hot pixels, still repeats": ("hot-pixels", "repeats", with_hot_pixels),
    "hot pixels, one image": ("hot-pixels", "single", with_hot_pixels),
    "fixed pattern": ("fixed-pattern", "repeats", patterned),
    "drift": ("drift", "repeats", drifting),
    "bleaching": ("brightness-change", "repeats", bleaching),
    "a duplicate": ("duplicate-frames", "repeats", duplicated),
    "scene change": ("scene-change", "repeats", changing),
}
UNDECIDED = {"correlated noise": "grain", "stripes": "stripes"}
LAYOUTS = ["single", "repeats", "still", "moving", "z-stack", "unrelated"]


def unchecked_score(case: Case, photons: np.ndarray) -> float:
    """PSNR with no check acting: the pretrained network on the first frame or the mean repeat."""
    frames = case.image(photons).data.reshape(photons.shape).astype(np.float32)
    plane = frames.mean(0) if case.axes == "RYX" else frames[0]
    plan = Plan(noise=measure_noise([plane], grain="specimen").lower)
    scaling = Normalisation.of(sample([Image(plane, "YX")], 0, plane.size), plan.noise_curve)
    result = Denoiser.untrained(plan, scaling, CPU)(plane[None]).result("viewing")[0].numpy()
    return float(psnr(result, case.light[0] * case.gain + case.offset))


def codes(report: Report) -> list[str]:
    return sorted({finding.code for finding in report.findings})


def rates(cases: int, seed: int) -> None:
    print("Sound data: cases with any finding; cases with context")
    for number, layout in enumerate(LAYOUTS):
        drawn = [draw_case(np.random.default_rng([seed, number, i]), layout) for i in range(cases)]
        reports = [examine([case.image(case.expose())], CPU) for case in drawn]
        alarms = Counter(code for report in reports for code in codes(report))
        raised = sum(bool(report.findings) for report in reports)
        context = sum(report.plans[0].context_axis is not None for report in reports)
        print(f"  {layout:28}{raised:4} of {cases}{context:6} of {cases}  {dict(alarms) or ''}")
    print(f"Faults: found, of the cases where it costs at least {COSTS_DB} dB")
    for number, (name, (code, layout, spoil)) in enumerate(FAULTS.items(), len(LAYOUTS)):
        results = []
        for i in range(cases):
            rng = np.random.default_rng([seed, number, i])
            case = draw_case(rng, layout)
            photons = spoil(rng, case)
            cost = unchecked_score(case, case.expose()) - unchecked_score(case, photons)
            if cost >= min(COSTS_DB):
                results.append((cost, examine([case.image(photons)], CPU)))
        columns = [[report for cost, report in results if cost >= least] for least in COSTS_DB]
        print_counts(name, [[code in codes(it) for it in column] for column in columns])
        if name in UNDECIDED:
            offered = [
                [code in codes(it) or UNDECIDED[name] in it.undecided for it in c] for c in columns
            ]
            print_counts("  or offered as undecided", offered)
        if code == "hot-pixels":
            removed = [
                [bool(it.plans[0].correction(HotPixels)) for it in column] for column in columns
            ]
            print_counts("  with any removed", removed)


def print_counts(name: str, columns: list[list[bool]]) -> None:
    print(f"  {name:28}", *(f"{sum(found):4} of {len(found):<4}" for found in columns))


def real() -> None:
    for path in sorted(data_folder().glob("**/*.tif")):
        if path.parent.name == "reference":
            continue
        pixels = tifffile.imread(path)
        leading = {"repeats": "R", "movies": "T", "grainy": "Z", "volumes": "Z"}.get(
            path.parent.name, path.stem[2].upper()
        )
        report = examine([Image(pixels, leading * (pixels.ndim - 2) + "YX")], CPU)
        plan = report.plans[0]
        print(
            f"{path.stem[-28:]:29}{report.method:12} hole {plan.hole} "
            f"context {plan.context_axis or '-'}",
            *codes(report),
        )


def timing() -> None:
    scene = draw_scene(np.random.default_rng(0), "specimen", 512) * 50 + 5
    for axes, shape in [
        ("YX", (512, 512)),
        ("RYX", (4, 512, 512)),
        ("TYX", (100, 512, 512)),
        ("CYX", (4, 2048, 2048)),
        ("CYX", (16, 512, 512)),
        ("CYX", (40, 512, 512)),
        ("CYX", (128, 512, 512)),
        ("TCYX", (20, 16, 512, 512)),
        ("TCYX", (20, 40, 512, 512)),
        ("TCYX", (20, 128, 512, 512)),
        ("RTZCYX", (4, 10, 10, 4, 512, 512)),
        ("TZCYX", (1000, 50, 2, 2048, 2048)),
    ]:
        plane = np.tile(scene, (shape[-1] // 512,) * 2)
        exposures = np.random.default_rng(0).poisson(plane, (17, *plane.shape)).astype(np.uint16)
        # A view that repeats 17 exposures stands in for data too large to hold.
        image = Image(Cycled(exposures, shape), axes)
        examine([image], CPU)
        start, start_cpu = time.perf_counter(), time.process_time()
        examine([image], CPU)
        wall, cpu = time.perf_counter() - start, time.process_time() - start_cpu
        print(f"{axes:7}{shape!s:28}{wall:5.2f} s ({cpu:.2f} s of processor time)")


@dataclass
class Cycled:
    exposures: np.ndarray
    shape: tuple[int, ...]
    dtype = np.dtype(np.uint16)

    def __getitem__(self, key: tuple) -> np.ndarray:
        return self.exposures[(sum(key[:-2]) % len(self.exposures), *key[-2:])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["rates", "real", "time"])
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    parts = {"real": real, "time": timing}
    for part in options.parts:
        parts[part]() if part in parts else rates(options.cases, options.seed)
