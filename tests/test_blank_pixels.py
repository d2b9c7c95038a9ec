"""Padding, dropped frames, dead pixels and marks for missing data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_hush as hush
from napari_hush.checks.blank import find_blank
from napari_hush.review import assess

OFFSET = 100


def pretrained(pixels, axes="YX"):
    return hush.denoise(pixels, axes, method="pretrained")


@pytest.mark.parametrize(("width", "slope"), [(1, 0), (40, -0.3), (5, 0.2)])
@pytest.mark.parametrize(("value", "offset"), [(0, OFFSET), (-9999, OFFSET), (0, 0), (0, -12)])
def test_padding_stays_as_it_is_and_darkens_no_edge(lab, width, slope, value, offset):
    truth = offset + lab.scene()
    noisy = offset + lab.expose(truth - offset)
    y, x = np.indices(truth.shape)
    padding = x < width + slope * y
    edge = ndimage.binary_dilation(padding, iterations=3) & ~padding
    result = pretrained(padded := np.where(padding, value, noisy))
    assert (result[padding] == value).all() and not hush.check(padded).findings
    assert lab.gain(result[edge], noisy[edge], truth[edge]) > 4


def test_a_registered_movie_is_nearly_as_good_as_an_unpadded_one(lab):
    truth = OFFSET + lab.scene(96)
    whole = OFFSET + lab.expose(truth - OFFSET, 8)
    inside = np.ones(whole.shape, bool)
    for frame in range(8):
        inside[frame, : 2 * frame] = inside[frame, :, : 16 - 2 * frame] = False
    result, best = (pretrained(movie, "TYX") for movie in (whole * inside, whole))
    assert not result[~inside].any()
    assert lab.gain((result - truth)[inside], (best - truth)[inside], 0) > -1.2


def test_padded_repeats_train_and_merge_without_their_padding(lab):
    truth = OFFSET + lab.scene(96)
    repeats = OFFSET + lab.expose(truth - OFFSET, 3)
    repeats[:, :5] = repeats[1, :20] = 0
    training = hush.Training(repeats, "RYX", steps=4)
    list(training.run())
    merged = training.model.merge(repeats, "RYX")
    assert not training.report.findings and assess(training).is_trusted
    assert not merged[:5].any() and np.abs(merged - truth)[5:].max() < 8


def test_lone_dead_pixels_are_reported_and_filled_in(lab):
    truth = OFFSET + lab.scene()
    noisy, dead = OFFSET + lab.expose(truth - OFFSET), ([9, 50, 90], [70, 3, 100])
    noisy[dead] = 0
    assert [finding.code for finding in hush.check(noisy).findings] == ["hot-pixels"]
    assert np.abs(pretrained(noisy) - truth)[dead].max() < 6


@pytest.mark.parametrize("mark", [3.4e38, -3.4e38, 1e20])
def test_a_huge_mark_for_missing_data_stays_and_does_not_spread(lab, mark):
    noisy = lab.expose(lab.scene(64))
    noisy[20, 20] = np.nan
    expected = np.nan_to_num(pretrained(noisy), nan=mark)
    np.testing.assert_array_equal(pretrained(np.nan_to_num(noisy, nan=mark)), expected)


def has_no_blank(plane):
    return find_blank([plane], plane.ravel()) is None


@given(st.floats(-3, 1.5), st.sampled_from([1, 200]), st.sampled_from([0, 0.1]), st.integers(1, 3))
def test_zeros_that_mean_no_photon_are_not_blank(lab, log_photons, gain, read, zoom):
    counts = lab.expose(lab.scene(96) * 10**log_photons / 15, read=read).clip(0)
    assert has_no_blank(np.kron(gain * counts, np.ones((zoom, zoom))))


@pytest.mark.parametrize("width", [1, 2, 6])
def test_the_empty_background_of_bright_spots_is_not_blank(lab, width):
    light = 300 * sum(lab.blob(*place, width) for place in lab.rng.integers(128, size=(30, 2)))
    assert has_no_blank(lab.expose(light, read=0))


def test_dark_particles_that_are_cut_off_at_zero_are_not_blank(lab):
    light = 200 - 230 * sum(lab.blob(row, 60, 2) for row in (20, 50, 80, 110))
    picture = lab.rng.normal(light, 6).clip(0).round()
    assert (picture == 0).sum() > 9 and has_no_blank(picture)


def test_a_model_for_padded_images_reads_the_zeros_of_a_photon_counter(lab):
    padded = np.pad(OFFSET + lab.expose(lab.scene(64)), 8)
    counts = lab.rng.poisson(lab.scene(64) / 8)
    result = hush.train(padded, method="pretrained").predict(counts)
    assert result.mean() == pytest.approx(counts.mean(), rel=0.01)
    assert result[counts == 0].mean() > 0.3
