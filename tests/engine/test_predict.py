from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_hush.corrections import Clipping, HotPixels, masked
from napari_hush.data import Noise, Preset
from napari_hush.data.image import Image
from napari_hush.data.plan import Plan
from napari_hush.nets.weights import build, pretrained, weights_of
from napari_hush.noise.scaling import Normalisation
from napari_hush.predict import Scene
from napari_hush.predict.denoiser import Denoiser
from napari_hush.predict.predictor import Predictor
from napari_hush.predict.quantities import denoised_value

CPU = torch.device("cpu")
NOISE = Noise(((0, 1), (1000, 1001)), rows=0.5, columns=0.5)
exact = build(weights_of(pretrained(CPU, "conditioned")), CPU, "conditioned")
exact = Denoiser(exact, CPU, Normalisation(20, 4), Plan(noise=NOISE)).network
exact.precision = torch.float32


def predictor(image, network=exact, **plan):
    denoiser = Denoiser(network, CPU, Normalisation(20, 4), Plan(noise=NOISE, **plan))
    denoisers = [denoiser] * image.size("C")
    computations = [partial(denoised_value, Preset())] * len(denoisers)
    return Predictor(Scene(image, denoisers), denoisers, computations)


def run(predictor, image):
    result = np.full(image.shape, np.nan, np.float32)
    fractions = list(predictor.write(result))
    assert fractions == sorted(fractions) and fractions[-1] == 1
    return result


@settings(max_examples=5)
@given(st.integers(449, 700), st.integers(449, 700), st.booleans())
def test_tiled_equals_untiled(lab, height, width, in_float32):
    image = Image(lab.expose(lab.scene((height, width))), "YX")
    network = exact if in_float32 else pretrained(CPU, "conditioned")
    whole, tiled = predictor(image, network), predictor(image, network)
    tiled.side = 256
    assert len(whole.blocks()) == 1 and len(tiled.blocks()) >= 4
    rounding = 1e-3 if network.precision == torch.float32 else 0.1
    np.testing.assert_allclose(run(tiled, image), run(whole, image), atol=rounding, rtol=0)


@pytest.mark.parametrize("at", [128, 131, 135])
def test_no_pixel_reaches_beyond_the_halo(at):
    image = torch.randn(1, 1, 264, 264, generator=torch.Generator().manual_seed(0))
    image.requires_grad_()
    (influence,) = torch.autograd.grad(exact(image).image[0, 0, at, at], image)
    assert 40 < (influence[0, 0].nonzero() - at).abs().max() <= exact.halo


@given(st.integers(2, 40), st.integers(1, 12))
def test_context_does_not_depend_on_how_the_stack_is_cut(lab, frames, planes_at_once):
    image = Image(lab.expose(lab.scene(16), frames), "TYX")
    cut = predictor(image, context_axis="T")
    cut.limit = planes_at_once * 16 * 16 // 12 + 1
    expected = run(predictor(image, context_axis="T"), image)
    np.testing.assert_allclose(run(cut, image), expected, atol=1e-3)


@given(st.data(), st.sets(st.sampled_from("FRTZC")))
def test_the_order_of_axes_changes_nothing(lab, data, extra):
    axes = "".join(sorted(extra)) + "YX"
    shape = [data.draw(st.integers(1, 40 if axis in "YX" else 3)) for axis in axes]
    pixels = lab.expose(np.full(shape, 20.0))
    order = data.draw(st.permutations(range(len(axes))))
    plain = Image(pixels, axes)
    shuffled = Image(pixels.transpose(order), "".join(axes[i] for i in order))
    expected = run(predictor(plain, context_axis="Z"), plain)
    assert np.isfinite(expected).all()
    result = run(predictor(shuffled, context_axis="Z"), shuffled)
    np.testing.assert_allclose(result, expected.transpose(order), atol=1e-3)


def test_a_preview_equals_the_result(lab):
    image = Image(lab.expose(lab.scene(320), 12).reshape(6, 2, 320, 320), "TCYX")
    result = run(predictor(image, context_axis="T"), image)
    window = {"T": 4, "C": 1, "Y": slice(128, 192), "X": slice(64, 999)}
    preview = predictor(image, context_axis="T").plane(window)
    np.testing.assert_allclose(preview, result[4, 1, 128:192, 64:], atol=1e-3)


def test_when_memory_runs_out_the_tiles_shrink(lab):
    def small_card(image, hidden, context):
        if image.numel() > 500**2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return exact(image, hidden, context)

    image = Image(lab.expose(lab.scene(600), 2), "FYX")
    cramped = predictor(image, small_card)
    cramped.limit, cramped.side = 2**22, 2048
    np.testing.assert_allclose(run(cramped, image), run(predictor(image), image), atol=1e-3)


@pytest.mark.parametrize("photons", [0.02, 1, 300])
def test_every_plane_keeps_its_total_intensity(lab, photons):
    flicker = np.array([1, 0.7, 1.2, 1])[:, None, None]
    image = Image(lab.rng.poisson(lab.scene((70, 93)) * photons / 15 * flicker), "TYX")
    result = run(predictor(image, context_axis="T"), image)
    np.testing.assert_allclose(result.sum((1, 2)), image.data.sum((1, 2)), rtol=1e-3)


def test_a_detectors_limits_do_not_clip_a_brighter_image(lab):
    image = Image(lab.expose(lab.scene(64, peak=900)), "YX")
    assert run(predictor(image, corrections=(Clipping(0.0, 255.0),)), image).max() > 700


def test_a_hot_pixel_is_read_neither_in_its_plane_nor_in_the_context(lab):
    pixels = lab.expose(lab.scene(32), 5)
    plan = {"context_axis": "T", "corrections": (HotPixels(((9, 20),), (32, 32)),)}
    results = []
    for value in 0, 4000:
        pixels[:, 9, 20] = value
        results.append(run(predictor(image := Image(pixels, "TYX"), **plan), image))
    assert np.array_equal(*results)


@given(st.integers(0, 40), st.integers(22, 26), st.sampled_from([0.0, 50.0]))
def test_a_lit_constant_stretch_of_24_pixels_is_set_aside(lab, start, length, value):
    plan = Plan(noise=Noise(((5, 6), (65, 66))))
    planes = torch.from_numpy(lab.expose(lab.scene((3, 66)), 2))
    planes[1, 1, start : start + length] = value
    kept = masked(planes, plan).kept
    assert torch.equal(kept, (planes == 50) & (length >= 24))
