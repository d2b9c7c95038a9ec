"""Networks to and from plain tensors, and the shipped ones."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load
from torch import Tensor

from napari_hush.nets.estimating import EstimatingNetwork
from napari_hush.nets.guided import GuidedNetwork
from napari_hush.nets.movie import MovieNetwork
from napari_hush.nets.network import Network
from napari_hush.runtime import fastest_precision, memory_format, taking_turns

NETWORKS: dict[str, type[Network]] = {
    kind.name: kind for kind in (EstimatingNetwork, GuidedNetwork, MovieNetwork)
}


def shipped_file(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.safetensors")


@taking_turns()
def build(
    weights: Mapping[str, Tensor] | None, device: torch.device, name: str = EstimatingNetwork.name
) -> Network:
    """A network on `device` with these weights, or with seeded random ones."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = NETWORKS[name]()
    if weights is not None:
        network.load_state_dict(weights)
    network.precision = fastest_precision(device)
    return network.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]


@taking_turns()
def weights_of(network: Network) -> dict[str, Tensor]:
    return {name: weight.cpu().contiguous() for name, weight in network.state_dict().items()}


@cache
def pretrained(device: torch.device, name: str = EstimatingNetwork.name) -> Network:
    """A shipped network. It is shared: train a copy."""
    return build(load(shipped_file(name).read_bytes()), device, name)
