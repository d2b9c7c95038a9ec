"""What a biologist measures in a result is what she would measure in the raw data."""

import numpy as np
import pytest
from scipy import ndimage, signal

import napari_hush as hush


def both_results(noisy, axes):
    model = hush.train(noisy, axes, method="pretrained")
    return [model.predict(noisy, axes, purpose=it) for it in ("measuring", "viewing")]


def lattice(size, step):
    marks = np.zeros((size, size), bool)
    marks[step // 2 :: step, step // 2 :: step] = True
    return ndimage.distance_transform_edt(~marks)


@pytest.mark.parametrize(("sigma", "height"), [(1.3, 13), (1.3, -12), (2.5, 7)])
def test_faint_spots_of_any_width_keep_their_light_bright_or_dark(lab, sigma, height):
    distance = lattice(240, 20 if sigma < 2 else 30)
    noisy = lab.expose(truth := 30 + height * np.exp(-((distance / sigma) ** 2) / 2))

    def light(image):
        ring = (distance > 3.3 * sigma) & (distance < 5 * sigma)
        return image[distance < 2.3 * sigma].mean() - image[ring].mean()

    measuring, viewing = (abs(light(it - noisy) / light(truth)) for it in both_results(noisy, "YX"))
    assert measuring < 0.1 < viewing


def test_spots_in_a_volume_keep_their_light(lab):
    spots = np.multiply.outer(
        np.exp(-((np.arange(9) - 4) ** 2) / 4), np.exp(-(lattice(120, 20) ** 2) / 3.4)
    )
    noisy = lab.expose(30 + 11 * spots)
    measuring, viewing = (
        np.sum((noisy - it) * spots) / np.sum(11 * spots**2) for it in both_results(noisy, "ZYX")
    )
    assert abs(measuring) < 0.12 < viewing


def test_noise_is_not_brightened_into_puncta(lab):
    measuring, viewing = both_results(lab.expose(np.full((256, 256), 10.0)), "YX")
    assert measuring.std() < 1.25 * viewing.std()


@pytest.mark.parametrize("tremor", [0, 0.5])
def test_weak_responses_keep_their_size_and_their_cells(lab, tremor):
    labels, _ = ndimage.label(lattice(56, 14) < 5)
    course = signal.lfilter([1], [1, -0.85], np.arange(256) % 32 == 14)
    responds = np.isin(labels, range(1, 17, 2))
    light = 1 + ndimage.gaussian_filter(
        3 * (labels > 0) + 0.45 * course[:, None, None] * responds, (0, 0.8, 0.8)
    )
    noisy = lab.expose(
        np.stack([ndimage.shift(it, lab.rng.normal(0, tremor, 2), mode="nearest") for it in light])
    )

    def traces(movie):
        return np.stack([movie[:, labels == it].mean(1) for it in range(1, 17)])

    def lost(movie):
        return (
            traces(noisy - movie)
            @ (course - course.mean())
            / (traces(light)[0] @ (course - course.mean()))
        )

    measuring, viewing = both_results(noisy, "TYX")
    assert abs(lost(measuring)[::2].mean()) < 0.06 < lost(viewing)[::2].mean()
    assert abs(lost(measuring)[1::2].mean()) < 0.05
    if not tremor:
        assert np.corrcoef(traces(measuring)[1::2])[np.triu_indices(8, 1)].mean() < 0.04


def test_a_diffusing_spot_keeps_its_steps(lab):
    paths = (
        np.indices((3, 3)).reshape(2, -1).T * 20 + 12 + lab.rng.normal(0, 0.2, (96, 9, 2)).cumsum(0)
    )
    down, across = (np.exp(-((np.arange(64) - paths[..., it, None]) ** 2) / 3.4) for it in (0, 1))
    truth = 5 + 15 * down.swapaxes(1, 2) @ across
    noisy, steps = lab.expose(truth), np.diff(truth, axis=0)
    measuring, viewing = (
        np.sum(np.diff(noisy - it, axis=0) * steps) / np.sum(steps**2)
        for it in both_results(noisy, "TYX")
    )
    assert measuring < 0.15 < viewing


def test_a_dim_spot_does_not_fade_before_it_is_bleached(lab):
    discs = lattice(96, 32) < 5
    depth = np.r_[np.zeros(12), 0.2 + 0.5 * 0.5 ** (np.arange(48) / 4)]
    noisy = lab.expose(4 * (1 - np.multiply.outer(depth, discs)))
    result = hush.denoise(noisy, "TYX", method="pretrained")
    assert np.abs(result[:, discs].mean(1) / 4 - (1 - depth))[10:14].max() < 0.05


def test_an_unknown_purpose_is_refused_before_any_work():
    with pytest.raises(hush.HushError, match="measuring or viewing"):
        hush.denoise(None, purpose="publishing")
