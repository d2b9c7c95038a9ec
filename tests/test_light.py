import numpy as np
import pytest
import tifffile
from scipy import ndimage

import napari_hush as hush
from napari_hush.cli import main
from napari_hush.measuring import raw_noise
from napari_hush.measuring.dimming import Detector
from napari_hush.measuring.features import Features


@pytest.fixture
def expose(lab):
    """A camera's picture of 49 spots, with a share of the light."""
    places = np.mgrid[18:180:25, 18:180:25].reshape(2, -1).T
    spots = sum(lab.rng.uniform(30, 70) * lab.blob(*at, 1.5, 192) for at in places)
    return lambda light, read=1.5: 100 + 2 * lab.expose(light * (1 + spots), read=read)


def test_the_budget_agrees_with_exposures_that_really_had_less_light(expose):
    raw = expose(1)
    table = hush.light_budget(raw)
    np.testing.assert_array_equal(1 / table["light"], [2, 4, 8, 16, 32])
    assert table["features"][0] == 49 and table["offset"][0] == pytest.approx(100, abs=3)

    def denoised(pixels):
        return hush.denoise(pixels, method="pretrained")[None]

    features = Features.of(raw[None], denoised(raw), raw_noise(hush.Image(raw, "YX"))[0])
    real = [features.compare(denoised(expose(it)) / it)[0] / 49 for it in table["light"]]
    np.testing.assert_allclose(table["found"], real, atol=0.2)
    assert table["found"][0] > 0.95 and table["found"][-1] < 0.6


def test_a_feature_is_invented_if_the_good_exposure_lacks_it(lab, expose):
    raw = expose(1)[None]
    smooth = ndimage.gaussian_filter(raw, (0, 1, 1))
    features = Features.of(raw, smooth, raw_noise(hush.Image(raw, "FYX"))[0])
    other = smooth + 80 * lab.blob(30, 30, 2, 192)
    other[:, 155:] = 102
    assert features.compare(smooth) == (49, 0) and features.compare(other) == (42, 1)


@pytest.mark.parametrize(("background", "read"), [(0, 1.5), (40, 1.5), (0, 8)])
def test_dimming_keeps_the_offset_and_the_read_noise(lab, background, read):
    light = lab.scene(384, peak=300, background=background, width=12)[None]
    raw = 100 + 2 * lab.expose(light, read=read)
    (noise,) = raw_noise(hush.Image(raw, "FYX"))
    detector = Detector.measured(raw, 100 + 2 * light, noise, None)
    assert detector.offset == pytest.approx(100, abs=20)
    assert detector.needs_offset == (background + read > 2)
    dim = Detector.measured(raw, 100 + 2 * light, noise, 100).dimmed(raw, 1 / 8, lab.rng)
    errors = (dim - 100 - 2 * light / 8) / (2 * np.sqrt(light / 8 + read**2))
    assert abs(errors.mean()) < 0.02 and errors.std() == pytest.approx(1, abs=0.12)


def test_the_command_gives_advice_and_pictures(expose, lab, tmp_path, capsys):
    tifffile.imwrite(
        path := tmp_path / "spots.tif", np.stack([expose(1)[:110, :110], np.ones((110, 110), "f4")])
    )
    assert (
        main(
            ["light", str(path), "--axes", "CYX", "--offset", "100", "-o", str(tmp_path / "a.html")]
        )
        == 0
    )
    printed = capsys.readouterr()
    assert "of the light keeps" in printed.out and "channel 2: The noise does not" in printed.err
    assert (tmp_path / "a.html").read_text("utf-8").count("<img") == 12
    with pytest.raises(hush.HushError, match="does not grow"):
        hush.light_budget(lab.rng.normal(100, 3, (64, 64)))
