from itertools import islice

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from napari_hush import pretrain
from napari_hush.methods import calibration
from napari_hush.nets.weights import build, shipped_file
from napari_hush.simulate.acquisitions import acquire
from napari_hush.simulate.camera import jpeg
from napari_hush.simulate.fields import filtered, gaussian
from napari_hush.simulate.rng import Rng
from napari_hush.training.loop import descend


@pytest.mark.parametrize("frames", [1, 5])
def test_simulated_noise_has_mean_zero_and_the_stated_deviation(frames):
    noisy, truth, deviation, *_ = acquire(Rng(0), 40, frames, 64, white_share=0.2)
    error = noisy[:, frames // 2, None] - truth
    scale = deviation.square().mean((1, 2, 3)).sqrt()
    assert abs((error.mean((1, 2, 3)) / scale).mean()) < 0.02
    assert ((error.std((1, 2, 3)) / scale - 1).abs() < 0.2).all()


def test_jpeg_loses_more_as_its_step_grows():
    image = Rng(0).normal(1, 1, 32, 32)
    fine, coarse = ((jpeg(image, torch.full((1, 1, 1, 1), s)) - image).std() for s in (1e-3, 0.5))
    assert fine < 0.01 and coarse > 0.3


def test_calibrated_noise_has_the_variance_and_correlation_that_were_measured():
    rng = Rng(0)
    signal = torch.linspace(0, 40, 64).view(-1, 1, 1, 1).expand(-1, 1, 64, 64)
    real = (
        filtered(rng.normal(64, 1, 64, 64), gaussian(64, torch.tensor(0.8))) * (1 + signal).sqrt()
    )
    drawn = calibration.from_noise(signal, real, signal >= 0).draw(rng, signal)
    for part in slice(0, 8), slice(-8, None):
        assert float(drawn[part].std()) == pytest.approx(float(real[part].std()), rel=0.1)
    lag = [float((noise * noise.roll(1, -1)).mean() / noise.var()) for noise in (drawn, real)]
    assert lag[0] == pytest.approx(lag[1], abs=0.03) and lag[1] > 0.5


@pytest.mark.parametrize("name", ["conditioned", "movie"])
def test_the_pretraining_command_makes_a_network_that_has_learned(tmp_path, name):
    output = tmp_path / "weights.safetensors"
    pretrain.main(
        [
            *[
                "--network",
                name,
                "--steps",
                "48",
                "--batch",
                "8",
                "--size",
                "32",
                "--device",
                "cpu",
                "--output",
            ],
            str(output),
        ]
    )
    batch = next(pretrain.simulated_batches(Rng(9), name, 32, 32, 1))
    with torch.no_grad():
        before, after = (
            pretrain.pretraining_loss(build(weights, torch.device("cpu"), name), batch)
            for weights in (None, load_file(output))
        )
    assert after < before - 0.02


def test_pretraining_that_is_cut_short_leaves_the_weights_alone(tmp_path, monkeypatch):
    def interrupted(*arguments):
        yield from islice(descend(*arguments), 2)
        raise KeyboardInterrupt

    (output := tmp_path / "guided.safetensors").write_bytes(b"shipped")
    monkeypatch.setattr(pretrain, "descend", interrupted)
    monkeypatch.setattr(pretrain, "_STEPS_PER_CHECKPOINT", 1)
    options = "--network guided --batch 2 --size 32 --device cpu --output"
    with pytest.raises(KeyboardInterrupt):
        pretrain.main([*options.split(), str(output)])
    assert output.read_bytes() == b"shipped"
    build(load_file(f"{output}.checkpoint"), torch.device("cpu"), "guided")


@pytest.mark.parametrize("name", ["bounds", "guided", "conditioned", "movie"])
def test_the_shipped_weights_are_small_and_finite(name):
    assert shipped_file(name).stat().st_size < 2e6
    assert all(np.isfinite(w.numpy()).all() for w in load_file(shipped_file(name)).values())
