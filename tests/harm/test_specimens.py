"""Specimens that look like noise must stay, and noise that looks like specimen must go."""

import numpy as np
import pytest
from scipy import ndimage

import napari_hush as hush

ROWS, COLUMNS = np.indices((128, 128))


def denoise(noisy, axes=None, **options):
    return hush.denoise(noisy, axes, method="pretrained", **options)


def codes(noisy, axes=None):
    return {finding.code for finding in hush.check(noisy, axes).findings}


def grain(lab, width):
    field = ndimage.gaussian_filter(lab.rng.normal(size=ROWS.shape), width)
    return field / field.std()


def puncta(lab, density, width):
    return ndimage.gaussian_filter(1.0 * (lab.rng.random(ROWS.shape) < density), width)


@pytest.mark.parametrize(
    ("specimen", "least_gain"),
    [
        (lambda lab: 200 + 900 * puncta(lab, 0.04, 1.1), 3),
        (lambda lab: 5 + 3000 * puncta(lab, 0.06, 0.8), -0.2),
        (lambda lab: 500 * (1 + 0.2 * grain(lab, 0.9)).clip(0), 0.7),
        (
            lambda lab: (
                lab.scene(peak=9000, background=3000, width=9) * (1 + 0.1 * grain(lab, 0.5))
            ),
            -0.2,
        ),
        (lambda lab: 200 + 30000 * ndimage.gaussian_filter(1.0 * (grain(lab, 4) > 0), 0.6), -0.2),
        (lambda lab: 30 + 12 * np.sin(COLUMNS * 1.3), 5),
        (lambda lab: lab.scene(peak=15) + 2000 * puncta(lab, 0.001, 0.3), 3),
    ],
    ids=["puncta", "crowd", "grain", "sharp grain", "edges", "grating", "beads"],
)
def test_fine_specimen_is_not_erased(lab, specimen, least_gain):
    noisy = lab.expose(truth := specimen(lab))
    assert lab.gain(denoise(noisy), noisy, truth) > least_gain


def test_the_result_tends_to_the_input_as_the_noise_vanishes(lab):
    truth = lab.scene(width=1.5)
    for deviation in 0.1, 0.001:
        noisy = truth + deviation * lab.rng.normal(size=truth.shape)
        assert lab.gain(denoise(noisy), noisy, truth) > -0.3


def test_noise_that_is_only_bounded_is_said_to_be(lab):
    noisy = lab.expose(20000 * np.exp(0.3 * grain(lab, 0.5)))
    verdict = hush.train(noisy).assess(noisy)
    assert verdict.report.noise[0].is_bounded and "noise-bounded" in codes(noisy)
    assert not verdict.is_trusted and "second exposure" in verdict.summary


def test_frames_show_the_noise_that_a_sharp_specimen_hides(lab):
    truth = 100 * np.exp(0.4 * grain(lab, 0.5))
    noisy = lab.expose(truth, 8)
    noise = hush.check(noisy, "TYX").noise[0]
    assert noise.origin == "frames" and noise.variance(100) == pytest.approx(100, rel=0.2)
    assert lab.gain(denoise(noisy, "TYX"), noisy, truth) > 2.5


@pytest.mark.parametrize("axes", ["TX", "YX"])
def test_a_line_scan_keeps_spikes_that_last_one_line(lab, axes):
    is_spike = lab.rng.random(400) < 0.03
    cell = 40 * np.exp(-((np.arange(64) - 30) ** 2) / 200)
    truth = 2 + cell * (1 + 0.4 * is_spike[:, None])
    trace = denoise(lab.expose(truth), axes).mean(1)
    kept = (trace[is_spike].mean() - trace[~is_spike].mean()) / (0.4 * cell.mean())
    assert 0.85 < kept < 1.15


@pytest.mark.parametrize("widths", [(0.7, 0.7), (0, 0.7)])
def test_correlated_noise_goes_by_default(lab, widths):
    truth = lab.scene(width=7)
    noisy = truth + ndimage.gaussian_filter(lab.expose(truth) - truth, widths)
    assert codes(noisy) == {"spatial-correlation"}
    assert lab.gain(denoise(noisy), noisy, truth) > 4
    assert lab.gain(denoise(noisy, grain="specimen"), noisy, truth) < 2


def test_even_grain_is_kept_and_the_other_reading_is_offered(lab):
    noisy = lab.expose(truth := 300 * (1 + 0.15 * grain(lab, 0.8)))
    assert hush.check(noisy).undecided == ("grain",)
    assert denoise(noisy).std() > 0.85 * truth.std()
    model = hush.train(noisy, method="pretrained", grain="noise")
    assert model.predict(noisy).std() < 0.6 * truth.std()
    assert not model.assess(noisy).is_trusted


def test_stripes_go_if_they_add_to_the_light_and_stay_if_they_scale_with_it(lab):
    scene, lines = lab.scene(width=7), lab.rng.normal(size=(128, 1))

    def kept(noisy, pattern, **options):
        return np.sum((denoise(noisy, **options) - scene) * pattern) / np.sum(pattern**2)

    added, scaled = 3 * lines + 0 * scene, 0.25 * lines * scene
    assert kept(lab.expose(scene) + added, added) < 0.4
    assert kept(lab.expose(scene) + added, added, stripes="specimen") > 0.9
    assert kept(lab.expose((scene + scaled).clip(0)), scaled) > 0.9


