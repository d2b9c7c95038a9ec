"""DeepCAD-RT from random weights, with its demo's settings but for smaller patches."""

import random
from pathlib import Path

import numpy as np
import tifffile
import torch
from deepcad.test_collection import testing_class
from deepcad.train_collection import training_class

EPOCHS, STEPS_PER_EPOCH, RATE, OVERLAP = 10, 6000, 5e-5, 0.25
PATCH = 32
"""The demo's 150 exceeds the movies' planes, and a step of that size takes a CPU many seconds."""
COUNTS = 500
"""It rounds its results, so a movie is scaled to this deviation, as a 16-bit camera gives."""


class CpuTraining(training_class):
    def save_model(self, epoch, iteration):
        """Its own also exports to ONNX, which works only on a GPU."""
        torch.save(self.local_model.state_dict(), Path(self.pth_path, "last.pth"))


def denoise(run):
    # It calls these whether or not there is a GPU.
    torch.Tensor.cuda = torch.nn.Module.cuda = lambda self: self
    for seed in random.seed, np.random.seed, torch.manual_seed:
        seed(run.seed)
    Path("movie").mkdir()
    scale = COUNTS / run.noisy.std()
    tifffile.imwrite("movie/noisy.tif", run.noisy * scale)
    settings = {"datasets_path": "movie", "overlap_factor": OVERLAP, "GPU": ""}
    settings |= dict.fromkeys(("patch_x", "patch_y", "patch_t"), PATCH)

    run.usual_steps = EPOCHS * STEPS_PER_EPOCH
    steps = min(run.most_steps or run.usual_steps, run.usual_steps)
    # It cannot start more patches at one place than the movie has frames for.
    places = np.prod((np.array(run.noisy.shape[1:]) - PATCH) // int(PATCH * (1 - OVERLAP)) + 1)
    per_epoch = int(min(steps, STEPS_PER_EPOCH, places * (len(run.noisy) - 2 * PATCH)))
    schedule = {"n_epochs": round(steps / per_epoch), "train_datasets_size": per_epoch, "lr": RATE}
    training = CpuTraining(settings | schedule | {"select_img_num": len(run.noisy)})
    training.run()
    run.steps = training.n_epochs * len(training.name_list)

    model = {"pth_dir": training.pth_dir, "denoise_model": Path(training.pth_path).name}
    with torch.no_grad():
        testing_class(settings | model | {"test_datasize": len(run.noisy)}).run()
    (result,) = Path("results").rglob("*_output.tif")
    # It rounds down.
    return (tifffile.imread(result) + 0.5) / scale
