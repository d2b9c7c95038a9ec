"""Remake a network's shipped weights from simulation alone: `python -m napari_hush.pretrain`."""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from tqdm import tqdm

from napari_hush.nets import (
    BoundsNetwork,
    ConditionedNetwork,
    GuidedNetwork,
    MovieNetwork,
    Network,
    build,
    shipped_file,
    weights_of,
)
from napari_hush.pipeline import choose_device
from napari_hush.runtime import heavy_work
from napari_hush.simulate import Rng
from napari_hush.training import descend, pretraining_loss, simulated_batches, train_bounds

_STEPS_PER_CHECKPOINT = 500


class Recipe(NamedTuple):
    steps: int
    batch: int
    size: int
    rate: float
    start: Path | None = None


# The longest stage of each shipped network; docs/architecture.md has the others.
_RECIPES = {
    BoundsNetwork.name: Recipe(steps=8_000, batch=192, size=0, rate=3e-3),
    GuidedNetwork.name: Recipe(steps=18_400, batch=64, size=96, rate=8e-4),
    ConditionedNetwork.name: Recipe(
        steps=17_400, batch=10, size=72, rate=4e-4, start=shipped_file(GuidedNetwork.name)
    ),
    MovieNetwork.name: Recipe(steps=16_800, batch=128, size=96, rate=1.5e-3),
}


def starting_network(name: str, device: torch.device, start: Path | None) -> Network:
    """With the weights in `start`, and zeros for those that it lacks; or with random ones."""
    network = build(None, device, name)
    if start:
        known = load_file(start)
        for key, weight in network.state_dict().items():
            # A layer whose output passes only through a new layer of zeros must not be zero too.
            if not key.startswith("embedding"):
                weight.zero_()
            if key in known:
                weight[: len(known[key])] = known[key]
    return network


def _train(network: Network, recipe: Recipe) -> Iterator[torch.Tensor]:
    at_once = 96 if network.device.type == "cuda" else 12
    # A run of another length, such as a second stage, sees other examples.
    rng = Rng(recipe.steps, network.device)
    batches = simulated_batches(rng, network.name, recipe.batch, recipe.size, at_once)

    def rate(step: int) -> float:
        return recipe.rate * min(1, (1 - step / recipe.steps) ** 1.5 + 0.005)

    return descend(network, islice(batches, recipe.steps), pretraining_loss, rate)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=_RECIPES, required=True)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--batch", type=int)
    parser.add_argument("--size", type=int, help="a multiple of 8")
    parser.add_argument("--rate", type=float, help="the highest learning rate")
    parser.add_argument("--start", type=Path, help="weights to start from, such as a checkpoint")
    parser.add_argument("--device", default="auto", help="cuda or cpu")
    parser.add_argument("--output", type=Path, help="default: the shipped weights")
    options = parser.parse_args(arguments)
    given = {name: value for name in Recipe._fields if (value := getattr(options, name, None))}
    recipe = _RECIPES[options.network]._replace(**given)
    output = options.output or shipped_file(options.network)
    # The output is replaced only once training has finished.
    checkpoint = output.with_name(f"{output.name}.checkpoint")

    network: torch.nn.Module
    if options.network == BoundsNetwork.name:
        network = bounds = BoundsNetwork()
        losses = train_bounds(bounds, recipe.steps, recipe.batch, recipe.rate)
    else:
        network = denoiser = starting_network(
            options.network, choose_device(options.device), recipe.start
        )
        losses = _train(denoiser, recipe)
    recent = []
    with heavy_work():
        for step, loss in enumerate(bar := tqdm(losses, total=recipe.steps, mininterval=10), 1):
            recent.append(loss)
            if step % _STEPS_PER_CHECKPOINT == 0 or step == recipe.steps:
                mean, recent = torch.stack(recent).mean(), []
                if not mean.isfinite():
                    raise SystemExit(f"Training diverged by step {step}; see {checkpoint}.")
                bar.set_postfix(loss=float(mean), refresh=False)
                save_file({k: v.half() for k, v in weights_of(network).items()}, checkpoint)
    checkpoint.replace(output)


if __name__ == "__main__":
    main()
