"""Noise that is uneven, resampled or banded must go; patterns must stay; orientation is nothing."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import napari_hush as hush


def denoise(noisy, axes=None):
    return hush.denoise(noisy, axes, method="pretrained", purpose="viewing")


def findings(noisy, axes=None):
    return {finding.code: finding.message for finding in hush.check(noisy, axes).findings}


def kept(result, pattern):
    return np.sum(result * pattern) / np.sum(pattern**2)


def active_cells(lab, frames):
    """A still ground, and nine cells that fire."""
    cells = np.array([lab.blob(y, x, 3, 64) for y in (14, 32, 50) for x in (12, 32, 52)])
    spikes = 1.0 * (lab.rng.random((frames, 9)) < 0.04)
    return lab.scene(64, 20, 30) + 80 * np.tensordot(
        ndimage.gaussian_filter1d(spikes, 2, 0), cells, 1
    )


def test_the_measurement_is_the_same_in_every_orientation(lab):
    truth = lab.scene((90, 131), width=5)
    noisy = truth + ndimage.gaussian_filter(lab.expose(truth) - truth, (0.4, 0.7))
    first, *others = (hush.check(it.copy()).noise[0] for it in (noisy, noisy[::-1], noisy.T))
    for other, table in zip(others, (first.autocorrelation, first.autocorrelation.T), strict=True):
        np.testing.assert_allclose(other.variances, first.variances, rtol=1e-3)
        np.testing.assert_allclose(other.autocorrelation, table, atol=1e-3)


def test_mirroring_or_trimming_a_real_image_removes_the_same(shared_folder):
    image = tifffile.imread(shared_folder / "data/neubias/xyc_16bit__nuclei_golgi.tif")[0]
    removed = [np.std(denoise(it.copy()) - it) for it in (image, image[::-1], image[1:, 1:])]
    assert max(removed) < 1.1 * min(removed)


def test_a_crop_of_a_real_image_gains_what_the_field_gains(lab, shared_folder):
    (noisy, *_), truth = (
        tifffile.imread(shared_folder / f"data/fmd/{it}/WideField_BPAE_B.tif").astype("f4")
        for it in ("repeats", "reference")
    )
    middle = np.s_[128:384, 128:384]
    assert lab.gain(denoise(noisy[middle]), denoise(noisy)[middle], truth[middle]) > -2


def test_a_ratio_movie_keeps_the_activity_where_it_has_light(lab):
    light = active_cells(lab, 60) * lab.blob(32, 32, 16, 64) + 0.5
    counts, middle = lab.rng.poisson(light), np.s_[:, 24:40, 24:40]
    ratio, change = counts / counts.mean(0) - 1, (light - light.mean(0)) / counts.mean(0)
    result = denoise(ratio, "TYX")
    assert 0.85 < kept(result[middle], change[middle]) < 1.1
    assert lab.gain(result[middle], ratio[middle], change[middle]) > 6


def test_two_reconstructions_show_their_noise(lab):
    frequency = np.abs(np.fft.rfftfreq(96))
    ramp = np.sqrt(frequency + 0.05) * (frequency < 0.35)
    noise = np.fft.irfft(np.fft.rfft(lab.rng.normal(size=(2, 96, 96))) * ramp)
    truth = lab.scene(96, 2, 0)
    noisy = truth + noise / noise.std()
    assert lab.gain(denoise(noisy, "RYX"), noisy, truth) > 10


def test_a_stitched_mosaic_is_denoised(lab):
    truth = lab.scene(192, 90, 5)
    noise = lab.expose(truth) - truth
    for row, column in np.ndindex(2, 2):
        tile = np.s_[96 * row : 96 * row + 96, 96 * column : 96 * column + 96]
        noise[tile] = ndimage.shift(noise[tile], (0.4 * row, 0.3 * column), order=1, mode="nearest")
    assert lab.gain(denoise(truth + noise), truth + noise, truth) > 5


def test_rolling_bands_go_if_they_add_to_the_light_and_stay_if_they_scale_with_it(lab):
    light = active_cells(lab, 64)
    time, rows, _ = np.indices(light.shape)
    wave = np.sin(2 * np.pi * (rows / 21 + 0.39 * time))
    added, scaled = lab.expose(light) + 6 * wave, lab.expose(light * (1 + 0.3 * wave))
    assert abs(kept(denoise(added, "TYX") - light, 6 * wave)) < 0.1
    assert "Bands" in findings(added, "TYX")["stripes"] and "stripes" not in findings(scaled, "TYX")


def test_faint_illumination_patterns_stay_in_a_movie(lab):
    scene, (rows, columns) = lab.scene(96, 12, 1, width=2), np.indices((96, 96))
    angles, phases = np.repeat([0.2, 1.25, 2.3], 3), np.tile([0, 2.1, 4.2], 3)
    steps = [
        1.9 * (rows * np.sin(a) + columns * np.cos(a)) + p
        for a, p in zip(angles, phases, strict=True)
    ]
    pattern = 0.4 * scene * np.cos(steps * 4)
    assert 0.85 < kept(denoise(lab.expose(scene + pattern), "TYX") - scene, pattern) < 1.1


def test_a_pattern_that_only_the_specimen_in_focus_shows_is_no_interference(lab):
    haze, in_focus = lab.scene(96, 100, 20, width=9), lab.scene(96, 60, 0)
    wave = np.sin(
        0.9 * np.arange(96) + 0.31 * np.arange(96)[:, None] + 2.1 * np.arange(9)[:, None, None]
    )
    assert "ripple" not in findings(lab.expose(haze + in_focus * (1 + wave)), "TYX")


def test_a_periodic_specimen_gains_more_than_the_network_gives(lab):
    truth = 5 + 25 * (1 + 0.4 * np.cos(2 * np.pi * np.arange(128) / 5.3)) * np.ones((128, 1))
    noisy = lab.expose(truth)
    assert lab.gain(denoise(noisy), noisy, truth) > 14  # The network alone gains 12.


def test_bright_lines_in_some_frames_are_no_blinking_pixels(lab):
    light = np.stack([lab.scene(96, width=5)] * 10)
    light[::3, 20:50] += 300
    assert "blinking-pixels" not in findings(lab.expose(light), "TYX")


def test_hot_pixels_over_a_few_counts_are_reported(lab):
    counts = lab.rng.poisson(lab.scene(128, 3, 0.05)) + 150 * (lab.rng.random((128, 128)) < 0.002)
    assert "hot-pixels" in findings(counts)


def test_a_very_dim_movie_is_denoised(lab):
    light = np.stack([lab.scene(64, 0.5, 0.05)] * 36)
    noisy = 300 * lab.rng.gamma(lab.rng.poisson(light) + 1e-9) + lab.rng.normal(0, 8, light.shape)
    assert lab.gain(denoise(noisy, "TYX"), noisy, 300 * light) > 12


@pytest.mark.parametrize("kind", ["smoothed", "stack"])
def test_the_advice_fits_the_picture(lab, kind):
    if kind == "smoothed":
        told = findings(ndimage.gaussian_filter(lab.expose(lab.scene()), 1.5))
    else:
        grain = ndimage.gaussian_filter(lab.rng.normal(size=(6, 64, 64)), (0, 0.6, 0.6))
        told = findings(lab.expose(2e4 * np.exp(grain)), "ZYX")
    wrong = "single pixels" if kind == "smoothed" else "a stack"
    assert wrong not in told["noise-bounded"]


def test_one_frame_of_few_photons_is_denoised_whatever_the_gain(lab):
    light = lab.scene(128, 0.8, 0.1)
    noisy = np.round(
        300 * lab.rng.gamma(lab.rng.poisson(light) + 1e-9) + lab.rng.normal(0, 8, light.shape)
    )
    assert lab.gain(denoise(noisy), noisy, 300 * light) > 8


def test_a_saturated_band_in_one_frame_is_no_rolling_band(lab):
    noisy = 100 + 40 * lab.expose(lab.scene(64, 3, 1), 24, read=0.1)
    noisy[12, 20:35] = 8191
    assert "stripes" not in findings(noisy, "TYX")


def test_copies_of_one_plane_have_no_hot_pixels(lab):
    assert "hot-pixels" not in findings(np.stack([lab.expose(lab.scene(96))] * 12), "FYX")


def test_sharp_features_that_last_survive_the_removal_of_blinks(lab):
    is_bead = lab.rng.random((64, 64)) < 0.02
    light = 100 + 20 * lab.scene(64, 1, 0, width=5) + 15 * is_bead
    blinks = 120 * (lab.rng.random((100, 64, 64)) < 0.001)
    noisy = lab.expose(light, 100) + blinks
    assert "blinking-pixels" in findings(noisy, "TYX")
    assert np.mean((denoise(noisy, "TYX") - light)[:, is_bead]) > -2
