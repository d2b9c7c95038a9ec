"""What `python run.py` tells the user before a large download."""

import importlib.util
import subprocess
import sys
import venv
from pathlib import Path

import pytest


@pytest.fixture
def install(tmp_path, monkeypatch, capsys):
    """Sets up on a system, with pip stood in for. Gives what was said before it, and its call."""
    spec = importlib.util.spec_from_file_location("run", Path(__file__).parents[2] / "run.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    script.ENVIRONMENT, calls = tmp_path, []

    def on(system):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", system)
            patch.setattr(venv, "create", lambda *_, **__: None)
            patch.setattr(
                subprocess, "run", lambda pip, **_: calls.append((capsys.readouterr().out, pip))
            )
            script.install_project("all")
        return calls[0]

    return on


def test_on_linux_it_names_the_download_and_the_small_build_and_shows_progress(install):
    said, pip = install("linux")
    assert "3 GB" in said
    assert "torch --index-url" in said
    assert "--quiet" not in pip


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_elsewhere_there_is_no_such_download(install, system):
    assert "3 GB" not in install(system)[0]


def test_nor_once_pytorch_is_there(install, tmp_path):
    (tmp_path / "lib/python3.11/site-packages/torch").mkdir(parents=True)
    assert "3 GB" not in install("linux")[0]
