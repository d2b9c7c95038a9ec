"""The one training loop, for pretraining and for every method."""

import copy
from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from napari_hush.nets.network import Network
from napari_hush.train.batch import Batch
from napari_hush.train.optimiser import Optimiser

Loss = Callable[[Network, Batch], Tensor]

_WARM_UP_STEPS = 20
_STEPS_BEFORE_CAPTURE = 2


def descend(
    average: Network, batches: Iterable[Batch], loss: Loss, rate: Callable[[int], float]
) -> Iterator[Tensor]:
    """Take one step per batch, and yield its loss, which stays on the device.

    A copy is trained, and `average` follows its weights, so it is a good model at any moment.
    """
    network = copy.deepcopy(average)
    optimiser = Optimiser(network, average)

    def step(batch: Batch) -> Tensor:
        with torch.enable_grad():
            value = loss(network, batch)
            optimiser.step(value)
        return value.detach()

    run = _Replayed(step) if network.device.type == "cuda" else step
    for index, batch in enumerate(batches):
        warmth = min(1, (index + 1) / _WARM_UP_STEPS)
        # A short run needs a longer share of its steps in the average to calm their noise.
        averaged_steps = 1 + 0.15 * index + min(0.25 * index, 15)
        optimiser.schedule(rate(index) * warmth, blend=1 / averaged_steps)
        yield run(batch)


class _Replayed:
    """Runs a step as a CUDA graph: the network is so small that launching kernels costs most."""

    def __init__(self, step: Callable[[Batch], Tensor]) -> None:
        self._step = step
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, batch: Batch) -> Tensor:
        self._calls += 1
        if self._calls > _STEPS_BEFORE_CAPTURE + 1:
            for slot, value in zip(tree_leaves(self._batch), tree_leaves(batch), strict=True):
                if slot is not None:
                    slot.copy_(value)
        else:
            self._batch: Batch = batch.map(lambda tensor: tensor.contiguous().clone())
            self._stream.wait_stream(torch.cuda.current_stream())
            if self._calls <= _STEPS_BEFORE_CAPTURE:
                with torch.cuda.stream(self._stream):
                    value = self._step(self._batch)
                torch.cuda.current_stream().wait_stream(self._stream)
                return value.clone()
            with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._value = self._step(self._batch)
        self._graph.replay()
        return self._value.clone()
