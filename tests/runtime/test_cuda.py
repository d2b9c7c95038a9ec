"""A real NVIDIA GPU gives what the CPU gives. With one, the other tests use it too."""

import numpy as np
import pytest
import torch

import napari_hush as hush

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

SCENES = {
    "image": lambda lab: (lab.scene(), "YX"),
    "short movie": lambda lab: (np.stack([lab.scene()] * 6), "TYX"),
    "long movie": lambda lab: (np.stack([lab.scene(64)] * 128), "TYX"),
    "deforming movie": lambda lab: (lab.deforming(lab.scene(96, 12, 1, 1.5), 128), "TYX"),
    "movie of volumes": lambda lab: (lab.scene((8, 8, 48, 48), 12, 1, width=2), "TZYX"),
}


@pytest.mark.parametrize("scene", SCENES)
def test_a_gpu_model_gives_the_same_on_the_cpu(lab, tmp_path, scene):
    truth, axes = SCENES[scene](lab)
    model = hush.train(noisy := lab.expose(truth), axes, device="cuda", steps=20)
    model.save(tmp_path / "model")
    on_cpu = hush.load(tmp_path / "model", "cpu")
    assert model.device.startswith("GPU") and on_cpu.device.startswith("CPU")
    result = model.predict(noisy, axes)
    assert np.abs(result - on_cpu.predict(noisy, axes)).mean() < 0.05
    assert lab.gain(result, noisy, truth) > 8
    assert model.assess(noisy, axes).spot_kept(2, 50) > 0.8
