"""What happens on a GPU, shown on a stand-in: a second name for the CPU, given faults."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier
from unittest.mock import MagicMock

import numpy as np
import pytest
import tifffile
import torch
from torch.overrides import TorchFunctionMode, wrap_torch_function

from napari_hush import api
from napari_hush.cli import main
from napari_hush.nets.weights import pretrained
from napari_hush.runtime import device, turns
from napari_hush.training import loop, self_test
from napari_hush.training.batch import Batch

CPU, GPU = torch.device("cpu"), torch.device("cpu", 1)


@pytest.fixture
def gpu(monkeypatch):
    """One of the stand-in's networks, to put faults into."""
    monkeypatch.setattr(self_test, "find_device", lambda name: CPU if name == "cpu" else GPU)
    yield pretrained(GPU, "guided")
    self_test._passes.cache_clear()
    pretrained.cache_clear()
    device.failed_gpus.clear()
    turns.gpu_in_use.clear()


def no_kernel(*_):
    raise RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_CUDA_DSA")


def no_kernel_for_training(module, inputs, output):
    if output.requires_grad:
        output.register_hook(no_kernel)


FAULTS = {
    "fails": (no_kernel, "no kernel image is available)"),
    "fails in training": (no_kernel_for_training, "no kernel image is available)"),
    "misreads": (lambda _, __, output: output.flip(-1), "differed from the CPU's"),
    "gives NaN": (lambda _, __, output: output * torch.nan, "differed from the CPU's"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_gpu_gives_way_to_the_cpu_and_the_user_hears_why(gpu, lab, caplog, fault):
    hook, reason = FAULTS[fault]
    gpu.head.register_forward_hook(hook)
    noisy = lab.expose(lab.scene(64))
    expected = api.denoise(noisy, method="pretrained", device="cpu")
    np.testing.assert_array_equal(api.denoise(noisy, method="pretrained"), expected)
    assert reason in caplog.text
    assert reason in device.idle_gpu_advice()


def test_the_command_says_why_it_uses_the_cpu(gpu, lab, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # As outside pytest.
    gpu.head.register_forward_hook(no_kernel)
    tifffile.imwrite(source := tmp_path / "in.tif", lab.expose(lab.scene(64)))
    assert main(["denoise", str(source), "-o", str(tmp_path / "out.tif"), "--steps", "0"]) == 0
    assert "The CPU is used in place of the GPU" in capsys.readouterr().err


def test_a_sound_gpu_is_used_whatever_its_precision(gpu):
    gpu.precision = torch.float32 if gpu.precision == torch.bfloat16 else torch.bfloat16
    assert self_test.choose_device() == GPU
    assert not device.failed_gpus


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
    model = api.train(noisy, method="pretrained")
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
