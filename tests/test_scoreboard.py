"""The scoreboard's record and tables, on a small case."""

import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def scoreboard(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return import_module("scoreboard")


@pytest.fixture
def play(scoreboard, monkeypatch, tmp_path, capsys):
    """Runs the command on noise whose deviation is 1 for seed 0, and 0.1 for seed 1."""
    cases = import_module("board.cases")

    def flat(_, seed):
        truth = np.ones((16, 16))
        score = partial(cases.psnr, reference=truth, peak=10)
        return cases.Case(truth + 0.1**seed, truth, "YX", score, {"mean": np.mean})

    def play(*arguments):
        files = "--record", tmp_path / "record.json", "--environments", tmp_path / "peers"
        scoreboard.main([*map(str, files), "--jobs", "images", "--contestants", *arguments])
        return capsys.readouterr()

    monkeypatch.setitem(cases.JOBS, "images", cases.Job(flat, "PSNR", ("flat",), lambda: ["flat"]))
    return play


@pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks need Unix")
def test_a_record_resumes_but_never_mixes_machines_threads_or_versions(
    play, scoreboard, monkeypatch
):
    first = play("raw")
    assert first.err.count("Running raw") == 2
    assert "| flat | raw | 30.00 (20.00 to 40.00) | 0 1 | mean 1.550 (1.100 to 2.000)" in first.out
    assert play("raw") == (first.out, "")
    assert play().out == first.out

    assert "| flat |" not in play("--threads", "2").out
    with monkeypatch.context() as patch:
        patch.setattr(scoreboard, "machine", lambda: "another")
        assert "| flat |" not in play().out
    with monkeypatch.context() as patch:
        patch.setattr("board.roster.version", lambda _: "99")
        assert "| flat |" not in play().out
        assert play("raw", "--seeds", "0").err.count("Running raw") == 1
    assert play().out == first.out


def test_new_weights_change_our_version_alone(scoreboard, monkeypatch, tmp_path):
    def versions():
        return {name: it.version(tmp_path) for name, it in scoreboard.CONTESTANTS.items()}

    monkeypatch.setattr(sys.modules["napari_hush"].__spec__, "origin", str(tmp_path / "init.py"))
    (tmp_path / "net.safetensors").write_bytes(b"old")
    before = versions()
    (tmp_path / "net.safetensors").write_bytes(b"new")
    assert [name for name, now in versions().items() if now != before[name]] == ["napari-hush"]


def test_the_time_ratio_is_to_the_peers_best_on_the_same_seed(scoreboard):
    def run(*points):
        return {"curve": [{"cpu": cpu, "db": db} for cpu, db in points]}

    table, ours = scoreboard.table, {0: run((8, 33), (1, 31), (4, 32.5)), 1: run((8, 50))}
    peer = {0: run((900, 30), (400, 32))}
    assert table.leads(ours, peer) == [3]
    assert table.ratio_cell(ours, peer) == "100"
    assert table.ratio_cell(ours, {0: run((900, 34))}) == "**never**"
