import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import torch
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_hush as hush
from napari_hush.methods import METHODS
from napari_hush.nets import GuidedNetwork


@pytest.mark.parametrize("shape", [(840, 643), (301, 517), (40, 40), (1, 1), (3, 200)])
def test_any_size_comes_out_as_it_went_in(lab, shape):
    result = hush.denoise(lab.expose(np.full(shape, 20)), steps=2)
    assert result.shape == shape and np.isfinite(result).all()


@settings(max_examples=40)
@given(
    st.data(),
    st.sets(st.sampled_from("FRTZC"), max_size=3),
    st.sampled_from(["B", "H", "b", ">i2", "e", "f", "d"]),
)
def test_any_axes_type_and_method_give_a_result_or_a_reason(lab, data, extra, dtype):
    axes = "".join(data.draw(st.permutations([*sorted(extra), "Y", "X"])))
    shape = [data.draw(st.integers(1, 70 if axis in "YX" else 3)) for axis in axes]
    noisy = lab.rng.poisson(20, shape).astype(dtype)
    untouched = noisy.copy()
    method = data.draw(
        st.sampled_from(sorted(set(METHODS) - {"supervised", "noise2noise", "classical"}))
    )
    result = hush.denoise(noisy, axes.lower(), method=method, steps=1)
    assert result.shape == noisy.shape and result.dtype == np.float32
    assert result.mean() == pytest.approx(noisy.mean(dtype="f8"), rel=0.01)
    assert np.array_equal(noisy, untouched)


def test_lazy_arrays_and_images_give_what_numpy_gives(lab):
    noisy = lab.expose(lab.scene(64), 3)
    model = hush.train(da.from_array(noisy, 20), "TYX", steps=4)
    for source in da.from_array(noisy, 20), zarr.array(noisy), hush.Image(noisy, "TYX"):
        assert np.array_equal(model.predict(source), model.predict(noisy, "TYX"))


def test_a_list_gives_a_list_unless_the_axes_stack_it(lab):
    fields = [lab.expose(lab.scene(size)) for size in (64, (40, 90))]
    assert [r.shape for r in hush.denoise(fields, "YX", steps=2)] == [(64, 64), (40, 90)]
    repeats = list(lab.expose(lab.scene(64), 3))
    assert hush.denoise(repeats, "RYX", steps=2).shape == (3, 64, 64)


@pytest.mark.parametrize("form", ["list", "movie", "target"])
def test_choosing_noise2noise_says_that_the_planes_are_repeats(lab, form):
    pair = lab.expose(lab.scene(64), 2)
    source, target = {"list": (list(pair), None), "movie": (pair, None), "target": pair}[form]
    model = hush.train(source, method="noise2noise", target=target, steps=2)
    assert model.method == "noise2noise" and model.channels[0].history.steps == 2


@pytest.mark.parametrize("value", [0, 7.5, 65535])
def test_a_constant_image_stays_constant(value):
    assert (hush.denoise(np.full((64, 64), value)) == value).all()


@pytest.mark.parametrize("gap", [np.s_[5, 7], np.s_[20:24], np.s_[:, :60], np.s_[:]])
@pytest.mark.parametrize("method", ["auto", "synthetic"])
def test_nan_stays_only_where_it_was(lab, gap, method):
    truth = lab.scene()
    noisy = lab.expose(truth)
    whole = hush.denoise(noisy, method="pretrained")
    noisy[gap] = np.nan
    result = hush.denoise(noisy, method=method, steps=6)
    known = ~np.isnan(noisy)
    assert np.array_equal(np.isnan(result), ~known)
    assert not known.any() or lab.gain(result[known], whole[known], truth[known]) > -0.5


@pytest.mark.parametrize(("gain", "offset"), [(1e-7, 0), (300, 5e4), (1, -1000)])
def test_the_result_follows_the_inputs_scale(lab, gain, offset):
    noisy = lab.expose(lab.scene(64))
    plain, scaled = (hush.denoise(x, method="pretrained") for x in (noisy, noisy * gain + offset))
    assert np.abs((scaled - offset) / gain - plain).mean() < 0.02


@pytest.mark.parametrize("factor", [1 / 50, 200])
def test_a_model_serves_data_of_quite_another_brightness(lab, factor):
    truth = lab.scene()
    noisy = lab.expose(truth)
    result = hush.train(noisy, steps=20).predict(noisy * factor) / factor
    assert lab.gain(result, noisy, truth) > 9


