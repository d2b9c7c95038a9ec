"""Results and previews lie on their source, whatever kind of layer it is."""

import dask.array as da
import numpy as np
import pytest
from qtpy.QtCore import Qt

import napari_hush as hush
from napari_hush.gui import samples

PLACED = {
    "scale": (2, 0.3, 0.5),
    "translate": (4, 10, -3),
    "rotate": [[1, 0, 0], [0, 0.8, -0.6], [0, 0.6, 0.8]],
    "shear": [0, 0, 0.2],
    "affine": np.array([[1, 0, 0, 0], [0, 2, 0, 5], [0, 0, 1, 9], [0, 0, 0, 1.0]]),
}


@pytest.mark.parametrize("axes", ["RYX", "YXR"])
def test_results_keep_every_transform(quick, noisy, axes):
    pixels = noisy(5).transpose(["RYX".index(axis) for axis in axes])
    labels = [{"R": "repeats"}.get(axis, axis) for axis in axes]
    placed = PLACED if axes == "RYX" else {"scale": (2, 3, 1)}
    source = quick.viewer.add_image(pixels, axis_labels=labels, **placed)
    (merged,), (result,) = quick.denoise(), quick.press(quick.panel.results.other_form)
    point = np.array([2, 3, 4])
    for layer in result, merged:
        expected = source.data_to_world(point)[-layer.ndim :]
        np.testing.assert_allclose(layer.data_to_world(point[-layer.ndim :]), expected)
    assert merged.data.shape == (pixels.shape[1:] if axes == "RYX" else pixels.shape)


@pytest.mark.parametrize("kind", ["rgb", "dask", "multiscale", "3d", "tiny"])
def test_kinds_of_layer(quick, noisy, kind):
    pixels = {"rgb": np.dstack(noisy(3)).astype(np.uint8), "tiny": noisy()[:9, :7]}.get(
        kind, noisy(2)
    )
    data = {"dask": da.from_array(pixels), "multiscale": [pixels, pixels[..., ::2, ::2]]}
    source = quick.viewer.add_image(data.get(kind, pixels))
    quick.viewer.dims.ndisplay = 3 if kind == "3d" else 2
    (result,) = quick.denoise()
    assert result.rgb == source.rgb == (kind == "rgb")
    assert source.visible == (kind in ("rgb", "tiny"))
    expected = hush.denoise(pixels, method="pretrained", device="cpu")
    np.testing.assert_allclose(
        result.data[0] if result.multiscale else result.data, expected, atol=1e-3
    )


def test_repeats_in_several_layers(user, noisy, error):
    layers = [user.viewer.add_image(noisy(), name=name, translate=(3, 3)) for name in "abc"]
    user.viewer.add_image(noisy()[:50], name="other")
    box = user.panel.data
    box.image.select(layers[0])
    box.kind.choose("layers")
    box.repeats.item(3).setCheckState(Qt.CheckState.Checked)
    user.denoise(may_fail=True)
    assert "(80, 96)" in user.panel.status.error.text()
    assert "(50, 96)" in user.panel.status.error.text()

    box.repeats.item(3).setCheckState(Qt.CheckState.Unchecked)
    (merged,) = user.denoise()
    results = user.press(user.panel.results.other_form)
    assert user.panel.result.model.method == "noise2noise"
    assert sorted(layer.name for layer in results) == ["a denoised", "b denoised", "c denoised"]
    assert error(merged.data) < min(error(layer.data) for layer in results)


def test_axes_can_be_corrected(quick, noisy):
    quick.viewer.add_image(noisy(2, 5))
    quick.see_checks()
    assert quick.panel.data.fold.text() == "2 channels, 5 slices, 96 x 80 pixels"
    box = quick.panel.data
    assert [it.currentText() for it in box.axes] == [
        "channels 2",
        "depth 5",
        "height 80",
        "width 96",
    ]
    box.axes[0].choose("Z")
    assert box.choice().axes == "ZCYX"
    box.kind.choose("axis")
    assert box.choice().axes == "RCYX"
    box.kind.choose("single")
    assert box.choice().axes == "TCYX"


def test_a_see_through_result_hides_its_source_and_no_other_layer(quick, noisy):
    source, other = (quick.viewer.add_image(noisy(), blending="additive") for _ in "ab")
    quick.panel.data.image.select(source)
    (result,) = quick.denoise()
    assert list(quick.viewer.layers) == [source, result, other]
    assert (source.visible, other.visible, result.blending) == (False, True, "additive")

    quick.viewer.layers.remove(source)
    quick.viewer.layers.remove(other)
    assert quick.panel.data.image.layer in (None, result)


@pytest.mark.parametrize(
    ("key", "axes"), [("cells", "YX"), ("repeats", "RYX"), ("stack", "CZYX"), ("movie", "TYX")]
)
def test_samples_name_their_axes_and_are_seeded(user, key, axes):
    layers = user.viewer.open_sample("napari-hush", key)
    assert user.panel.data.choice().open().image.axes == axes
    np.testing.assert_array_equal(layers[0].data, getattr(samples, key)()[0][0])


def test_a_renamed_layer_is_listed_by_its_new_name(user, noisy):
    user.viewer.add_image(noisy(), name="before").name = "after"
    assert user.panel.data.image.currentText() == "after"
