"""Long movies: the still picture, shaking, and events."""

import numpy as np
import pytest
from scipy import ndimage

import napari_hush as hush
from napari_hush.predict import predictor, timeline


def model_of(noisy):
    return hush.train(noisy, "TYX", method="pretrained")


def sharp_scene(lab, size=48):
    """Too fine and too dim for 15 frames to show."""
    return lab.scene(size, 6, 2, width=0.8)


def test_a_long_movie_gains_from_all_of_its_frames(lab):
    noisy = lab.expose(truth := sharp_scene(lab), 240)
    model = model_of(noisy)
    assert (
        lab.gain(model.predict(noisy, "TYX")[8:16], model.predict(noisy[:24], "TYX")[8:16], truth)
        > 3
    )


def test_a_flash_keeps_its_height_and_its_frame(lab):
    truth = np.stack([lab.scene(48, 20, 20)] * 120)
    flash = 25 * lab.blob(24, 24, 2.5, 48)
    truth[60] += flash
    result = model_of(noisy := lab.expose(truth)).predict(noisy, "TYX")
    kept = ((result - truth[0]) * flash).sum((1, 2)) / np.sum(flash**2)
    assert kept[60] > 0.8 and np.abs(np.delete(kept, 60)).max() < 0.2
    assert abs(kept[57:60].mean()) < 0.06 and abs(kept[61:64].mean()) < 0.06


def test_a_bleached_spot_does_not_show_before_it_is_bleached(lab):
    spot = lab.blob(24, 24, 4, 48)
    truth = 30 * (1 - 0.7 * spot * (np.arange(120) >= 60)[:, None, None])
    result = model_of(noisy := lab.expose(truth)).predict(noisy, "TYX")
    depth = ((30 - result) * spot).sum((1, 2)) / np.sum(21 * spot**2)
    assert np.abs(depth[:60]).max() < 0.15 and depth[60:].min() > 0.8


def test_a_shaking_movie_is_denoised_as_it_is(lab):
    scene = lab.scene(102, 8, 1, width=1.5)
    corners = lab.rng.integers(0, 7, (64, 2))
    truth = np.stack([scene[top : top + 96, left : left + 96] for top, left in corners])
    noisy, steady = lab.expose(truth), lab.expose(scene[:96, :96], 64)
    model = model_of(steady)
    assert "motion" in {finding.code for finding in hush.check(noisy, "TYX").findings}
    best = lab.gain(model.predict(steady, "TYX"), steady, scene[:96, :96])
    assert lab.gain(model.predict(noisy, "TYX"), noisy, truth) > best - 2
    assert hush.train(noisy, "TYX", steps=4).channels[0].history.steps == 4


def test_a_model_carries_no_picture_into_another_movie(lab, tmp_path):
    first, second = sharp_scene(lab), sharp_scene(lab)
    hush.train(lab.expose(first, 60), "TYX", steps=10).save(tmp_path / "model")
    error = hush.load(tmp_path / "model").predict(lab.expose(second, 60), "TYX").mean(0) - second
    assert abs(np.corrcoef(error.ravel(), first.ravel())[0, 1]) < 0.12


def test_there_is_no_step_between_segments_and_a_preview_equals_the_result(lab, monkeypatch):
    monkeypatch.setattr(timeline, "_SEGMENT", 40)
    truth = lab.scene(48, 40, 20) * np.linspace(1, 0.5, 160)[:, None, None]
    image = hush.Image(lab.expose(truth), "TYX")
    model = model_of(image)
    result = model.predict(image)
    jumps = np.diff(result - truth, axis=0).std((1, 2))
    assert jumps[39::40].max() < 2 * np.median(jumps)
    assert model.on(image).preview({"T": 79}) == pytest.approx(result[79], abs=0.1)


def test_a_dropped_line_stays_as_it_is_and_spoils_no_other(lab):
    noisy = lab.rng.poisson(truth := lab.scene(64, 4, 3), (8, 64, 64)).astype("f4")
    noisy[np.arange(8), 10 + 5 * np.arange(8)] = 0
    result = model_of(noisy).predict(noisy, "TYX")
    assert not result[3, 25].any() and np.abs(result[3] - truth)[[24, 26]].mean() < 0.4