def test_parts_of_a_recording_get_one_normalisation(lab):
    recording = lab.expose(lab.scene(64), 4) * np.array([1, 1, 3, 3], "f4")[:, None, None]
    model = hush.train(recording, "FYX", steps=4)
    parts = model.predict([recording[:2], recording[2:]], "FYX")
    np.testing.assert_allclose(np.concatenate(parts), model.predict(recording, "FYX"), atol=0.05)


def test_faint_stripes_are_not_amplified(lab):
    truth = lab.scene(192)
    noisy = lab.expose(truth) + lab.rng.normal(0, 1, (192, 1))
    before, after = ((x - truth).mean(1).std() for x in (noisy, hush.denoise(noisy)))
    assert after < 0.6 * before


@pytest.mark.parametrize("photons", [0.003, 0.03])
def test_scattered_single_photons_keep_their_sum(lab, photons):
    counts = lab.rng.poisson(lab.scene(256) * photons / 15)
    result = hush.denoise(counts, steps=4)
    assert result.min() >= 0 and result.sum() == pytest.approx(counts.sum(), rel=0.003)


def test_a_real_one_pixel_spot_survives(lab):
    truth = lab.scene()
    spots = tuple(lab.rng.integers(8, 120, (2, 12)))
    truth[spots] += 150
    assert np.median(hush.denoise(lab.expose(truth))[spots] / truth[spots]) > 0.85


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"axes": "YX"}, r"name 2 dimensions.*\(10, 32, 32\)"),
        ({"axes": "QYX"}, "Unknown axis Q"),
        ({"axes": "YYX"}, "twice"),
        ({"method": "magic"}, "Unknown method 'magic'"),
        ({"device": "abacus"}, "Unknown device"),
        ({"device": "cuda:99"}, "not available"),
        ({"steps": -1}, "whole number"),
        ({"method": "supervised"}, "needs a clean image"),
        ({"method": "blind-spot", "target": np.ones((10, 32, 32))}, "uses no target"),
        ({"target": np.ones((9, 32, 32))}, r"\(10, 32, 32\).*\(9, 32, 32\)"),
    ],
)
def test_bad_options_name_their_cause(lab, options, words):
    with pytest.raises(hush.HushError, match=words):
        hush.train(lab.expose(lab.scene(32), 10), **options)


@pytest.mark.parametrize(
    "source",
    [[], None, np.ones(9), np.ones((0, 9)), np.ones((9, 9), complex), torch.ones(9, 9), "no.tif"],
)
def test_what_is_no_image_is_refused(source):
    with pytest.raises(hush.HushError):
        hush.denoise(source)


def test_repeats_of_unequal_size_name_both_shapes():
    with pytest.raises(hush.HushError, match=r"\(40, 40\).*\(40, 41\)"):
        hush.train([np.ones((40, 40)), np.ones((40, 41))], "RYX")


@pytest.mark.parametrize("method", ["noise2noise", "supervised"])
def test_an_image_paired_with_itself_is_refused(lab, method):
    noisy = lab.expose(lab.scene(64))
    with pytest.raises(hush.HushError):
        hush.train(noisy, target=noisy, method=method, steps=2)


def test_running_out_of_memory_is_explained(lab, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(GuidedNetwork, "forward", full)
    with pytest.raises(hush.HushError, match="ran out of memory"):
        hush.denoise(lab.expose(lab.scene(64)))


def run_python(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def test_importing_the_package_and_the_command_loads_nothing_heavy():
    run_python(
        "import sys, napari_hush, napari_hush.cli\n"
        "assert not {'torch', 'numpy', 'napari', 'qtpy'} & set(sys.modules)"
    )


def test_the_engine_runs_without_qt_or_napari():
    run_python(
        "import sys; sys.modules.update(napari=None, qtpy=None, PyQt6=None, magicgui=None)\n"
        "import numpy as np, napari_hush as hush\n"
        "assert hush.denoise(np.random.default_rng(0).normal(size=(64, 64)), steps=2).std() < 0.5"
    )


def test_a_few_blazing_beads_do_not_spoil_the_rest(lab):
    truth = lab.scene(192, peak=10, background=2)
    beads = 6e4 * (lab.blob(10, 10, 1, 192) + lab.blob(20, 40, 1, 192))
    noisy = lab.expose(truth + beads)
    assert lab.gain(hush.denoise(noisy, steps=10)[110:], noisy[110:], truth[110:]) > 10
