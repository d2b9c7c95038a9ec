import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops_table

import napari_hush as hush
from napari_hush.measuring import support

SIZE = 192


def squares(side):
    """Labels that tile the image, with gaps so that each region has noise of its own."""
    rows, columns = np.indices((SIZE, SIZE))
    pitch = side + 3
    labels = 1 + rows // pitch * SIZE + columns // pitch
    return labels * ((rows % pitch < side) & (columns % pitch < side))


def noise_of(kind, lab, light):
    noise = lab.expose(light) - light
    if kind == "blurred":
        return ndimage.gaussian_filter(noise, 0.8)
    if kind == "along rows":
        return ndimage.uniform_filter1d(noise, 3, axis=1)
    return noise


@pytest.mark.parametrize("kind", ["independent"])
def test_standard_errors_cover_68_percent(lab, kind):
    light = lab.scene(SIZE, width=8)
    raw = light + noise_of(kind, lab, light)
    noise = hush.check(raw, device="cpu").noise
    movie = np.stack([light + noise_of(kind, lab, light) for _ in range(6)])
    for side in 1, 4, 13:
        labels = squares(side)[:, : 48 if side == 1 else SIZE]
        part = np.s_[..., : labels.shape[1]]
        table = hush.measure(movie[part], labels, "TYX", noise=noise)
        truth = np.tile(ndimage.mean(light[part], labels, np.unique(labels)[1:]), 6)
        assert np.mean(abs(table["mean"] - truth) < table["error"]) == pytest.approx(0.68, abs=0.06)


def test_columns_agree_with_regionprops(lab):
    raw = lab.expose(lab.scene(SIZE))
    table = hush.measure(raw, squares(40))
    expected = regionprops_table(squares(40), raw, ["label", "area", "intensity_mean", "centroid"])
    expected["mean"] = expected.pop("intensity_mean")
    for name, column in expected.items():
        np.testing.assert_allclose(table[name], column, rtol=1e-5)
    np.testing.assert_allclose(table["sum"] / table["sum_error"], table["mean"] / table["error"])


@pytest.mark.parametrize(
    ("axes", "marked"), [("TCYX", "YX"), ("TCYX", "TYX"), ("TYXC", "TYX"), ("CYTX", "YX")]
)
def test_a_row_for_each_label_and_plane(axes, marked):
    pixels = np.zeros((3, 2, 8, 9)) + np.arange(3)[:, None, None, None]
    pixels[:, 1] += 10
    pixels[..., 0, 0] = np.nan
    labels = np.zeros((3, 8, 9), np.uint8)
    labels[:, :2, :2], labels[1, 5:, 5:] = 7, 2
    image = hush.Image(pixels.transpose(["TCYX".index(axis) for axis in axes]), axes)
    table = hush.measure(image, labels if "T" in marked else labels[0], noise=[None, None])
    assert len(table["label"]) == (8 if "T" in marked else 6)
    np.testing.assert_array_equal(table["mean"], table["T"] + 10 * table["C"])
    np.testing.assert_array_equal(table["area"], np.where(table["label"] == 7, 3, 12))
    assert np.isnan(table["error"]).all()


def test_labels_that_do_not_fit_are_explained():
    raw = np.zeros((8, 9))
    with pytest.raises(hush.HushError, match=r"\(9, 8\).*\(8, 9\)"):
        hush.measure(raw, np.ones((9, 8), int))
    with pytest.raises(hush.HushError, match="image first"):
        hush.measure(raw.astype(int), raw)
    assert len(hush.measure(raw, raw > 1, noise=[None])["mean"]) == 0


def test_a_real_spot_is_supported_and_the_brightest_noise_is_not(lab):
    raw = lab.expose(20 + 12 * lab.blob(30, 30, 2, SIZE) - 12 * lab.blob(30, 90, 2.5, SIZE))
    (noise,), smooth = hush.check(raw, device="cpu").noise, ndimage.gaussian_filter(raw, 1.5)

    def at(row, column):
        window = np.s_[row - 20 : row + 20, column - 20 : column + 20]
        return support(raw[window], smooth[window], (20, 20), noise)

    assert at(31, 29).is_strong and at(31, 29).raw == pytest.approx(9, abs=2.5)
    assert at(30, 90).is_strong and at(30, 90).raw < 0
    empty = smooth[70:-20, 20:-20]
    row, column = np.unravel_index(empty.argmax(), empty.shape)
    assert not at(row + 70, column + 20).is_strong
