import numpy as np
import pytest

import napari_hush as hush


def gain_from_context(lab, truth, axes):
    noisy = lab.expose(truth)
    results = (hush.denoise(noisy, axes, steps=20, context=context) for context in (True, False))
    return lab.gain(*results, truth)


def test_a_still_movie_gains_from_its_other_frames(lab):
    assert gain_from_context(lab, np.stack([lab.scene(96, 20, 2, 2)] * 16), "TYX") > 3


def test_a_z_stack_gains_from_its_other_slices(lab):
    assert gain_from_context(lab, lab.scene((16, 96, 96), 30, 2, 2), "ZYX") > 1.5


def test_unrelated_slices_lose_nothing(lab):
    assert gain_from_context(lab, np.stack([lab.scene(96) for _ in range(8)]), "ZYX") > -0.1


@pytest.mark.parametrize("width", [0.8, 2])
def test_a_one_frame_event_stays_in_its_frame(lab, width):
    truth = np.stack([lab.scene(96)] * 12)
    places = [(y, x) for y in range(12, 96, 24) for x in range(12, 96, 24)]
    heights = np.array([8 * np.sqrt(truth[6][place] + 1) for place in places])
    noisy = lab.expose(truth)
    noisy[6] += sum(h * lab.blob(*at, width, 96) for h, at in zip(heights, places, strict=True))
    result = hush.denoise(noisy, "TYX") - truth
    kept = np.mean([result[5:8, y, x] / h for h, (y, x) in zip(heights, places, strict=True)], 0)
    assert kept[1] > 0.8 and abs(kept[0]) < 0.1 and abs(kept[2]) < 0.1


def test_a_low_photon_movie_gets_no_periodic_pattern(lab):
    noisy = lab.rng.poisson(lab.scene(96, 2, 0.3, width=8), (24, 96, 96))
    result = hush.denoise(noisy, "TYX", steps=20)
    power = (np.abs(np.fft.fft2(result - result.mean())) ** 2).mean(0)
    for peak in (48, 48), (48, 0), (0, 48), (24, 0), (0, 24), (24, 24), (12, 12):
        nearby = np.roll(power, (4 - peak[0], 4 - peak[1]), (0, 1))[:9, :9]
        assert power[peak] < 5 * np.median(nearby)


@pytest.mark.parametrize(
    ("axes", "stack"), [("ZYX", [2]), ("ZYX", [3]), ("TYX", [13]), ("TZYX", [3, 4])]
)
def test_every_plane_comes_out_as_bright_as_it_went_in(lab, axes, stack):
    truth = lab.scene(64) * np.linspace(1, 0.6, np.prod(stack)).reshape(*stack, 1, 1)
    noisy = lab.expose(truth)
    result = hush.denoise(noisy, axes, steps=8)
    # Slices share their broad noise with those beside them. Its deviation is 0.5% here.
    rtol = 0.008 if "Z" in axes else 1e-3
    np.testing.assert_allclose(result.mean((-1, -2)), noisy.mean((-1, -2)), rtol=rtol)
    assert all(lab.gain(result[end], noisy[end], truth[end]) > 8 for end in (0, -1))


def test_a_model_trained_on_a_stack_serves_single_images(lab):
    truth = lab.scene(96)
    noisy = lab.expose(truth, 8)
    result = hush.train(noisy, "TYX", steps=40).predict(noisy[0])
    assert lab.gain(result, hush.denoise(noisy[0], method="pretrained"), truth) > -0.3


def test_each_channel_is_denoised_exactly_as_on_its_own(lab):
    scenes = [lab.scene(70, peak) for peak in (5, 3000, 60)]
    noisy = np.stack([*map(lab.expose, scenes), np.zeros((70, 70), "f4")], -1)
    together = hush.denoise(noisy, "YXC", steps=8, device="cpu")
    for channel in range(4):
        alone = hush.denoise(noisy[..., channel], "YX", steps=8, device="cpu")
        assert np.array_equal(together[..., channel], alone)


def test_a_faint_fixed_pattern_is_not_learned_through_the_context(lab):
    truth, pattern = lab.scene(peak=20, background=20), lab.rng.normal(0, 1.4, (128, 128))
    noisy = lab.expose(truth, 16) + pattern
    error = hush.denoise(noisy, "TYX", steps=60) - truth
    assert np.mean(error * pattern) / pattern.var() < 0.15
