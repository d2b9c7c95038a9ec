"""What is drawn of a result, what its layer holds, and in which order it is worked out."""

import copy
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_hush as hush
from napari_hush import io
from napari_hush.data import chunks
from napari_hush.gui import cache, view
from napari_hush.gui.cache import ChunkCache
from napari_hush.model.lazy import Prediction
from napari_hush.predict.recording import Recording


@pytest.fixture
def two_channels(quick, noisy, tmp_path):
    hush.write(tmp_path / "a.ome.tif", hush.Image(noisy(2, 3), "CZYX", (1, 2, 0.5, 0.5)))
    raw = quick.viewer.open(tmp_path / "a.ome.tif", plugin="napari-hush")
    return list(zip(raw, quick.denoise(), strict=True))


@pytest.fixture
def computed(monkeypatch):
    """The chunks that the network is asked for. Each holds one plane."""
    boxes, compute = [], Prediction.__call__

    def noting(prediction, index):
        assert threading.current_thread() is not threading.main_thread()
        boxes.append(index)
        return compute(prediction, index)

    monkeypatch.setattr(chunks, "_CHUNK_PIXELS", 1)
    monkeypatch.setattr(Prediction, "__call__", noting)
    return boxes


@pytest.mark.parametrize("ndisplay", [2, 3])
def test_the_wipe_and_the_flip_change_the_screen_and_never_the_data(quick, two_channels, ndisplay):
    viewer, box = quick.viewer, quick.panel.results
    viewer.dims.ndisplay = ndisplay
    viewer.dims.set_current_step(0, 1)
    view.camera(viewer).center = two_channels[0][0].data_to_world((1, 40, 30))
    plane = np.s_[1] if ndisplay == 2 else np.s_[:]
    pairs = [(np.asarray(raw.data), layer.data.copy(), layer) for raw, layer in two_channels]
    quick.press(box.wipe)
    for raw, denoised, layer in pairs:
        np.testing.assert_array_equal(quick.drawn(layer)[..., :30], raw[plane][..., :30])
        np.testing.assert_array_equal(quick.drawn(layer)[..., 36:], denoised[plane][..., 36:])
        np.testing.assert_array_equal(layer.data[plane], denoised[plane])
        np.testing.assert_array_equal(copy.deepcopy(layer.data), denoised)
    quick.press(box.wipe)
    for shown in 0, 1:
        viewer.keymap[next(iter(viewer.keymap))](viewer)
        assert box.flip.isChecked() == (shown == 0)
        for pair in pairs:
            np.testing.assert_array_equal(quick.drawn(pair[2]), pair[shown][plane])
    assert isinstance(pairs[0][2].data, np.ndarray)


def test_the_eye_of_an_additive_result_swaps_it_with_its_source(quick, two_channels):
    (raw_1, result_1), (raw_2, result_2) = two_channels
    assert list(quick.viewer.layers) == [raw_1, result_1, raw_2, result_2]
    assert not raw_2.visible
    raw_1.visible = True  # An opaque result covers it.
    assert result_1.visible
    result_2.visible = False
    assert raw_2.visible
    result_2.visible = True
    assert not raw_2.visible
    quick.viewer.dims.ndisplay = 3
    assert not raw_1.visible
    quick.viewer.layers.remove(result_1)
    assert raw_1.visible


def test_strength_acts_at_once_and_is_saved(quick, noisy, answer, tmp_path):
    raw = quick.viewer.add_image(noisy()).data
    (layer,) = quick.denoise()
    expected = raw + 0.4 * (layer.data - raw)
    quick.panel.results.strength.setValue(40)
    np.testing.assert_allclose(quick.drawn(layer), expected, rtol=1e-5)
    answer(tmp_path / "a.ome.tif")
    quick.press(quick.panel.results.save)
    np.testing.assert_allclose(hush.read(tmp_path / "a.ome.tif").data, expected, rtol=1e-5)
    assert io.read_provenance(tmp_path / "a.ome.tif")["strength"] == 0.4
    quick.wait(lambda: isinstance(layer.data, np.ndarray))
    np.testing.assert_allclose(layer.data, expected, rtol=1e-5)


