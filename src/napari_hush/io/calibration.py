"""Pixel sizes and time steps, in units that pint accepts."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise
from statistics import fmean, median
from typing import Any, NamedTuple

MICROMETRES = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
MICROMETRES["inch"] = 25400.0
SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}

# Lower-case spellings. The first is OME-Zarr's.
SPELLINGS = {
    "pm": ("picometer",),
    "Å": ("angstrom", "å", "ångström", "a"),
    "nm": ("nanometer", "nanometre"),
    "µm": ("micrometer", "micrometre", "micron", "um", "\u03bcm"),
    "mm": ("millimeter", "millimetre"),
    "cm": ("centimeter", "centimetre"),
    "m": ("meter", "metre"),
    "inch": ("inch", "in", "inches"),
    "ns": ("nanosecond",),
    "µs": ("microsecond", "us", "usec", "\u03bcs"),
    "ms": ("millisecond", "msec"),
    "s": ("second", "sec"),
    "min": ("minute",),
    "h": ("hour", "hr"),
    "d": ("day",),
}
_UNITS = {name: unit for unit, names in SPELLINGS.items() for name in (unit, *names)}
_PLAUSIBLE = 1e-10, 1e10
"""In micrometres or seconds. Instruments fill an unused step with zero, or nearly so."""
_ROUNDING = 1e-6
"""TIFF stores a resolution as a fraction, and other formats in single precision."""
_UNEVEN = 0.05
"""Stages report their positions rounded, so even steps differ by a few per cent."""


class Step(NamedTuple):
    """The distance or time from one pixel to the next."""

    size: float = 1.0
    unit: str | None = None

    def to(self, factors: dict[str, float]) -> float | None:
        """The size in `MICROMETRES` or `SECONDS`; None if it is not of that kind."""
        return self.size * factors[self.unit] if self.unit in factors else None

    def is_close(self, other: "Step") -> bool:
        """Whether the two are the same length or duration, in whatever units."""
        pairs = ((self.to(factors), other.to(factors)) for factors in (MICROMETRES, SECONDS))
        return any(a and b and math.isclose(a, b, rel_tol=_ROUNDING) for a, b in pairs)


def number(value: Any) -> float:
    """NaN for what is none. Programs write a decimal comma where Windows is set to one."""
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def step(size: Any, unit: Any) -> Step:
    """A step from whatever a header holds; uncalibrated unless both parts make sense."""
    # ImageJ spells what is not ASCII as \u00B5.
    spelling = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), str(unit))
    spelling = spelling.strip().lower()
    known = _UNITS.get(spelling) or _UNITS.get(spelling.removesuffix("s"))
    size = abs(number(size))
    if known is None and unit is not None:
        return Step()
    in_base_units = size * (MICROMETRES | SECONDS).get(known or "", 1.0)
    return Step(size, known) if _PLAUSIBLE[0] < in_base_units < _PLAUSIBLE[1] else Step()


def step_in_metres(size: Any) -> Step:
    micrometres = step(size, "m").to(MICROMETRES)
    return step(micrometres, "µm")


def even_step(positions: Iterable[float], unit: str) -> Step:
    """The step from each position to the next; uncalibrated unless it is the same throughout."""
    gaps = [later - earlier for earlier, later in pairwise(positions)]
    is_even = gaps and all(math.isclose(gap, gaps[0], rel_tol=_UNEVEN) for gap in gaps)
    return step(fmean(gaps), unit) if is_even else Step()


def interval(times: Iterable[float], unit: str) -> Step:
    """The usual step between time stamps. The median overlooks pauses and dropped frames."""
    gaps = [later - earlier for earlier, later in pairwise(times)]
    return step(median(gaps), unit) if gaps else Step()
