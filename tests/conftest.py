import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from scipy import ndimage

from napari_hush.runtime.windows import load_cpp_runtime

load_cpp_runtime()  # As the command does; pytest-qt is about to import Qt.

# Parallel workers share the cores, and threads that wait for one another would waste them.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


class Lab:
    """Seeded scenes and exposures, made without the simulator that the network knows."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def scene(self, size=128, peak=60, background=5, width=3):
        shape = (size, size) if isinstance(size, int) else size
        field = ndimage.gaussian_filter(self.rng.normal(size=shape), width, mode="wrap")
        return background + peak * field.clip(0) / field.max()

    def expose(self, light, count=None, read=1.0):
        shape = np.shape(light) if count is None else (count, *np.shape(light))
        return (self.rng.poisson(light, shape) + self.rng.normal(0, read, shape)).astype("f4")

    def deforming(self, scene, count, reach=1.5):
        """Frames whose parts move apart by about `reach` pixels."""
        fields = self.rng.normal(size=(count, 2, *scene.shape))
        fields = ndimage.gaussian_filter(fields, (0, 0, 30, 30), mode="wrap")
        places = np.indices(scene.shape) + reach * fields / fields.std()
        return np.stack([ndimage.map_coordinates(scene, it, mode="reflect") for it in places])

    def blob(self, row, column, width=3, size=128):
        y, x = np.indices((size, size))
        return np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * width**2))

    def gain(self, result, baseline, truth):
        """By how many decibels `result` is nearer to the truth than `baseline`."""
        return 10 * np.log10(np.mean((baseline - truth) ** 2) / np.mean((result - truth) ** 2))


@pytest.fixture
def lab():
    return Lab()


@pytest.fixture
def shared_folder():
    if "HUSH_DATA" not in os.environ:
        pytest.skip("HUSH_DATA is not set")
    return Path(os.environ["HUSH_DATA"])