def test_frames_that_shake_further_than_their_detail_still_inform_one_another(lab):
    scene = lab.scene(108, 12, 1, width=1)
    corners = lab.rng.integers(0, 13, (40, 2))
    truth = np.stack([scene[top : top + 96, left : left + 96] for top, left in corners])
    noisy = lab.expose(truth)
    alone = hush.denoise(noisy, "TYX", method="pretrained", context=False)
    assert lab.gain(model_of(noisy).predict(noisy, "TYX"), alone, truth) > 4


def test_frames_in_two_groups_a_pixel_apart_are_aligned_as_one(lab):
    scene, rows = lab.scene(97, 8, 1, width=1.5), np.arange(64) % 2
    frames = lab.expose(np.stack([scene[row : row + 96, :96] for row in rows]))
    assert np.ptp(model_of(frames).motion(frames, "TYX")["y"] + rows) < 0.5


def test_tissue_that_deforms_is_followed(lab):
    scene = lab.scene(96, 16, 1, width=1.5)
    noisy = lab.expose(truth := lab.deforming(scene, 64))
    model = model_of(noisy)
    alone = hush.denoise(noisy, "TYX", method="pretrained", context=False)
    assert lab.gain(model.predict(noisy, "TYX"), alone, truth) > 3.5


def test_a_movie_that_was_registered_by_interpolation_gains_too(lab):
    truth = lab.scene(64, 12, 2, width=2)
    shifts = lab.rng.uniform(-2, 2, (128, 2))
    shaken = lab.expose(np.stack([ndimage.shift(truth, it, mode="grid-wrap") for it in shifts]))
    pairs = zip(shaken, shifts, strict=True)
    noisy = np.stack([ndimage.shift(frame, -it, order=1, mode="grid-wrap") for frame, it in pairs])
    assert lab.gain(model_of(noisy).predict(noisy, "TYX"), noisy, truth) > 12


def spiking_cell(lab, size=48):
    """A still scene in which one cell is a third brighter in single frames."""
    spikes = np.arange(10, 230, 17)
    truth, cell = np.stack([lab.scene(size, 20, 20)] * 240), lab.blob(24, 24, 5, size) > 0.5
    truth[spikes] += 10 * cell
    return truth, cell, spikes


def test_spikes_keep_their_height_and_nothing_comes_before_them(lab):
    truth, cell, spikes = spiking_cell(lab)
    model = model_of(noisy := lab.expose(truth))
    assert model.channels[0].network.name == "movie"
    trace = model.predict(noisy, "TYX")[:, cell].mean(1) / 10
    before, height, after = ((trace[spikes + it] - trace[spikes + 8]).mean() for it in (-1, 0, 1))
    assert height > 0.85 and abs(before) < 0.06 and abs(after) < 0.08


def test_each_frame_of_a_long_movie_keeps_its_sum(lab):
    noisy = lab.expose(sharp_scene(lab, (70, 93)), 100)
    result = model_of(noisy).predict(noisy, "TYX")
    np.testing.assert_allclose(result.sum((1, 2)), noisy.sum((1, 2)), rtol=1e-4)


def test_tiles_of_a_long_movie_give_the_whole(lab, monkeypatch):
    noisy = lab.expose(sharp_scene(lab, (32, 768)), 96)
    model = model_of(noisy)
    assert model.channels[0].network.name == "movie"
    whole = model.predict(noisy, "TYX")
    for device in predictor._LIMITS:
        monkeypatch.setitem(predictor._LIMITS, device, (2**16, 16, 4))
    np.testing.assert_allclose(model.predict(noisy, "TYX"), whole, atol=0.05)


def test_the_model_of_a_long_movie_serves_a_single_image_too(lab, tmp_path):
    truth = lab.scene(48, 12, 2)
    hush.train(noisy := lab.expose(truth, 100), "TYX", steps=4).save(tmp_path / "model")
    assert (model := hush.load(tmp_path / "model")).channels[0].network.name == "movie"
    assert lab.gain(model.predict(noisy[0]), noisy[0], truth) > 8


def test_training_that_gains_nothing_clear_leaves_a_movies_network_alone(lab):
    noisy = lab.expose(lab.scene(48, 12, 2), 100)
    history = hush.train(noisy, "TYX").channels[0].history
    assert history.steps > 0 and history.kept_step == 0