def test_stripes_on_an_even_field_are_decided_by_frames_or_by_the_user(lab):
    noisy = lab.expose(np.full((4, 128, 128), 30)) + lab.rng.normal(0, 3, (4, 128, 1))
    assert hush.check(noisy[0]).undecided == ("stripes",)
    assert (
        denoise(noisy[0]).mean(1).std()
        > 2.5
        > 1.5
        > denoise(noisy[0], stripes="noise").mean(1).std()
    )
    assert codes(noisy, "TYX") == {"stripes"}


def test_a_choice_that_does_not_exist_is_named(lab):
    with pytest.raises(hush.HushError, match="grain must be auto, noise or specimen"):
        denoise(lab.expose(lab.scene(32)), grain="signal")


def test_a_moving_ripple_goes_and_moving_illumination_stays(lab):
    scene = lab.scene(96, 30, width=7)
    wave = np.sin(0.9 * COLUMNS + 0.31 * ROWS + 2.2 * np.arange(10)[:, None, None])[:, :96, :96]

    def kept(noisy, pattern):
        return np.sum((denoise(noisy, "TYX") - scene) * pattern) / np.sum(pattern**2)

    assert abs(kept(lab.expose(scene, 10) + 2 * wave, 2 * wave)) < 0.1
    assert kept(lab.expose(scene * (1 + 0.6 * wave)), 0.6 * scene * wave) > 0.8


def test_blinking_pixels_do_not_become_puncta(lab):
    truth = lab.scene(96, width=5)
    blinks = 60 * (lab.rng.random((96, 96)) < 0.004) * (lab.rng.random((12, 96, 96)) < 0.2)
    noisy = lab.expose(truth, 12) + blinks
    assert "blinking-pixels" in codes(noisy, "TYX") and np.sum(blinks > 0) > 50
    assert np.sum(denoise(noisy, "TYX") - truth > 12) <= 2


def test_undersampled_flashes_are_not_taken_for_blinking_pixels(lab):
    flashes = np.zeros((8, 96, 96))
    for frame, row, column in zip(np.arange(40) % 8, *lab.rng.uniform(5, 90, (2, 40)), strict=True):
        flashes[frame] += 300 * lab.blob(row, column, 0.45, 96)
    scene = lab.scene(96, width=5)
    result = denoise(lab.expose(scene + flashes), "TYX")
    assert np.sum((result - scene) * flashes) / np.sum(flashes**2) > 0.9


def test_a_saturated_band_leaves_the_lines_beside_it_alone(lab):
    noisy = 100 + 30 * lab.expose(lab.scene(96, 4, 1), 9, read=0.1)
    spoiled = noisy.copy()
    spoiled[4, 30:50] = 8191
    model = hush.train(noisy, "TYX", method="pretrained")
    result = model.predict(spoiled, "TYX")
    change = (result - model.predict(noisy, "TYX"))[:, np.r_[20:30, 50:60]]
    assert (result[4, 30:50] == 8191).all() and np.abs(change.mean(2)).max() < 10


def test_nothing_passes_between_channels_on_alternating_pages(lab):
    scene, other = lab.scene(48), lab.scene(48)
    noisy = lab.expose(np.stack([scene, scene + 0.5 * other] * 12))
    assert "alternating-frames" in codes(noisy, "TYX")
    model = hush.train(noisy[::2], "TYX", method="pretrained")
    changed = noisy.copy()
    changed[5, 20:24, 20:24] += 30
    before, after = (model.predict(movie, "TYX")[::2] for movie in (noisy, changed))
    np.testing.assert_allclose(before, after, atol=0.02)


def test_a_classical_filter_leaves_no_grid(lab):
    result = hush.denoise(lab.expose(np.full((96, 96), 50)), method="classical")
    power = np.abs(np.fft.fft2(result - result.mean())) ** 2
    at_two_pixels, further_in = power[44:53, :5].mean(), power[28:37, :5].mean()
    assert at_two_pixels < 2 * further_in


@pytest.mark.parametrize("method", ["blind-spot", "blind2unblind"])
def test_hiding_pixels_in_correlated_noise_does_not_end_below_the_start(lab, method):
    truth = lab.scene(96, width=6)
    noisy = truth + ndimage.gaussian_filter(lab.expose(truth) - truth, 0.8)
    assert lab.gain(hush.denoise(noisy, method=method, steps=30), denoise(noisy), truth) > -0.2


def test_padding_with_the_mean_value_stays_out_of_the_result(lab):
    noisy = lab.expose(truth := lab.scene(peak=40, background=10, width=6))
    noisy[:, :30] = noisy.mean()
    result = denoise(noisy)
    assert np.array_equal(result[:, :30], noisy[:, :30])
    assert abs(np.mean(result[:, 30] - truth[:, 30])) < 0.8


def test_a_dead_pixel_on_the_border_is_filled_in(lab):
    noisy = 200 + lab.expose(lab.scene())
    noisy[0, 40] = noisy[50, 60] = 0
    assert denoise(noisy).min() > 195
