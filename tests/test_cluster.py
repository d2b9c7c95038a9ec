import os
import signal
from unittest import mock

import numpy as np
import pytest
import tifffile

import napari_hush as hush
from napari_hush import api
from napari_hush.batch import BatchRun
from napari_hush.data import Preset

distributed = pytest.importorskip("distributed")


def test_a_cluster_writes_what_one_process_writes_even_if_a_worker_is_killed(lab, tmp_path):
    movie = lab.expose(lab.scene(384), 72)
    tifffile.imwrite(tmp_path / "movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    model = hush.train(movie[:8], "TYX", steps=3, device="cpu")
    with (
        mock.patch.dict(os.environ),  # A local cluster sets OMP_NUM_THREADS here for good.
        distributed.LocalCluster(2, 1, host="127.0.0.1", dashboard_address=None) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victims = list(client.run(os.getpid).values())[:1]
        options = {"model": model, "scheduler": cluster.scheduler_address, "device": "cpu"}
        run = BatchRun([tmp_path / "movie.tif"], tmp_path / "out.tif", **options)
        for status in run.run():
            if victims:
                assert status.fraction < 0.5
                os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))
    assert not run.failures
    assert np.array_equal(tifffile.imread(tmp_path / "out.tif"), model.predict(movie, "TYX"))


def test_a_cluster_merges_repeats(lab, tmp_path):
    repeats = lab.expose(lab.scene(64), 3)
    tifffile.imwrite(tmp_path / "repeats.tif", repeats, photometric="minisblack")
    model = api.train(repeats, "RYX", method="pretrained", device="cpu")
    threads = {"processes": False, "host": "127.0.0.1", "protocol": "tcp://"}
    with distributed.LocalCluster(1, 1, dashboard_address=None, **threads) as cluster:
        options = {"model": model, "scheduler": cluster.scheduler_address, "device": "cpu"}
        options |= {"axes": "RYX", "preset": Preset(merge=True)}
        run = BatchRun([tmp_path / "repeats.tif"], tmp_path / "out.tif", **options)
        list(run.run())
    assert np.array_equal(tifffile.imread(tmp_path / "out.tif"), model.merge(repeats, "RYX"))
