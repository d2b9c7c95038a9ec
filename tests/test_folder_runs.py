import csv
import re
import time
from threading import Event

import h5py
import numpy as np
import pytest
import tifffile

import napari_hush as hush
from napari_hush import io
from napari_hush.batch import BatchRun
from napari_hush.cli import main
from napari_hush.data import Preset


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "raw").mkdir()
    return tmp_path / "raw"


@pytest.fixture
def save(lab, folder):
    def save(name, pixels=None):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / name, lab.expose(lab.scene(48)) if pixels is None else pixels)

    return save


def denoise(folder, *arguments):
    output = folder / "out"
    status = main(["denoise", str(folder), "-o", str(output), "--steps", "0", *arguments])
    return status, sorted(path.relative_to(output).as_posix() for path in output.rglob("*.tif"))


def table(folder):
    with (folder / "out" / "raw_summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_every_file_that_is_skipped_is_named(folder, save, capsys):
    save("a.tif"), save("day 2/b.tif")
    for name in "c.oir", "notes.txt":
        (folder / name).write_text("other")
    assert denoise(folder) == (0, ["a_denoised.ome.tif"])
    output = capsys.readouterr().out
    assert re.findall("(.*): skipped", output) == ["c.oir", "notes.txt", "day 2"]
    assert "Olympus" in output


@pytest.mark.parametrize("background", [10, 100])
def test_files_that_are_dimmed_unequally_are_named(lab, folder, save, capsys, background):
    for name, level in ("control.tif", 10), ("treated.tif", background):
        save(name, lab.expose(level + lab.scene(128, 2)))
    denoise(folder)
    page = (folder / "out" / "raw_summary.html").read_text("utf-8")
    for text in capsys.readouterr().out, page:
        assert bool(re.search("dimmed unequally.*control.*treated", text)) == (background > 10)


def test_subfolders_keep_their_places_and_a_plate_has_a_result_for_each_well(folder, save):
    save("a.tif"), save("day 2/a.tif"), save("t1.tif"), save("t2.tif")
    for name in "B02_w1", "B02_w2", "B03_w1", "B03_w2":
        save(f"plate/p_{name}.tif")
    names = "a", "day 2/a", "plate/p_B02", "plate/p_B03", "t1", "t2"
    for _ in range(2):  # The second run must not take the results for inputs.
        assert denoise(folder, "--subfolders") == (0, [f"{it}_denoised.ome.tif" for it in names])
    assert hush.read(folder / "out/plate/p_B03_denoised.ome.tif").axes == "CYX"
    assert {"plate/p_B02", "plate/p_B03", "day 2/a.tif"} < set(table(folder))


def test_the_table_keeps_names_as_text_and_names_the_model(folder, save):
    save("=1+1.tif"), save("a&b 007.tif")
    (folder / "bad.tif").write_text("other")
    assert denoise(folder)[0] == 1
    rows = table(folder)
    assert set(rows) == {"'=1+1.tif", "a&b 007.tif", "bad.tif"}
    assert rows["bad.tif"]["rating"] == "failed"
    row = rows["a&b 007.tif"]
    result = hush.load(folder / "out" / row["model"]).predict(folder / row["file"])
    assert np.array_equal(hush.read(folder / "out" / row["result"]).data, result)
    page = (folder / "out" / "raw_summary.html").read_text("utf-8")
    assert page.count("data:image/png") == 4 and "a&amp;b" in page and "a&b" not in page


def test_a_table_of_the_users_own_is_not_replaced(folder, save, capsys):
    save("a.tif")
    (folder / "out").mkdir()
    (folder / "out" / "raw_summary.csv").write_text("precious")
    assert denoise(folder) == (1, []) and "already exists" in capsys.readouterr().err


def test_noise2noise_takes_each_movies_own_frames_for_its_repeats(lab, folder, save):
    scenes = lab.scene(64), lab.scene((48, 64))
    for name, scene in zip("ab", scenes, strict=True):
        save(f"{name}.tif", lab.expose(scene, 5))
    assert denoise(folder, "--method", "noise2noise")[0] == 0
    result = hush.read(folder / "out" / "b_denoised.ome.tif")
    raw = tifffile.imread(folder / "b.tif")
    assert result.axes == "TYX" and lab.gain(result.data[...], raw, scenes[1]) > 5


def test_a_watched_file_is_denoised_once_it_is_finished_and_again_when_it_grows(lab, folder, save):
    movie, stop = lab.expose(lab.scene(48), 8), Event()
    run = BatchRun([folder], folder / "out", watch=True, quiet_seconds=0.3, steps=0)
    updates = run.run(stop)

    def watch_until(count):
        deadline = time.monotonic() + 60
        while len(run.log) < count and time.monotonic() < deadline:
            next(updates)
        return run.log[-1].state

    for frames in range(1, 7):  # It changes between any two looks.
        save("a.tif", movie[:frames] if frames > 4 else movie[frames])
        next(updates)
    assert not run.log
    assert watch_until(1) == "written" and hush.read(run.log[0].output).shape[0] == 6
    whole = (folder / "a.tif").read_bytes()
    (folder / "b.tif").write_bytes(whole[:-500])
    assert watch_until(2) == "failed"
    (folder / "b.tif").write_bytes(whole)
    assert watch_until(3) == "written"
    save("a.tif", movie)
    assert watch_until(4) == "written" and hush.read(run.log[0].output).shape[0] == 8
    stop.set()
    list(updates)
    assert not run.failures and len(run.trainings) == 1 and set(table(folder)) == {"a.tif", "b.tif"}


def test_each_result_has_its_own_findings_and_verdict_from_a_saved_model_too(
    lab, folder, save, capsys, tmp_path
):
    hush.train(lab.expose(lab.scene(96)), steps=0).save(model := tmp_path / "model.safetensors")
    images = {"good": lab.expose(lab.scene(96)), "clipped": lab.expose(lab.scene(96)).clip(max=25)}
    for name, pixels in images.items():
        save(f"{name}.tif", pixels)
    assert denoise(folder, "--model", str(model), "--strength", "0.5")[0] == 0
    printed, rows = capsys.readouterr().out, table(folder)
    for name, pixels in images.items():
        verdict, result = hush.load(model).assess(pixels), folder / f"out/{name}_denoised.ome.tif"
        record = io.read_provenance(result)
        assert record["findings"] == sorted({finding.code for finding in verdict.findings})
        assert record["verdict"] == rows[f"{name}.tif"]["verdict"] == verdict.summary
        assert all(it in printed for it in (verdict.summary, *record["finding_messages"]))
        assert np.array_equal(
            hush.read(result).data, hush.load(model).predict(pixels, strength=0.5)
        )
    assert rows["clipped.tif"]["finding codes"] != rows["good.tif"]["finding codes"]
    assert denoise(folder, "--model", str(model))[0] == 1  # Another strength is not "already done".


def watch(folder, *changes, **options):
    """The outcomes of a watch that makes each change once the one before has been dealt with."""
    stop = Event()
    run = BatchRun([folder], folder / "out", watch=True, quiet_seconds=0.02, steps=0, **options)
    updates, deadline = run.run(stop), time.monotonic() + 60
    for change in changes:
        change()
        count = len(run.log)
        while next(updates).stage != "Watching" or len(run.log) == count:
            assert time.monotonic() < deadline
    stop.set()
    list(updates)
    return {it.output and it.output.name: it.state for it in run.outcomes if it.state != "skipped"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_watched_name_that_is_reused_gets_a_result_of_its_own(folder, save, overwrite):
    def reuse():
        save("a.tif")

    first = watch(folder, reuse, reuse, overwrite=overwrite)
    assert first == {"a_denoised.ome.tif": "written", "a_2_denoised.ome.tif": "written"}
    kept = {path: path.read_bytes() for path in (folder / "out").iterdir()}
    assert watch(folder, reuse, overwrite=overwrite) == {"a_3_denoised.ome.tif": "written"}
    assert all(path.read_bytes() == content for path, content in kept.items())
    assert "a_3_denoised" in (folder / "out" / "raw_2_summary.csv").read_text("utf-8")


def test_a_time_lapse_that_grew_between_two_runs_is_done_again(lab, folder, save):
    movie, result = lab.expose(lab.scene(48), 12), folder / "out" / "a_denoised.ome.tif"
    watch(folder, lambda: save("a.tif", movie[:5]))
    assert watch(folder, lambda: save("a.tif", movie), preset=Preset(0.5)) == {None: "failed"}
    assert watch(folder, lambda: None) == {result.name: "written"}
    assert hush.read(result).shape == movie.shape
    assert [path.name for path in result.parent.glob("*.csv")] == ["raw_summary.csv"]


def test_the_files_of_a_run_for_suite2p_share_their_gain(lab, folder, save):
    save("a.tif", lab.expose(lab.scene(48), 6)), save("b.tif", lab.expose(5 * lab.scene(48), 6))
    assert denoise(folder, "--format", "suite2p.h5")[0] == 0
    gains = []
    for name in "ab":
        with h5py.File(folder / "out" / f"{name}_denoised.suite2p.h5") as file:
            gains.append(file["data"][...].mean() / tifffile.imread(folder / f"{name}.tif").mean())
    assert gains[0] == pytest.approx(gains[1], rel=0.01) and gains[0] > 10


def test_other_settings_do_not_finish_a_folder_but_its_model_file_does(folder, save, capsys):
    save("control.tif")
    denoise(folder, "--strength", "0.5")
    save("treated.tif")
    assert denoise(folder, "--method", "classical") == (1, ["control_denoised.ome.tif"])
    (model,) = (folder / "out").glob("*.safetensors")
    assert model.name in capsys.readouterr().err
    assert denoise(folder, "--model", str(model))[0] == 0
    assert io.read_provenance(folder / "out/treated_denoised.ome.tif")["strength"] == 0.5


def test_a_watched_plate_has_a_row_and_a_result_for_each_well(folder, save):
    def well(name):
        return lambda: [save(f"p_{name}_w{channel}.tif") for channel in "12"]

    assert set(watch(folder, well("B02"), well("B03"))) == {
        "p_B02_denoised.ome.tif",
        "p_B03_denoised.ome.tif",
    }
    assert set(table(folder)) == {"p_B02", "p_B03"}
