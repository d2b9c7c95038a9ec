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
        table = hush.measure(movie, labels, "TYX", follow=False)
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


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_labels_may_come_from_a_file(lab, tmp_path, dtype):
    raw, labels = lab.expose(lab.scene(64), 2), squares(20)[:64, :64]
    hush.write(path := tmp_path / "labels.ome.tif", hush.Image(labels, "YX"), dtype=dtype)
    for source in hush.read(path), path:
        table = hush.measure(raw, source, "ZYX")
        np.testing.assert_array_equal(table["mean"], hush.measure(raw, labels, "ZYX")["mean"])


def test_net_means_lose_the_offset_and_an_uneven_background(lab):
    rows, columns = np.indices((SIZE, SIZE))
    is_spot = (rows % 16 // 4 == 1) & (columns % 16 // 4 == 1)
    labels = is_spot * (1 + rows // 16 * SIZE + columns // 16)
    raw = 100 + lab.expose(5 + columns / 10 + 20 * is_spot)
    table = hush.measure(raw, labels, background="surroundings")
    assert table["net_mean"].mean() == pytest.approx(20, abs=0.4)
    assert table["net_sum"].mean() == pytest.approx(16 * 20, rel=0.02)
    assert 0.58 < np.mean(abs(table["net_mean"] - 20) < table["net_error"]) < 0.78
    table = hush.measure(raw, labels, background=2)
    np.testing.assert_allclose(
        table["net_mean"], table["mean"] - raw[labels == 2].mean(), atol=1e-4
    )
    with pytest.raises(hush.HushError, match="label 99"):
        hush.measure(raw, labels, background=99)


def test_whole_objects_have_volumes_and_positions_in_the_images_units(lab):
    labels = np.zeros((5, 64, 64), int)
    labels[1, 10:14, 20:24], labels[2, 8:16, 18:26], labels[4, 40:, 40:] = 1, 1, 2
    raw = lab.expose(30 + 20 * (labels == 1))
    image = hush.Image(raw, "ZYX", (500, 0.2, 0.1), ("nm", "µm", "µm"))
    table = hush.measure(image, labels, by="object", background=2)
    first = {name: column[0] for name, column in table.items()}
    assert list(table["label"]) == [1, 2] and first["mean"] == pytest.approx(
        raw[labels == 1].mean()
    )
    assert [first[it] for it in ("size", "z", "y", "x")] == pytest.approx([0.8, 0.9, 2.3, 2.15])
    assert first["error"] == pytest.approx((51 / 80) ** 0.5, rel=0.3)
    by_slice = hush.measure(image, labels, background=2)  # These slices lack the background.
    assert by_slice["size"][0] == pytest.approx(0.32)
    np.testing.assert_allclose(by_slice["background_mean"], first["background_mean"])


@pytest.mark.parametrize("active", [0.1, 0.6])
def test_dff_is_measured_from_the_resting_level_however_noisy_or_busy(lab, active):
    labels = np.zeros((40, 40), int)
    labels[16:22, 16:22] = 1
    truth = 1.0 * (np.arange(200) > 200 * (1 - active))
    movie = 100 + lab.expose(10 + 6 * labels * (1 + truth[:, None, None]))
    dff = hush.measure(movie, labels, "TYX", background="surroundings")["dff"]
    assert [dff[truth == it].mean() for it in (0, 1)] == pytest.approx([0, 1], abs=0.1)


def test_regions_follow_the_tissue(lab):
    scene = lab.scene(96, width=2) + 200 * lab.blob(48, 48, 2, 96)
    steps = lab.rng.integers(-3, 4, (40, 2))
    movie = lab.expose(np.stack([np.roll(scene, step, (0, 1)) for step in steps]))
    labels = lab.blob(48, 48, 2, 96) > 0.3
    followed, fixed = (hush.measure(movie, labels, "TYX", follow=it) for it in (True, False))
    assert followed["mean"].std() < 1.5 * followed["error"].mean() < fixed["mean"].std() / 3
    assert np.ptp(followed["centroid-0"] - steps[:, 0]) == 0


def test_labels_that_do_not_fit_are_explained():
    raw = np.zeros((8, 9))
    with pytest.raises(hush.HushError, match=r"\(9, 8\).*\(8, 9\)"):
        hush.measure(raw, np.ones((9, 8), int))
    with pytest.raises(hush.HushError, match="image first"):
        hush.measure(raw.astype(int), raw)
    assert len(hush.measure(raw, raw > 1)["mean"]) == 0
    assert np.isnan(hush.measure(raw, raw == 0)["error"]).all()


def test_a_real_spot_is_supported(lab):
    raw = lab.expose(20 + 12 * lab.blob(30, 30, 2, SIZE) - 12 * lab.blob(30, 90, 2.5, SIZE))
    (noise,), smooth = raw_noise(hush.Image(raw, "YX")), ndimage.gaussian_filter(raw, 1.5)

    def at(row, column):
        window = np.s_[row - 20 : row + 20, column - 20 : column + 20]
        return support(raw[window], smooth[window], (20, 20), noise, raw.size)

    assert at(31, 29).is_strong and at(31, 29).raw == pytest.approx(9, abs=2.5)
    assert at(30, 90).is_strong and at(30, 90).raw < 0


@pytest.mark.parametrize(("photons", "blur"), [(20, 0), (20, 0.7), (0.15, 0)])
def test_no_structure_in_a_megapixel_of_noise_is_strongly_supported(lab, photons, blur):
    raw = ndimage.gaussian_filter(lab.expose(np.full((1024, 1024), photons), read=0), blur)
    (noise,), smooth = raw_noise(hush.Image(raw, "YX")), ndimage.gaussian_filter(raw, 0.7)
    height = np.pad(abs(smooth - photons)[20:-20, 20:-20], 20)
    peaks = np.argwhere((height == ndimage.maximum_filter(height, 7)) & (height > 0))
    for row, column in peaks[np.argsort(-height[tuple(peaks.T)])[:60]]:
        window = np.s_[row - 20 : row + 20, column - 20 : column + 20]
        assert not support(raw[window], smooth[window], (20, 20), noise, raw.size).is_strong
