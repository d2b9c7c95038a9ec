"""CSV as spreadsheets open it."""

import csv
from collections.abc import Iterable
from io import StringIO
from typing import Any


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    text = StringIO()
    # With this line ending, a cell that holds either character is quoted.
    csv.writer(text, lineterminator="\r\n").writerows(rows)
    return "\N{BYTE ORDER MARK}" + text.getvalue()  # Without it, Excel garbles µ.


def as_text(name: str) -> str:
    """A spreadsheet would run a name that begins like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
