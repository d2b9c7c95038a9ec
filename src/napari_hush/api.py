"""Check, train and denoise, each in one call."""

from typing import Any

from tqdm.auto import tqdm

from napari_hush import checks
from napari_hush.data.inputs import ImageLike
from napari_hush.model import Model
from napari_hush.pipeline.dataset import Dataset
from napari_hush.pipeline.training import Training
from napari_hush.training.self_test import choose_device


def check(source: ImageLike, axes: str | None = None, *, device: str = "auto") -> checks.Report:
    """What is wrong with the data, if anything, and the method that suits it."""
    return checks.examine(
        Dataset.of(source, axes, "auto", None, None).images, choose_device(device)
    )


def train(
    source: ImageLike, axes: str | None = None, *, progress: bool = False, **options: Any
) -> Model:
    """Check the data, choose a method and train. The options are those of `Training`."""
    training = Training(source, axes, **options)
    with tqdm(desc="Training", total=100, disable=not progress, unit="%") as bar:
        for state in training.run():
            bar.update(round(100 * state.fraction) - bar.n)
    return training.model


def denoise(
    source: ImageLike, axes: str | None = None, *, strength: float = 1.0, **options: Any
) -> Any:
    """`train`, then predict: float32, in the source's shape and units; a list for a list."""
    return train(source, axes, **options).predict(source, axes, strength=strength)
