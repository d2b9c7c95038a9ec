"""Repeats and references made fit for training, and the merged image."""

import dask.array as da
import numpy as np
import pytest

from napari_hush import HushError
from napari_hush.align import merging
from napari_hush.align.mending import mend
from napari_hush.align.merging import merged
from napari_hush.checks import mend_pair
from napari_hush.data.image import Image
from napari_hush.data.plan import Plan
from napari_hush.data.sampling import Stack

PLAN = Plan(repeat_axis="R")


def mended(repeats):
    return mend(Stack(repeats[:, None], 0, {}, (0, 0)), PLAN).pixels[:, 0]


def merge(repeats):
    return np.asarray(merged(Image(repeats, "RYX"), "R", [PLAN]).data)


def test_sound_repeats_are_left_as_they_are(lab):
    repeats = lab.expose(lab.scene(), 4)
    np.testing.assert_allclose(mended(repeats), repeats, rtol=0.03, atol=0.3)
    np.testing.assert_allclose(merge(repeats), repeats.mean(0), atol=1e-3)


def test_drift_is_undone_by_whole_pixels(lab):
    scene = lab.scene(160)
    views = [scene[16 + y :, 16 + x :][:128, :128] for y, x in [(0, 0), (6, -3), (-1, 0)]]
    repeats = lab.expose(np.stack(views))
    assert lab.codes(lab.check(repeats, "RYX")) == {"drift"}
    result = mended(repeats)
    np.testing.assert_allclose(result[1, 6:, :-3], repeats[1, :-6, 3:], rtol=0.03, atol=0.3)
    assert np.isnan(result[1, :6]).all() and np.isnan(result[2, -1]).all()
    assert (merge(repeats) - views[0]).std() < 0.62 * (repeats[0] - views[0]).std()


def test_noise_is_never_aligned_with_noise(lab):
    for _ in range(10):
        assert not np.isnan(mended(lab.expose(np.full((64, 64), 10), 8))).any()


def test_bleaching_is_matched_above_the_camera_offset(lab):
    scene = lab.scene(peak=200)
    repeats = 100 + lab.expose(scene * np.array([1, 0.8, 0.6])[:, None, None])
    assert lab.codes(lab.check(repeats, "RYX")) == {"brightness-change"}
    for region in scene < 10, scene > 80:
        expected = 100 + scene[region].mean()
        np.testing.assert_allclose(mended(repeats)[:, region].mean(1), expected, rtol=0.01)
    assert merge(repeats).mean() == pytest.approx(repeats.mean(), rel=1e-3)


def test_slow_bleaching_shows_as_a_trend(lab):
    light = lab.scene(peak=10) * np.linspace(1, 0.98, 8)[:, None, None]
    assert lab.codes(lab.check(lab.expose(light), "RYX")) == {"brightness-change"}


def test_duplicates_are_dropped_even_if_dimmed_and_shifted(lab):
    first, second = lab.expose(lab.scene(), 2)
    repeats = np.stack([first, second, first, 0.7 * np.roll(second, 4, 0)])
    report = lab.check(repeats, "RYX")
    assert (report.method, lab.codes(report)) == ("noise2noise", {"duplicate-frames"})
    assert len(mended(repeats)) == 2
    np.testing.assert_allclose(merge(repeats), (first + second) / 2, atol=1e-3)


def test_a_moving_object_leaves_no_ghost(lab):
    scene, places = lab.scene(), [(30, 30), (60, 90), (100, 40)]
    light = np.stack([scene + 60 * lab.blob(*place) for place in places])
    repeats = lab.expose(light)
    assert lab.codes(lab.check(repeats, "RYX")) == {"scene-change"}
    assert np.isnan(mended(repeats)[1][(30, 60), (30, 90)]).all()
    error = merge(repeats) - light[0]
    for place in places:
        assert abs(np.average(error, weights=lab.blob(*place))) < 1.5


def test_a_stray_frame_is_dropped(lab):
    repeats = lab.expose(lab.scene(), 4)
    repeats[2] = lab.expose(lab.scene())
    report = lab.check(repeats, "RYX")
    assert (report.method, lab.codes(report)) == ("noise2noise", {"scene-change"})
    assert len(mended(repeats)) == 3


def test_merged_has_gaps_only_where_every_repeat_has(lab):
    repeats = lab.expose(lab.scene(), 3)
    repeats[0, :9], repeats[:, 50, 50] = np.nan, np.nan
    assert np.argwhere(np.isnan(merge(repeats))).tolist() == [[50, 50]]


def test_merged_reads_the_same_in_any_pieces(lab, monkeypatch):
    scene = lab.scene(201)
    light = [np.roll(scene, 3 * at, 0) + 60 * lab.blob(70, 60 * at, size=201) for at in range(3)]
    pixels = lab.expose(np.stack(light), 2).transpose(2, 1, 3, 0)
    image = merged(Image(da.from_array(pixels), "YRXC", (2, 1, 3, 1)), "R", [PLAN] * 2)
    assert (image.axes, image.shape, image.scale) == ("YXC", (201, 201, 2), (2, 3, 1))
    whole = image.data[...]
    monkeypatch.setattr(merging, "_TILE", 64)
    for key in np.s_[:], np.s_[65:77, 51:], np.s_[-1, ::-3], np.s_[None, ..., 1], np.s_[5:5]:
        np.testing.assert_array_equal(image.data[key], whole[key])


@pytest.mark.parametrize("kind", ["smooth", "binary", "flat"])
def test_a_sound_reference_is_left_as_it_is(lab, kind):
    scene = lab.scene(background=0)
    clean = {"smooth": scene, "binary": 30.0 * (scene > 9), "flat": scene * 0 + 9}[kind]
    clean = clean[None].astype("f4")
    result, findings = mend_pair(lab.expose(clean), clean)
    assert findings == []
    np.testing.assert_array_equal(result, clean)


def test_a_reference_is_registered_scaled_and_unclipped(lab):
    light = lab.scene()[None]
    reference = np.roll(50 * light.clip(None, 35) + 100, (2, -5), (1, 2)).astype("f4")
    result, findings = mend_pair(lab.expose(light), reference)
    assert {it.code for it in findings} == {"drift", "brightness-change", "clipping"}
    assert result.dtype == np.float32 and np.isnan(result[light >= 35]).all()
    assert np.isnan(result).mean() < 0.15 and np.nanmax(np.abs(result - light)) < 0.5


def test_a_useless_reference_is_refused(lab):
    noisy = lab.expose(lab.scene(), 1)
    for reference, cause in [
        (noisy, "identical"),
        (2 * noisy + 1, "identical"),
        (lab.scene()[None].astype("f4"), "same scene"),
        (noisy[:, :90], r"\(1, 90, 128\)"),
    ]:
        with pytest.raises(HushError, match=cause):
            mend_pair(noisy, reference)
