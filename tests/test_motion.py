"""Living movies: motion by fractions of a pixel, cuts and artefacts, and stabilised results."""

import numpy as np
import pytest
from scipy import ndimage

import napari_hush as hush
from napari_hush.predict import timeline

FRAMES = 100


def model_of(noisy, axes="TYX"):
    return hush.train(noisy, axes, method="pretrained")


def gain(lab, truth, noisy=None):
    noisy = lab.expose(truth) if noisy is None else noisy
    result = hush.denoise(noisy, "TYX", method="pretrained", purpose="viewing")
    return lab.gain(result, noisy, truth)


def tissue(lab, size=64):
    return lab.scene(size, 80, 10, 1.5)


def moved(scene, shifts, size=64):
    """Seen through a window, so new specimen comes in at the edges."""
    top, left = (np.array(scene.shape) - size) // 2
    frames = [ndimage.shift(scene, it)[top : top + size, left : left + size] for it in shifts]
    return np.stack(frames).clip(0)


def in_time(values):
    return np.asarray(values, float)[:, None, None]


def flashes(lab, still):
    still[40:42] += 400
    still[10::25, 20:36] += 150
    return still


LIVING = {
    "tremor": lambda lab, _: moved(tissue(lab, 80), lab.rng.normal(0, 0.3, (FRAMES, 2))),
    "drift": lambda lab, _: moved(tissue(lab, 80), np.linspace(-3, 3, FRAMES)[:, None] * [1, 0.6]),
    "bleaching": lambda lab, still: still * in_time(np.linspace(1, 0.4, FRAMES)),
    "flicker": lambda lab, still: still * in_time(lab.rng.normal(1, 0.1, FRAMES)),
    "focus": lambda lab, still: np.stack(
        [ndimage.gaussian_filter(it, lab.rng.uniform(0, 1)) for it in still]
    ),
    "flashes": flashes,
}


@pytest.mark.parametrize("name", LIVING)
def test_a_living_movie_gains_nearly_what_a_still_one_does(lab, name):
    """The still one gains 19.5 dB. Aligned by whole pixels only, the tremor would leave 11."""
    assert gain(lab, LIVING[name](lab, np.stack([tissue(lab)] * FRAMES))) > 17


def test_a_cut_starts_afresh(lab):
    truth = np.repeat([tissue(lab, 48), tissue(lab, 48)], [70, 80], 0)
    assert gain(lab, truth) > 17


def test_a_narrow_strip_gains_from_time(lab):
    assert gain(lab, np.stack([tissue(lab, (16, 128))] * FRAMES)) > 16


def test_noise_that_is_smeared_along_the_line_gains_from_time(lab):
    light = np.stack([tissue(lab)] * FRAMES)
    noisy, truth = (0.65 * it + 0.35 * np.roll(it, 1, 2) for it in (lab.expose(light), light))
    assert gain(lab, truth, noisy) > 15


def test_pixel_sharp_tissue_is_no_fixed_pattern_but_a_sensors_offsets_are(lab):
    smooth = lab.scene(64, 100, 20, 5)
    grainy = smooth * lab.rng.normal(1, 0.08, smooth.shape)
    assert gain(lab, np.stack([grainy] * FRAMES)) > 16
    noisy = lab.expose(smooth, FRAMES) + lab.rng.normal(0, 2.5, smooth.shape).astype("f4")
    assert "fixed-pattern" in {it.code for it in hush.check(noisy, "TYX").findings}
    assert gain(lab, smooth, noisy) > 14


@pytest.mark.parametrize("segment", [1024, 50])
def test_shifts_of_any_size_are_given_and_undone(lab, monkeypatch, segment):
    monkeypatch.setattr(timeline, "_SEGMENT", segment)
    shifts = lab.rng.normal(0, 0.7, (FRAMES, 2)) + np.linspace(-20, 20, FRAMES)[:, None] * [1, 0.2]
    shifts[70:] += 3, 9.4
    model = model_of(noisy := lab.expose(moved(tissue(lab, 128), shifts)))
    motion = model.motion(noisy, "TYX")
    errors = np.stack([motion["y"], motion["x"]], 1) - shifts
    assert list(motion) == ["T", "y", "x"] and errors.std(0).max() < (
        0.25 if segment < FRAMES else 0.15
    )

    def unsteadiness(movie):
        return np.diff(movie[:, 24:40, 24:40], axis=0).std()

    steady = model.predict(noisy, "TYX", stabilise=True)
    assert unsteadiness(steady[:30]) < 0.2 * unsteadiness(model.predict(noisy, "TYX")[:30])
    lazy = model.lazy(noisy, "TYX", stabilise=True)
    np.testing.assert_allclose(lazy[80].compute(), steady[80], atol=0.3)


def test_a_specimen_at_the_side_of_a_large_field_is_followed(lab):
    shifts = lab.rng.normal(0, 2, (32, 2))
    light = np.full((32, 288, 400), 10.0)
    light[:, -64:, -64:] += (moved(tissue(lab, 96), shifts) - 10) * np.outer(*[np.hanning(64)] * 2)
    motion = model_of(noisy := lab.expose(light)).motion(noisy, "TYX")
    assert np.std(motion["x"] - shifts[:, 1]) < 0.3


def test_a_dim_channel_is_stabilised_with_a_bright_one(lab):
    shifts = lab.rng.integers(-4, 5, (40, 2))
    spot = 2 + 3 * lab.blob(40, 40, 1.5, 80)
    light = np.stack([moved(it, shifts) for it in (tissue(lab, 80), spot)], 1)
    mean = hush.denoise(lab.expose(light), "TCYX", method="pretrained", stabilise=True)[:, 1].mean(
        0
    )
    assert mean.max() > 4


def test_a_still_movie_is_not_moved_and_an_image_has_no_motion(lab):
    model = model_of(noisy := lab.expose(lab.scene(48, 3, 1), 40))
    assert not model.motion(noisy, "TYX")["x"].any()
    assert np.array_equal(model.predict(noisy, "TYX", stabilise=True), model.predict(noisy, "TYX"))
    with pytest.raises(hush.HushError, match="Motion needs a movie"):
        model.motion(noisy[0])
