import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import tifffile

import napari_hush as hush
from napari_hush.cli import main


def run(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture
def stack(lab, tmp_path):
    path = tmp_path / "pile à z.tif"
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "um"}
    pixels = lab.rng.poisson(lab.scene((4, 64, 64), background=0.05)).astype("u2")
    tifffile.imwrite(path, pixels, imagej=True, resolution=(4, 4), metadata=metadata)
    return path


@pytest.fixture
def folder(lab, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "abcdef":
        tifffile.imwrite(tmp_path / "in" / f"{name}.tif", lab.expose(lab.scene((64, 80))))
    return tmp_path / "in"


def results(folder):
    return {path.name: tifffile.imread(path) for path in sorted(folder.glob("*.tif"))}


@pytest.mark.parametrize("name", ["out.tif", "out.ome.tif", "out.ome.zarr"])
def test_denoise_writes_what_the_api_gives_with_the_calibration(stack, tmp_path, name):
    assert run("denoise", stack, "-o", tmp_path / name, "--steps", 3, "--device", "cpu") == 0
    result = hush.read(tmp_path / name)
    assert (result.axes, result.scale) == ("ZYX", (2, 0.25, 0.25))
    assert np.array_equal(result.data, hush.denoise(hush.read(stack), steps=3, device="cpu"))


def test_a_saved_model_gives_the_same_file_again(stack, tmp_path, capsys):
    model, report = tmp_path / "model.safetensors", tmp_path / "report.html"
    assert (
        run(
            "denoise",
            stack,
            "-o",
            tmp_path / "a.tif",
            "--steps",
            3,
            "--save-model",
            model,
            "--report",
            report,
        )
        == 0
    )
    assert "Method: blind-spot" in capsys.readouterr().out and "Verdict" in report.read_text(
        "utf-8"
    )
    assert (
        run("denoise", stack, "-o", tmp_path / "b.tif", "--model", model, "--dtype", "source") == 0
    )
    exact, rounded = tifffile.imread(tmp_path / "a.tif"), tifffile.imread(tmp_path / "b.tif")
    assert rounded.dtype == np.uint16 and np.abs(rounded - exact.clip(0)).max() < 1
    assert rounded.mean() == pytest.approx(exact.mean(), rel=0.01)


def test_several_files_merge_as_repeats(lab, tmp_path):
    truth = lab.scene(64)
    files = [tmp_path / f"exposure{i}.tif" for i in range(3)]
    for path in files:
        tifffile.imwrite(path, lab.expose(truth))
    assert (
        run("denoise", *files, "-o", tmp_path / "one.tif", "--axes", "RYX", "--merge", "--steps", 3)
        == 0
    )
    assert lab.gain(tifffile.imread(tmp_path / "one.tif"), tifffile.imread(files[0]), truth) > 12


@pytest.mark.parametrize("option", ["-o", "--save-model", "--report"])
def test_nothing_is_overwritten_unasked_and_an_input_never(stack, tmp_path, option, capsys):
    other, before = tmp_path / "other.tif", stack.read_bytes()
    other.write_bytes(b"precious")
    common = "denoise", stack, "--method", "pretrained", "-o", tmp_path / "new.tif", option
    assert run(*common, other) == 1 and "already exists" in capsys.readouterr().err
    assert run(*common, stack, "--overwrite") == 1 and "input" in capsys.readouterr().err
    assert other.read_bytes() == b"precious" and stack.read_bytes() == before


def test_a_format_that_is_not_written_is_not_taken_for_a_folder(stack, tmp_path, capsys):
    assert run("denoise", stack, "-o", tmp_path / "out.png") == 1
    assert "Cannot write out.png" in capsys.readouterr().err


def test_bad_files_are_reported_and_the_rest_go_on(folder, tmp_path, capsys):
    (folder / "b.tif").write_bytes(b"")
    tifffile.imwrite(folder / "c.tif", tifffile.imread(folder / "c.tif"), compression="zlib")
    packed = (folder / "c.tif").read_bytes()
    (folder / "c.tif").write_bytes(packed[:2000] + bytes(2000) + packed[4000:])
    assert run("denoise", folder, "-o", tmp_path / "out", "--steps", 2) == 1
    assert list(results(tmp_path / "out")) == [f"{name}_denoised.ome.tif" for name in "adef"]
    errors = capsys.readouterr().err
    assert "b.tif" in errors and "c.tif" in errors


def test_a_killed_batch_resumes_to_the_same_outputs(lab, folder, tmp_path):
    tifffile.imwrite(folder / "d.tif", lab.expose(lab.scene(1500)))
    # Results are equal only at one thread count, so every run is a process of its own.
    command = [sys.executable, "-m", "napari_hush", "denoise", folder, "--steps", "3"]
    command += ["--device", "cpu", "-o"]
    process = subprocess.Popen([*command, tmp_path / "out"])
    while not (tmp_path / "out/b_denoised.ome.tif").exists() and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert 2 <= len(results(tmp_path / "out")) < 6

    assert b"a: already done" in subprocess.check_output([*command, tmp_path / "out"])
    subprocess.check_call([*command, tmp_path / "whole"])
    np.testing.assert_equal(results(tmp_path / "out"), results(tmp_path / "whole"))
    assert not list((tmp_path / "out").glob(".*.tif*"))


def test_a_run_with_other_settings_does_not_pass_off_old_results(folder, tmp_path, capsys):
    assert run("denoise", folder, "-o", tmp_path / "out", "--method", "pretrained") == 0
    assert run("denoise", folder, "-o", tmp_path / "out", "--steps", 2) == 1
    errors = capsys.readouterr().err
    assert "already exists" in errors and "Training" not in errors.partition("already exists")[2]
    assert len(list((tmp_path / "out").glob("*.safetensors"))) == 1


def test_every_series_is_denoised_unless_one_is_chosen(lab, tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as file:
        for size in 48, 64:
            file.write(lab.expose(lab.scene(size)), metadata={"Name": f"size{size}"})
    common = "denoise", tmp_path / "two.ome.tif", "--method", "pretrained", "-o"
    assert (
        run(*common, tmp_path / "all") == 0 and run(*common, tmp_path / "one", "--series", 1) == 0
    )
    assert [len(image) for image in results(tmp_path / "all").values()] == [48, 64]
    assert [len(image) for image in results(tmp_path / "one").values()] == [64]


def test_check_prints_json(lab, tmp_path, capsys):
    repeats = lab.expose(lab.scene(), 3)
    tifffile.imwrite(tmp_path / "repeats.tif", repeats[[0, 1, 2, 2, 0]])
    assert run("check", tmp_path / "repeats.tif", "--axes", "RYX", "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert report["method"] == "noise2noise"
    assert [finding["code"] for finding in report["findings"]] == ["duplicate-frames"]


def test_compare_lists_and_writes_each_method(folder, tmp_path, capsys):
    assert run("compare", folder / "a.tif", "--steps", 2, "-o", tmp_path / "out") == 0
    assert "5. " in capsys.readouterr().out and len(results(tmp_path / "out")) == 5


@pytest.mark.parametrize("kind", ["formats", "cases/files"])
def test_every_real_file_goes_through(shared_folder, tmp_path, kind):
    formats = shared_folder / kind
    for index, name in enumerate(json.loads((formats / "expected.json").read_text("utf-8"))):
        output = tmp_path / str(index)
        assert run("denoise", formats / name, "-o", output, "--steps", 0) == 0, name
        assert list(output.glob("*.ome.tif")), name


def test_the_work_on_a_folder_grows_only_with_its_number_of_files(lab, tmp_path, monkeypatch):
    lookups, stat = [], os.stat

    def counted(*arguments, **keywords):
        lookups[-1] += 1
        return stat(*arguments, **keywords)

    for count in 10, 10, 40:  # The first run also imports modules.
        (folder := tmp_path / str(len(lookups))).mkdir()
        for number in range(count):
            tifffile.imwrite(folder / f"{number}.tif", lab.expose(lab.scene(16)))
        lookups.append(0)
        with monkeypatch.context() as patch:
            patch.setattr(os, "stat", counted)
            assert run("denoise", folder, "-o", folder / "out") == 0
    assert 2 * lookups[1] < lookups[2] < 4.5 * lookups[1]
