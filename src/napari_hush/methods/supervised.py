"""Supervised training: predict a clean image from its noisy counterpart."""

from napari_hush.methods.method import Method
from napari_hush.training import PatchSource, StartErrors


class Supervised(Method):
    def make_source(self) -> PatchSource:
        return PatchSource(
            self.training_data.stacks,
            self.training_data.denoiser,
            self.training_data.targets,
            beside=self.training_data.beside,
        )

    @property
    def start_errors(self) -> StartErrors | None:
        return self.errors_against_targets(0)
