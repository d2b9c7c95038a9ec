import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops_table

import napari_hush as hush
from napari_hush.measuring import raw_noise, support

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
    return noise + lab.rng.normal(0, 1, (SIZE, 1)) * (kind == "striped")


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("kind", ["independent", "blurred", "along rows", "striped"])
def test_standard_errors_cover_68_percent(lab, kind, frames):
    light, covered = lab.scene(SIZE, width=8), []
    labels = squares(10)
    for _ in range(6 // frames):
        movie = np.stack([light + noise_of(kind, lab, light) for _ in range(frames)])
        table = hush.measure(movie, labels, "TYX")
        truth = ndimage.mean(light, labels, table["label"])
        covered.append(abs(table["mean"] - truth) < table["error"])
    # In a single frame some specimen passes for correlated noise, which widens the errors.
    assert 0.63 < np.mean(covered) < (0.77 if frames == 1 else 0.74)


def test_grain_that_may_be_noise_widens_the_errors_unless_it_is_called_specimen(lab):
    raw = 100 + noise_of("blurred", lab, np.full((SIZE, SIZE), 100.0))
    unsure, sure = (hush.measure(raw, squares(10), grain=it) for it in ("auto", "specimen"))
    assert unsure["error"].mean() == pytest.approx(unsure["mean"].std(), rel=0.2)
    assert sure["error"].mean() < unsure["error"].mean() / 2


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
    table = hush.measure(image, labels if "T" in marked else labels[0])
    assert len(table["label"]) == (8 if "T" in marked else 6)
    np.testing.assert_array_equal(table["mean"], table["T"] + 10 * table["C"])
    np.testing.assert_array_equal(table["area"], np.where(table["label"] == 7, 3, 12))


def test_labels_that_do_not_fit_are_explained():
    raw = np.zeros((8, 9))
    with pytest.raises(hush.HushError, match=r"\(9, 8\).*\(8, 9\)"):
        hush.measure(raw, np.ones((9, 8), int))
    with pytest.raises(hush.HushError, match="image first"):
        hush.measure(raw.astype(int), raw)
    assert len(hush.measure(raw, raw > 1)["mean"]) == 0
    assert np.isnan(hush.measure(raw, raw == 0)["error"]).all()


def test_a_real_spot_is_supported_and_the_brightest_noise_is_not(lab):
    raw = lab.expose(20 + 12 * lab.blob(30, 30, 2, SIZE) - 12 * lab.blob(30, 90, 2.5, SIZE))
    (noise,), smooth = raw_noise(hush.Image(raw, "YX")), ndimage.gaussian_filter(raw, 1.5)

    def at(row, column):
        window = np.s_[row - 20 : row + 20, column - 20 : column + 20]
        return support(raw[window], smooth[window], (20, 20), noise)

    assert at(31, 29).is_strong and at(31, 29).raw == pytest.approx(9, abs=2.5)
    assert at(30, 90).is_strong and at(30, 90).raw < 0
    empty = smooth[70:-20, 20:-20]
    row, column = np.unravel_index(empty.argmax(), empty.shape)
    assert not at(row + 70, column + 20).is_strong
