"""The bioimage.io package, as the programs that read it see it."""

import sys
import tempfile
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from bioimageio.spec import load_description

import napari_hush as hush
from napari_hush.review.bioimageio import export_model

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.fixture(scope="module", params=["estimating", "guided"])
def model(request):
    if request.param == "guided":
        light = 20 + 15 * np.sin(np.arange(128) / 6)
        model = hush.train(np.random.default_rng(0).poisson(light, (128, 128)), steps=0)
        assert model.channels[0].network.name == "guided"
        return model
    return hush.load(Path(__file__).with_name("data") / "model-v1.safetensors", "cpu")


@pytest.fixture(scope="module")
def package(model, tmp_path_factory):
    """Exported by a user whose folders, the temporary one too, have a name outside ASCII."""
    (home := tmp_path_factory.mktemp("users") / "Jörg 山田").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(home))
        export_model(model, home / "model.zip")
    return home / "model.zip"


def member(package, name):
    with ZipFile(package) as archive:
        return BytesIO(archive.read(name))


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # The validator leaves files open.
def test_the_package_is_valid_and_passes_its_own_test(package):
    description = load_description(package, perform_io_checks=True)
    assert description.validation_summary.status == "valid-format"
    noisy, denoised = (np.load(member(package, name)) for name in ("input.npy", "output.npy"))
    with torch.no_grad():
        result = torch.jit.load(member(package, "weights.pt"))(torch.from_numpy(noisy))
    np.testing.assert_allclose(result.numpy(), denoised, atol=1e-3)


def test_it_gives_the_models_result_at_another_size(package, model, lab):
    noisy = lab.expose(lab.scene((288, 352)))
    with torch.no_grad():
        result = torch.jit.load(member(package, "weights.pt"))(torch.from_numpy(noisy)[None, None])
    # Rounding can tip which of two pixels is the peak of a spot. Format 1 also lacks the clamp.
    allowed = 30
    assert np.sum(np.abs(result[0, 0].numpy() - model.predict(noisy)) > 0.25) <= allowed


def test_it_is_tied_to_no_device(package):
    graph = torch.jit.load(member(package, "weights.pt")).inlined_graph
    assert "aten::_convolution" in str(graph)
    assert 'value="cpu"' not in str(graph)


def test_it_holds_no_path_of_the_users(package):
    folder = str(Path(hush.__file__).parent).encode()
    for file in package, member(package, "weights.pt"):
        with ZipFile(file) as archive:
            assert [name for name in archive.namelist() if folder in archive.read(name)] == []


def test_without_its_library_export_names_what_to_install(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bioimageio.spec", None)
    with pytest.raises(hush.HushError, match=r"pip install .bioimageio\.spec"):
        export_model(model, tmp_path / "model.zip")


def test_it_keeps_the_spikes_of_a_line_scan(lab, tmp_path):
    truth = np.tile(lab.scene((1, 256), 40, 20), (256, 1))
    truth[8::16] *= 1.1
    model = hush.train(noisy := lab.expose(truth), "TX", method="pretrained")
    export_model(model, tmp_path / "model.zip")
    network = torch.jit.load(member(tmp_path / "model.zip", "weights.pt"))
    rows = network(torch.from_numpy(noisy)[None, None])[0, 0].mean(1).numpy()
    assert (rows[8::16] - rows[4::16]).mean() > 0.9 * (truth[8] - truth[4]).mean()
