"""Recordings of any length: in several files, on a cluster, and too long to read."""

import numpy as np
import pytest
import tifffile

import napari_hush as hush
from napari_hush import io
from napari_hush.cli import main
from napari_hush.predict import predictor

QUICK = "--method", "pretrained", "--device", "cpu"


def command(*arguments):
    assert main([str(argument) for argument in ("denoise", *arguments)]) == 0


def saved(folder, parts, name="run_{:05}.tif", axes=None):
    folder.mkdir()
    options = {"imagej": True, "metadata": {"axes": axes}} if axes else {"metadata": None}
    for number, part in enumerate(parts, 1):
        tifffile.imwrite(folder / name.format(number), part, **options)
    return folder


@pytest.fixture
def truth(lab):
    return lab.scene(48, 20, 5, 2) * np.linspace(1, 0.8, 100)[:, None, None]


@pytest.mark.parametrize(
    ("cuts", "name", "axes"),
    [
        ([40, 80], "run_{:05}.tif", None),
        ([50], "run_{}.tif", None),
        ([34, 67], "t{}.tif", None),
        ([50], "t{}.tif", "TYX"),
        ([99], "run_{}.tif", "TYX"),
    ],
)
def test_numbered_parts_are_read_as_one_recording(lab, tmp_path, truth, cuts, name, axes):
    movie = lab.expose(truth)
    image = hush.read(saved(tmp_path / "in", np.split(movie, cuts), name, axes))
    assert image.axes == "TYX" and "one recording" in image.notes[-1]
    for index in np.s_[:], np.s_[3::7, 5:, ::2], np.s_[::-3], 99:
        np.testing.assert_array_equal(image.data[index], movie[index])


def test_other_scenes_and_z_stacks_are_not_joined(lab, tmp_path):
    movies = [lab.expose(lab.scene(48), 30) for _ in range(2)]
    assert not io.is_plane_folder(saved(tmp_path / "movies", movies, axes="TYX"))
    stacks = lab.expose(lab.scene((40, 48, 48), width=5), 3)
    assert hush.read(saved(tmp_path / "stacks", stacks)).shape == stacks.shape


def test_movies_of_one_scene_can_still_be_named_repeats(lab, tmp_path):
    folder = saved(tmp_path / "in", np.split(lab.expose(lab.scene(40), 48), 2))
    command(folder, "-o", tmp_path / "out.ome.tif", "--axes", "RTYX", *QUICK)
    assert hush.read(tmp_path / "out.ome.tif").shape == (2, 24, 40, 40)


@pytest.mark.parametrize("cuts", [[40, 80], 100])
def test_parts_or_planes_give_the_result_of_one_file(lab, tmp_path, truth, cuts):
    movie = lab.expose(truth)
    parts = map(np.squeeze, np.split(movie, cuts))
    command(saved(tmp_path / "in", parts), "-o", tmp_path / "out.tif", *QUICK)
    whole = hush.denoise(movie, "TYX", method="pretrained", device="cpu")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), whole)


def test_a_cluster_gives_the_parts_the_result_of_one_file(lab, tmp_path, truth, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setitem(predictor._LIMITS, "cpu", (2**15, 1024, 1))  # For many tasks.
    movie = lab.expose(truth)
    folder = saved(tmp_path / "in", np.split(movie, [40, 80]))
    threads = {"processes": False, "host": "127.0.0.1", "protocol": "tcp://"}
    with distributed.LocalCluster(1, 1, dashboard_address=None, **threads) as cluster:
        address = cluster.scheduler_address
        command(folder, "-o", tmp_path / "out.tif", "--scheduler", address, *QUICK)
    whole = hush.denoise(movie, "TYX", method="pretrained", device="cpu")
    np.testing.assert_allclose(tifffile.imread(tmp_path / "out.tif"), whole, atol=0.1)


def test_parts_that_keep_their_own_files_meet_far_within_the_noise(lab, tmp_path):
    movie = lab.expose(truth := lab.scene(48, 20, 5, 2), 100)
    folder = saved(tmp_path / "in", np.split(movie, 2))
    command(folder, "-o", tmp_path / "out", "--purpose", "viewing", *QUICK)
    parts = [tifffile.imread(path) for path in sorted((tmp_path / "out").glob("*.tif"))]

    def steps(frames):
        traces = (frames - truth).reshape(100, 6, 8, 6, 8).mean((2, 4))
        return np.diff(traces, axis=0).std((1, 2))

    assert steps(np.concatenate(parts))[49] < 0.4 * np.median(steps(movie))


class Endless:
    """A recording that is made as it is read, and counts the frames."""

    dtype = np.dtype("f4")

    def __init__(self, frames, length):
        self.shape, self.frames, self.read = (length, *frames.shape[1:]), frames, 0

    def __getitem__(self, index):
        wanted = np.array(range(self.shape[0])[index[0]])
        self.read += wanted.size
        return self.frames[wanted % len(self.frames)][..., index[1], index[2]]


def test_a_preview_reads_no_more_of_a_longer_recording(lab):
    frames, counts = lab.expose(lab.scene(48), 509), []
    for length in 10**4, 10**7:
        image = hush.Image(movie := Endless(frames, length), "TYX")
        model = hush.train(image, method="pretrained", device="cpu")
        assert model.on(image).preview({"T": length // 3}).shape == (48, 48)
        counts.append(movie.read)
    assert counts[1] < 1.2 * counts[0] < 10**4
