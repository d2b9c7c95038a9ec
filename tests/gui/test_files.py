"""Opening and saving from the panel, and whole folders."""

from dataclasses import replace
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import tifffile
from npe2 import PluginManager, PluginManifest
from PIL import Image as Picture

import napari_hush as hush
from napari_hush import io
from napari_hush.gui import view


@pytest.fixture
def z_stack(noisy, tmp_path):
    path = tmp_path / "é stack.tif"
    pixels = noisy(5, 2) * np.array([1, 9], np.uint16)[:, None, None]
    metadata = {"axes": "ZCYX", "spacing": 0.8, "unit": "um"}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(4, 4), metadata=metadata)
    return path


def test_another_readers_layer_gets_axes_and_pixel_size_from_its_file(user, z_stack):
    user.viewer.open(z_stack, plugin="napari")
    source = user.panel.data.choice().open()
    assert (source.image.axes, source.axes_origin) == ("ZCYX", "from the file")
    assert source.image.scale == (0.8, 1, 0.25, 0.25)

    user.viewer.layers.clear()
    user.viewer.open(z_stack, plugin="napari", channel_axis=1)
    image = user.panel.data.choice().open().image
    assert (image.axes, image.scale) == ("CZYX", (1, 0.8, 0.25, 0.25))


def test_a_file_is_opened_lazily_and_saved_with_its_calibration(user, z_stack, answer, tmp_path):
    user.panel.files.open([z_stack])
    user.finish()
    sources = list(user.viewer.layers)
    assert all(isinstance(layer.data, da.Array) for layer in sources)
    assert list(sources[1].scale) == [0.8, 0.25, 0.25]
    shown = user.denoise()
    for source, result in zip(sources, shown, strict=True):
        assert (result.name, result.colormap) == (f"{source.name} denoised", source.colormap)
        assert result.data.mean() == pytest.approx(float(source.data.mean()), rel=0.01)

    answer(tmp_path / "out.tif")
    user.press(user.panel.results.save)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.imagej_metadata["spacing"] == pytest.approx(0.8)
        np.testing.assert_array_equal(file.asarray(), np.stack([it.data for it in shown], 1))

    before = z_stack.read_bytes()
    answer(z_stack)
    user.press(user.panel.results.save, may_fail=True)
    assert "input" in user.panel.status.error.text()
    assert z_stack.read_bytes() == before


def test_a_dropped_file_has_its_calibration_names_and_colours(user, noisy, tmp_path):
    pixels = noisy(2)
    pixels[:, ::9, ::9] = 65535
    image = hush.Image(pixels, "CYX", (1, 0.2, 0.2), (None, "µm", "µm"), ("DAPI", "<b>"))
    hush.write(tmp_path / "a.ome.zarr", replace(image, channel_colors=("#0000FF", "#FF8000")))
    first, second = user.viewer.open(tmp_path / "a.ome.zarr", plugin="napari-hush")
    assert user.names == ["a DAPI", "a <b>"]
    assert (list(first.scale), str(first.units[0])) == ([0.2, 0.2], "micrometer")
    assert (first.colormap.name, second.blending) == ("blue", "additive")
    np.testing.assert_allclose(second.colormap.colors[-1], (1, 0.5, 0, 1), atol=0.01)
    assert first.contrast_limits[1] < 2 * noisy().max()
    assert user.panel.data.choice().open().image.channel_names == image.channel_names


def test_the_manifest_offers_every_format():
    offered = PluginManifest.from_file(Path(hush.__file__).with_name("napari.yaml")).contributions
    assert offered.readers[0].filename_patterns == [f"*{it}" for it in io.READABLE_SUFFIXES]
    written = tuple(offered.writers[0].filename_extensions)
    assert all(it.endswith(written) for kind in io.OUTPUT_FORMATS.values() for it in kind.suffixes)


def test_whatever_napari_saves_by_itself_is_still_saved_by_napari():
    """Plugins are found in any order, so ours is registered first."""
    plain, with_hush = PluginManager(), PluginManager()
    with_hush.register(PluginManifest.from_file(Path(hush.__file__).with_name("napari.yaml")))
    for manager in plain, with_hush:
        manager.register(PluginManifest.from_distribution("napari"))
    suffixes = [it for kind in io.OUTPUT_FORMATS.values() for it in kind.suffixes]
    for kinds in ["image"], ["labels"], ["image", "image"], ["image", "labels"]:
        for name in "a", "a.png", "a.TIF", *(f"a{suffix}" for suffix in suffixes):
            if (chosen := plain.get_writer(name, kinds))[0]:
                assert with_hush.get_writer(name, kinds) == chosen
    assert next(with_hush.iter_compatible_writers(["image"])).plugin_name == "napari"


def test_a_layers_own_save_keeps_any_type_and_rgb(user, tmp_path):
    for shape, dtype in ((20, 20), "float64"), ((20, 20), "int64"), ((40, 40, 3), "uint8"):
        pixels = np.random.default_rng(0).integers(99, size=shape).astype(dtype)
        user.viewer.add_image(pixels).save(str(tmp_path / "a.tif"))
        np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), pixels, strict=True)


def test_naparis_own_save_keeps_axes_calibration_and_record(quick, z_stack, tmp_path):
    def save(name, *layers):
        quick.viewer.layers.selection = set(layers)
        quick.viewer.layers.save(str(tmp_path / name), selected=True, plugin="napari-hush")
        return hush.read(tmp_path / name), io.read_provenance(tmp_path / name)

    raw = quick.viewer.open(z_stack, plugin="napari-hush")
    results = quick.denoise()
    image, record = save("raw.ome.tif", raw[1])
    assert (image.axes, image.scale, image.data.dtype) == ("ZYX", (0.8, 0.25, 0.25), np.uint16)
    assert not record
    image, record = save("both.tif", *results)
    assert (image.size("C"), image.size("Z"), record["result"]) == (2, 5, "denoised")
    image, _ = save("second.tif", results[1])
    np.testing.assert_array_equal(image.read({"C": 0}, "ZYX"), results[1].data)
    with pytest.raises(hush.HushError, match="input"):
        save(z_stack.name, results[0])

    quick.viewer.open(tmp_path / "second.tif", plugin="napari-hush")
    quick.see_checks()
    assert "already denoised" in quick.panel.data.notes.text()


