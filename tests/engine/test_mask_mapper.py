import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.utils._python_dispatch import TorchDispatchMode

import napari_hush as hush
from napari_hush.methods import blind2unblind
from napari_hush.simulate import Rng
from napari_hush.training import Part


@pytest.fixture(autouse=True)
def little_is_enough(monkeypatch):
    monkeypatch.setattr(blind2unblind, "MAPPER_PIXELS", 64**2)


def start(noisy, axes="YX"):
    training = hush.Training(noisy, axes, method="blind2unblind", device="cpu")
    return training.objective(0), training.model.channels[0].network


def test_only_enough_independent_noise_gets_the_mapper(lab):
    truth = lab.scene(96, 100, width=6)
    grain = 20 * ndimage.gaussian_filter(lab.rng.normal(size=truth.shape), 0.7)
    images = lab.expose(truth), lab.expose(truth)[:48, :48], truth + grain
    assert [start(image)[0].uses_mapper for image in images] == [True, False, False]


def test_each_pixel_of_each_patch_comes_from_the_pass_that_hid_it(lab):
    noisy = lab.expose(lab.scene(32), 8)
    noisy[:, 10, 13] = np.nan
    method, network = start(noisy, "TYX")
    batch = method.batch(Rng(0), 32, Part.TRAINING)
    assert len(batch.image) == 2 and batch.context is not None
    assert batch.scored.float().mean() > 0.8
    with torch.no_grad():
        mapped = method.masked(network, batch)
        for row, column in np.ndindex(4, 4):
            hidden, phase = batch.missing.clone(), np.s_[..., row::4, column::4]
            hidden[phase] = True
            alone = network(batch.image, hidden, batch.context).image
            torch.testing.assert_close(mapped[phase], alone[phase], atol=0.05, rtol=0)


def test_a_step_reads_nothing_back_and_draws_nothing_so_a_gpu_can_replay_it(lab):
    tags = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            tags.update(function.tags)
            return function(*args, **(kwargs or {}))

    method, network = start(lab.expose(lab.scene(64)))
    batch = method.batch(Rng(0), 8, Part.TRAINING)
    with Watch(), torch.enable_grad():
        assert method.loss(network, batch).requires_grad
    assert method.uses_mapper and tags
    assert not tags & {
        torch.Tag.data_dependent_output,
        torch.Tag.dynamic_output_shape,
        torch.Tag.nondeterministic_seeded,
    }
