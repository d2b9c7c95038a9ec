"""What the command refuses before any work, and the shells and pipes that it lives with."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import tifffile

import napari_hush as hush
from napari_hush import io
from napari_hush.cli import main

QUICK = "--method", "pretrained"


@pytest.fixture(autouse=True)
def files(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    truth = lab.scene(64)
    for name in "in/a.tif", "in/b.tif", "again.tif":
        tifffile.imwrite(name, lab.expose(truth))
    tifffile.imwrite("clean.tif", truth.astype("f4"))
    Path("in/notes.txt").write_text("precious")
    Path("model.safetensors").write_bytes(
        (Path(__file__).parent / "data" / "model-v2.safetensors").read_bytes()
    )


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("denoise in/a.tif --target clean.tif -o clean.tif", "is an input"),
        ("denoise in/a.tif --clean clean.tif -o clean.tif", "is an input"),
        ("denoise in -o out --report in/a.tif", "is an input"),
        ("denoise in -o out --report in/notes.txt", "is an input"),
        ("denoise in -o out --model model.safetensors --save-model model.safetensors", "an input"),
        ("export model.safetensors -o model.safetensors", "is an input"),
        ("denoise in -o out --save-model x --report X", "two outputs"),
        ("denoise in -o out --report out/a_denoised.ome.tif", "two outputs"),
        ("denoise in -o out --report out", "two outputs"),
        ("denoise in -o out --save-model clean.tif", "not a napari-hush model"),
        ("denoise in -o clean.tif/out", "Cannot write"),
        ("denoise in/a.tif -o out.tif --report clean.tif/report.html", "Cannot write"),
        ("compare in/a.tif -o clean.tif/out", "Cannot write"),
        ("denoise typo -o out --watch", "not a folder"),
        ("denoise in -o out --strength 2", "strength"),
        ("denoise in -o out --model model.safetensors --grain noise", "A model keeps"),
        ("denoise in -o out.tif --watch", "its output is a folder"),
    ],
)
def test_refusals_come_before_training_and_change_nothing(command, cause, capsys, monkeypatch):
    monkeypatch.setattr(hush.Training, "__init__", Mock(side_effect=AssertionError("it trained")))
    before = snapshot()
    assert main([*command.split(), "--overwrite"]) == 1
    assert cause in capsys.readouterr().err and snapshot() == before


def test_a_type_or_a_lock_that_stops_the_output_is_seen_before_training(capsys, monkeypatch):
    monkeypatch.setattr(hush.Training, "__init__", Mock(side_effect=AssertionError("it trained")))
    tifffile.imwrite("wide.tif", np.ones((8, 8), "i4"))
    assert main(["denoise", "wide.tif", "-o", "out.tif", "--dtype", "source"]) == 1
    assert "cannot hold int32" in capsys.readouterr().err
    monkeypatch.setattr(Path, "rename", Mock(side_effect=PermissionError(13, "in use")))
    assert main(["denoise", "in/a.tif", "-o", "again.tif", "--overwrite"]) == 1
    assert "in use" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("--target clean.tif", {"target": "clean.tif"}),
        ("--clean clean.tif", {"clean": "clean.tif"}),
        ("--noise 1 0 1", {"noise": hush.NoiseModel(1.0, 0.0, 1.0)}),
    ],
)
def test_examples_and_a_noise_model_reach_the_training(arguments, options):
    common = "denoise", "in/a.tif", "--steps", "1", "--save-model", "new.safetensors"
    assert main([*common, "-o", "out.tif", *arguments.split()]) == 0
    model, expected = hush.load("new.safetensors"), hush.train("in/a.tif", steps=1, **options)
    assert model.method == ("supervised" if "target" in options else "synthetic")
    assert model.fingerprint() == expected.fingerprint()


def test_grain_and_stripes_reach_the_training():
    choices = "--grain", "specimen", "--stripes", "noise"
    assert main(["denoise", "in/a.tif", "-o", "out.tif", *choices, *QUICK]) == 0
    record = io.read_provenance("out.tif")
    assert (record["grain"], record["stripes"]) == ("specimen", "noise")


def test_no_context_leaves_the_neighbours_out(lab):
    movie = lab.expose(lab.scene(48), 4)
    tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    assert main(["denoise", "movie.tif", "-o", "out.tif", "--no-context", *QUICK]) == 0
    alone, helped = (
        hush.denoise(movie, "TYX", method=QUICK[1], context=it) for it in (False, True)
    )
    assert np.array_equal(tifffile.imread("out.tif"), alone) and not np.allclose(alone, helped)


@pytest.mark.parametrize("format", ["tif", "ome.zarr", "h5"])
def test_a_pattern_that_the_shell_left_and_a_format(format):
    assert main(["denoise", "in/*.tif", "-o", "out", "--format", format, *QUICK]) == 0
    assert [hush.read(f"out/{name}_denoised.{format}").shape for name in "ab"] == [(64, 64)] * 2


def test_export_writes_a_package():
    pytest.importorskip("bioimageio.spec")
    hush.train("in/a.tif", method="pretrained").save("new.safetensors")
    assert main(["export", "new.safetensors", "-o", "new.zip"]) == 0
    assert b"rdf.yaml" in Path("new.zip").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf_8():
    Path("in/a.tif").rename(os.fsdecode(b"in/caf\xe9.tif"))
    Path("in").rename(folder := os.fsdecode(b"\xe9t\xe9"))
    for _ in "first", "resumed":
        assert (
            main(["denoise", folder, "-o", f"{folder}/out", "--report", f"{_}.html", *QUICK]) == 0
        )
    assert "caf?" in Path("first.html").read_text("utf-8") + next(
        Path(folder, "out").glob("*.csv")
    ).read_text("utf-8")


def test_the_work_goes_on_when_nobody_reads_the_output(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert main(["denoise", "in", "-o", "out", *QUICK]) == 0
    assert len(list(Path("out").glob("*.tif"))) == 2


def test_a_narrow_code_page_and_a_closed_pipe_do_not_stop_the_work():
    Path("in/a.tif").rename("in/β-actin.tif")
    command = [sys.executable, "-m", "napari_hush", "denoise", "in", "-o", "out", *QUICK]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, **pipes) as run:
        run.stderr.close()
        assert "β-actin: written" in run.stdout.read().decode()
    assert run.returncode == 0
