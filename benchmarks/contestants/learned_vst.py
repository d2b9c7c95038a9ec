"""Noise2VST as its napari plugin runs it: fitted with FFDNet, and applied with DRUNet."""

import random
import sys
from importlib.metadata import distribution

import torch
from noise2vst.models.drunet import DRUNet
from noise2vst.models.ffdnet import FFDNet
from noise2vst.models.noise2vst import Noise2VST

STEPS = 2000
WEIGHTS = distribution("napari-noise2vst").locate_file("napari_noise2vst/pretrained_weights")


def pretrained(network, name):
    if not (WEIGHTS / name).exists():
        sys.exit(f"Its weights are not on PyPI. {WEIGHTS / 'download.py'} gets them from GitHub.")
    network.load_state_dict(torch.load(WEIGHTS / name, map_location="cpu"))
    return network.requires_grad_(False)


def denoise(run):
    quick, strong = pretrained(FFDNet(), "ffdnet_gray.pth"), pretrained(DRUNet(), "drunet_gray.pth")
    random.seed(run.seed)
    image, model = torch.from_numpy(run.noisy)[None, None], Noise2VST()
    run.steps, run.usual_steps = min(run.most_steps or STEPS, STEPS), STEPS
    model.fit(image, quick, nb_iterations=run.steps)
    with torch.no_grad():
        return model(image, strong)[0, 0].numpy()
