"""Volumes, and movies of them: both axes, side views, and the voxel size."""

import numpy as np
import pytest
from scipy import ndimage

import napari_hush as hush
from napari_hush.predict import predictor


def model_of(noisy, axes=None):
    return hush.train(noisy, axes, method="pretrained", device="cpu")


def with_each_axis_alone(noisy):
    by_time = [
        model_of(it, "TYX").predict(it, "TYX", purpose="viewing")
        for it in noisy.swapaxes(0, 1)[3:4]
    ]
    by_depth = [model_of(it, "ZYX").predict(it, "ZYX", purpose="viewing") for it in noisy[3:4]]
    return by_time[0][3], by_depth[0][3]


def test_slices_and_frames_together_beat_either(lab):
    truth = lab.scene((7, 7, 96, 96), 12, 1, width=2)
    noisy = lab.expose(truth)
    result = model_of(noisy, "TZYX").predict(noisy, "TZYX", purpose="viewing")[3, 3]
    assert min(lab.gain(result, alone, truth[3, 3]) for alone in with_each_axis_alone(noisy)) > 0.5


def test_coarse_slices_are_not_mixed_into_a_still_movie_even_by_a_model_of_fine_ones(lab):
    model = model_of(lab.expose(lab.scene((8, 8, 48, 48), 12, 1, width=2)), "TZYX")
    still = lab.expose(lab.scene((8, 48, 48), 12, 1, width=(0.7, 2, 2)), 8)
    steps = model.on(still, "TZYX").report.plans[0].context_steps
    assert len(steps) == 7 and not any(across for _, across in steps)


def test_blocks_tiles_and_previews_of_both_axes_give_the_whole(lab, monkeypatch):
    noisy = lab.expose(lab.scene((9, 9, 32, 192), 12, 1, width=2))
    model = model_of(image := hush.Image(noisy, "TZYX"))
    assert model.on(image).report.plans[0].mixes_axes
    # Rounding can tip which of two pixels is a spot's peak, so only few may differ.
    whole = model.predict(image)
    tile = model.on(image).preview({"T": 2, "Z": 1, "X": slice(128, 192)})
    assert np.quantile(np.abs(tile - whole[2, 1, :, 128:]), 0.99) < 0.05
    monkeypatch.setitem(predictor._LIMITS, "cpu", (2**13, 256, 1))
    assert np.quantile(np.abs(model.predict(image) - whole), 0.999) < 0.05


def test_a_flash_in_a_volume_stays_in_its_time_point(lab):
    truth = lab.scene((7, 7, 48, 48), 20, 5, width=(3, 2, 2, 2))
    flash = 30 * lab.blob(24, 24, 2, 48) * np.exp(-((np.arange(7) - 3) ** 2) / 4)[:, None, None]
    noisy = lab.expose(truth + flash * (np.arange(7) == 3)[:, None, None, None])
    model = model_of(noisy, "TZYX")
    kept = ((model.predict(noisy, "TZYX") - truth) * flash).sum((1, 2, 3)) / np.sum(flash**2)
    assert kept[3] > 0.8 and np.abs(np.delete(kept, 3)).max() < 0.12
    assert "events" in {it.topic for it in model.assess(noisy, "TZYX").evidence}


@pytest.mark.parametrize(("axes", "count"), [("ZYX", None), ("TZYX", 3)])
def test_side_views_have_no_bands(lab, axes, count):
    noisy = lab.expose(truth := lab.scene((12, 64, 64), 3, 2, width=8), count)

    def bands(pixels):
        broad = ndimage.uniform_filter(pixels - truth, 32, axes=(-2, -1))
        return np.diff(broad, 2, axis=-3).std()

    # With each slice held to its own sums, this is 0.5.
    assert bands(model_of(noisy, axes).predict(noisy, axes)) < 0.33 * bands(noisy)


def test_a_slice_that_is_brighter_stays_so(lab):
    truth = lab.scene((9, 64, 64), 20, 20, width=4)
    truth[4] *= 1.05
    result = model_of(noisy := lab.expose(truth), "ZYX").predict(noisy, "ZYX")
    assert result[4].mean() == pytest.approx(noisy[4].mean(), rel=0.004)


def test_the_verdict_plants_spots_as_deep_as_the_voxel_size_makes_them(lab):
    noisy = lab.expose(lab.scene((9, 64, 64), 10, 5, width=4))
    model = model_of(noisy, "ZYX")
    fine, coarse = (
        model.assess(hush.Image(noisy, "ZYX", (step, 0.1, 0.1), ("µm",) * 3)).spot_kept(1.3, 4)
        for step in (0.15, 2)
    )
    assert coarse < fine - 0.15
