"""Several cores: whole tasks on one torch thread each, and the result of one core."""

import copy
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import napari_hush as hush
from napari_hush.nets import around
from napari_hush.predict import spread
from napari_hush.runtime import heavy_work, in_order
from napari_hush.training import Batch, descend


@pytest.fixture
def use_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def layer_calls():
    """For each call of any layer: its thread, and how many threads torch has there."""
    calls = set()
    with torch.nn.modules.module.register_module_forward_pre_hook(
        lambda *_: calls.add((threading.current_thread(), torch.get_num_threads()))
    ):
        yield calls


def threads_of_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


def test_a_seed_trains_the_same_weights_on_one_core_and_on_two(lab, use_threads, layer_calls):
    noisy, models = lab.expose(lab.scene(64)), []
    for count in 1, 2:
        use_threads(count)
        layer_calls.clear()
        models.append(hush.train(noisy, steps=10, device="cpu"))
        assert {threads for _, threads in layer_calls} == {1}
        assert (len(layer_calls) > 1) == (count > 1)
    assert models[0].channels[0].history.kept_step == 10
    assert len({model.fingerprint() for model in models}) == 1


def test_halves_of_batches_on_four_cores_learn_what_whole_ones_do(lab, use_threads):
    model = hush.train(lab.expose(lab.scene(64)), method="pretrained", device="cpu")
    clean = torch.from_numpy(lab.scene((5, 32, 32))).float()[:, None] / 4
    torch.manual_seed(0)
    scored = torch.rand(clean.shape) < torch.linspace(0.1, 1, 5)[:, None, None, None] ** 4
    batches = [Batch(clean + torch.randn_like(clean), clean, scored) for _ in range(4)]
    curves, sizes = [], []

    def loss(network, batch):
        sizes.append(len(batch.image))
        return batch.mean((network(batch.image).image - batch.target).square())

    for count in 1, 4:
        use_threads(count)
        network = copy.copy(model.channels[0].network)
        network.precision = torch.float32
        with heavy_work():
            curves.append(list(descend(copy.deepcopy(network), batches, loss, lambda _: 1e-2)))
    assert set(sizes) == {5, 3, 2}
    torch.testing.assert_close(*curves, rtol=2e-3, atol=0)


def test_the_users_threads_stay_as_they_were_set(lab, use_threads):
    use_threads(3)
    image = hush.Image(lab.expose(lab.scene(64)), "YX")
    training = hush.Training(image, steps=8, device="cpu")
    for steps in training.run(), training.model.write(image, np.empty(image.shape)):
        next(steps)  # And then abandoned.
        assert torch.get_num_threads() == threads_of_a_new_thread() == 3
    with pytest.raises(KeyboardInterrupt), heavy_work():
        assert threads_of_a_new_thread() == 3
        raise KeyboardInterrupt
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize(
    ("shape", "count"), [((1, 400, 168), 2), ((5, 120, 168), 3), ((2, 296, 224), 4)]
)
def test_a_pass_on_several_cores_equals_the_whole(lab, use_threads, layer_calls, shape, count):
    model = hush.train(lab.expose(lab.scene(64)), method="pretrained", device="cpu")
    network = copy.copy(model.channels[0].network)  # A copy, with the same weights.
    network.precision = torch.float32
    planes = torch.from_numpy(lab.expose(lab.scene(shape[1:]), shape[0])) / 4
    hidden = torch.from_numpy(lab.rng.random(shape) < 0.05)[:, None]
    arguments = planes[:, None], hidden, around(planes, slice(None))
    expected = spread(network, *arguments)
    use_threads(count)
    layer_calls.clear()
    with heavy_work():
        torch.testing.assert_close(spread(network, *arguments), expected, atol=1e-3, rtol=0)
    assert threading.current_thread() not in dict(layer_calls)


def test_a_movie_is_the_same_on_several_cores_even_if_memory_runs_out(lab, use_threads):
    image = hush.Image(lab.expose(lab.scene(64), 70), "TYX")
    use_threads(1)
    model = hush.train(image, method="pretrained", device="cpu")
    expected, result = model.predict(image), np.full(image.shape, np.nan)
    predictor, failures = model.on(image).predictor(), []
    predictor.limit = 2**17

    def fail_once(*_):
        if threading.current_thread() is not threading.main_thread() and not failures:
            failures.append(MemoryError())
            raise failures[0]

    use_threads(3)
    with torch.nn.modules.module.register_module_forward_pre_hook(fail_once), heavy_work():
        assert list(predictor.write(result))[-1] == 1
    assert predictor.limit < 2**17
    np.testing.assert_allclose(result, expected, atol=0.1)


def test_tasks_overlap_come_back_in_order_and_do_not_pile_up():
    taken, second_is_done, before = [], threading.Event(), set(threading.enumerate())

    def tasks():
        yield lambda: second_is_done.wait(30) and "first"
        yield lambda: second_is_done.set() or "second"
        for index in range(100):
            taken.append(index)
            yield lambda: 1 / 0

    results = in_order(tasks(), workers=2)
    assert [next(results), next(results)] == ["first", "second"]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert len(taken) < 5
    assert set(threading.enumerate()) <= before


def test_work_that_outlasts_the_main_thread_ends_quietly():
    code = """
import threading, torch
from napari_hush.runtime import heavy_work
def work():
    threading.main_thread().join()
    with heavy_work():
        print(torch.get_num_threads())
torch.set_num_threads(2)
threading.Thread(target=work).start()
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (run.stdout.strip(), run.stderr) == ("1", "")


def test_a_cpu_that_is_held_to_avx2_works_in_float32():
    code = (
        "import torch; from napari_hush.runtime import fastest_precision;"
        "print(fastest_precision(torch.device('cpu')))"
    )
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert b"float32" in subprocess.check_output([sys.executable, "-c", code], env=environment)
