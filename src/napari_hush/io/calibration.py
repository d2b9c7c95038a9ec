"""Pixel sizes and time steps, in units that pint accepts."""

from typing import Any, NamedTuple

MICROMETRES = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}

# Lower-case spellings. The first is OME-Zarr's.
SPELLINGS = {
    "pm": ("picometer",),
    "Å": ("angstrom", "å"),
    "nm": ("nanometer", "nanometre"),
    "µm": ("micrometer", "micrometre", "micron", "um", "\u03bcm", r"\u00b5m", r"\u03bcm"),
    "mm": ("millimeter", "millimetre"),
    "cm": ("centimeter", "centimetre"),
    "m": ("meter", "metre"),
    "ns": ("nanosecond",),
    "µs": ("microsecond", "us", "usec", "\u03bcs", r"\u00b5s"),
    "ms": ("millisecond", "msec"),
    "s": ("second", "sec"),
    "min": ("minute",),
    "h": ("hour", "hr"),
    "d": ("day",),
}
_UNITS = {name: unit for unit, names in SPELLINGS.items() for name in (unit, *names)}


class Step(NamedTuple):
    """The distance or time from one pixel to the next."""

    size: float = 1.0
    unit: str | None = None

    def to(self, factors: dict[str, float]) -> float | None:
        """The size in `MICROMETRES` or `SECONDS`; None if it is not of that kind."""
        return self.size * factors[self.unit] if self.unit in factors else None


def step(size: Any, unit: Any) -> Step:
    """A step from whatever a header holds; uncalibrated unless both parts make sense."""
    spelling = str(unit).strip().lower()
    known = _UNITS.get(spelling) or _UNITS.get(spelling.removesuffix("s"))
    try:
        size = abs(float(size))
    except (TypeError, ValueError, OverflowError):
        return Step()
    if known is None and unit is not None:
        return Step()
    # Instruments fill an unused step with zero, or nearly so.
    in_base_units = size * (MICROMETRES | SECONDS).get(known or "", 1.0)
    return Step(size, known) if 1e-10 < in_base_units < 1e10 else Step()


def step_in_metres(size: Any) -> Step:
    micrometres = step(size, "m").to(MICROMETRES)
    return step(micrometres, "µm")
