"""Networks to and from plain tensors, and the pretrained one."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load
from torch import Tensor

from napari_hush.nets.network import Network
from napari_hush.runtime.device import fastest_precision, memory_format
from napari_hush.runtime.turns import taking_turns

PRETRAINED_FILE = Path(__file__).with_name("pretrained.safetensors")


@taking_turns()
def build(weights: Mapping[str, Tensor] | None, device: torch.device, seed: int = 0) -> Network:
    """A network on `device` with these weights, or with random ones."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Network()
    if weights is not None:
        network.load_state_dict(weights)
    network.precision = fastest_precision(device)
    return network.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]


@taking_turns()
def weights_of(network: Network) -> dict[str, Tensor]:
    return {name: weight.cpu().contiguous() for name, weight in network.state_dict().items()}


@cache
def pretrained(device: torch.device) -> Network:
    """The shipped network. It is shared: train a copy."""
    return build(load(PRETRAINED_FILE.read_bytes()), device)