def test_strength_acts_on_every_channel_layer(quick, two_channels):
    expected = [(np.asarray(raw.data) + layer.data) / 2 for raw, layer in two_channels]
    quick.panel.results.strength.setValue(50)
    quick.wait(lambda: quick.panel.result.whole is not None or quick.panel.status.error.text())
    quick.finish()
    np.testing.assert_allclose([layer.data for _, layer in two_channels], expected, rtol=1e-5)


def test_the_purpose_changes_the_same_layer_and_travels(quick, noisy, answer, tmp_path):
    raw, box = quick.viewer.add_image(noisy()).data, quick.panel.results
    (layer,) = quick.denoise()
    assert layer.metadata["napari-hush"]["purpose"] == "measuring"
    measuring = layer.data.copy()
    assert quick.press(box.purpose.viewing) == []
    expected = quick.panel.result.model.predict(raw, purpose="viewing")
    np.testing.assert_allclose(layer.data, expected, atol=0.05)
    assert abs(measuring - expected).max() > 0.5 and "statistics" in box.summary.text()
    answer(tmp_path / "a.tif")
    quick.press(box.save)
    assert '"viewing"' in io.read_provenance(tmp_path / "a.tif")["methods"]
    answer(tmp_path / "a.safetensors")
    quick.press(box.save_model)
    assert hush.load(tmp_path / "a.safetensors").settings["preset"]["purpose"] == "viewing"


def test_corrected_axes_turn_the_view(quick, noisy):
    quick.viewer.add_image(noisy(6).transpose(1, 2, 0))
    quick.see_checks()
    for at, axis in enumerate("YX"):
        quick.panel.data.axes[at].choose(axis)
    assert quick.viewer.dims.displayed == (0, 1)


def test_pixels_that_the_user_puts_in_a_result_layer_stay(quick, noisy):
    quick.viewer.add_image(noisy())
    (layer,) = quick.denoise()
    layer.data = own = layer.data - 100
    quick.panel.canvas.wipe.flip(True)
    assert layer.data is own


def test_the_layer_is_there_before_the_model(user, noisy):
    source = user.viewer.add_image(noisy(), name="a")
    user.click(user.panel.denoise_button)
    assert user.names == ["a", "a preview"]
    assert user.viewer.layers[1].data.shape == source.data.shape
    user.finish()
    assert user.names == ["a", "a denoised"]


def test_what_is_on_screen_comes_first_and_the_rest_follows(quick, noisy, computed):
    source = quick.viewer.add_image(noisy(5)[:, :40, :40], axis_labels=("fields", "y", "x"))
    quick.viewer.dims.set_current_step(0, 3)
    (layer,) = quick.denoise()
    assert [box[0].start for box in computed] == [3, 4, 2, 1, 0]
    expected = quick.panel.result.model.predict(source.data, "FYX")
    np.testing.assert_allclose(layer.data, expected, atol=0.05)


def test_a_huge_movie_is_denoised_only_where_it_is_looked_at(quick, noisy, computed, monkeypatch):
    monkeypatch.setattr(cache, "LARGEST_IN_MEMORY", 2 * 24 * 40 * 40)
    frames = noisy(7)[:, :40, :40]
    movie = np.tile(frames, (300, 1, 1))
    quick.viewer.add_image(movie, axis_labels=("fields", "y", "x"))
    (layer,) = quick.denoise()
    expected = quick.panel.result.model.predict(frames, "FYX")
    quick.viewer.dims.set_current_step(0, 705)
    quick.finish()
    np.testing.assert_allclose(quick.drawn(layer), expected[705 % 7], atol=0.05)
    assert len(computed) < 25

    quick.viewer.dims.order = 1, 0, 2
    quick.viewer.dims.set_current_step(1, 20)
    view.camera(quick.viewer).center = 0, 1400, 20
    quick.finish()
    np.testing.assert_allclose(quick.drawn(layer)[1400:1403], expected[:3, 20], atol=0.05)
    assert len(computed) < 60


