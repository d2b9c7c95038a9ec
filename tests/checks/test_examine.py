import json

import dask.array as da
import numpy as np
import pytest
import tifffile
import torch
from scipy import ndimage

from napari_hush import HushError
from napari_hush.checks import examine
from napari_hush.data.image import Image
from napari_hush.data.plan import WHOLE_LINE


@pytest.mark.parametrize("peak", [0.3, 5, 500])
@pytest.mark.parametrize("read", [0, 2])
@pytest.mark.parametrize(("axes", "count"), [("YX", None), ("RYX", 3), ("TYX", 6)])
def test_sound_data_raises_nothing(lab, peak, read, axes, count):
    report = lab.check(lab.expose(lab.scene(96, peak, peak / 10), count, read), axes)
    assert report.findings == ()
    assert report.method == ("noise2noise" if axes == "RYX" else "blind-spot")
    assert not any(it.findings() for it in report.plans[0].corrections)


def test_clean_images_decide_the_method(lab):
    repeats = lab.expose(lab.scene(), 2)
    assert lab.check(repeats, "RYX", has_targets=True).method == "supervised"
    assert lab.check(repeats, "RYX", has_clean=True).method == "synthetic"


def test_gain_and_read_noise_are_measured(lab):
    noise = lab.check(100 + 4 * lab.expose(lab.scene(256, 200, 0, 6), read=3)).noise[0]
    assert noise.gain == pytest.approx(4, rel=0.15)
    assert noise.read_noise == pytest.approx(12, rel=0.15)
    assert noise.offset == pytest.approx(100, abs=noise.read_noise)


@pytest.mark.parametrize(("blur", "hole"), [((0.8, 0.8), (5, 5)), ((0, 0.5), (1, 3))])
def test_correlated_noise_is_covered_by_the_hole(lab, blur, hole):
    pixels = ndimage.gaussian_filter(lab.expose(lab.scene()), blur)
    assert lab.check(pixels).method == "synthetic"
    report = lab.check(pixels, "YX", "blind-spot")
    assert lab.codes(report) == {"spatial-correlation"}
    assert (report.method, report.plans[0].hole) == ("blind-spot", hole)
    assert report.plans[0].isotropic == (hole[0] == hole[1])


@pytest.mark.parametrize(("shape", "hole"), [((128, 1), (1, WHOLE_LINE)), (128, (WHOLE_LINE, 1))])
def test_stripes_hide_whole_lines(lab, shape, hole):
    report = lab.check(lab.expose(lab.scene()) + lab.rng.normal(0, 1.2, shape))
    assert lab.codes(report) == {"stripes"}
    assert (report.method, report.plans[0].hole) == ("synthetic", hole)


def test_crossed_stripes_never_hide_everything(lab):
    stripes = lab.rng.normal(0, 3, (128, 1)) + lab.rng.normal(0, 1.5, 128)
    assert lab.check(lab.expose(lab.scene()) + stripes).plans[0].hole == (1, WHOLE_LINE)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (31, 31)])
def test_tiny_images_are_not_trained_on(lab, shape):
    report = lab.check(lab.expose(np.full(shape, 9), 3), "RYX")
    assert (report.method, report.noise) == ("pretrained", (None,))


def test_constant_and_missing_values_are_reported(lab):
    constant = lab.check(np.full((64, 64), 7))
    assert (constant.method, lab.codes(constant)) == ("pretrained", {"constant"})
    assert lab.codes(lab.check(np.full((64, 64), np.nan))) == {"non-finite"}
    pixels = lab.expose(lab.scene(), 3)
    pixels[:, 5:9], pixels[1, 40, 40] = np.nan, np.inf
    report = lab.check(pixels, "RYX")
    assert (report.method, lab.codes(report)) == ("noise2noise", {"non-finite"})
    assert json.loads(json.dumps(report.as_dict(), allow_nan=False))["method"] == "noise2noise"


def test_each_channel_is_judged_as_it_would_be_alone(lab):
    sound = lab.expose(lab.scene())
    channels = [sound, 1000 * ndimage.gaussian_filter(sound, 0.8), np.zeros_like(sound)]
    report = lab.check(np.stack(channels, -1), "YXC")
    assert report.plans == tuple(lab.check(channel).plans[0] for channel in channels)
    assert [(it.code, it.channel) for it in report.findings] == [
        ("spatial-correlation", 1),
        ("constant", 2),
    ]
    assert report.findings[0].message.startswith("Channel 2")


def test_fields_may_differ_in_size_and_axes(lab):
    images = [
        Image(lab.expose(lab.scene(64), 3), "RYX"),
        Image(lab.expose(lab.scene(90))[:50], "XY"),
        Image(lab.expose(lab.scene(8)), "YX"),
    ]
    report = examine(images, torch.device("cpu"))
    assert (report.method, report.findings) == ("noise2noise", ())


