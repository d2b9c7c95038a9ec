"""What happens on a GPU, shown without one."""

import copy
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Barrier
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode, wrap_torch_function

from napari_hush import api
from napari_hush.runtime import turns
from napari_hush.training import loop
from napari_hush.training.batch import Batch


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_runs_on_a_stand_in(kind):
    tests = Path(__file__).parents[1] / "gpu" / "on_stand_in.py"
    # What follows a fault is the same for both kinds.
    chosen = [] if kind == "cuda" else ["-k", "moving_movies or verdict"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests, *chosen]
    run = subprocess.run(command, env=os.environ | {"HUSH_STAND_IN": kind}, capture_output=True)
    assert run.returncode == 0, run.stdout.decode(errors="replace")[-4000:]


@pytest.fixture
def gpu():
    turns.gpu_in_use.set()
    yield
    turns.gpu_in_use.clear()


def test_two_jobs_never_call_the_gpu_at_once_and_neither_waits_for_the_other_to_end(gpu, lab):
    inside, crowds, both_at_work = [], [], Barrier(2, timeout=60)

    @wrap_torch_function(lambda tensor: (tensor,))
    def kernel(tensor):
        inside.append(1)
        time.sleep(0.05)
        crowds.append(len(inside))
        inside.pop()

    def hook(module, inputs, output):
        both_at_work.wait()
        kernel(output)

    noisy = lab.expose(lab.scene(64))
    model = copy.deepcopy(api.train(noisy, method="pretrained"))
    expected = model.predict(noisy)
    model.channels[0].network.head.register_forward_hook(hook)
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(model.predict, [noisy, noisy]):
            np.testing.assert_array_equal(result, expected)
    assert set(crowds) == {1}


def test_no_convolution_is_given_a_slice_of_a_tensor(lab):
    """Apple's GPU misreads those without an error."""
    packed = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function in (torch.conv2d, torch.conv_transpose2d):
                layouts = torch.contiguous_format, torch.channels_last
                packed.extend(
                    any(t.is_contiguous(memory_format=f) for f in layouts) for t in args[:2]
                )
            return function(*args, **(kwargs or {}))

    with Watch():
        api.denoise(lab.expose(lab.scene(64)), steps=1, device="cpu")
    assert packed
    assert all(packed)


def test_a_graph_is_captured_on_the_networks_own_card_and_replayed_on_each_batch(monkeypatch):
    cuda, card, current, recorded = MagicMock(), torch.device("cuda", 1), [], []

    @contextmanager
    def on(chosen):
        current.append(chosen)
        yield
        current.pop()

    def step(batch):
        assert current == [card]
        total = batch.image + batch.target
        recorded[:] = [lambda: torch.add(batch.image, batch.target, out=total)]
        return total

    cuda.device = on
    cuda.CUDAGraph().replay = lambda: recorded[0]()
    monkeypatch.setattr(torch, "cuda", cuda)
    run = loop._Replayed(step, card)
    numbers = torch.arange(6.0).split(1)
    assert [float(run(Batch(n, 10 * n, n > 0))) for n in numbers] == [0, 11, 22, 33, 44, 55]
    cuda.Stream.assert_called_once_with(card)
