"""A wheel holds the package and no more, and its README works once the repository has an address.

.ci/release runs this, with the wheel as its argument.
"""

import email
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).resolve().parents[1]
ADDRESS = "https://example.org/owner/project"


def check_files(wheel):
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "src", text=True).split()
    packed = {name for name in ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == set(tracked), f"Missing or stray: {packed ^ set(tracked)}"


def metadata_with_an_address():
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name)
        shutil.copytree(ROOT / "src", copy / "src")
        for file in "README.md", "LICENSE", "hatch_build.py":
            shutil.copy(ROOT / file, copy)
        project = re.sub(r"(?m)^Repository = .*", "", (ROOT / "pyproject.toml").read_text("utf-8"))
        project = project.replace("[project.urls]", f'[project.urls]\nRepository = "{ADDRESS}"')
        (copy / "pyproject.toml").write_text(project, "utf-8")
        subprocess.run([sys.executable, "-m", "build", "--wheel", copy], check=True)
        wheel = ZipFile(next(copy.glob("dist/*.whl")))
        path = next(name for name in wheel.namelist() if name.endswith("/METADATA"))
        return email.message_from_string(wheel.read(path).decode())


def check_links(metadata):
    links = re.findall(r"(!?)\[[^]]*\]\(([^)#]+)", metadata.get_payload())
    assert {is_picture for is_picture, _ in links} == {"", "!"}, "No link, or no picture."
    for is_picture, target in links:
        assert target.startswith("https://"), f"{target} is relative."
        if target.startswith(ADDRESS):
            start = f"{ADDRESS}/{'raw' if is_picture else 'blob'}/v{metadata['Version']}/"
            assert (ROOT / target.removeprefix(start)).is_file(), f"{target} leads nowhere."
    print(f"With an address, the README's {len(links)} links and pictures lead to files.")


if __name__ == "__main__":
    check_files(sys.argv[1])
    check_links(metadata_with_an_address())
