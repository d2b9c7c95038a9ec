from threading import Event

import numpy as np
import pytest
import torch
from scipy import ndimage

import napari_hush as hush
from napari_hush.checks import examination

METHODS = "noise2noise", "blind-spot", "blind2unblind", "supervised", "synthetic", "classical"


@pytest.fixture(autouse=True)
def without_restored_waves(monkeypatch):
    """They would give the weave back without training, and leave nothing to learn."""
    monkeypatch.setattr(examination, "check_waves", lambda _, plan: (plan, []))


def weave(size=128):
    """Unlike anything in the pretraining, so there is much to learn."""
    y, x = np.indices((size, size))
    return 30 + 7.0 * ((y // 2 + x // 2) % 2)


@pytest.mark.parametrize("method", [*METHODS, "pretrained", "auto"])
def test_each_method_denoises_in_the_inputs_units(lab, method):
    truth = lab.scene(96)
    noisy = lab.expose(truth, 2)
    target = {"target": truth} if method == "supervised" else {}
    result = hush.denoise(noisy, "RYX", method=method, steps=12, **target)
    assert result.dtype == np.float32 and result.shape == noisy.shape
    assert lab.gain(result, noisy, truth) > (6 if method == "classical" else 9)
    assert result.mean() == pytest.approx(noisy.mean(), rel=1e-3)


@pytest.mark.parametrize("method", METHODS[:5])
def test_each_trained_method_learns_an_unfamiliar_specimen(lab, method):
    truth = weave() + lab.scene(peak=30, background=0, width=8)
    noisy = lab.expose(truth, 2)
    given = {"supervised": {"target": truth}, "synthetic": {"clean": truth[::-1]}}.get(method, {})
    trained = hush.denoise(noisy, "RYX", method=method, steps=70, **given)
    assert lab.gain(trained, hush.denoise(noisy, "RYX", method="pretrained"), truth) > 1


def test_a_seed_repeats_a_cpu_run_exactly_and_leaves_global_state_alone(lab):
    noisy, state = lab.expose(weave(64)), torch.get_rng_state()
    first, again, other = (
        hush.denoise(noisy, "YX", method="blind-spot", steps=20, seed=seed, device="cpu")
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_the_budget_follows_the_evidence(lab):
    def steps(truth):
        return hush.train(lab.expose(truth, 2), "RYX", device="cpu").channels[0].history.steps

    assert steps(weave()) >= 2 * steps(lab.scene())


def test_stopping_keeps_a_good_model_and_training_goes_on_from_it(lab):
    truth = weave(96)
    noisy = lab.expose(truth, 2)
    training, stop = hush.Training(noisy, "RYX", steps=40), Event()
    start = training.model.predict(noisy, "RYX")
    for _ in training.run(stop):
        stop.set()
    history = training.model.channels[0].history
    stopped_at, stopped = history.steps, training.model.predict(noisy, "RYX")
    assert 0 < stopped_at < 10 and lab.gain(stopped, start, truth) > -0.01
    list(training.run())
    assert history.steps == stopped_at + 40
    assert lab.gain(training.model.predict(noisy, "RYX"), stopped, truth) > 0.5


def test_the_merged_image_beats_the_average_and_each_repeat(lab):
    truth = lab.scene()
    noisy = lab.expose(truth, 4)
    model = hush.train(noisy, "RYX", steps=20)
    merged = model.merge(noisy, "RYX")
    for rival in noisy.mean(0), *model.predict(noisy, "RYX"):
        assert lab.gain(merged, rival, truth) > 2


@pytest.mark.parametrize("method", ["auto", "blind-spot"])
def test_correlated_noise_is_removed_and_not_learned(lab, method):
    truth = lab.scene(160, width=5)
    noisy = truth + 20 * ndimage.gaussian_filter(lab.rng.normal(size=truth.shape), 0.7)
    result = hush.denoise(noisy, "YX", method=method, steps=30, grain="noise")
    assert lab.gain(result, noisy, truth) > 6


def test_a_typed_noise_model_and_real_pairs_train_together(lab):
    truth = weave() + lab.scene(peak=30, background=0, width=8)
    noisy = 100 + 2 * lab.expose(truth)
    options = {"noise": hush.NoiseModel(2, 100, 2), "target": 100 + 2 * truth, "steps": 50}
    model = hush.train(noisy, "YX", method="synthetic", **options)
    start = hush.denoise(noisy, "YX", method="pretrained")
    assert lab.gain(model.predict(noisy), start, 100 + 2 * truth) > 0.5


def test_the_noise_map_is_in_the_inputs_units(lab):
    truth = lab.scene()
    noisy = 100 + 2 * lab.expose(truth)
    noise_map = hush.train(noisy, method="synthetic", steps=10).noise_map(noisy)
    assert np.median(np.abs(noise_map / (2 * np.sqrt(truth + 1)) - 1)) < 0.1


def test_each_field_of_repeats_takes_one_reference(lab):
    scenes = [lab.scene(64), lab.scene(64)]
    noisy = [lab.expose(scene, 2) for scene in scenes]
    results = hush.denoise(noisy, "RYX", target=scenes, steps=4)
    assert all(lab.gain(*trio) > 8 for trio in zip(results, noisy, scenes, strict=True))


def test_supervised_training_mends_a_shifted_reference_on_another_scale(lab):
    truth = lab.scene()
    noisy = lab.expose(truth)
    training = hush.Training(noisy, "YX", target=7 * np.roll(truth, 3, 1) + 50, steps=30)
    list(training.run())
    assert training.model.method == "supervised"
    assert "drift" in {finding.code for finding in training.report.findings}
    assert lab.gain(training.model.predict(noisy), noisy, truth) > 9
