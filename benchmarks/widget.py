"""Time the panel in real napari, as a user meets it.

    xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/widget.py [CASE ... | all]

Each case runs in a process of its own, so that the panel opens before torch is loaded. A stall is
the longest time for which the GUI thread answered no event.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from scoring import SIZES

from napari_hush.data.image import AXIS_NAMES
from napari_hush.simulate import samples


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


def measure(case: str) -> dict[str, object]:
    import napari

    axes, shape = SIZES[case]
    viewer, watch = napari.Viewer(), Stopwatch()
    labels = [AXIS_NAMES[axis] for axis in axes]
    layer = viewer.add_image(simulated(axes, shape), axis_labels=labels)
    watch.pause(1)
    # What napari itself takes to add and draw one small layer: no plugin can stall for less.
    watch.take_stall()
    watch.until(lambda: True, lambda: viewer.add_image(np.zeros((512, 512), np.float32)))
    watch.pause(0.5)
    figures: dict[str, object] = {"stall of napari's own add_image": watch.take_stall()}
    viewer.layers.pop()
    watch.pause(0.5)

    panels = []
    figures["panel opens"] = watch.until(
        lambda: panels[0].isVisible(),
        lambda: panels.append(viewer.window.add_plugin_dock_widget("napari-hush", "Denoise")[1]),
    )
    panel = panels[0]
    watch.pause(0.15)
    watch.take_stall()
    figures["torch loaded, data checked"] = watch.until(lambda: panel.findings.method.isVisible())
    figures["stall while loading"] = watch.take_stall()

    def is_done() -> bool:
        assert not panel.status.error.text(), panel.status.error.text()
        return not panel.worker.is_busy

    denoise = panel.buttons["Denoise"].click
    first = figures["first preview"] = watch.until(lambda: len(viewer.layers) > 1, denoise)
    watch.pause(0.3)
    figures["stall at first preview"] = watch.take_stall()
    figures["whole run"] = first + 0.3 + watch.until(is_done)
    watch.pause(0.3)
    figures["stall in the rest of the run"] = watch.take_stall()
    assert viewer.layers[-1].data.shape == layer.data.shape
    figures["steps"] = sum(channel.history.steps for channel in panel.session.model.channels)

    panel.settings.steps.setValue(600)
    count = len(viewer.layers)
    figures["first preview, checks included"] = watch.until(
        lambda: len(viewer.layers) > count, denoise
    )
    watch.until(lambda: panel.session.model.channels[0].history.training)
    figures["Stop"] = watch.until(is_done, panel.buttons["Stop"].click)
    figures["device"] = panel.session.model.device
    viewer.close()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(SIZES)} or all")
    parser.add_argument("--here", choices=SIZES, help="measure one case here, and print JSON")
    options = parser.parse_args()
    if options.here:
        print(json.dumps(measure(options.here)))
        return
    table = {}
    for case in SIZES if "all" in options.cases else options.cases or ["512"]:
        output = subprocess.check_output([sys.executable, __file__, "--here", case], text=True)
        table[" x ".join(map(str, SIZES[case][1]))] = json.loads(output.splitlines()[-1])
    print(f"| | {' | '.join(table)} |\n|---|{'---|' * len(table)}")
    for name in next(iter(table.values())):
        cells = (figures[name] for figures in table.values())
        print(
            f"| {name} |",
            *(f"{it:.2f} s |" if isinstance(it, float) else f"{it} |" for it in cells),
        )


if __name__ == "__main__":
    main()
