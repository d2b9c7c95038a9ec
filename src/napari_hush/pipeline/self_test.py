"""Choosing the device. A GPU is used only after it has given the CPU's answers in small runs.

torch calls a card available even if it has no code for it, and some drivers give wrong numbers
without an error.
"""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from threading import RLock

import numpy as np
import torch
from scipy import ndimage

from napari_hush.data import Image
from napari_hush.model import Model, read_model
from napari_hush.runtime import (
    CPU,
    failed_gpus,
    find_device,
    first_line,
    gpu_in_use,
    note_failure,
    tested_gpus,
)

_ADVICE = " Another build of PyTorch may suit this GPU: see pytorch.org/get-started."
_TESTING = RLock()
_STEPS = 5
"""Enough for CUDA to capture a step, and to replay it on other batches."""
_TOLERANCE = 0.05
"""In noise deviations, root mean square. bfloat16 differs from float32 by a tenth of this."""


def choose_device(name: str = "auto") -> torch.device:
    """The device to work on: the one named, or the CPU in place of a GPU that fails its self-test.

    Parameters
    ----------
    name : str
        "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns
    -------
    torch.device
        After a failure, `runtime.idle_gpu_advice` gives the reason.
    """
    device = find_device(name)
    if device == CPU:
        return device
    with _TESTING:
        if device not in tested_gpus:
            gpu_in_use.set()
            failed_gpus.pop(device, None)
            tested_gpus[device] = True  # The test's own runs ask for it.
            try:
                is_right = all(_agrees(device, *it) for it in _specimens())
            except Exception as error:  # Wrong numbers can end a run in any kind.
                is_right = False
                note_failure(device, f"it failed a test run ({first_line(error)})")
            finally:
                tested_gpus.pop(device, None)
            if not is_right and device not in failed_gpus:
                note_failure(device, "its results in a test run differed from the CPU's")
            if device in failed_gpus:
                failed_gpus[device] += _ADVICE
            tested_gpus[device] = is_right
        return device if tested_gpus[device] else CPU


def load(path: str | PathLike[str], device: str = "auto") -> Model:
    """Read a model that `Model.save` wrote."""
    chosen = choose_device(device)
    model = Model(*read_model(Path(path), chosen), chosen)
    for channel in model.channels:
        channel.back_up()
    return model


def _agrees(device: torch.device, image: Image, steps: int) -> bool:
    """Check, train, judge and denoise on the GPU, and denoise with those weights on the CPU."""
    from napari_hush.pipeline.training import Training  # It chooses its device here.

    training = Training(image, steps=steps, device=str(device))
    for _ in training.run():
        pass
    run = training.on(image)
    run.assess()
    found = run.predict()
    if run.torch_device != device:  # It failed, and fell back.
        return False
    model = run.model.on_cpu()
    losses = [error for _, error in model.channels[0].history.validation]
    difference = np.sqrt(np.mean((found - model.predict(image)) ** 2 / image.data.mean()))
    return bool(difference <= _TOLERANCE) and all(losses)  # A loss of NaN is recorded as zero.


def _specimens() -> Iterator[tuple[Image, int]]:
    """One for each way through the predictor, with its training steps."""
    rng = np.random.default_rng(0)
    light = 10 + 600 * ndimage.gaussian_filter(rng.normal(size=(8, 64, 64)), 2, mode="wrap").clip(0)
    fields = ndimage.gaussian_filter(rng.normal(size=(100, 2, 64, 64)), (0, 0, 24, 24), mode="wrap")
    places = (
        np.indices((64, 64)) + 1.5 * fields / fields.std() + rng.integers(-2, 3, (100, 2, 1, 1))
    )
    moving = [ndimage.map_coordinates(light[0], it, order=1, mode="grid-wrap") for it in places]
    image, volume, movie = (rng.poisson(it).astype(np.float32) for it in (light[0], light, moving))
    yield Image(image, "YX"), _STEPS
    yield Image(volume, "ZYX"), 0
    yield Image(movie, "TYX"), _STEPS
    repeats = rng.poisson(light[0], (4, 64, 64)).astype(np.float32)
    yield Image(ndimage.gaussian_filter(repeats, (0, 0.7, 0.7)), "TYX"), 1  # Correlated noise.