def test_a_long_movie_shows_a_draft_while_its_frames_are_summarised(quick, noisy, monkeypatch):
    summarise, may_go_on = Recording.view, threading.Event()

    def held_up(*arguments):
        assert may_go_on.wait(60)
        return summarise(*arguments)

    raw = quick.viewer.add_image(noisy(40)[:, :40, :40], axis_labels=("time", "y", "x")).data
    quick.see_checks()
    monkeypatch.setattr(Recording, "view", held_up)
    quick.click(quick.panel.denoise_button)
    layer, frame = quick.viewer.layers[1], quick.viewer.dims.current_step[0]
    quick.wait(lambda: quick.panel.canvas.is_drawn(layer))
    draft = quick.drawn(layer)
    may_go_on.set()
    quick.finish()
    expected = quick.panel.result.model.predict(raw)
    np.testing.assert_allclose(quick.drawn(layer), expected[frame], atol=0.05)
    assert 0 < np.std(draft - expected[frame]) < np.std(raw - expected) / 2


def test_a_result_too_large_for_memory_is_saved_whole(quick, noisy, answer, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "LARGEST_IN_MEMORY", 100)
    raw = quick.viewer.add_image(noisy(3)[:, :40, :40]).data
    quick.denoise()
    quick.panel.results.strength.setValue(50)
    answer(tmp_path / "a.ome.zarr")
    quick.press(quick.panel.results.save)
    expected = quick.panel.result.model.predict(raw, strength=0.5)
    np.testing.assert_allclose(hush.read(tmp_path / "a.ome.zarr").data, expected, atol=1e-3)


def test_a_merged_image_has_its_own_uncertainty_and_methods_text(quick, noisy, answer, tmp_path):
    raw = quick.viewer.add_image(noisy(4), axis_labels=("repeats", "y", "x")).data
    (merged,), (interval,) = quick.denoise(), quick.press(quick.panel.results.uncertainty)
    model = quick.panel.result.model
    np.testing.assert_allclose(merged.data, model.merge(raw, "RYX"), atol=0.05)
    assert interval.data.shape == merged.data.shape
    assert interval.data.mean() < 0.85 * model.uncertainty(raw[0]).mean()
    answer(tmp_path / "a.html")
    quick.press(quick.panel.results.report)
    assert "The 4 repeated exposures were aligned" in (tmp_path / "a.html").read_text("utf-8")


def test_a_pyramid_is_drawn_from_its_own_levels(quick, noisy):
    pixels = noisy()
    quick.viewer.add_image([pixels, pixels[::2, ::2], pixels[::4, ::4]])
    (layer,) = quick.denoise()
    np.testing.assert_array_equal(layer.data[2], np.asarray(layer.data[0])[::4, ::4])


@given(st.data())
def test_a_cache_reads_like_the_array_behind_it(monkeypatch, data):
    for name, size in ("_CHUNK_PIXELS", 40), ("_TILE", 4), ("_LARGEST_WHOLE_PLANE", 16):
        monkeypatch.setattr(chunks, name, size)
    monkeypatch.setattr(cache, "LARGEST_IN_MEMORY", 200)
    shape = data.draw(st.tuples(*[st.integers(1, 11)] * 3))
    whole = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    cached = ChunkCache(hush.Image(whole, data.draw(st.permutations("TYX"))), whole.__getitem__)
    index = tuple(data.draw(st.slices(size) | st.integers(0, size - 1)) for size in shape)
    np.testing.assert_array_equal(cached[index], whole[index])


def test_training_can_be_limited_to_a_region_and_some_frames(user, noisy):
    user.viewer.add_image(noisy(6), scale=(1, 2, 2), axis_labels=("time", "y", "x"))
    user.see_checks()
    part = user.panel.part
    (drawing,) = user.press(part.draw)
    drawing.add_rectangles([[9.5, 19.5], [59.5, 69.5]])
    part.first.setValue(4)
    (layer,) = user.denoise()
    assert user.panel.result.training.data.images[0].shape == (2, 50, 50)
    assert layer.data.shape == (6, 80, 96)
    assert layer.metadata["napari-hush"]["trained_on"] == {
        "T": [4, 6],
        "Y": [10, 60],
        "X": [20, 70],
    }
    user.viewer.add_image(noisy())
    assert part.spans() == {}
