import re
import subprocess
import sys
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ON_CONDA_FORGE = {
    "dask[array]": "dask-core",
    "lazy-loader": "lazy_loader",
    "napari": "napari-base",
    "torch": "pytorch",
}
NOT_EVERYWHERE = "czifile", "liffile", "hdf5plugin"


def test_the_conda_recipe_has_the_projects_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    floors = dict(re.match(r"(.+)>=([\d.]+)", it).groups() for it in project["dependencies"])
    del floors["czifile"], floors["liffile"]
    wanted = {f"{ON_CONDA_FORGE.get(name, name)} >={floor}" for name, floor in floors.items()}
    recipe = yaml.safe_load((ROOT / "conda/recipe.yaml").read_text("utf-8"))
    assert set(recipe["requirements"]["run"]) == {"python " + project["requires-python"], *wanted}


def test_it_works_without_the_libraries_that_some_systems_lack(tmp_path):
    (tmp_path / "a.czi").write_bytes(b"ZISRAWFILE")
    script = f"""
import sys
sys.modules.update(dict.fromkeys({NOT_EVERYWHERE}))
import numpy, napari_hush as hush, napari_hush.gui.opening
hush.write("a.h5", numpy.ones((8, 8)))
print(hush.read("a.h5").shape)
hush.read("a.czi")
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert b"(8, 8)" in run.stdout and b"`pip install czifile`" in run.stderr
