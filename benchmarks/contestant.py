"""One timed run of napari-hush or CAREamics, in a process of its own. `versus.py` starts these.

The request comes as JSON in the first argument, and the answer goes to the file in the second.
"""

import json
import logging
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from scoring import fmd, psnr
from skimage.metrics import structural_similarity

# The settings of CAREamics' napari plugin. Its 100 steps an epoch are only a cap, so one image
# gets 120 steps in all, and it takes 26 copies of it to reach 3,000.
PLUGIN = {"patch_size": (64, 64), "batch_size": 16, "num_epochs": 30, "num_steps": 100}
COPIES_FOR_FULL_EPOCHS = 26
TILINGS = [
    (None, 1),
    (None, 4),
    (None, 16),
    ((512, 512), 1),
    ((512, 512), 16),
    ((256, 256), 4),
    ((256, 256), 64),
]
# A GPU needs full batches and a warm-up at each shape. A CPU needs neither, and is slow.
TRIAL_PLANES, TRIES = (16, 2) if torch.cuda.is_available() else (4, 1)


def train_careamics(method, repeats, is_long, **changes):
    from careamics import CAREamist
    from careamics.config import create_n2n_config, create_n2v_config

    settings = {"experiment_name": "peer", "data_type": "array", "axes": "SYX", **PLUGIN, **changes}
    if method == "N2N":
        config = create_n2n_config(**settings)
        pairs = [(a, b) for a in range(len(repeats)) for b in range(len(repeats)) if a != b]
        chosen = np.resize(pairs, (COPIES_FOR_FULL_EPOCHS if is_long else len(pairs), 2))
        data = {"train_data": repeats[chosen[:, 0]], "train_data_target": repeats[chosen[:, 1]]}
    else:
        config = create_n2v_config(**settings, use_n2v2=method == "N2V2")
        data = {"train_data": repeats[[0] * (COPIES_FOR_FULL_EPOCHS if is_long else 1)]}
    peer = CAREamist(config, work_dir=tempfile.mkdtemp(dir="."), enable_progress_bar=False)
    peer.train(**data)
    return peer


def careamics_quality(method, repeats, is_long, **changes):
    """Yields (seconds from the call to this result, steps, the result)."""
    start = time.perf_counter()
    peer = train_careamics(method, repeats, is_long, **changes)
    steps = peer.trainer.global_step
    result = np.squeeze(peer.predict(repeats[:1])[0][0])
    yield time.perf_counter() - start, steps, result


def hush_quality(method, repeats, **options):
    """Like `careamics_quality`, for each model on the way. Each time has one prediction in it."""
    import napari_hush as hush

    start, looking = time.perf_counter(), 0
    source, axes = (repeats, "RYX") if method == "repeats" else (repeats[0], "YX")
    training = hush.Training(source, axes, **options)
    history, run, seen = training.model.channels[0].history, training.run(), None
    while True:
        is_done = seen is not None and next(run, None) is None
        if is_done or seen != history.kept_step:
            seen, before = history.kept_step, time.perf_counter()
            result = training.model.predict(repeats[0], "YX")
            yield time.perf_counter() - start - looking, history.steps, result
            looking += time.perf_counter() - before
        if is_done:
            return


def quality(tool, method, field, is_long=False):
    repeats, reference = fmd(field)
    repeats = repeats.astype(np.float32)
    # Each tool first runs on a corner, so that loading libraries and starting the GPU count apart.
    start, corner = time.perf_counter(), repeats[:, :256, :256]
    if tool == "napari-hush":
        list(hush_quality(method, corner, steps=4))
        start_up, results = time.perf_counter() - start, hush_quality(method, repeats)
    else:
        list(careamics_quality(method, corner, False, num_epochs=1))
        start_up, results = time.perf_counter() - start, careamics_quality(method, repeats, is_long)
    curve = []
    for seconds, steps, result in results:
        curve.append({"seconds": seconds, "steps": steps, "psnr": psnr(result, reference)})
    ssim = structural_similarity(result, reference.astype(np.float32), data_range=255)
    return {"curve": curve, "ssim": float(ssim), "start_up": start_up}


def throughput(tool, planes):
    """Megapixels a second, from array to array, at the setting that does best in a trial."""
    repeats, _ = fmd("Confocal_MICE")
    stack = np.resize(np.tile(repeats, (1, 2, 2)), (planes, 1024, 1024)).astype(np.float32)

    def speed(predict, pixels):
        start = time.perf_counter()
        predict(pixels)
        return pixels.size / 1e6 / (time.perf_counter() - start)

    if tool == "napari-hush":
        import napari_hush as hush

        model = hush.train(repeats[0], "YX", steps=4)
        settings = {"default": lambda pixels: model.predict(pixels, "FYX")}
    else:
        peer = train_careamics("N2V", repeats.astype(np.float32), False, num_epochs=1)
        settings = {
            f"tile {tile and tile[0]}, batch {batch}": lambda pixels, tile=tile, batch=batch: (
                peer.predict(pixels, tile_size=tile, batch_size=batch)
            )
            for tile, batch in TILINGS
            if tile or batch <= TRIAL_PLANES
        }
    trial = stack[: min(planes, TRIAL_PLANES)]
    speeds = {name: max(speed(run, trial) for _ in range(TRIES)) for name, run in settings.items()}
    best = max(speeds, key=speeds.get)
    return {"setting": best, "speed": max(speed(settings[best], stack) for _ in range(TRIES))}


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    request = json.loads(sys.argv[1])
    answer = throughput(**request) if "planes" in request else quality(**request)
    units_per_megabyte = 1e6 if sys.platform == "darwin" else 1e3
    answer["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / units_per_megabyte
    answer["device"] = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    answer["torch"] = torch.__version__
    Path(sys.argv[2]).write_text(json.dumps(answer))
