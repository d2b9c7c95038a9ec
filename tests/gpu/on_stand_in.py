"""The CUDA and MPS branches. `test_gpu.py` runs these, with HUSH_STAND_IN set to cuda or mps."""

from itertools import count

import numpy as np
import pytest
import tifffile
import torch
from qtpy.QtWidgets import QLabel

import napari_hush as hush
from napari_hush import io, runtime
from napari_hush.cli import main
from napari_hush.pipeline import choose_device
from napari_hush.review import export_model

CONVOLUTION = torch.ops.aten.convolution.default


def dying(after):
    """From a convolution on, every call fails, as it does after an illegal memory access."""
    convolutions, is_dead = count(), []

    def fault(op, result):
        if is_dead or (op is CONVOLUTION and next(convolutions) >= after):
            is_dead.append(True)
            raise RuntimeError("CUDA error: an illegal memory access\nCompile with TORCH_USE_CUDA")
        return result

    return fault


def test_images_volumes_and_moving_movies_give_what_the_cpu_gives(gpu):
    """The self-test trains on each, judges the result, and compares it with the CPU's."""
    runtime.tested_gpus.clear()
    assert choose_device() == gpu.device and not runtime.failed_gpus
    assert gpu.replays or gpu.device.type == "mps"


def test_the_lazy_result_the_verdict_and_the_export(gpu, lab, tmp_path):
    model = hush.train(noisy := lab.expose(truth := lab.scene(64)), method="pretrained")
    assert lab.gain(model.lazy(noisy).compute(), noisy, truth) > 5
    assert model.assess(noisy).is_trusted and model.uncertainty(noisy).min() > 0
    export_model(model, tmp_path / "model.zip")
    assert model.provenance["device"] == runtime.describe(gpu.device) != "CPU"
    assert (tmp_path / "model.zip").stat().st_size > 10**6


def no_kernel(op, result):
    if op is torch.ops.aten.convolution_backward.default:
        raise NotImplementedError("no kernel image is available\nCompile with TORCH_USE_CUDA_DSA")
    return result


FAULTS = {
    "lacks a kernel": (no_kernel, "(no kernel image is available)"),
    "misreads": (lambda op, it: it.flip(-1) if op is CONVOLUTION else it, "differed"),
    "gives NaN": (lambda op, it: it * torch.nan if op is CONVOLUTION else it, ""),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_gpu_that_fails_its_self_test_is_not_used(gpu, caplog, fault):
    runtime.tested_gpus.clear()
    gpu.fault, reason = FAULTS[fault]
    assert choose_device().type == choose_device(gpu.device.type).type == "cpu"
    assert reason in runtime.idle_gpu_advice() and len(caplog.records) == 1


@pytest.mark.parametrize("after", [0, 700])
def test_the_command_goes_on_with_the_cpu_when_the_gpu_dies(gpu, lab, tmp_path, caplog, after):
    tifffile.imwrite(tmp_path / "a.tif", noisy := lab.expose(truth := lab.scene(48)))
    gpu.fault = dying(after)
    assert (
        main(["denoise", *map(str, [tmp_path / "a.tif", "-o", tmp_path / "b.tif"]), "--steps=4"])
        == 0
    )
    assert lab.gain(hush.read(tmp_path / "b.tif").data[...], noisy, truth) > 5
    assert io.read_provenance(tmp_path / "b.tif")["device"] == "CPU"
    assert "illegal memory access" in caplog.text


@pytest.mark.parametrize("use", ["predict", "lazy", "out of memory"])
def test_a_model_keeps_its_weights_when_the_gpu_dies(gpu, lab, tmp_path, use):
    model = hush.train(noisy := lab.expose(lab.scene(48)), steps=0)
    untrained = model.predict(noisy)
    with runtime.heavy_work(), torch.no_grad():
        model.channels[0].network.head.weight.mul_(0.7)
    model.save(tmp_path / "model")
    model = hush.load(tmp_path / "model")
    lazy, expected = model.lazy(noisy), model.predict(noisy)

    def full(op, result):
        raise torch.OutOfMemoryError("CUDA out of memory")

    gpu.fault = full if use == "out of memory" else dying(0)
    result = lazy.compute() if use == "lazy" else model.predict(noisy)
    assert np.abs(result - expected).mean() < 0.05 < np.abs(result - untrained).mean()
    assert model.device == "CPU" and "failed in a run" in runtime.idle_gpu_advice()


def test_the_panel_finishes_its_layer_with_and_without_the_gpu(gpu, lab, qtbot):
    from napari.components import ViewerModel

    from napari_hush.gui.panel import Panel
    from napari_hush.gui.sources import RECORD

    viewer = ViewerModel()
    qtbot.addWidget(panel := Panel(viewer))
    panel.settings.steps.setValue(1)
    for fault in None, dying(0):
        viewer.layers.clear()
        viewer.add_image(noisy := lab.expose(truth := lab.scene(48)))
        qtbot.waitUntil(lambda: panel.is_idle, timeout=60_000)
        gpu.fault = fault
        panel.denoise_button.click()
        qtbot.waitUntil(lambda: panel.is_idle, timeout=60_000)
        layer = viewer.layers[-1]
        on_cpu = hush.denoise(noisy, steps=0, device="cpu")
        assert not panel.status.error.text() and lab.gain(layer.data[...], on_cpu, truth) > -0.5
        assert (layer.metadata[RECORD]["device"] == "CPU") == bool(fault)
    assert any("in place of the GPU" in it.text() for it in panel.findChildren(QLabel))