@pytest.mark.parametrize("axes", ["ZCYX", "RCYX"])
def test_a_saved_result_opens_with_its_raw_image_and_verdict(
    quick, z_stack, answer, tmp_path, axes
):
    box = quick.panel.results
    quick.viewer.open(z_stack, plugin="napari-hush")
    quick.see_checks()
    quick.panel.data.axes[0].choose(axes[0])
    layers = quick.denoise()
    box.strength.setValue(60)
    (tmp_path / "out").mkdir()
    answer(path := tmp_path / "out" / "a.ome.tif")
    quick.press(box.save)
    names, verdict, pixels = quick.names, box.summary.text(), np.array(layers[1].data)
    assert str(tmp_path) not in str(io.read_provenance(path))

    quick.viewer.layers.clear()
    quick.viewer.open(path, plugin="napari-hush")
    quick.wait(lambda: quick.panel.result and quick.panel.is_idle)
    assert (quick.names, box.summary.text(), box.percent.text()) == (names, verdict, "60%")
    np.testing.assert_allclose(quick.viewer.layers[-1].data, pixels, rtol=1e-6)
    quick.click(box.flip)
    assert quick.drawn(quick.viewer.layers[-1]).std() > pixels.std()
    answer(tmp_path / "report.html")
    quick.press(box.report)
    assert "mix of 60%" in (tmp_path / "report.html").read_text("utf-8")

    quick.viewer.layers.clear()
    tifffile.imwrite(other := tmp_path / "other.tif", tifffile.imread(z_stack) + 1)
    assert io.find_raw(io.read_provenance(path)["raw"] | {"files": [other]}, path) is None


def test_a_figure_has_her_colours_one_contrast_and_a_scale_bar(quick, z_stack, answer, tmp_path):
    raw = quick.viewer.open(z_stack, plugin="napari-hush")
    results = quick.denoise()
    for layer, colour in zip(results, ("red", "blue"), strict=True):
        layer.colormap = colour
    results[0].contrast_limits = 100, 140
    view.camera(quick.viewer).zoom /= 2
    answer(tmp_path / "figure.png")
    quick.press(quick.panel.results.figure)
    figure, depth = (
        np.array(Picture.open(tmp_path / "figure.png")),
        quick.viewer.dims.current_step[0],
    )
    assert len(figure) == 800  # Each pixel is repeated 10 times.
    for half, layer in (figure[:, :960], raw[0]), (figure[:, -960:], results[0]):
        expected = 255 * np.clip((np.asarray(layer.data[depth], float) - 100) / 40, 0, 1)
        np.testing.assert_allclose(half[100:650:10, ::10, 0], expected[10:65], atol=1)
    assert not figure[100:650, :960, 1].any()
    assert (figure[-35, -960:, 1] == 255).sum() == 200  # 5 µm, in pixels of 0.25 µm.


def test_the_chosen_file_type_overrules_the_suggested_name(quick, noisy, answer, tmp_path):
    quick.viewer.add_image(noisy())
    quick.denoise()
    answer(tmp_path / "a.ome.tif", kind="ImageJ TIFF (*.tif)")
    quick.press(quick.panel.results.save)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.is_imagej


def test_other_series_are_offered_and_bad_files_reported(user, noisy, tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as file:
        for name, pixels in ("left", noisy()), ("right", noisy()[:40]):
            file.write(pixels, metadata={"Name": name, "axes": "YX"})
    (tmp_path / "empty.tif").touch()
    user.panel.files.open([tmp_path / "empty.tif", tmp_path / "two.ome.tif"])
    user.finish(may_fail=True)
    assert "empty" in user.panel.status.error.text()
    assert user.names == ["two_left"]
    series = user.panel.data.series
    series.activated.emit(0)
    user.finish()
    assert user.names == ["two_left", "two_right"] and series.isHidden()
    user.viewer.layers.pop()
    assert not series.isHidden()
    user.viewer.layers.pop()
    assert series.isHidden()


def test_files_of_one_scene_are_offered_as_repeats_and_merged(quick, noisy, error, tmp_path):
    exposures = [noisy(), noisy(), noisy()[::-1], noisy()]
    for number, pixels in enumerate(exposures):
        tifffile.imwrite(tmp_path / f"{number}.tif", pixels)
    quick.viewer.open(sorted(tmp_path.iterdir()), plugin="napari-hush")
    quick.see_checks()
    assert quick.panel.offer.text.text().startswith("3 of the open files")
    (repeats,) = quick.press(quick.panel.offer.button)
    np.testing.assert_array_equal(repeats.data, np.delete(exposures, 2, 0))
    (merged,) = quick.denoise()
    assert (merged.name, merged.data.shape) == ("0 repeats merged", (80, 96))
    assert error(merged.data) < error(noisy()) / 4


def test_repeats_in_several_files(user, noisy, answer, tmp_path):
    paths = [tmp_path / f"{number}.tif" for number in range(3)]
    for path in paths:
        tifffile.imwrite(path, noisy())
    answer(*paths)
    user.panel.data.kind.choose("files")
    user.finish()
    assert user.viewer.layers[0].data.shape == (3, 80, 96)
    user.see_checks()
    assert user.panel.findings.method.text().startswith("Noise2Noise")
