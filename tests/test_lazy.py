import dask.array as da
import numpy as np
import pytest

import napari_hush as hush
from napari_hush.data import chunks


@pytest.mark.parametrize(("axes", "shape"), [("TYXC", (9, 40, 48, 2)), ("YX", (40, 600))])
def test_lazy_equals_predict(lab, monkeypatch, axes, shape):
    monkeypatch.setattr(chunks, "_CHUNK_PIXELS", 40 * 48 // 2)
    monkeypatch.setattr(chunks, "_LARGEST_WHOLE_PLANE", 64**2)
    monkeypatch.setattr(chunks, "_TILE", 256)
    scene = lab.scene((40, shape[axes.index("X")]))
    raw = lab.expose(np.broadcast_to(scene[..., None] if "C" in axes else scene, shape))
    model = hush.train(raw, axes, method="pretrained", device="cpu")
    lazy = model.lazy(raw, axes)
    assert isinstance(lazy, da.Array) and lazy.npartitions > 2
    np.testing.assert_allclose(lazy, model.predict(raw, axes), atol=0.05)


def test_only_what_is_read_is_denoised(lab):
    frames = lab.expose(lab.scene(48), 3)
    model = hush.train(frames, "FYX", method="pretrained", device="cpu")
    endless = np.broadcast_to(frames[0], (10**6, 48, 48))
    frame = model.lazy(endless, "FYX")[765_432].compute()
    np.testing.assert_allclose(frame, model.predict(frames[0]), atol=0.05)
