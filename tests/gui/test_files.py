"""Opening and saving from the panel, and whole folders."""

import dask.array as da
import numpy as np
import pytest
import tifffile

import napari_hush as hush
from napari_hush.gui import arrays, results, session
from napari_hush.gui.batch_panel import BatchPanel
from napari_hush.model import Model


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
    shown = user.press("Denoise")
    for source, result in zip(sources, shown, strict=True):
        assert (result.name, result.colormap) == (f"{source.name} denoised", source.colormap)
        assert result.data.mean() == pytest.approx(float(source.data.mean()), rel=0.01)

    answer(tmp_path / "out.tif")
    user.press("Save result…")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.imagej_metadata["spacing"] == pytest.approx(0.8)
        np.testing.assert_array_equal(file.asarray(), np.stack([it.data for it in shown], 1))

    before = z_stack.read_bytes()
    answer(z_stack)
    user.press("Save result…", may_fail=True)
    assert "input" in user.panel.status.error.text()
    assert z_stack.read_bytes() == before


def test_other_series_are_offered_and_bad_files_reported(user, noisy, tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as file:
        for name, pixels in ("left", noisy()), ("right", noisy()[:40]):
            file.write(pixels, metadata={"Name": name, "axes": "YX"})
    (tmp_path / "empty.tif").touch()
    user.panel.files.open([tmp_path / "empty.tif", tmp_path / "two.ome.tif"])
    user.finish(may_fail=True)
    user.see_checks()
    assert "empty" in user.panel.status.error.text()
    assert user.names == ["two_left"]
    user.panel.series.activated.emit(0)
    user.finish()
    assert user.names == ["two_left", "two_right"]
    assert user.panel.series.isHidden()


def test_repeats_in_several_files(user, noisy, answer, tmp_path):
    paths = [tmp_path / f"{number}.tif" for number in range(3)]
    for path in paths:
        tifffile.imwrite(path, noisy())
    answer(*paths)
    user.panel.data.kind.choose("files")
    user.finish()
    (result,) = user.press("Denoise")
    assert result.data.shape == (3, 80, 96)
    assert user.panel.session.model.method == "noise2noise"


def test_large_results_go_beside_their_file_and_replace_nothing(user, z_stack, monkeypatch):
    monkeypatch.setattr(results, "LARGEST_IN_MEMORY", 100)
    monkeypatch.setattr(session, "_QUICK_PIXELS", 0)
    monkeypatch.setattr(arrays, "_LARGEST_WHOLE_SIDE", 64)
    monkeypatch.setattr(arrays, "_TILE", 48)
    user.panel.method.method.choose("pretrained")
    user.viewer.open(z_stack, plugin="napari")
    for name in "é_stack_denoised.ome.tif", "é_stack_denoised_2.ome.tif":
        (layer,) = user.press("Denoise")
        path = z_stack.with_name(name)
        assert str(path) in user.panel.status.text.text()
        assert layer.multiscale
        assert isinstance(layer.data[0], da.Array)
        np.testing.assert_array_equal(layer.data[0], tifffile.imread(path))

    write = Model.write

    def stop_halfway(*arguments):
        for fraction in write(*arguments):
            user.panel.worker.stop()
            yield fraction

    monkeypatch.setattr(Model, "write", stop_halfway)
    assert all(layer.name.endswith("preview") for layer in user.press("Denoise"))
    assert len(list(z_stack.parent.iterdir())) == 3


def test_a_folder_is_denoised_past_a_bad_file_and_resumed(qtbot, noisy, error, tmp_path):
    panel = BatchPanel()
    qtbot.addWidget(panel)

    def run():
        panel.start_button.click()
        qtbot.waitUntil(lambda: panel.worker.is_idle, timeout=120_000)

    run()
    assert "Choose the folder" in panel.status.error.text()
    for name in "a.tif", "b.tif":
        tifffile.imwrite(tmp_path / name, noisy())
    (tmp_path / "bad.tif").write_text("not an image")
    panel.folder.path = tmp_path
    panel.settings.steps.setValue(4)
    run()
    assert "2 denoised, 1 failed" in panel.status.text.text()
    assert panel.log.toPlainText().startswith("⚠ bad.tif")
    result = hush.read(tmp_path / "denoised" / "a_denoised.ome.tif")
    assert error(result.data) < error(noisy()) / 2
    run()
    assert panel.log.toPlainText().count("already done") == 2
