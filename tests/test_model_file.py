import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import napari_hush as hush
from napari_hush.data import Preset

DATA = Path(__file__).with_name("data")


@pytest.mark.parametrize("method", ["blind-spot", "pretrained", "classical"])
def test_a_saved_model_gives_what_it_gave_before(lab, tmp_path, method):
    noisy = np.stack([lab.expose(lab.scene(48, peak), 3) for peak in (20, 900)])
    model = hush.train(noisy, "CTYX", method=method, steps=10)
    shown = model.predict(noisy, "CTYX")
    model.save(tmp_path / "modèle 1.safetensors")
    loaded = hush.load(tmp_path / "modèle 1.safetensors")
    assert np.array_equal(loaded.predict(noisy, "CTYX"), shown)
    assert loaded.settings == model.settings and loaded.fingerprint() == model.fingerprint()
    assert loaded.channels[1].history == model.channels[1].history


@pytest.mark.parametrize(
    ("name", "method", "steps", "gain"),
    [
        ("v1", "blind-spot", 30, 12.77),
        ("v2", "classical", 0, 10.36),
        ("v2-network", "blind-spot", 30, 12.40),
        ("v3", "blind-spot", 30, 18.02),
        ("v3-movie", "blind-spot", 30, 21.00),
        ("v4", "blind-spot", 30, 18.84),
    ],
)
def test_a_model_of_each_format_loads_whole_and_is_no_worse(lab, name, method, steps, gain):
    """`gain` is what a release reached, in dB. Machines differ by 0.05."""
    model = hush.load(path := DATA / f"model-{name}.safetensors")
    for key, weight in load_file(path).items():
        assert torch.equal(model.channels[0].network.state_dict()[key[2:]].cpu(), weight)
    assert model.method == method and model.channels[0].history.steps == steps
    with np.load(DATA / f"model-{name.replace('v4', 'v3')}.npz") as stored:
        run = model.on(stored["noisy"], "TYX")
        assert run.fitted.method == method
        assert (
            lab.gain(run.predict(Preset(purpose="viewing")), stored["noisy"], stored["truth"])
            > gain - 0.05
        )


def test_models_that_read_grain_or_stripes_otherwise_have_other_fingerprints(lab):
    noisy, choices = lab.expose(lab.scene(48)), [{}, {"grain": "specimen"}, {"stripes": "noise"}]
    assert len({hush.train(noisy, steps=0, **it).fingerprint() for it in choices}) == 3


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("damage", ["empty", "cut", "pickle", "foreign", "weight lost", "nan"])
def test_a_damaged_file_is_named_and_runs_no_code(tmp_path, damage):
    good, path = DATA / "model-v1.safetensors", tmp_path / "bad.safetensors"
    weights, metadata = load_file(good), safe_open(good, "pt").metadata()
    contents = {
        "empty": b"",
        "cut": good.read_bytes()[:99_999],
        "pickle": pickle.dumps(Trap(tmp_path / "ran")),
    }
    if damage in contents:
        path.write_bytes(contents[damage])
    else:
        name, weight = weights.popitem()
        weights |= {"nan": {name: weight * torch.nan}, "foreign": {name: weight}}.get(damage, {})
        save_file(weights, path, None if damage == "foreign" else metadata)
    with pytest.raises(hush.HushError, match=r"bad\.safetensors is damaged"):
        hush.load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("is_new", "lost"), [(False, 900_000), (False, 4096), (True, 4)])
def test_a_file_with_a_zeroed_stretch_is_refused(tmp_path, is_new, lost):
    source, path = DATA / "model-v1.safetensors", tmp_path / "bad.safetensors"
    if is_new:
        hush.load(source).save(source := tmp_path / "good.safetensors")
    content = bytearray(source.read_bytes())
    content[500_000 : 500_000 + lost] = bytes(lost)
    path.write_bytes(content)
    with pytest.raises(hush.HushError, match=r"bad\.safetensors is damaged"):
        hush.load(path)


def test_a_newer_file_asks_for_an_update(tmp_path):
    save_file({}, tmp_path / "new", {"napari-hush": json.dumps({"version": 99})})
    with pytest.raises(hush.HushError, match="Update napari-hush"):
        hush.load(tmp_path / "new")


def test_saving_never_replaces_a_file_that_is_no_model(tmp_path):
    (tmp_path / "cells.tif").write_bytes(b"precious")
    with pytest.raises(hush.HushError, match="not a napari-hush model"):
        hush.load(DATA / "model-v1.safetensors").save(tmp_path / "cells.tif")
    assert (tmp_path / "cells.tif").read_bytes() == b"precious"
