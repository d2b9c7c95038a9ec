"""The layout that docs/architecture.md describes."""

import ast
import doctest
import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

import napari_hush as hush
from napari_hush import api, review
from napari_hush.methods import METHODS, MethodInfo

SOURCE = Path(hush.__file__).parent
PAGE = (Path(__file__).parents[1] / "docs/architecture.md").read_text("utf-8")


def layers():
    """Each part's row in the page's first table, from the top."""
    table = PAGE[PAGE.index("| Part |") :].split("\n\n")[0].splitlines()[2:]
    cells = (row.split("|")[1] for row in table)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)", cell)}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("napari_hush"):
            # The table of methods needs nothing else, so any part may read it.
            if [alias.name for alias in node.names] == ["METHODS"]:
                continue
            inside = node.module.split(".")[1:2]
            yield from inside or (alias.name for alias in node.names if alias.name.islower())


def test_imports_point_down():
    rows, upward = layers() | {"__version__": 99}, set()
    for path in SOURCE.rglob("*.py"):
        part = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        if not part.startswith("__"):
            upward |= {
                (path.name, it)
                for it in imported_parts(path)
                if rows[it] <= rows[part] and it != part
            }
    # A file's path is accepted wherever an image is.
    assert upward == {("inputs.py", "io")}


def reached_names(path):
    """What a file takes from the project's packages, as (package, the rest of the name)."""
    nodes, packages = list(ast.walk(ast.parse(path.read_text("utf-8")))), set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module == "napari_hush":
            packages |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("napari_hush."):
            _, package, *modules = node.module.split(".")
            yield from ((package, ".".join([*modules, alias.name])) for alias in node.names)
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in packages:
            yield node.value.id, node.attr


def test_other_packages_use_only_what_a_package_exports():
    private = {
        f"{path.relative_to(SOURCE)} uses {package}.{name}"
        for path in SOURCE.rglob("*.py")
        for package, name in reached_names(path)
        if (SOURCE / package).is_dir()
        and not path.is_relative_to(SOURCE / package)
        and name not in import_module(f"napari_hush.{package}").__all__
    }
    assert not private, "Export the name in the package's __init__, and import it from there."


def test_the_recipe_for_a_new_method_gives_one_that_trains_and_reports(lab, monkeypatch):
    code, entry = re.findall(r"```python\n(.*?)```", PAGE[PAGE.index("## Adding") :], re.DOTALL)[:2]
    module = ModuleType("napari_hush.methods.robust")
    exec(code, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for name, info in eval(f"{{{entry}}}", {"MethodInfo": MethodInfo}).items():
        monkeypatch.setitem(METHODS, name, info)
    training = hush.Training(lab.expose(lab.scene(64)), method="robust", steps=10)
    assert [progress.step for progress in training.run()][-1] == 10
    assert "Robust blind spot" in review.html_report(training, review.assess(training))


@pytest.mark.parametrize("function", [api.denoise, api.train, api.check])
def test_the_docstrings_examples_run(function):
    (example,) = doctest.DocTestFinder().find(function)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