def test_a_huge_lazy_image_is_only_sampled(lab):
    class Huge:
        shape, dtype, pixels_read = (5000, 20000, 20000), np.dtype("f4"), 0

        def __getitem__(self, key):
            shape = np.broadcast_to(0, self.shape)[key].shape
            self.pixels_read += np.prod(shape)
            return lab.rng.standard_normal(shape, "f4")

    data = Huge()
    assert lab.check(data, "TYX").method == "blind-spot"
    assert data.pixels_read < 3e7


@pytest.mark.parametrize("count", [2, 3, 12])
@pytest.mark.parametrize("peak", [0.2, 60])
def test_a_still_movie_keeps_its_context_and_is_offered_as_repeats(lab, count, peak):
    movie = lab.expose(lab.scene(96, peak, peak / 10), count, read=0.2)
    report = lab.check(da.from_array(movie), "TYX")
    assert (report.method, report.plans[0].context_axis) == ("blind-spot", "T")
    assert report.offered_repeat_axis == "T"
    assert lab.check(movie, "TYX", repeat_axis="T").plans[0].repeat_axis == "T"


def test_context_follows_the_more_alike_axis(lab):
    unrelated = np.stack([lab.scene() for _ in range(6)])
    assert lab.check(lab.expose(unrelated), "ZYX").plans[0].context_axis is None
    volume = ndimage.gaussian_filter1d(unrelated, 0.8, 0)
    report = lab.check(lab.expose(volume), "ZYX")
    assert (report.plans[0].context_axis, report.offered_repeat_axis) == ("Z", None)
    assert lab.check(lab.expose(volume, 3), "TZYX").plans[0].context_axis == "T"


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda movie, rng: ndimage.uniform_filter1d(movie, 3, 0), "duplicate-frames"),
        (lambda movie, rng: movie.repeat(2, 0), "duplicate-frames"),
        (lambda movie, rng: movie + rng.normal(0, 2.5, movie.shape[1:]), "fixed-pattern"),
    ],
)
def test_noise_shared_between_frames_turns_context_off(lab, spoil, code):
    report = lab.check(spoil(lab.expose(lab.scene(), 12), lab.rng), "TYX")
    assert (lab.codes(report), report.plans[0].context_axis) == ({code}, None)


@pytest.mark.parametrize(("shape", "hole"), [((128, 128), (1, 1)), ((128, 1), (1, WHOLE_LINE))])
def test_a_pattern_that_repeats_share_is_hidden(lab, shape, hole):
    report = lab.check(lab.expose(lab.scene(), 4) + lab.rng.normal(0, 2.5, shape), "RYX")
    assert "fixed-pattern" in lab.codes(report)
    assert (report.method, report.plans[0].shared_hole) == ("noise2noise", hole)


def test_a_faint_pattern_is_found_in_many_repeats(lab):
    report = lab.check(
        lab.expose(np.full((128, 128), 24), 8) + lab.rng.normal(0, 0.8, (128, 128)), "RYX"
    )
    assert (lab.codes(report), report.plans[0].shared_hole) == ({"fixed-pattern"}, None)


def test_stripes_that_change_need_no_hiding(lab):
    report = lab.check(lab.expose(lab.scene(), 4) + lab.rng.normal(0, 3, (4, 128, 1)), "RYX")
    assert (lab.codes(report), report.plans[0].shared_hole) == ({"stripes"}, None)


@pytest.mark.parametrize("peak", [3, 60])
def test_different_scenes_are_not_pairs(lab, peak):
    frames = lab.expose(np.stack([lab.scene(peak=peak, background=1) for _ in range(4)]))
    report = lab.check(frames, "RYX")
    assert (report.method, lab.codes(report)) == ("blind-spot", {"scene-change"})
    assert report.plans[0].repeat_axis is None


def test_noise2noise_without_pairs_names_the_cause(lab):
    one, other = lab.expose(lab.scene()), lab.expose(lab.scene())
    for frames, cause in ([one], "only one"), ([one, one], "duplicates"), ([one, other], "scene"):
        with pytest.raises(HushError, match=f"but .*{cause}"):
            lab.check(np.stack(frames), "RYX", "noise2noise")


def test_real_data(lab, shared_folder):
    def codes(name, axes):
        pixels = tifffile.imread(shared_folder / "data" / f"{name}.tif")
        return lab.codes(lab.check(pixels, axes))

    for colour in "BGR":
        assert "spatial-correlation" in codes(f"fmd/repeats/WideField_BPAE_{colour}", "RYX")
    assert "spatial-correlation" in codes("hagen/raw/mito-confocal", "YX")
    assert "hot-pixels" in codes("neubias/xyc_16bit__membranes_nuclei_hot_pixel", "CYX")
    assert not codes("fmd/repeats/Confocal_FISH", "RYX") | codes("fmd/repeats/Confocal_MICE", "RYX")
