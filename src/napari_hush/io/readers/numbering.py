"""The axes that the numbers in a folder's file names run along."""

import re
from collections import defaultdict
from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from napari_hush.errors import HushError
from napari_hush.io import readers
from napari_hush.io.formats import stem
from napari_hush.io.readers.gaps import first_planes, recorded_part
from napari_hush.io.readers.likeness import are_unrelated
from napari_hush.io.readers.series import UNKNOWN

_WORDS = {
    "Z": "z plane",
    "T": "t tp time frame",
    "C": "c ch channel w",
    "F": "f field fov m p pos position s series site tile xy well",
}
_CONDITION = "f"
"""The label of a number that seems to name a condition. It separates images, as a field's does."""
_CONDITION_WORDS = "animal cell conc condition day dose embryo exp fish mouse rep sample trial"
_AMOUNT = re.compile(r"[-_ ]?(?:[munpµμ]M|[munpµμ]?g|nm|mW|%)(?![a-z])")
_LONG_RUN = 8
"""Fewer files than this may well be conditions, such as doses or wavelengths."""
_LABELS = {word: axis for axis, words in _WORDS.items() for word in words.split()}
_WELL = r"[A-P](?:0[1-9]|1\d|2[0-4])"
_INSTRUMENT_NAMES = {
    "Micro-Manager": r"img_(?P<T>\d{9})_(?P<C>.+)_(?P<Z>\d{3})",
    "ThorImage": r"(?P<C>Chan[A-D])_(?P<F>\d+_\d+)_(?P<Z>\d+)_(?P<T>\d+)",
    "ImageXpress": rf"(?P<F>(?:.*_)?{_WELL}(?:_s\d+)?)_w(?P<C>\d)(?:[0-9A-F-]{{36}})?",
    "Opera": r"(?P<F>.*r\d+c\d+f\d+)p(?P<Z>\d+)(?:rc1)?-ch(?P<C>\d+)(?:sk|t)?(?P<T>\d*)(?:fk1fl1)?",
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
    is_consecutive: bool = False
    """Whether one number in the names counts the files, without a gap."""


def instrument_of(file: Path) -> str:
    """The instrument that names its files like this one; empty if none does."""
    return next((key for key, it in _INSTRUMENT_NAMES.items() if re.fullmatch(it, stem(file))), "")


def numbering(files: list[Path]) -> Numbering:
    labels, columns, is_known = _parsed(files)
    found = _arrange(files, labels.upper(), columns)
    if is_known:
        named = [name for name in natsorted(set(columns[labels.index("C")])) if not name.isdigit()]
        return found._replace(channel_names=named, is_certain=True)
    varying = {label for label, it in zip(labels, columns, strict=True) if len(set(it)) > 1}
    return found._replace(
        is_certain=not varying & {UNKNOWN, _CONDITION} and len(set(found.labels)) > 1,
        is_consecutive=any(len(set(it)) == len(files) and _counts(it) for it in columns),
    )


def by_field(files: list[Path]) -> list[tuple[str, list[Path]]]:
    """The files of each well or position, with what their names share, or "" if there is only one.

    A plate's first well is named as it will be once there are more.
    """
    labels, columns, _ = _parsed(files)
    places = [it for label, it in zip(labels.upper(), columns, strict=True) if label == "F"]
    fields = defaultdict(list)
    for file, *place in zip(files, *places, strict=True):
        fields[tuple(place)].append(file)
    if len(fields) == 1 and not is_plate(files):
        return [("", files)]
    return [(_shared_name(list(map(stem, fields[it]))), fields[it]) for it in natsorted(fields)]


def is_plate(files: list[Path]) -> bool:
    return {instrument_of(file) for file in files} in ({"ImageXpress"}, {"Opera"}, {"CellVoyager"})


def _parsed(files: list[Path]) -> tuple[str, list[list[str]], bool]:
    """Each number's axis, its value in every name, and whether the names are an instrument's."""
    names = [stem(file) for file in files]
    for pattern in _INSTRUMENT_NAMES.values():
        matches = [match for name in names if (match := re.fullmatch(pattern, name))]
        if len(matches) == len(names):
            columns = {key: [match[key] for match in matches] for key in matches[0].groupdict()}
            return "".join(columns).upper(), list(columns.values()), True
    parts = [re.split(r"([0-9]+)", name) for name in _wells_as_numbers(names)]
    if len({tuple(split[::2]) for split in parts}) > 1:
        raise _not_one_run()
    texts = parts[0][::2]
    numbers = [[str(int(split[i])) for split in parts] for i in range(1, len(parts[0]), 2)]
    words = [re.split(r"[^a-z]", text.lower().rstrip("_-= "))[-1] for text in texts[:-1]]
    labels = list(map(_label, words, parts[0][1::2], texts[1:], numbers))
    varying = [label for label, it in zip(labels, numbers, strict=True) if len(set(it)) > 1]
    if any(varying.count(axis) > 1 for axis in "ZC"):
        raise _not_one_run()
    if "slice" in words:
        at = words.index("slice")
        others = [it for label, it in zip(labels, numbers, strict=True) if label not in "TZC"]
        are_sections = not all(map(_counts, others)) or _are_unrelated(files, numbers, at)
        labels[at] = _CONDITION if are_sections else "Z"
    return "".join(labels), numbers, False


def _label(word: str, digits: str, text_after: str, numbers: list[str]) -> str:
    if word in _LABELS:
        return _LABELS[word]
    if _AMOUNT.match(text_after):
        return _CONDITION
    is_automatic = len(set(numbers)) >= _LONG_RUN or digits.startswith("00")
    if word in _CONDITION_WORDS.split() and not is_automatic:
        return _CONDITION
    is_sparse = len(set(numbers)) < min(_LONG_RUN, _NEARLY_FULL * _span(numbers))
    is_time_stamp = len(digits) >= len("HHMMSS")
    return _CONDITION if is_sparse and not is_time_stamp else UNKNOWN


def _span(numbers: Sequence[str]) -> int:
    return max(map(int, numbers)) - min(map(int, numbers)) + 1


def _counts(numbers: Sequence[str]) -> bool:
    return len(set(numbers)) == _span(numbers)


def _are_unrelated(files: list[Path], numbers: list[list[str]], at: int) -> bool:
    """Whether the middle slice and the next show different things, as cut sections of tissue do."""
    others = [(*row[:at], *row[at + 1 :]) for row in zip(*numbers, strict=True)]
    run = [index for index, place in enumerate(others) if place == others[0]]
    pair = run[max(len(run) // 2 - 1, 0) :][:2]
    return len(pair) == 2 and are_unrelated(*(readers.open_member(files[i]) for i in pair))


def _arrange(files: list[Path], labels: str, columns: Sequence[Sequence[str]]) -> Numbering:
    """`columns` has, for each label, the value in every file's name."""
    if len(files) > max(len(set(zip(*columns, strict=True))), 1):
        raise _not_one_run()
    varying = [
        (a, column) for a, column in zip(labels, columns, strict=True) if len(set(column)) > 1
    ]
    if not varying:
        return Numbering("", np.zeros((), int), files)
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
    """B02 and r02c02 become wells. A lone C01, F01 or P01 is a channel, a field or a position."""
    names = [re.sub(r"(?i)(?<![a-z])r(\d+)c(\d+)", r"well\1well\2", name) for name in names]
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


def _shared_name(names: list[str]) -> str:
    """The first name, less the numbers that differ among the names and the words before them."""
    pieces = [re.findall(r"\D*\d+|\D+", name) for name in names]
    shared = (column[0] for column in zip(*pieces, strict=False) if len(set(column)) == 1)
    return "".join(shared).strip("_- ")
