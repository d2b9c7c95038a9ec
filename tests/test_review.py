from datetime import date
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy import ndimage

import napari_hush as hush
from napari_hush.assessment import measures
from napari_hush.data import Preset
from napari_hush.methods.classical import ClassicalFilter
from napari_hush.review import Comparison, assess, html_report, result_record, result_report
from napari_hush.review.wording import once_for_all_channels
from napari_hush.simulate.rng import Rng
from napari_hush.training.loop import descend
from napari_hush.training.patches import Part


def trained(*arguments, **options):
    training = hush.Training(*arguments, **options)
    list(training.run())
    return training


def doubts(verdict):
    return {item.topic for item in verdict.evidence if not item.is_good}


@pytest.mark.parametrize(("peak", "repeats"), [(10, 2), (60, 4), (600, 3)])
def test_a_good_result_is_trusted_and_its_gain_is_known_within_a_decibel(lab, peak, repeats):
    truth = lab.scene(256, peak, width=2)
    noisy = lab.expose(truth, repeats)
    training = trained(noisy, "RYX", steps=15)
    verdict = assess(training)
    assert verdict.is_trusted, verdict.summary
    true_gain = lab.gain(training.model.predict(noisy, "RYX"), noisy, truth)
    assert verdict.gain_db == pytest.approx(true_gain, abs=1)


def test_a_result_that_equals_its_input_is_no_success(lab):
    training = trained(lab.expose(lab.scene()), method="pretrained")
    channel = training.model.channels[0]
    network = training.on(training.data.images[0]).denoisers[0].network
    channel.network = lambda x, hidden, context: network(x, hidden, context)._replace(image=x)
    verdict = assess(training)
    assert "identity" in doubts(verdict) and "almost the same" in verdict.summary


def test_a_blurred_result_is_held_back_and_doubted(lab, monkeypatch):
    noisy = lab.expose(truth := lab.scene(peak=200))
    training = trained(noisy, method="pretrained")
    channel = training.model.channels[0]
    channel.network = ClassicalFilter("Gaussian", 4.5)
    assert lab.gain(training.model.predict(noisy), noisy, truth) > -1
    monkeypatch.setattr("napari_hush.predict.denoiser.restrained", lambda result, *_: result)
    assert lab.gain(training.model.predict(noisy), noisy, truth) < -3
    assert doubts(training.model.assess(noisy)) >= {"excess", "structure", "intensity", "spots"}


def test_memorised_noise_is_noticed(lab):
    noisy = lab.expose(lab.scene(48), 2)
    training = trained(noisy, "RYX", method="noise2noise", steps=5)
    assert "memorisation" not in doubts(assess(training))
    # Training itself would not keep such weights, so they are made here and handed to it.
    objective, network = training.objective(0), training.model.channels[0].network
    rng = Rng(0, objective.source.device)
    batches = (objective.batch(rng, 4, Part.TRAINING) for _ in range(250))
    list(descend(network, batches, objective.loss, lambda _: 2e-3))
    training.model.channels[0].history.kept_step = 5
    list(training.run())
    assert "memorisation" in doubts(assess(training))


def test_intensity_is_compared_level_by_level(lab):
    truth = lab.scene(width=8).astype("f4")
    levels = measures.intensity_by_level(truth, np.where(truth > 20, truth * 0.9, truth))
    assert levels[0][1] == pytest.approx(levels[0][0])
    assert levels[-1][1] == pytest.approx(0.9 * levels[-1][0], rel=0.03)


def test_ninety_percent_intervals_cover_about_ninety_percent(lab):
    covered = []
    for peak, width in (10, 2), (60, 3), (400, 1.5):
        truth = lab.scene(192, peak, width=width) * lab.scene(192, 1, 1, width=5)
        noisy = lab.expose(truth)
        model = hush.train(noisy, steps=10)
        covered.append(np.mean(np.abs(model.predict(noisy) - truth) <= model.uncertainty(noisy)))
    assert 0.85 < np.mean(covered) < 0.95


def test_the_report_is_self_contained_and_keeps_names_as_text(lab):
    name = '<script>alert("é")</script>'
    image = hush.Image(lab.expose(lab.scene(64))[None], "CYX", name=name, channel_names=(name,))
    training = trained(image, steps=10)
    tags, text = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    parser.feed(html_report(training, assess(training)))
    assert "script" not in dict(tags) and "".join(text).count(name) == 2
    sources = [attributes["src"] for _, attributes in tags if "src" in attributes]
    assert len(sources) == 8 and all(source.startswith("data:image/png") for source in sources)
    assert f"denoised with napari-hush {hush.__version__}" in "".join(text)


def test_the_report_has_what_a_supplement_needs(lab, tmp_path):
    scale = {"scale": (1, 0.25, 0.25), "units": (None, "µm", "µm")}
    pixels, path = lab.expose(lab.scene(64), 2), tmp_path / "cell.tif"
    training = trained(hush.Image(pixels, "RYX", sources=(path,), **scale), steps=0, grain="noise")
    preset = Preset(strength=0.7, merge=True)
    record = result_record(training.model, preset, training.report, assess(training), 2)
    page = result_report(record, training.data.images, [(pixels[0], pixels.mean(0))])
    for fact in (
        date.today().isoformat(),
        "cell.tif",
        "2 repeated exposures",
        "mix of 70%",
        "survives",
        "grain counted as noise",
    ):
        assert fact in page
    assert str(tmp_path) not in page
    assert '31.250%">5 µm' in page and '25.000%">2 µm' in page  # Of 16 µm, and of a crop's 8.
    assert "U-Net: convolutional" in page and "Noise2Self" not in page


def test_compare_ranks_a_network_above_a_filter(lab):
    methods = ["classical", "noise2noise", "pretrained"]
    comparison = Comparison(lab.expose(lab.scene(96), 3), "RYX", methods, steps=1)
    list(comparison.run())
    assert comparison.is_ranked and comparison.entries[-1].method == "classical"
    ranks = [entry.rank for entry in comparison.entries]
    assert ranks == [1, 1, 3] and "tie" in comparison.note


def test_compare_does_not_rank_under_correlated_noise(lab):
    noisy = lab.scene() + 15 * ndimage.gaussian_filter(lab.rng.normal(size=(128, 128)), 0.7)
    comparison = Comparison(noisy, steps=2)
    list(comparison.run())
    assert not comparison.is_ranked and "Not ranked" in comparison.note
    assert {(e.method, e.rank) for e in comparison.entries} == {
        ("synthetic", None),
        ("pretrained", None),
        ("classical", None),
    }


def test_a_finding_is_said_once_for_all_channels():

    messages = [
        "Channel 1 (GFP: 488): 3 hot pixels, 0.5% of 100.",
        "Channel 1 (GFP: 488): Stripes.",
        "Channel 2: 12 hot pixels, 0.5% of 100.",
    ]
    assert once_for_all_channels(messages, 2) == [
        "All channels: 3 / 12 hot pixels, 0.5% of 100.",
        messages[1],
    ]
    assert once_for_all_channels(messages, 3)[0].startswith("Channels 1, 2: ")
