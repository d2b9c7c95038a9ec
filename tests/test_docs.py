import re
import shlex
from pathlib import Path

import pytest
import tifffile

from napari_hush.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_the_readmes_commands_run(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("raw").mkdir()
    for name in "cells.tif", "raw/a.tif", "raw/b.tif":
        tifffile.imwrite(name, lab.expose(lab.scene(64)))
    readme = (ROOT / "README.md").read_text("utf-8")
    commands = re.findall(r"^napari-hush ((?:denoise|check) [^#\n]*)", readme, re.MULTILINE)
    assert commands and [main(shlex.split(command)) for command in commands] == [0] * len(commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
