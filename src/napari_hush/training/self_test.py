"""Choosing the device. A GPU is used only after it has given the CPU's answers on a small job.

torch calls a card available even if it has no code for it, and some drivers give wrong numbers
without an error.
"""

import copy
import logging
from functools import cache
from operator import itemgetter

import torch
from torch import Tensor

from napari_hush.nets import (
    ACTIVITY,
    FAR,
    NETWORKS,
    MovieNetwork,
    Network,
    around,
    binned,
    pretrained,
    summarise_movies,
)
from napari_hush.runtime import TURN, failed_gpus, find_device, gpu_in_use
from napari_hush.training.batch import Batch
from napari_hush.training.loop import descend

_CPU = torch.device("cpu")
_SIDE = 32
_STEPS = 5
"""Enough for CUDA to capture a step, and to replay it on other batches."""
_RATE = 1e-6
"""So small that sound steps leave the weights as they were, and the CPU need take none."""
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
        After a failure, `runtime.device.idle_gpu_advice` gives the reason.
    """
    device = find_device(name)
    if device == _CPU:
        return device
    with TURN:
        return device if _passes(device) else _CPU


@cache
def _passes(device: torch.device) -> bool:
    expected = _answers(_CPU, train=False)
    try:
        found = _answers(device, train=True)
    except Exception as error:  # Which kind it is depends on the driver.
        fault = f"it failed a test run ({str(error).strip().partition(chr(10))[0]})"
    else:
        errors = [(a - b).square().mean().sqrt() for a, b in zip(found, expected, strict=True)]
        if all(error <= _TOLERANCE for error in errors):  # NaN fails too.
            gpu_in_use.set()
            return True
        fault = "its results in a test run differed from the CPU's"
    failed_gpus[device] = reason = (
        f"The CPU is used in place of the GPU ({device}), because {fault}. Another build of "
        "PyTorch may suit this GPU: see pytorch.org/get-started."
    )
    logging.getLogger(__name__).warning(reason)
    return False


def _answers(device: torch.device, train: bool) -> list[Tensor]:
    return [it for name in NETWORKS for it in _answers_of(pretrained(device, name), train)]


def _answers_of(network: Network, train: bool) -> list[Tensor]:
    """The losses of a few batches, then the results for single images and for a movie."""
    if network.is_told:
        network = network.told(torch.ones_like)
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(_STEPS, 1, _SIDE, _SIDE, generator=generator)
    planes = (3 * (torch.arange(_SIDE) / 4).sin() + noise).to(network.device)
    mean, _, statistics = summarise_movies([planes.transpose(0, 1)])
    overview = [mean, statistics[:, :ACTIVITY]]
    movie = around(planes[:, 0], slice(None))
    if is_for_movies := isinstance(network, MovieNetwork):
        overview.append(network.describe(mean, statistics).detach())
        movie = movie._replace(far=binned(planes).expand(-1, 2 * FAR, -1, -1))
    movie = movie.with_movie(torch.cat(overview, 1).expand(_STEPS, -1, -1, -1))
    # Each target is further off than the last, so a step that reads an earlier batch shows.
    targets = planes + torch.arange(_STEPS, device=planes.device).view(-1, 1, 1, 1)
    scored = torch.ones_like(planes, dtype=torch.bool)
    frames = Batch(planes, targets, scored, context=movie if is_for_movies else None)
    batches = [frames.map(itemgetter(slice(index, index + 1))) for index in range(_STEPS)]
    with torch.no_grad():
        if train:
            network = copy.deepcopy(network)
            answers = list(descend(network, batches, _loss, lambda _: _RATE))
        else:
            answers = [_loss(network, batch) for batch in batches]
        answers.append(network(planes, None, frames.context).image)
        answers.append(network(planes, None, movie).image)
    return [answer.cpu() for answer in answers]


def _loss(network: Network, batch: Batch) -> Tensor:
    return batch.mean((network(batch.image, None, batch.context).image - batch.target).abs())
