"""A result depends on its own image alone, and its findings are true of it."""

import weakref

import numpy as np
import pytest
import tifffile
import torch

import napari_hush as hush
from napari_hush.batch import BatchRun
from napari_hush.training import adaptation


def model_of(noisy, axes=None):
    return hush.train(noisy, axes, method="pretrained")


def camera(lab, light, count=None):
    return (100 + 2 * lab.expose(light, count)).round()


def messages(run):
    return " ".join(finding.message for finding in run.report.findings)


def test_each_kind_of_image_in_a_folder_is_served_as_if_it_were_alone(lab, tmp_path):
    files = {
        "movie": (lab.expose(lab.scene(48, 6, 2, 1), 100), "TYX"),
        "stack": (lab.expose(lab.scene((12, 48, 48))), "ZYX"),
        "image": (lab.expose(lab.scene(48)), "YX"),
    }
    (tmp_path / "raw").mkdir()
    for name, (pixels, axes) in files.items():
        tifffile.imwrite(tmp_path / f"raw/{name}.tif", pixels, imagej=True, metadata={"axes": axes})
    list((batch := BatchRun([tmp_path / "raw"], tmp_path / "out", steps=2)).run())
    for name, (pixels, axes) in files.items():
        result = hush.read(tmp_path / f"out/{name}_denoised.ome.tif").data[...]
        np.testing.assert_allclose(result, hush.denoise(pixels, axes, steps=2), atol=0.01)
    networks = {it.name: it.record["channels"][0]["network"] for it in batch.outcomes}
    assert networks["movie"] == "movie" != networks["stack"]


def test_a_snapshots_model_gives_a_movie_its_context_and_its_network(lab):
    movie = lab.expose(scene := lab.scene(48, 6, 2, 1), 100)
    results = (model_of(*it).predict(movie, "TYX") for it in [(movie[0],), (movie, "TYX")])
    assert lab.gain(*results, scene) == pytest.approx(0, abs=0.3)


def test_hot_pixels_that_are_said_to_be_filled_in_are(lab):
    first, second = (camera(lab, lab.scene()) for _ in range(2))
    second[40, 50] = second[90, 20] = 5000
    run = model_of(first).on(second)
    assert "are filled in" in messages(run) and run.predict()[40, 50] < 400


def test_blinks_that_are_said_to_be_removed_are(lab):
    light = lab.scene(96, width=5)
    blinks = (lab.rng.random((96, 96)) < 0.004) * (lab.rng.random((12, 96, 96)) < 0.2)
    movie = camera(lab, light, 12) + 120 * blinks
    run = model_of(camera(lab, light.T, 12), "TYX").on(movie, "TYX")
    assert "they are removed" in messages(run)
    assert np.sum(run.predict() - (2 * light + 100) > 24) < 10
    alone = hush.train(movie, "TYX", method="pretrained", context=False)
    assert "they are removed" not in messages(alone.on(movie, "TYX"))


def test_another_images_hot_pixel_spares_a_spot(lab):
    first = camera(lab, lab.scene())
    first[40, 50] = 9000
    second = camera(lab, lab.scene() + 300 * lab.blob(40, 50, 0.7))
    own = model_of(second).predict(second)
    assert model_of(first).predict(second)[40, 50] == pytest.approx(own[40, 50], abs=30)


def test_a_hot_pixel_that_only_several_fields_reveal_is_filled_in_each(lab):
    fields = [camera(lab, lab.scene()) for _ in range(4)]
    for field in fields:
        field[40, 50] += 200
    assert model_of(fields[0]).predict(fields[0])[40, 50] > fields[0][40, 50] - 60
    assert model_of(fields).predict(fields[0])[40, 50] < fields[0][40, 50] - 150


def test_a_refilled_buffer_is_a_new_movie(lab):
    first, second = (lab.expose(lab.scene(48, 6, 2, 1), 100) for _ in range(2))
    model = model_of(image := hush.Image(first, "TYX"))
    model.predict(image)
    first[:] = second
    np.testing.assert_allclose(model.predict(image), model.predict(second, "TYX"), atol=0.01)


def test_nothing_that_is_known_of_an_image_outlives_its_run(lab):
    model = model_of(image := hush.Image(lab.expose(lab.scene(48), 40), "TYX"))
    (run := model.on(image)).predict()
    pixels, scene = weakref.ref(image.data), weakref.ref(run.scene)
    del run, image
    assert pixels() is None and scene() is None


def test_adaptation_keeps_no_weights_that_are_worse_on_held_out_pixels(lab, monkeypatch):
    def spoiling(network, *_):
        while True:
            with torch.no_grad():
                network.head.bias += 0.05
            yield

    monkeypatch.setattr(adaptation, "descend", spoiling)
    noisy = lab.expose(lab.scene(64), 2)
    model = hush.train(noisy, "RYX", steps=20)
    (_, first), *_, (_, last) = model.channels[0].history.validation
    assert last > 1.2 * first and model.channels[0].history.kept_step == 0
    assert np.array_equal(model.predict(noisy, "RYX"), model_of(noisy, "RYX").predict(noisy, "RYX"))
