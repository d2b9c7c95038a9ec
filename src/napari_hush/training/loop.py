"""The one training loop, for pretraining and for every method."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, cycle, islice, repeat

import torch
from torch import Tensor

from napari_hush.nets import Network
from napari_hush.runtime import TURN, cores, in_order
from napari_hush.training.batch import Batch
from napari_hush.training.optimiser import Optimiser, trained_weights

Loss = Callable[[Network, Batch], Tensor]
Gradients = tuple[Tensor, list[Tensor]]
"""The loss, and its gradient for each trained weight."""

_WARM_UP_STEPS = 20
_STEPS_BEFORE_CAPTURE = 2
_BATCHES_AT_ONCE = 2
"""On a CPU. Two learn as well as one at a time. Three lose 0.04 dB on images, more on movies."""


def descend(
    average: Network, batches: Iterable[Batch], loss: Loss, rate: Callable[[int], float]
) -> Iterator[Tensor]:
    """Take one step per batch, and yield its loss, which stays on the device.

    A copy is trained, and `average` follows its weights, so it is a good model at any moment.
    """
    network = copy.deepcopy(average)
    optimiser = Optimiser(network, average)

    def schedule(index: int) -> None:
        warmth = min(1, (index + 1) / _WARM_UP_STEPS)
        # A short run needs a longer share of its steps in the average to calm their noise.
        averaged_steps = 1 + 0.15 * index + min(0.25 * index, 15)
        optimiser.schedule(rate(index) * warmth, blend=1 / averaged_steps)

    def step(batch: Batch) -> Tensor:
        value, gradients = _gradients(network, batch, loss)
        optimiser.step(gradients)
        return value

    if network.device.type == "cpu":
        for index, (value, gradients) in enumerate(_overlapping(network, batches, loss)):
            schedule(index)
            optimiser.step(gradients)
            yield value
    else:
        run = _Replayed(step, network.device) if network.device.type == "cuda" else step
        for index, batch in enumerate(batches):
            schedule(index)
            yield run(batch)


@torch.enable_grad()
def _gradients(network: Network, batch: Batch, loss: Loss) -> Gradients:
    value = loss(network, batch)
    gradients = torch.autograd.grad(value, trained_weights(network), materialize_grads=True)
    return value.detach(), list(gradients)


def _in_halves(network: Network, batch: Batch, loss: Loss) -> Gradients:
    """On two cores, for up to a third more work. Each half counts by its scored pixels."""
    count = len(batch.image)

    def half(first: int) -> Batch:
        # Every other patch, because a batch may be two kinds joined.
        return batch.map(lambda it: it[first::2] if it.shape[:1] == (count,) else it)

    if count == 1:
        return _gradients(network, batch, loss)
    halves = half(0), half(1)
    tasks = (partial(_gradients, network, it, loss) for it in halves)
    (value, gradients), (other_value, others) = in_order(tasks, workers=2)
    scored = [int(it.scored.sum()) for it in halves]
    share = scored[1] / max(sum(scored), 1)
    torch._foreach_lerp_(gradients, others, share)
    return value.lerp(other_value, share), gradients


def _overlapping(network: Network, batches: Iterable[Batch], loss: Loss) -> Iterator[Gradients]:
    """Those of two batches at once, with the same delay on any number of cores.

    The weights move on meanwhile. So each gradient is taken where they will be if they keep their
    course (linear weight prediction, Kosson et al. 2021, arXiv:2003.11666).
    """
    copies = [copy.deepcopy(network) for _ in range(_BATCHES_AT_ONCE)]
    weights = trained_weights(network)
    before = [weight.detach().clone() for weight in weights]

    @torch.no_grad()
    def task(
        way: Callable[..., Gradients], batch: Batch, ahead: Network
    ) -> Callable[[], Gradients]:
        torch._foreach_lerp_(before, weights, _BATCHES_AT_ONCE)
        torch._foreach_copy_(trained_weights(ahead), before)
        torch._foreach_copy_(before, weights)
        return partial(way, ahead, batch, loss)

    workers = min(cores(network.device), _BATCHES_AT_ONCE)
    way = _in_halves if cores(network.device) >= 2 * _BATCHES_AT_ONCE else _gradients
    # The first batch goes whole and alone, because a loss may prepare what the later ones share.
    tasks = map(task, chain([_gradients], repeat(way)), batches, cycle(copies))
    return chain(in_order(islice(tasks, 1), 1), in_order(tasks, workers, _BATCHES_AT_ONCE))


class _Replayed:
    """Runs a step as a CUDA graph: the network is so small that launching kernels costs most."""

    def __init__(self, step: Callable[[Batch], Tensor], device: torch.device) -> None:
        self._step, self._device = step, device
        self._calls = 0
        self._stream = torch.cuda.Stream(device)
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, batch: Batch) -> Tensor:
        # Streams and graphs belong to the current device, not to their tensors'. No other thread
        # may use the GPU during a capture.
        with torch.cuda.device(self._device), TURN:
            return self._run(batch)

    def _run(self, batch: Batch) -> Tensor:
        self._calls += 1
        if self._calls > _STEPS_BEFORE_CAPTURE + 1:
            slots = iter(self._slots)
            batch.map(lambda tensor: next(slots).copy_(tensor))
        else:
            self._slots: list[Tensor] = []
            batch = batch.map(self._new_slot)
            self._stream.wait_stream(torch.cuda.current_stream())
            if self._calls <= _STEPS_BEFORE_CAPTURE:
                with torch.cuda.stream(self._stream):
                    value = self._step(batch)
                torch.cuda.current_stream().wait_stream(self._stream)
                return value.clone()
            with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._value = self._step(batch)
        self._graph.replay()
        return self._value.clone()

    def _new_slot(self, tensor: Tensor) -> Tensor:
        """A copy that stays at one address, where the graph reads it."""
        self._slots.append(tensor.contiguous().clone())
        return self._slots[-1]
