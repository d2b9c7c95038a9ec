"""Supervised training: predict a clean image from its noisy counterpart."""

from napari_hush.engine.patches import PatchSource
from napari_hush.methods.method import Method


class Supervised(Method):
    def make_source(self) -> PatchSource:
        return PatchSource(self.material.stacks, self.material.denoiser, self.material.targets)
