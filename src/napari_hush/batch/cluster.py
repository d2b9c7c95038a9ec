"""The predictor's blocks as dask.distributed tasks. Workers read the input; the caller writes."""

import math
import pickle
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from napari_hush.data import Preset
from napari_hush.errors import HushError
from napari_hush.model import Run, encode
from napari_hush.pipeline import load
from napari_hush.predict import Block, Piece, Predictor, Writable
from napari_hush.runtime import heavy_work

_TASK_PIXELS = 2**24
_TASKS_PER_WORKER = 3
_FEWEST_TASKS = 16


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise HushError(
            "A cluster needs dask.distributed: run `pip install distributed`."
        ) from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HushError(f"Cannot reach a dask scheduler at {address}: {error}") from error


def write_on_cluster(
    client: Any, run: Run, sink: Writable, device: str, preset: Preset
) -> Iterator[float]:
    """Like `Run.write`. If a worker dies, the scheduler gives its tasks to another."""
    from distributed import KilledWorker, as_completed

    # Submitted, not scattered: the scheduler can then make it again when a worker is lost.
    image, saved = run.image, encode(run.channels, run.model.settings)
    scales = [denoiser.normalisation for denoiser in run.scene.denoisers]
    shared = client.submit(bytes, pickle.dumps((saved, image, run.report, scales, preset)))
    blocks = run.predictor().blocks()
    at_once = max(min(_TASK_PIXELS // blocks[0].pixels, len(blocks) // _FEWEST_TASKS), 1)
    tasks = (
        client.submit(_denoise, shared, device, blocks[start : start + at_once], pure=False)
        for start in range(0, len(blocks), at_once)
    )
    # Results wait in the workers' memory, so only a few tasks are out at any time.
    running = as_completed(
        islice(tasks, _TASKS_PER_WORKER * max(len(client.nthreads()), 1)), loop=client.loop
    )
    done = 0
    for task in running:
        try:
            pieces = task.result()
        except KilledWorker as error:
            raise HushError("Workers keep dying on this image. Give them more memory.") from error
        running.update(islice(tasks, 1))
        for index, pixels in pieces:
            sink[index] = pixels
            done += pixels.size
        yield min(done / math.prod(image.shape), 1)


def _denoise(work: bytes, device: str, blocks: list[Block]) -> list[Piece]:
    with heavy_work():
        return list(_predictor(work, device).pieces(blocks))


@lru_cache(maxsize=1)  # A worker then studies the whole movie once, and not for every task.
def _predictor(work: bytes, device: str) -> Predictor:
    saved, image, report, scales, preset = pickle.loads(work)
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model.safetensors")).write_bytes(saved)
        model = load(path, device)
    return Run(model, image, report, scales).predictor(preset)
