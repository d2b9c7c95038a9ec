"""Networks to and from plain tensors, and the shipped ones."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load
from torch import Tensor, nn

from napari_hush.nets.conditioned import ConditionedNetwork
from napari_hush.nets.estimating import EstimatingNetwork
from napari_hush.nets.guided import GuidedNetwork
from napari_hush.nets.movie import MovieNetwork
from napari_hush.nets.network import Network
from napari_hush.runtime import fastest_precision, memory_format, taking_turns

NETWORKS: dict[str, type[Network]] = {
    kind.name: kind for kind in (EstimatingNetwork, GuidedNetwork, ConditionedNetwork, MovieNetwork)
}
_COLOUR_STEPS = 16
"""Each step's network is built once. The next step changes a result by a few tenths of a dB."""


def shipped_file(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.safetensors")


@taking_turns()
def build(weights: Mapping[str, Tensor] | None, device: torch.device, name: str) -> Network:
    """A network on `device` with these weights, or with seeded random ones."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = NETWORKS[name]()
    if weights is not None:
        network.load_state_dict(weights)
    network.precision = fastest_precision(device)
    return network.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]


@taking_turns()
def weights_of(network: nn.Module) -> dict[str, Tensor]:
    return {name: weight.cpu().contiguous() for name, weight in network.state_dict().items()}


@cache
def pretrained(device: torch.device, name: str) -> Network:
    """A shipped network; only stored models hold the estimating one. Train a copy: it is shared."""
    return build(load(shipped_file(name).read_bytes()), device, name)


def pretrained_for(device: torch.device, colour: float) -> Network:
    """The network for planes, with weights that suit noise of this `Noise.colour`.

    They run in a straight line from `guided`, for white noise, to `conditioned`, which was tuned
    from it (network interpolation, Wang et al. 2019, arXiv:1811.10515). It is shared: train a copy.
    """
    share = round(colour * _COLOUR_STEPS) / _COLOUR_STEPS
    return _interpolated(device, share) if share else pretrained(device, GuidedNetwork.name)


@cache
def _interpolated(device: torch.device, share: float) -> Network:
    white, coloured = (
        load(shipped_file(it.name).read_bytes()) for it in (GuidedNetwork, ConditionedNetwork)
    )
    weights = {
        key: share * it.float() + (1 - share) * white.get(key, 0 * it).float()
        for key, it in coloured.items()
    }
    return build(weights, device, ConditionedNetwork.name)
