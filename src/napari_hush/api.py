"""Check, train and denoise, each in one call."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from napari_hush import checks
from napari_hush.data import (
    Arrays,
    Choice,
    Image,
    ImageLike,
    Preset,
    Purpose,
    as_images,
    checked_choices,
    gives_list,
)
from napari_hush.model import Model
from napari_hush.noise import NoiseModel
from napari_hush.pipeline import Dataset, Training, choose_device, kind_of
from napari_hush.runtime import CPU, gives_way, heavy_work


def denoise(
    source: ImageLike,
    axes: str | None = None,
    *,
    method: str = "auto",
    strength: float = 1.0,
    purpose: Purpose = "measuring",
    stabilise: bool = False,
    grain: Choice = "auto",
    stripes: Choice = "auto",
    context: bool = True,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    target: ImageLike = None,
    clean: ImageLike = None,
    noise: NoiseModel | None = None,
    progress: bool = False,
) -> Arrays:
    """Measure the noise, check the data, train and denoise.

    Parameters
    ----------
    source : array, Image, path or list of these
        A numpy, dask or zarr array. A list is a set of separate fields, unless `axes` has a letter
        to spare: then its items are stacked along the first.
    axes : str, optional
        One letter for each axis: Y, X, Z, T, C (channels), R (repeats of one scene) or F (unrelated
        fields). By default, the file's, or a guess from the shape.
    method : str
        "auto", "noise2noise", "blind-spot", "blind2unblind", "supervised", "synthetic",
        "pretrained" or "classical".
    strength : float
        From 0 to 1. The result is ``raw + strength * (denoised - raw)``.
    purpose : {"measuring", "viewing"}
        For measuring, the raw pixels of each plane set the brightness of what the network finds.
        For viewing, the error is least, but faint things are dimmed.
    stabilise : bool
        Move each frame of a movie onto its still picture.
    grain, stripes : {"auto", "noise", "specimen"}
        What they are. With "auto" they are removed only if the data show that they are noise.
    context : bool
        False denoises each slice or frame on its own.
    steps : int, optional
        Training steps. By default, as many as keep paying.
    seed : int
        It repeats a CPU run exactly, on the same machine and number of threads.
    device : str
        "auto", "cpu", "cuda", "cuda:N" or "mps".
    target : array, Image, path or list, optional
        A clean image for each noisy one; with "noise2noise", a second exposure.
    clean : array, Image, path or list, optional
        Clean images of other specimens in the same units, for "synthetic".
    noise : NoiseModel, optional
        The camera's gain, offset and read noise, for "synthetic".
    progress : bool
        Show a progress bar.

    Returns
    -------
    numpy.ndarray or list
        float32, in the source's shape and units; a list for a list.

    Raises
    ------
    HushError
        For anything that you can mend. Its message names the cause.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_hush as hush
    >>> noisy = np.random.default_rng(0).poisson(20, (64, 64))
    >>> denoised = hush.denoise(noisy, "YX", steps=5)
    >>> bool(denoised.std() < noisy.std() / 3)
    True
    """
    preset = Preset(strength, purpose=purpose, stabilise=stabilise)
    options: dict[str, Any] = {"method": method, "grain": grain, "stripes": stripes}
    options |= {"context": context, "steps": steps, "seed": seed, "device": device}
    options |= {"target": target, "clean": clean, "noise": noise}
    images = as_images(source, axes)
    groups = defaultdict(list)
    for image in images:
        # Targets belong to the list as it was given.
        groups[kind_of(image) if target is None else ""].append(image)
    results: dict[Image, np.ndarray] = {}
    for group in groups.values():
        training = Training(group if gives_list(source, axes) else group[0], **options)
        _train(training, progress)
        results |= {it: training.on(it).predict(preset) for it in group}
    return [results[it] for it in images] if gives_list(source, axes) else results[images[0]]


def train(
    source: ImageLike,
    axes: str | None = None,
    *,
    method: str = "auto",
    grain: Choice = "auto",
    stripes: Choice = "auto",
    context: bool = True,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    target: ImageLike = None,
    clean: ImageLike = None,
    noise: NoiseModel | None = None,
    progress: bool = False,
) -> Model:
    """Measure the noise, check the data, choose a method and train.

    Parameters
    ----------
    source, axes, method, grain, stripes, context, steps, seed, device, target, clean, noise
        As for `denoise`.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Model

    Examples
    --------
    >>> import numpy as np
    >>> import napari_hush as hush
    >>> repeats = np.random.default_rng(0).poisson(20, (3, 64, 64))
    >>> model = hush.train(repeats, "RYX", steps=5)
    >>> model.method, model.merge(repeats, "RYX").shape
    ('noise2noise', (64, 64))
    """
    training = Training(
        source,
        axes,
        method=method,
        grain=grain,
        stripes=stripes,
        context=context,
        steps=steps,
        seed=seed,
        device=device,
        target=target,
        clean=clean,
        noise=noise,
    )
    _train(training, progress)
    return training.model


def check(
    source: ImageLike,
    axes: str | None = None,
    *,
    grain: Choice = "auto",
    stripes: Choice = "auto",
    device: str = "auto",
) -> checks.Report:
    """What is wrong with the data, if anything, and the method that suits it.

    Parameters
    ----------
    source, axes, grain, stripes, device
        As for `denoise`.

    Returns
    -------
    Report
        With ``findings``, ``method``, ``reason``, ``undecided``, and each channel's ``noise``.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_hush as hush
    >>> report = hush.check(np.random.default_rng(0).normal(100, 3, (128, 128)))
    >>> report.findings, round(report.noise[0].read_noise)
    ((), 3)
    """
    images, chosen = Dataset.of(source, axes).images, choose_device(device)
    examine = partial(checks.examine, images, choices=checked_choices(grain, stripes))
    try:
        with heavy_work():
            return examine(chosen)
    except Exception as error:
        if not gives_way(chosen, error):
            raise
    return examine(CPU)


def _train(training: Training, progress: bool) -> None:
    with tqdm(desc="Training", total=100, disable=not progress, unit="%") as bar:
        for state in training.run():
            bar.update(round(100 * state.fraction) - bar.n)
