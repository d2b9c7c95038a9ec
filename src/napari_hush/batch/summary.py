"""The table of a folder's results, as CSV and as HTML that needs no other file."""

import base64
import csv
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from io import BytesIO
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image as Picture

from napari_hush import __version__, io
from napari_hush.batch.outcome import Outcome
from napari_hush.data import Image, window
from napari_hush.errors import HushError
from napari_hush.io import as_csv, as_text
from napari_hush.review import methods_paragraph, references

_COLUMNS = "file", "result", "rating", "verdict", "finding codes", "findings", "model"
_GENERATOR = '<meta name="generator" content="napari-hush">'
_LONGEST_FIRST_LINE = 200
_THUMBNAIL_SIDE = 128
"""A thumbnail is a crop at full size. Shrinking would average the noise away."""
_SEARCHED_SIDE = 8 * _THUMBNAIL_SIDE
_CONTRAST_PERCENTILES = 0.5, 99.8
_UNEQUAL = 1.5
"""Between files, of the height from which spots keep their light: about one planted step."""
_ORDER = "failed", "use with care", "passed", "skipped"
"""What needs a look comes first, so that a long list cannot bury it."""
_STYLE = """body { font: 14px sans-serif; margin: 2em; color: #222 }
table { border-collapse: collapse } img { image-rendering: pixelated; display: block }
td, th { padding: 6px 10px; text-align: left; vertical-align: top; border-top: 1px solid #ccc }
ul { margin: 4px 0; padding-left: 18px } small { color: #666 }
.failed, .use { color: #b3500a } .passed { color: #1e7a3c }"""


class Tables:
    """A run's two tables. Without a folder of results there is no `prefix`, and no table."""

    def __init__(self, prefix: Path | None, overwrite: bool) -> None:
        self._candidates = (_paths(f"{prefix}{f'{n}_' * (n > 1)}") for n in count(1))
        self.paths = next(self._candidates) if prefix else []
        self.warnings: list[str] = []
        self._overwrite = overwrite

    def check(self, protected: io.Inputs) -> None:
        for path in self.paths:
            self._check(path, protected)

    def write(self, outcomes: Sequence[Outcome], protected: io.Inputs) -> None:
        ours = {outcome.output for outcome in outcomes}
        while self.paths and _results_in(self.paths[0]) - ours:  # It is another day's table.
            self.paths[:] = next(self._candidates)
        for path in self.paths:
            is_csv = path.suffix == ".csv"
            text = _csv(path.parent, outcomes) if is_csv else _html(path.stem, by_urgency(outcomes))
            try:
                self._check(path, protected)
                io.write_text(path, text, overwrite=True)
            except HushError as error:  # A spreadsheet has it open. The results matter more.
                self.warnings += [] if str(error) in self.warnings else [str(error)]

    def _check(self, path: Path, protected: io.Inputs) -> None:
        io.check_output(path, self._overwrite or _is_summary(path), protect=protected)


def by_urgency(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda it: (_ORDER.index(it.rating), not it.findings))


def counts(outcomes: Sequence[Outcome]) -> str:
    """Such as "12 denoised, 2 to use with care, 1 failed"."""
    ratings = [outcome.rating for outcome in outcomes]
    words = {"use with care": "to use with care", "failed": "failed", "skipped": "skipped"}
    others = [f"{ratings.count(key)} {text}" for key, text in words.items() if key in ratings]
    return ", ".join([f"{sum(bool(outcome.output) for outcome in outcomes)} denoised", *others])


def unequal_dimming(outcomes: Sequence[Outcome]) -> str:
    """A sentence if faint spots lose more in some results than in others, which biases groups."""
    by_channel = defaultdict(list)
    for outcome in outcomes:
        for channel, height in outcome.record.get("spots_kept_from", {}).items():
            by_channel[channel].append((height, outcome.name))
    for channel, heights in by_channel.items():
        (low, best), (high, worst) = min(heights), max(heights)
        if high > _UNEQUAL * low:
            where = f" in channel {channel}" * (len(by_channel) > 1)
            return (
                f"The files are dimmed unequally{where}: "
                f"spots keep their light from {low:.3g} grey levels in {best}, but only from "
                f"{high:.3g} in {worst}. Compare fainter spots in the raw files."
            )
    return ""


