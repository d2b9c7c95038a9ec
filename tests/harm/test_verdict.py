"""What the verdict and the intervals say, against a known truth."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import napari_hush as hush
from napari_hush import review


def with_spots(lab, sigma, height):
    marks = np.zeros((240, 240), bool)
    marks[10::20, 10::20] = True
    distance = ndimage.distance_transform_edt(~marks)
    spots = height * np.exp(-((distance / sigma) ** 2) / 2)
    return lab.scene(240, 20, 20, 8) + spots, spots, distance


@pytest.mark.parametrize(("sigma", "height"), [(1, 6), (1.5, 12), (2.5, 30)])
def test_the_stated_share_of_a_spot_is_the_true_one(lab, sigma, height):
    truth, spots, distance = with_spots(lab, sigma, height)
    noisy = lab.expose(truth)
    model, inside = hush.train(noisy, method="pretrained"), distance <= 2 * sigma
    kept = 1 + (model.predict(noisy) - truth)[inside].sum() / spots[inside].sum()
    assert model.assess(noisy).spot_kept(sigma, height) == pytest.approx(kept, abs=0.12)


def test_the_sentence_on_spots_is_true(lab):
    noisy = lab.expose(lab.scene(240, 20, 20, 8))
    verdict = hush.train(noisy, method="pretrained").assess(noisy)
    height = next(item.value for item in verdict.evidence if item.topic == "spots")
    assert verdict.is_trusted and f"from {height:.0f} grey levels" in verdict.summary
    assert verdict.spot_kept(1.3, height) == pytest.approx(0.9, abs=0.05)
    assert verdict.spot_kept(1.3, height / 4) < 0.7
    with pytest.raises(hush.HushError, match="sigma"):
        verdict.spot_kept(0, 5)


def test_intervals_cover_the_centres_of_faint_spots(lab):
    truth, _, distance = with_spots(lab, 1.3, 14)
    noisy = lab.expose(truth)
    model = hush.train(noisy, method="pretrained")
    is_covered = np.abs(model.predict(noisy) - truth) <= model.uncertainty(noisy)
    assert is_covered[distance == 0].mean() > 0.7 and 0.85 < is_covered.mean() < 0.99


def test_an_applied_model_gets_the_findings_of_its_own_image(lab):
    training = hush.Training(first := lab.expose(lab.scene()), method="pretrained")
    other = lab.expose(lab.scene())
    other[5:9] = np.nan
    assert [finding.code for finding in training.model.assess(other).findings] == ["non-finite"]
    assert training.model.assess(first).summary == review.assess(training).summary


def test_a_movie_is_told_which_flashes_survive(lab):
    noisy = lab.expose(lab.scene(96), 6)
    evidence = hush.train(noisy, "TYX", method="pretrained").assess(noisy, "TYX").evidence
    heights = {item.topic: item.value for item in evidence}
    assert heights["events"] > heights["spots"] > 0


def test_an_old_model_that_erases_specimen_is_not_trusted(lab):
    model = hush.load(Path(__file__).parents[1] / "data/model-v1.safetensors")
    unit = model.channels[0].precedent.normalisation.unit
    specimen = ndimage.gaussian_filter(lab.rng.normal(size=(128, 128)), 1)
    truth = 2 * unit * specimen / specimen.std()
    noisy = truth + 0.4 * unit * lab.rng.normal(size=truth.shape)
    is_harmed = lab.gain(model.predict(noisy), noisy, truth) < -0.5
    assert not (is_harmed and model.assess(noisy).is_trusted)


def test_grain_that_one_image_cannot_prove_to_be_noise_is_warned_of(lab):
    truth = lab.scene(width=7)
    frames = truth + ndimage.gaussian_filter(lab.expose(truth, 4) - truth, (0, 0.55, 0.55))
    model = hush.train(frames, "RYX", method="pretrained")
    assert "grainy specimen can look the same" in model.assess(frames[0]).summary
    assert model.assess(frames, "RYX").is_trusted
