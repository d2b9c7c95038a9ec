"""Hot pixels and clipping."""

import numpy as np
import pytest

from napari_hush.align.mending import mend
from napari_hush.corrections import Clipping, HotPixels
from napari_hush.data.sampling import Stack

SPOTS = ((0, 70), (20, 30), (64, 100), (90, 15), (110, 111))
ROWS, COLUMNS = np.array(SPOTS).T


def hot_pixels(report):
    hot = report.plans[0].correction(HotPixels)
    return hot.places if hot else ()


def unclipped(plan, mean):
    return np.interp(mean, *np.array(plan.correction(Clipping).unclipping).T)


def test_pixels_that_stay_while_the_scene_drifts_are_hot(lab):
    scene = lab.scene()
    light = np.stack([np.roll(scene, 3 * at, 1) for at in range(4)])
    light[:, ROWS, COLUMNS] += 70
    report = lab.check(lab.expose(light), "TYX")
    assert lab.codes(report) == {"hot-pixels"}
    assert hot_pixels(report) == SPOTS
    assert lab.codes(lab.check(lab.expose(light), "RYX")) == {"hot-pixels", "drift"}


def test_pixels_without_shot_noise_are_hot(lab):
    repeats = lab.expose(lab.scene(), 4)
    repeats[:, ROWS, COLUMNS] = 100 + np.arange(5) * 10
    assert hot_pixels(lab.check(repeats, "RYX")) == SPOTS


@pytest.mark.parametrize("value", [130, 60000])
def test_stuck_and_extreme_pixels_are_hot_in_one_image(lab, value):
    pixels = lab.expose(lab.scene())
    pixels[ROWS, COLUMNS] = value
    report = lab.check(pixels)
    assert (lab.codes(report), hot_pixels(report)) == ({"hot-pixels"}, SPOTS)


@pytest.mark.parametrize(("axes", "count"), [("YX", None), ("RYX", 4), ("TYX", 8)])
@pytest.mark.parametrize(("peak", "height"), [(0, 40), (0, 400), (60, 60)])
def test_real_one_pixel_spots_are_not_hot(lab, axes, count, peak, height):
    light = lab.scene(peak=peak) + height * (lab.rng.random((128, 128)) < 0.002)
    report = lab.check(lab.expose(light, count), axes)
    assert hot_pixels(report) == ()
    assert [("kept" in it.message, it.code) for it in report.findings] == [(True, "hot-pixels")]


@pytest.mark.parametrize(("axes", "count"), [("YX", None), ("RYX", 4)])
@pytest.mark.parametrize("height", [10, 40, 400])
def test_blurred_spots_raise_nothing(lab, axes, count, height):
    spots = sum(lab.blob(*place, 0.8) for place in lab.rng.integers(128, size=(40, 2)))
    assert lab.check(lab.expose(2 + height * spots, count), axes).findings == ()


def test_a_bright_bead_is_not_hot(lab):
    assert lab.check(lab.expose(lab.scene() + 5000 * lab.blob(50, 50, 0.6))).findings == ()


def test_mending_hides_hot_pixels_in_a_copy(lab):
    pixels = lab.expose(lab.scene())
    pixels[20, 30] = 1e4
    part = Stack(pixels[None, None, 10:, 20:], 0, {}, (10, 20))
    mended = mend(part, lab.check(pixels).plans[0])
    assert np.argwhere(np.isnan(mended.pixels[0, 0])).tolist() == [[10, 10]]
    assert not np.isnan(pixels).any()


@pytest.mark.parametrize("read", [2, 6])
@pytest.mark.parametrize("is_rounded", [False, True])
def test_read_noise_cut_at_zero_is_undone(lab, read, is_rounded):
    light = lab.scene(256, 80, 0, 6)
    pixels = 4 * lab.expose(light, read=read).clip(0)
    pixels = pixels.round() if is_rounded else pixels
    report = lab.check(pixels)
    brightened = pixels[light == 0].mean()
    assert (lab.codes(report), report.plans[0].correction(Clipping).floor) == ({"clipping"}, 0)
    assert unclipped(report.plans[0], brightened) < 0.2 * brightened


@pytest.mark.parametrize("background", [0, 0.3, 0.7, 2])
@pytest.mark.parametrize("spread", [0, 0.4, 0.7, 1])
def test_zeros_that_are_no_photons_are_left_alone(lab, background, spread):
    counts = lab.rng.poisson(lab.scene(peak=15, background=background))
    pixels = 20 * (lab.rng.gamma(counts / spread**2, spread**2) if spread else counts)
    assert not (lab.check(pixels).plans[0].correction(Clipping) or Clipping()).unclipping


def test_clipping_is_found_in_coarse_whole_numbers(lab):
    dark = lab.expose(lab.scene(peak=20, background=0), read=3).round().clip(0)
    assert lab.codes(lab.check(dark)) == {"clipping"}
    report = lab.check(lab.expose(np.full((128, 128), 2), read=0).clip(None, 5))
    assert (lab.codes(report), report.plans[0].correction(Clipping).ceiling) == ({"clipping"}, 5)


def test_nearly_saturated_areas_are_not_darkened(lab):
    report = lab.check(lab.expose(lab.scene(256, 300, 50, 6)).clip(None, 150))
    darkened = lab.expose(np.full(100000, 145)).clip(None, 150).mean()
    assert (lab.codes(report), report.plans[0].correction(Clipping).ceiling) == ({"clipping"}, 150)
    assert darkened < 143
    assert unclipped(report.plans[0], darkened) == pytest.approx(145, abs=1)
