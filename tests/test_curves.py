"""The curves of training: dense, honest, and without effect on it."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import napari_hush as hush
from napari_hush import review
from napari_hush.checks import examination
from napari_hush.review.wording import curve_words
from napari_hush.training import adaptation


def weave(size=64):
    """Unlike anything in pretraining, so that training has much to add."""
    y, x = np.indices((size, size))
    return 3 + 2.5 * np.sin(1.3 * y) * np.sin(0.9 * x + 0.2 * y)


@pytest.mark.parametrize(("axes", "count"), [("YX", None), ("RYX", 2)])
def test_the_curve_is_dense_and_near_the_true_gain(lab, axes, count, monkeypatch):
    # The curve is the network's. Restoring the waves would leave training nothing to add.
    monkeypatch.setattr(examination, "check_waves", lambda _, plan: (plan, []))
    truth = weave(96)
    noisy = lab.expose(truth, count, read=0.5)
    training = hush.Training(noisy, axes, steps=30, device="cpu")
    first = lab.gain(training.model.predict(noisy, axes, purpose="viewing"), noisy, truth)
    list(training.run())
    last = lab.gain(training.model.predict(noisy, axes, purpose="viewing"), noisy, truth)
    (channel,) = training.model.channels
    *_, gains = map(dict, channel.curves().values())
    assert len(gains) >= 20 and gains[0] == pytest.approx(first, abs=1.5)
    assert last - first > 0.4
    assert gains[channel.history.kept_step] - gains[0] == pytest.approx(last - first, rel=0.6)


def test_the_curve_does_not_change_the_weights(lab, monkeypatch):
    noisy = lab.expose(weave())
    dense = hush.denoise(noisy, steps=8, device="cpu")
    monkeypatch.setattr(adaptation, "_GLANCES", 0)
    assert np.array_equal(hush.denoise(noisy, steps=8, device="cpu"), dense)


def test_under_correlated_noise_no_gain_is_claimed(lab):
    noisy = lab.scene(96) + 12 * ndimage.gaussian_filter(lab.rng.normal(size=(96, 96)), 0.8)
    training = hush.Training(noisy, method="blind-spot", grain="noise", steps=6)
    list(training.run())
    curves = training.model.channels[0].curves()
    assert len(curves["validation"]) == 7 and curves["validation"][0] == (0, 0)
    assert "dB" not in "".join(curve_words(training.model.channels[0]))


def test_the_report_has_the_gain_of_every_channel(lab):
    noisy = np.stack([gain * lab.expose(lab.scene(64, 20)) for gain in (1, 50)])
    training = hush.Training(noisy, "CYX", steps=2)
    list(training.run())
    page = review.html_report(training, review.assess(training))
    assert page.count("gain over the raw image (dB)") == 2


@pytest.mark.parametrize("name", ["v1", "v3"])
def test_an_earlier_model_keeps_its_curves(name):
    (channel,) = hush.load(Path(__file__).parent / f"data/model-{name}.safetensors").channels
    steps, errors = np.transpose(channel.history.validation)
    expected = np.transpose([steps, 100 * (errors / errors[0] - 1)])
    np.testing.assert_allclose(channel.curves()["validation"], expected)