def methods_of(outcomes: Sequence[Outcome]) -> str:
    """One paragraph on all the results; none if there are none."""
    records = [outcome.record for outcome in outcomes if outcome.output]
    return methods_paragraph(records) if records else ""


def thumbnails(raw: Image, denoised: Image) -> tuple[bytes, ...]:
    """The same crop of both, at one contrast: the most varied, in the first channel's middle."""
    region: dict[str, int | slice] = {axis: raw.size(axis) // 2 for axis in "TZ"}
    region |= dict.fromkeys("FRC", 0)
    for axis in raw.plane_axes:
        region[axis] = window(raw.size(axis) // 2, _SEARCHED_SIDE, raw.size(axis))
    planes = [
        np.nan_to_num(image.read(region, raw.plane_axes).astype(float), posinf=0, neginf=0)
        for image in (raw, denoised)
    ]
    rows, columns = (
        [slice(at, at + _THUMBNAIL_SIDE) for at in range(0, last + 1, _THUMBNAIL_SIDE // 2)]
        for last in (max(length - _THUMBNAIL_SIDE, 0) for length in planes[0].shape)
    )
    crop = max(((y, x) for y in rows for x in columns), key=lambda at: planes[1][at].std())
    low, high = np.percentile(planes[1][crop], _CONTRAST_PERCENTILES)
    return tuple(_png((plane[crop] - low) / (high - low or 1)) for plane in planes)


def _paths(prefix: str) -> list[Path]:
    return [Path(f"{prefix}summary{suffix}") for suffix in (".csv", ".html")]


def _results_in(table: Path) -> set[Path]:
    """The results that a CSV table lists, and that still exist."""
    with suppress(OSError), table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        names = [row.get("result") or "" for row in csv.DictReader(file)]
        spellings = {it for name in names for it in (name, name.removeprefix("'")) if it}
        return {path for name in spellings if (path := table.parent / name).exists()}
    return set()


def _is_summary(path: Path) -> bool:
    """Whether a file is one that `Tables` made, and so may replace."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first_line = file.readline(_LONGEST_FIRST_LINE).strip()
    return first_line == ",".join(_COLUMNS) or _GENERATOR in first_line


def _csv(folder: Path, outcomes: Sequence[Outcome]) -> str:
    rows = [
        (
            # With its suffix, a name such as 007 or 1-2 is not taken for a number or a date.
            outcome.file,
            outcome.output.relative_to(folder).as_posix() if outcome.output else "",
            outcome.rating,
            outcome.verdict,
            " ".join(outcome.record.get("findings", ())),
            " ".join(outcome.findings),
            outcome.record.get("model", ""),
        )
        for outcome in outcomes
    ]
    return as_csv([_COLUMNS, *(map(as_text, row) for row in rows)])


def _html(title: str, outcomes: Sequence[Outcome]) -> str:
    heads = "".join(f"<th>{head}</th>" for head in ("Image", "Raw", "Denoised", "Verdict"))
    paragraph = methods_of(outcomes)
    cited = "".join(f"<li>{escape(work)}</li>" for work in references(paragraph))
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8">{_GENERATOR}\n'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>\n<h1>{escape(title)}</h1>"
        f"<p>{counts(outcomes)}, by napari-hush {__version__}. The pictures are one crop of the "
        "first channel, at full size and at one contrast.</p>\n"
        f'<p class="use">{escape(unequal_dimming(outcomes))}</p>\n'
        f"<table><tr>{heads}</tr>\n{''.join(map(_row, outcomes))}</table>\n"
        f"<h2>For your methods section</h2><p>{escape(paragraph)}</p><ul>{cited}</ul></html>\n"
    )


def _row(outcome: Outcome) -> str:
    pictures = [
        f'<img alt="{name}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        for name, png in zip(("raw", "denoised"), outcome.thumbnails, strict=False)
    ]
    findings = "".join(f"<li>{escape(finding)}</li>" for finding in outcome.findings)
    cells = (
        f"{escape(outcome.name)}<br><small>{escape(outcome.source.name)}</small>",
        *(pictures or ["", ""]),
        f'<b class="{outcome.rating}">{outcome.rating.capitalize()}</b><br>'
        f"{escape(outcome.verdict)}<ul>{findings}</ul>",
    )
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n"


def _png(brightness: np.ndarray) -> bytes:
    file = BytesIO()
    Picture.fromarray((255 * brightness.clip(0, 1)).astype(np.uint8)).save(file, "png")
    return file.getvalue()
