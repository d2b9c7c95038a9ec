"""A model on other data than it was trained on, and corrections as `predict` applies them."""

import numpy as np
import pytest
from scipy import ndimage

import napari_hush as hush
from napari_hush.checks import Survey


def model_of(noisy, axes=None):
    return hush.train(noisy, axes, method="pretrained")


def clipped(lab, light):
    return (4 * lab.expose(light, read=4)).round().clip(0)


@pytest.mark.parametrize(("gain", "offset"), [(1 / 65535, 0), (300, 1000)])
def test_data_on_another_scale_gives_the_same_result(lab, gain, offset):
    noisy = lab.expose(truth := lab.scene())
    model = hush.train(noisy, steps=10)
    rescaled = (model.predict(gain * noisy + offset) - offset) / gain
    assert lab.gain(rescaled, model.predict(noisy), truth) == pytest.approx(0, abs=0.2)


def test_each_item_of_a_list_is_fitted_on_its_own(lab):
    truths = [lab.scene(96) for _ in range(3)]
    scales = 500, 500, 1 / 70
    noisy = [scale * lab.expose(truth) for scale, truth in zip(scales, truths, strict=True)]
    results = hush.denoise(noisy, method="pretrained")
    for result, raw, truth, scale in zip(results, noisy, truths, scales, strict=True):
        assert lab.gain(result, raw, scale * truth) > 8


def test_the_files_of_one_recording_keep_one_normalisation(lab):
    scene = lab.scene(96)
    files = [lab.expose(scene * bleached, 4) for bleached in (1, 0.8, 0.6)]
    model = model_of(files, "TYX")
    denoisers = [model.on(it, "TYX").denoisers[0] for it in files]
    assert len({(it.normalisation, it.plan.noise_curve) for it in denoisers}) == 1


def test_a_model_of_correlated_noise_does_not_erase_puncta(lab):
    scene = lab.scene(width=7)
    model = model_of(scene + ndimage.gaussian_filter(lab.expose(scene) - scene, 0.7))
    truth = 20 + 200 * ndimage.gaussian_filter(1.0 * (lab.rng.random(scene.shape) < 0.04), 1.1)
    noisy = lab.expose(truth)
    assert lab.gain(model.predict(noisy), noisy, truth) > 3


def test_clipping_is_undone_and_not_carried_to_photon_counts(lab):
    light = lab.scene(192, 80, 0, 6)
    noisy, is_dark = clipped(lab, light), ndimage.maximum_filter(light, 7) == 0
    model = model_of(noisy)
    assert noisy[is_dark].mean() > 6 and abs(model.predict(noisy)[is_dark].mean()) < 2
    assert "on purpose" in next(
        e.message for e in model.assess(noisy).evidence if e.topic == "intensity"
    )
    photons = lab.rng.poisson(light / 30).astype("u1")
    assert model.predict(photons).mean() == pytest.approx(photons.mean(), rel=0.01)


def test_nearly_saturated_areas_get_their_light_back(lab):
    light = 2000 + 1000 * ndimage.gaussian_filter(1.0 * (lab.scene(192, width=12) > 10), 3)
    noisy = lab.expose(light).round().clip(None, 3030)
    is_high = light > 2990
    assert noisy[is_high].mean() < light[is_high].mean() - 8
    assert model_of(noisy).predict(noisy)[is_high].mean() == pytest.approx(
        light[is_high].mean(), abs=4
    )


def test_one_pixel_below_the_floor_makes_no_flash(lab):
    movie = clipped(lab, np.stack([lab.scene(128, 80, 0, 6)] * 5))
    movie[2, 60, 60] = -0.01
    means = model_of(movie, "TYX").predict(movie, "TYX").mean((1, 2))
    assert np.ptp(means) < 0.7 and means.mean() < movie.mean() - 2


def test_hot_pixels_are_filled_in(lab):
    noisy = lab.expose(truth := lab.scene())
    noisy[40, 50] = 50000
    assert model_of(noisy).predict(noisy)[40, 50] == pytest.approx(truth[40, 50], abs=8)


def test_strength_mixes_the_result_with_the_raw_image(lab):
    noisy = lab.expose(lab.scene(48))
    noisy[3, 4] = np.inf
    model = model_of(noisy)
    full, part = model.predict(noisy), model.predict(noisy, strength=0.25)
    assert part[3, 4] == np.inf and np.array_equal(model.predict(noisy, strength=0), noisy)
    np.testing.assert_allclose(part[4:], noisy[4:] + 0.25 * (full[4:] - noisy[4:]), atol=1e-4)
    with pytest.raises(hush.HushError, match="strength must be from 0 to 1"):
        model.predict(noisy, strength=1.5)


def test_repeats_on_another_scale_are_merged_as_well(lab):
    repeats = lab.expose(truth := lab.scene(96), 4)
    model = model_of(repeats, "RYX")
    rescaled = model.merge(repeats / 1000, "RYX") * 1000
    assert lab.gain(rescaled, model.merge(repeats, "RYX"), truth) == pytest.approx(0, abs=0.3)


def test_a_sharp_specimen_on_another_scale_is_left_alone(lab):
    grain = ndimage.gaussian_filter(lab.rng.normal(size=(128, 128)), 0.5)
    noisy = lab.expose(truth := 20000 * np.exp(0.5 * grain))
    model = model_of(noisy)
    assert lab.gain(model.predict(noisy / 1000) * 1000, noisy, truth) > -0.2


@pytest.mark.parametrize(("axes", "count"), [("YX", None), ("RYX", 3), ("TYX", 40)])
def test_one_call_examines_its_image_once_and_equals_two_calls(lab, monkeypatch, axes, count):
    noisy = lab.expose(lab.scene(64), count)
    expected = model_of(noisy, axes).predict(noisy, axes)
    surveys, begin = [], Survey.__init__
    monkeypatch.setattr(Survey, "__init__", lambda *args: surveys.append(begin(*args)))
    np.testing.assert_array_equal(hush.denoise(noisy, axes, method="pretrained"), expected)
    assert len(surveys) == 1
