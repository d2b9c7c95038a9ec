"""The command's arguments. What it does is in `commands`, which is slow to import."""

import argparse
import glob
import sys
from argparse import BooleanOptionalAction
from pathlib import Path
from typing import Any, get_args

from natsort import natsorted

from napari_hush import HushError, __version__
from napari_hush.cli.console import accept_any_text, say
from napari_hush.data import Choice, Purpose
from napari_hush.io import OUTPUT_FORMATS
from napari_hush.methods import METHODS

_DESCRIPTION = """Denoise microscopy without clean data.

`napari-hush [FILE...]` opens napari with the panel docked; with no file, on a sample."""
_AXES = (
    "one letter per axis: Y, X, Z, T, C (channels), R (repeats), F (fields); "
    "one letter more stacks the inputs along the first (default: from the file)"
)
_INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser, commands = _parser()
    accept_any_text()
    try:
        if not arguments or not (arguments[0] in commands or arguments[0].startswith("-")):
            paths = _expanded([Path(argument) for argument in arguments])
            if missing := [path for path in paths if not path.exists()]:
                parser.error(f"{missing[0]} is neither a file nor one of {', '.join(commands)}")
            from napari_hush.cli.launch import launch

            launch(paths)
            return 0
        options = parser.parse_args(arguments)
        for name in "inputs", "target", "clean":
            if patterns := getattr(options, name, None):
                setattr(options, name, _expanded(patterns))
        from napari_hush.cli import commands as actions

        return getattr(actions, options.command)(options)
    except HushError as error:
        say(f"napari-hush: {error}", is_error=True)
        return 1
    except KeyboardInterrupt:
        say("napari-hush: interrupted; unfinished files were removed.", is_error=True)
        return _INTERRUPTED


def _expanded(paths: list[Path]) -> list[Path]:
    """Windows' shells pass on `*.tif` as it is. Brackets are part of a name."""
    found = []
    for path in paths:
        pattern = str(path.expanduser()).replace("[", "[[]")
        matches = [] if path.exists() else glob.glob(pattern)  # noqa: PTH207
        found += [Path(match) for match in natsorted(matches)] or [path]
    return found


def _parser() -> tuple[argparse.ArgumentParser, list[str]]:
    parser = argparse.ArgumentParser(
        "napari-hush", description=_DESCRIPTION, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    reading = argparse.ArgumentParser(add_help=False)
    add = reading.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="files, stores or folders")
    add("--axes", help=_AXES)
    add("--series", type=int, metavar="N", help="only this series of a file (default: all)")
    add("--subfolders", action="store_true", help="search folders to any depth")
    add("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps")

    learning = argparse.ArgumentParser(add_help=False, parents=[reading])
    add = learning.add_argument
    add("--steps", type=int, metavar="N", help="training steps (default: as long as it pays)")
    add("--seed", type=int, default=0, metavar="N")
    add("--no-context", action="store_true", help="denoise each slice or frame on its own")
    add("--target", nargs="+", type=Path, metavar="FILE", help="a clean image for each input")
    add("--clean", nargs="+", type=Path, metavar="FILE", help="unpaired clean images")
    add("--noise", nargs=3, type=float, metavar=("GAIN", "OFFSET", "READ"), help="for synthetic")
    meanings: dict[str, Any] = {"choices": get_args(Choice), "default": "auto"}
    add("--grain", **meanings, help="whether fine grain is noise or the specimen")
    add("--stripes", **meanings, help="whether stripes are noise or the specimen")
    add("--overwrite", action="store_true", help="replace earlier outputs; never an input")

    suffixes = [format.suffixes[0] for format in OUTPUT_FORMATS.values()]
    formats = [suffix.removeprefix(".") for suffix in suffixes]
    add = commands.add_parser("denoise", parents=[learning], help="train and denoise").add_argument
    add("-o", "--output", type=Path, required=True, help=f"{', '.join(suffixes)} or a folder")
    add("--method", choices=METHODS, default="auto")
    add("--model", type=Path, metavar="FILE", help="use this model and its settings; no training")
    add("--save-model", type=Path, metavar="FILE")
    add("--report", type=Path, metavar="FILE", help="save an HTML report on the training")
    add("--strength", type=float, metavar="S", help="from 0 (raw) to 1 (default)")
    add("--purpose", choices=get_args(Purpose), help="measuring (default); viewing is smoother")
    add("--stabilise", action=BooleanOptionalAction, help="hold a moving specimen still")
    add("--merge", action=BooleanOptionalAction, help="write one image that uses all repeats")
    add("--dtype", choices=("float32", "source"), help="float32 by default")
    add("--format", choices=formats, default=formats[0], help="in a folder")
    add("--watch", action="store_true", help="denoise new files as they are finished, until Ctrl-C")
    add("--scheduler", metavar="ADDRESS", help="predict on this dask.distributed cluster")

    add = commands.add_parser("check", parents=[reading], help="examine the data").add_argument
    add("--json", action="store_true")

    add = commands.add_parser("compare", parents=[learning], help="rank the methods").add_argument
    add("-o", "--output", type=Path, help="a folder for each method's result")

    add = commands.add_parser("light", parents=[reading], help="try less light").add_argument
    add("--offset", type=float, help="the mean of a dark frame (default: from the image)")
    add("-o", "--output", type=Path, help="an HTML page with the pictures")
    add("--overwrite", action="store_true")

    add = commands.add_parser("export", help="package a model for bioimage.io").add_argument
    add("model", type=Path, metavar="MODEL")
    add("-o", "--output", type=Path, required=True, help="a .zip file")
    add("--overwrite", action="store_true")
    return parser, list(commands.choices)
