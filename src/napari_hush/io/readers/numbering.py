"""The axes that the numbers in a folder's file names run along."""

import re
from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from napari_hush.errors import HushError
from napari_hush.io.formats import stem
from napari_hush.io.readers.gaps import first_planes, recorded_part
from napari_hush.io.readers.series import UNKNOWN

_WORDS = {
    "Z": "z slice plane",
    "T": "t tp time frame",
    "C": "c ch channel w",
    "F": "f field fov m p pos position s series site tile xy well",
}
_LABELS = {word: axis for axis, words in _WORDS.items() for word in words.split()}
_WELL = r"[A-P](?:0[1-9]|1\d|2[0-4])"
_INSTRUMENT_NAMES = {
    "Micro-Manager": r"img_(?P<T>\d{9})_(?P<C>.+)_(?P<Z>\d{3})",
    "ThorImage": r"(?P<C>Chan[A-D])_(?P<F>\d+_\d+)_(?P<Z>\d+)_(?P<T>\d+)",
    "ImageXpress": rf"(?P<F>(?:.*_)?{_WELL}(?:_s\d+)?)_w(?P<C>\d)(?:[0-9A-F-]{{36}})?",
    "Opera": r"(?P<F>r\d\dc\d\df\d+)p(?P<Z>\d+)-ch(?P<C>\d+)sk(?P<T>\d+)fk1fl1",
    "CellVoyager": rf"(?P<F>.*_{_WELL})_T(?P<T>\d+)(?P<f>F\d+)L\d+A\d+Z(?P<Z>\d+)C(?P<C>\d+)",
}
"""A group is named after its axis. The group `f` is a second part of the field's name."""
_NEARLY_FULL = 3 / 4
"""A run of numbers that is at least this full has lost files. A sparser one was meant so."""


class Numbering(NamedTuple):
    labels: str
    table: np.ndarray
    """The index into `files` at each place of the stack."""
    files: list[Path]
    channel_names: Sequence[str] = ()
    notes: Sequence[str] = ()
    is_certain: bool = False
    """Whether the names can only mean a stack. `t1` and `t2` alone might be two treatments."""

    def fields(self) -> list[tuple[str, "Numbering"]]:
        """Each well or position on its own, with the start that its files' names share."""
        axes = [i for i, label in enumerate(self.labels) if label == "F"]
        table = np.moveaxis(self.table, axes, range(len(axes)))
        found = []
        for part in table.reshape(-1, *table.shape[len(axes) :]):
            files = [self.files[number] for number in part.flat]
            own = self._replace(
                labels=self.labels.replace("F", ""),
                table=np.arange(part.size).reshape(part.shape),
                files=files,
            )
            found.append((_shared_name([stem(file) for file in files]), own))
        return found


def numbering(files: list[Path]) -> Numbering:
    names = [stem(file) for file in files]
    for pattern in _INSTRUMENT_NAMES.values():
        matches = [match for name in names if (match := re.fullmatch(pattern, name))]
        if len(matches) == len(names):
            columns = {key: [match[key] for match in matches] for key in matches[0].groupdict()}
            named = [name for name in natsorted(set(columns["C"])) if not name.isdigit()]
            found = _arrange(files, "".join(columns).upper(), list(columns.values()))
            return found._replace(channel_names=named, is_certain=True)
    parts = [re.split(r"([0-9]+)", name) for name in _wells_as_numbers(names)]
    if len({tuple(split[::2]) for split in parts}) > 1:
        raise _not_one_run()
    labels = "".join(map(_label, parts[0][:-1:2]))
    numbers = [[str(int(split[i])) for split in parts] for i in range(1, len(parts[0]), 2)]
    found = _arrange(files, labels, numbers)
    return found._replace(is_certain=UNKNOWN not in found.labels and len(set(found.labels)) > 1)


def _arrange(files: list[Path], labels: str, columns: Sequence[Sequence[str]]) -> Numbering:
    """`columns` has, for each label, the value in every file's name."""
    if len(set(zip(*columns, strict=True))) < len(files):
        raise _not_one_run()
    varying = [
        (a, column) for a, column in zip(labels, columns, strict=True) if len(set(column)) > 1
    ]
    labels = "".join(label for label, _ in varying)
    values = [natsorted(set(column)) for _, column in varying]
    ranks = [{value: rank for rank, value in enumerate(ordered)} for ordered in values]
    places = [[rank[it] for it in column] for rank, (_, column) in zip(ranks, varying, strict=True)]
    shape = tuple(map(len, values))
    if prod(shape) != len(files) and UNKNOWN in labels and not set(labels) & set("ZC"):
        # Such as a counter and a time of day.
        return Numbering(UNKNOWN, np.lexsort(places[::-1]), files)
    try:
        table = first_planes(0, shape)
        table[tuple(places)] = range(len(files))
        part = recorded_part(table, labels, allow_sparse=False)
    except HushError:
        raise HushError(
            f"planes are missing: the names call for {prod(shape)} files, and it has {len(files)}."
        ) from None
    for label, ordered in zip(labels, values, strict=True):
        if label not in "FC":
            _check_no_gap(set(map(int, ordered)))
    return Numbering(part.labels, part.table, files, notes=part.notes)


def _wells_as_numbers(names: list[str]) -> list[str]:
    """B02 becomes well102. A lone C01, F01 or P01 is a channel, a field or a position."""
    wells = [re.search(rf"(?<![^\W_]){_WELL}(?![^\W_])", name) for name in names]
    found = [well for well in wells if well]
    rows = {well[0][0] for well in found}
    has_channels = re.search(r"(?i)(?<![a-z])(w|ch|channel)[-_ ]?\d", names[0])
    if len(found) < len(names) or (rows == {"C"} and not has_channels):
        return names
    return [
        f"{name[: well.start()]}well{ord(well[0][0]) - ord('A')}{well[0][1:]}{name[well.end() :]}"
        for name, well in zip(names, found, strict=True)
    ]


def _not_one_run() -> HushError:
    return HushError(
        "its files are not one run of numbered planes. "
        "Choose one file, or denoise the folder as a batch."
    )


def _check_no_gap(numbers: set[int]) -> None:
    run = range(min(numbers), max(numbers) + 1)
    if _NEARLY_FULL * (run.stop - run.start) <= len(numbers) < run.stop - run.start:
        lost = next(number for number in run if number not in numbers)
        raise HushError(f"plane number {lost} is missing. Restore it, or number the files anew.")


def _label(text_before_number: str) -> str:
    word = re.split(r"[^a-z]", text_before_number.lower().rstrip("_-= "))[-1]
    return _LABELS.get(word, UNKNOWN)


def _shared_name(names: list[str]) -> str:
    """The first name, less the numbers that differ among the names and the words before them."""
    pieces = [re.findall(r"\D*\d+|\D+", name) for name in names]
    shared = (column[0] for column in zip(*pieces, strict=False) if len(set(column)) == 1)
    return "".join(shared).strip("_- ")
