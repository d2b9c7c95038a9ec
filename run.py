"""Set up .venv, then open napari (`python run.py`) or run the tests (`python run.py test`)."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
IS_HEADLESS = sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY"))
CPU_BUILDS = "https://download.pytorch.org/whl/cpu"
# What Qt and OpenGL need on Debian and Ubuntu. Desktops have nearly all of it.
LIBRARIES = """libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libxkbcommon-x11-0 libxcb-cursor0
libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-xinerama0
libxcb-shape0 libdbus-1-3 libfontconfig1 fonts-dejavu-core""".split()  # noqa: SIM905


def install_system_packages() -> None:
    if not shutil.which("apt-get"):
        return
    needed = LIBRARIES + (["xvfb", "xauth"] if IS_HEADLESS else [])
    missing = [name for name in needed if not is_installed(name)]
    if missing:
        print("Installing what Qt needs:", *missing, flush=True)
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        subprocess.run([*apt, "update", "-qq"], check=True)
        subprocess.run([*apt, "install", "-y", "-qq", *missing], check=True)


def is_installed(package: str) -> bool:
    status = subprocess.run(["dpkg", "-s", package], capture_output=True, text=True)
    return "Status: install ok installed" in status.stdout


def install_project(extras: str) -> None:
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    done = ENVIRONMENT / f"installed-{extras}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if done.exists():
        return
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    print(download_notice(), flush=True)
    pip = [PYTHON, "-m", "pip", "install", "--constraint", "constraints.txt"]
    subprocess.run([*pip, "--editable", f".[{extras}]"], check=True, cwd=ROOT)
    done.touch()


def download_notice() -> str:
    """Only on Linux does PyPI's PyTorch bring NVIDIA's libraries, with or without a card."""
    notice = "Installing napari, PyTorch and napari-hush into .venv. This takes minutes, once.\n"
    if sys.platform != "linux" or any(ENVIRONMENT.glob("lib/*/site-packages/torch")):
        return notice
    pip = shlex.join([str(PYTHON), "-m", "pip", "install", "-c", str(ROOT / "constraints.txt")])
    return (
        f"{notice}"
        "PyTorch for NVIDIA cards is a download of about 3 GB. Without such a card, its CPU\n"
        "build (200 MB) does as well. To get that one, press Ctrl-C, run this, and start again:\n\n"
        f"    {pip} torch --index-url {CPU_BUILDS}\n"
    )


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("napari-hush needs Python 3.11 or later.")
    is_test = arguments[:1] == ["test"]
    install_system_packages()
    install_project("all,test" if is_test else "all")
    display = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24"] if IS_HEADLESS else []
    if is_test:
        pytest = [PYTHON, "-m", "pytest", "--numprocesses=2"]
        return subprocess.call([*display, *pytest, *arguments[1:]], cwd=ROOT)
    if IS_HEADLESS and not (arguments and arguments[0].isalpha()):
        print("There is no display, so napari opens on a virtual one. Ctrl-C ends it.", flush=True)
    return subprocess.call([*display, PYTHON, "-m", "napari_hush", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
