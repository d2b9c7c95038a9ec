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


def pretrained_verdict(noisy, axes=None, **options):
    return hush.train(noisy, axes, method="pretrained").assess(noisy, axes, **options)


def test_a_long_movie_is_told_of_responses_and_a_result_for_viewing_of_its_purpose(lab):
    cells = ndimage.gaussian_filter(3.0 * (with_spots(lab, 1, 1)[2][:80, :80] < 5), 0.8)
    noisy = lab.expose(1 + cells, 128)
    verdicts = [pretrained_verdict(noisy, "TYX", purpose=it) for it in ("measuring", "viewing")]
    measuring, viewing = ({it.topic: it.value for it in verdict.evidence} for verdict in verdicts)
    assert (
        measuring["responses"] > 0.9 > viewing["responses"] and abs(measuring["cross-talk"]) < 0.05
    )
    assert (
        "Weak responses keep" in verdicts[0].summary and "not for statistics" in verdicts[1].summary
    )


def test_the_summary_quotes_the_worst_channel(lab):
    light = np.stack([lab.scene(128, 20, 20, 8), lab.scene(128, 60, 20, 1.2)])
    verdict = pretrained_verdict(lab.expose(light), "CYX")
    spots = [it for it in verdict.evidence if it.topic == "spots"]
    assert spots[0].loss != spots[1].loss and verdict.is_trusted, verdict.summary
    assert verdict.summary.startswith(max(spots, key=lambda it: it.loss).brief)


@pytest.mark.parametrize(("photons", "is_trusted"), [(0.75, False), (200, True)])
def test_spots_that_are_too_dim_to_count_are_warned_of(lab, photons, is_trusted):
    verdict = pretrained_verdict(lab.expose(photons * (0.6 + with_spots(lab, 1.3, 1)[1]), read=0.3))
    assert verdict.is_trusted == is_trusted == ("too little light" not in verdict.summary)


def test_a_faint_grating_that_is_lost_is_named(lab):
    y, x = np.indices((192, 192))
    wave = np.sin(2 * np.pi * (0.8 * x + 0.6 * y) / 3.3)
    noisy = lab.expose(lab.scene(192, 20, 20, 8) + 0.8 * wave)
    model = hush.train(noisy, method="pretrained")
    is_lost = np.sum(model.predict(noisy) * wave) / np.sum(0.8 * wave**2) < 0.6
    assert is_lost == ("period of 3.3 px" in model.assess(noisy).summary)
