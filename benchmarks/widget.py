"""Time the panel in real napari, as a user meets it.

    xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/widget.py [CASE ... | all]

Each case runs in a process of its own, so that the panel opens before torch is loaded. A stall is
the longest time for which the GUI thread answered no event.
Start it through avx2.py to measure with AVX2 and float32 only.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scoring import SIZES

from napari_hush.data.image import AXIS_NAMES, Image
from napari_hush.gui import samples

HUGE = "100GB"
CASES = {**SIZES, HUGE: ("TYX", (200_000, 512, 512))}
LOOP = 40
VISITED = [at + step for at in (7, 31_000, 150_000, 199_000) for step in range(4)]
"""She jumps about, and steps through a few frames at each place."""


def simulated(axes: str, shape: tuple[int, ...]) -> np.ndarray:
    rng, size = np.random.default_rng(0), dict(zip(axes, shape, strict=True))
    side = min(size["X"], 512)
    scene = samples.specimen(rng, side, size.get("Z", 1))
    scene = scene.swapaxes(0, 1) if "C" in axes else scene.sum(0)[0]
    scene = 10 * np.tile(scene, (size["X"] // side,) * 2)
    frames = [samples.expose(rng, np.roll(scene, t, -1)) for t in range(size.get("T", 1))]
    return np.stack(frames).reshape(shape)


class Stopwatch:
    """Runs the event loop until something happens, and notes the longest stall on the way."""

    def __init__(self) -> None:
        self.stall = 0.0

    def until(self, has_happened: Callable[[], object], first: Callable[[], object] = int) -> float:
        from qtpy.QtCore import QEventLoop, QTimer

        loop, timer = QEventLoop(), QTimer()
        began = last = time.perf_counter()

        def tick() -> None:
            nonlocal last
            now = time.perf_counter()
            self.stall, last = max(self.stall, now - last), now
            if has_happened():
                loop.quit()

        timer.timeout.connect(tick)
        timer.start(2)
        first()
        loop.exec()
        timer.stop()
        return last - began

    def pause(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        self.until(lambda: time.perf_counter() > end)

    def take_stall(self) -> float:
        stall, self.stall = self.stall, 0.0
        return stall


class Loop:
    """A movie of any length that shows the same frames over and over, as a file would give it."""

    def __init__(self, frames: np.ndarray, length: int) -> None:
        self._frames, self.dtype, self.ndim = frames, frames.dtype, frames.ndim
        self.shape = length, *frames.shape[1:]

    def __getitem__(self, index: tuple) -> np.ndarray:
        frames = np.array(range(self.shape[0])[index[0]]) % len(self._frames)
        return self._frames[(frames, *index[1:])]


def measure(case: str) -> dict[str, object]:
    import napari

    from napari_hush.gui.opening import Opened, layer_data

    axes, shape = CASES[case]
    viewer, watch = napari.Viewer(), Stopwatch()
    if case == HUGE:
        movie = Image(Loop(simulated(axes, (LOOP, *shape[1:])), shape[0]), axes, name=case)
        (layer,) = Opened(layer_data(movie)).add_to(viewer)
    else:
        layer = viewer.add_image(simulated(axes, shape), axis_labels=[AXIS_NAMES[a] for a in axes])
    watch.pause(1)
    # What napari itself takes to add and draw such a layer: no plugin can stall for less.
    watch.take_stall()
    watch.until(lambda: True, lambda: viewer.add_image(layer.data, contrast_limits=(0, 1)))
    watch.pause(0.5)
    figures: dict[str, object] = {"stall of napari's own add_image": watch.take_stall()}
    viewer.layers.pop()
    watch.pause(0.5)
    if case == HUGE:
        watch.take_stall()
        for frame in VISITED:
            watch.until(lambda: True, partial(viewer.dims.set_current_step, 0, frame + 500))
            watch.pause(0.1)
        figures["stall of napari's own scrolling"] = watch.take_stall()

    panels = []
    figures["panel opens"] = watch.until(
        lambda: panels[0].isVisible(),
        lambda: panels.append(viewer.window.add_plugin_dock_widget("napari-hush", "Denoise")[1]),
    )
    panel = panels[0]
    watch.pause(0.15)
    watch.take_stall()
    figures["torch loaded, data checked"] = watch.until(lambda: panel.findings.report)
    figures["stall while loading"] = watch.take_stall()

    def is_trained() -> bool:
        assert not panel.status.error.text(), panel.status.error.text()
        return not panel.worker.is_busy

    def is_drawn() -> bool:
        return panel.canvas.is_drawn(viewer.layers[-1])

    denoise = panel.denoise_button.click
    figures["result layer"] = watch.until(lambda: len(viewer.layers) > 1, denoise)
    first = figures["first preview"] = figures["result layer"] + watch.until(is_drawn)
    watch.pause(0.3)
    figures["stall at first preview"] = watch.take_stall()
    figures["trained"] = first + 0.3 + watch.until(is_trained)
    figures["filled in and judged"] = figures["trained"] + watch.until(lambda: panel.is_idle)
    watch.pause(0.3)
    figures["stall in the rest of the run"] = watch.take_stall()
    assert viewer.layers[-1].data.shape == layer.data.shape and panel.result.verdict
    figures["steps"] = sum(channel.history.steps for channel in panel.result.model.channels)

    if case == HUGE:
        waits = []
        for frame in VISITED:
            waits.append(watch.until(is_drawn, partial(viewer.dims.set_current_step, 0, frame)))
            watch.pause(0.1)
        figures["a frame is shown denoised, median"] = float(np.median(waits))
        figures["a frame is shown denoised, longest"] = max(waits)
        figures["stall while scrolling"] = watch.take_stall()
        figures["at rest, the draft is finished"] = watch.until(lambda: panel.is_idle)

    panel.settings.steps.setValue(600)
    watch.until(lambda: panel.status.bar.value() > 0, denoise)
    figures["Stop"] = watch.until(is_trained, panel.stop_button.click)
    figures["device"] = panel.result.model.device
    figures["precision"] = str(panel.result.model.channels[0].network.precision)
    viewer.close()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)} or all")
    parser.add_argument("--here", choices=CASES, help="measure one case here, and print JSON")
    options = parser.parse_args()
    if options.here:
        print(json.dumps(measure(options.here)))
        return
    table = {}
    for case in CASES if "all" in options.cases else options.cases or ["512"]:
        output = subprocess.check_output([sys.executable, __file__, "--here", case], text=True)
        table[" x ".join(map(str, CASES[case][1]))] = json.loads(output.splitlines()[-1])
    print(f"| | {' | '.join(table)} |\n|---|{'---|' * len(table)}")
    for name in max(table.values(), key=len):
        cells = (figures.get(name, "") for figures in table.values())
        print(
            f"| {name} |",
            *(f"{it:.2f} s |" if isinstance(it, float) else f"{it} |" for it in cells),
        )


if __name__ == "__main__":
    main()
