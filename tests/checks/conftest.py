import numpy as np
import pytest
import torch
from scipy import ndimage

from napari_hush.checks import examine
from napari_hush.image import Image


class Lab:
    """Seeded scenes and exposures, made without the simulator that the network knows."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def scene(self, size=128, peak=60, background=5, width=3):
        field = ndimage.gaussian_filter(self.rng.normal(size=(size, size)), width, mode="wrap")
        return background + peak * field.clip(0) / field.max()

    def expose(self, light, count=None, read=1.0):
        shape = np.shape(light) if count is None else (count, *np.shape(light))
        return (self.rng.poisson(light, shape) + self.rng.normal(0, read, shape)).astype("f4")

    def blob(self, row, column, width=3, size=128):
        y, x = np.indices((size, size))
        return np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * width**2))

    def check(self, pixels, axes="YX", *method, **options):
        return examine([Image(pixels, axes)], torch.device("cpu"), *method, **options)

    def codes(self, report):
        return {finding.code for finding in report.findings}


@pytest.fixture
def lab():
    return Lab()
