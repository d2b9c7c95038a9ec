"""Remake the shipped weights from simulation alone: `python -m napari_hush.pretrain`."""

import argparse
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter, methodcaller
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor
from tqdm import tqdm

from napari_hush.data.plan import WHOLE_LINE
from napari_hush.methods.synthetic import asymmetric_error
from napari_hush.nets.context import REACH, WINDOW, summarise
from napari_hush.nets.filters import box
from napari_hush.nets.network import Network
from napari_hush.nets.weights import PRETRAINED_FILE, build, weights_of
from napari_hush.simulate.acquisitions import acquire
from napari_hush.simulate.rng import Rng
from napari_hush.training.batch import Batch
from napari_hush.training.loop import descend
from napari_hush.training.masks import random_holes
from napari_hush.training.self_test import choose_device

_SHARE_WITH_CONTEXT = 0.35
_HOLES = (
    ((1, 1), 0.2),
    ((3, 3), 0.03),
    ((5, 5), 0.03),
    ((1, 3), 0.015),
    ((3, 1), 0.015),
    ((1, 7), 0.015),
    ((7, 1), 0.015),
    ((1, WHOLE_LINE), 0.008),
    ((WHOLE_LINE, 1), 0.008),
)


def simulated_batches(rng: Rng, batch_size: int, size: int, at_once: int) -> Iterator[Batch]:
    """Endless batches. They are simulated `at_once` at a time, which keeps a GPU busy."""
    total = batch_size * at_once
    stacks = max(round(total * _SHARE_WITH_CONTEXT), 1)
    while True:
        pool = _examples(rng, total - stacks, 1, size).joined(_examples(rng, stacks, WINDOW, size))
        # Simulating costs as much as learning, so each example is seen three ways round.
        for turn in methodcaller("flip", -1), methodcaller("transpose", -1, -2), Tensor.clone:
            for chosen in rng.subset(total, 1).split(batch_size):
                yield pool.map(itemgetter(chosen)).map(turn)


def _examples(rng: Rng, count: int, frames: int, size: int) -> Batch:
    noisy, truth, deviation, exact = acquire(rng, count, frames, size)
    middle = noisy[:, frames // 2, None]

    # Real data is normalised as a whole, so one patch of it may be on quite another scale.
    unit = (middle - box(middle)).std((1, 2, 3), keepdim=True) + deviation.mean(
        (1, 2, 3), keepdim=True
    ) * 0.05
    unit = unit * torch.where(
        rng.chance(count, 0.12),
        rng.log_uniform(count, 0.01, 100),
        rng.log_uniform(count, 0.4, 3),
    )
    spread, mean = torch.std_mean(middle, (1, 2, 3), keepdim=True)
    offset = mean + (spread + 3 * unit) * rng.normal(count, 1, 1, 1)
    noisy, truth = (noisy - offset) / unit, (truth - offset) / unit

    hidden = torch.zeros_like(middle, dtype=torch.bool)
    for hole, share in _HOLES:
        chosen = rng.subset(count, share)
        hidden[chosen] = random_holes(rng, torch.ones_like(hidden[chosen]), hole)[1]
    # Lone holes stand for dead, hot and missing pixels.
    hidden |= (rng.unit(count, 1, size, size) < 0.002) & rng.chance(count, 0.05)

    distance = torch.arange(WINDOW, device=rng.device) - REACH
    before, after = (rng.below(2 * REACH + 2, count, 1) * (frames > 1) for _ in range(2))
    present = (distance >= -before) & (distance <= after)
    context = summarise(noisy.expand(-1, WINDOW, -1, -1).unbind(1), present)
    image = noisy[:, frames // 2, None]
    return Batch(image, truth, torch.ones_like(exact), hidden, context, deviation / unit, exact)


def pretraining_loss(network: Network, batch: Batch) -> Tensor:
    assert batch.deviation is not None and batch.extra is not None
    estimate = network(batch.image, batch.hidden, batch.context)
    error = estimate.image - batch.target
    noise = batch.deviation.square().mean((1, 2, 3))
    # The logarithm makes a decibel worth the same in every patch, bright or dim.
    reconstruction = (error.square().mean((1, 2, 3)) / noise + 0.005).log().mean()
    # Dark parts of a patch are looked at too, though they hardly count in its squared error.
    floor = 0.05 * noise.view(-1, 1, 1, 1)
    relative = (
        ((error.square() / (batch.deviation.square() + floor)).mean((1, 2, 3)) + 0.005).log().mean()
    )

    asymmetric = asymmetric_error(estimate.log_deviation, batch.deviation, 0.02 * floor).mean()
    # The pinball loss makes the interval the 90th percentile of the error.
    beyond = (error.detach().square() + 1e-4 * floor).log() / 2 - estimate.log_interval
    pinball = (torch.maximum(0.9 * beyond, -0.1 * beyond) * batch.extra).mean()
    # Striding can leave a faint checkerboard, which shows in spectra long before it costs PSNR.
    phases = F.pixel_unshuffle(error / (batch.deviation.square() + floor).sqrt(), 2).mean((2, 3))
    checkerboard = (phases.var(1) + 1e-8).sqrt().mean()
    objective = 0.75 * reconstruction + 0.25 * relative + 0.5 * asymmetric + 0.3 * pinball
    return objective + checkerboard


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=52_000)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--size", type=int, default=128, help="a multiple of 8")
    parser.add_argument("--device", default="auto", help="cuda or cpu")
    parser.add_argument("--output", type=Path, default=PRETRAINED_FILE)
    options = parser.parse_args(arguments)

    device = choose_device(options.device)
    network = build(None, device)
    at_once = 64 if device.type == "cuda" else 4
    batches = simulated_batches(Rng(0, device), options.batch, options.size, at_once)

    def rate(step: int) -> float:
        return 1.5e-3 * min(1, (1 - step / options.steps) ** 1.5 + 0.005)

    losses = descend(network, islice(batches, options.steps), pretraining_loss, rate)
    for step, loss in enumerate(bar := tqdm(losses, total=options.steps, mininterval=10), 1):
        if step % 1000 == 0 or step == options.steps:
            if not loss.isfinite():
                raise SystemExit(f"Training diverged at step {step}; the last checkpoint stands.")
            bar.set_postfix(loss=float(loss), refresh=False)
            save_file({k: v.half() for k, v in weights_of(network).items()}, options.output)


if __name__ == "__main__":
    main()
