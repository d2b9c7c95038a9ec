"""Pictures and plots for the report, as HTML that needs no other file."""

import base64
import math
from collections.abc import Mapping, Sequence
from html import escape
from io import BytesIO

import numpy as np
from PIL import Image as Picture

Window = tuple[slice, slice]

_COLOURS = "#1f77b4", "#d9701a", "#2c8c3c", "#a03ca0", "#555555"
# The plot's area within its drawing. Labels lie to the left and below, and the key above.
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 420, 270, 66, 404, 40, 224
_FONT_SIZE = 13
_KEYS_IN_A_ROW = 3
_MOST_TICKS = 6
_LONGEST_BAR = 1 / 3
"""Of the picture's width."""


def picture(plane: np.ndarray, limits: Sequence[float], caption: str, *overlays: str) -> str:
    """A plane in grey, between two limits. `overlays` are HTML to lay over it."""
    low, high = limits
    grey = np.clip((np.nan_to_num(plane, nan=low) - low) / (high - low or 1), 0, 1) * 255
    png = BytesIO()
    Picture.fromarray(grey.astype(np.uint8)).save(png, "png")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    image = f'<img alt="{escape(caption)}" src="{source}">'
    return _figure(f'<div class="picture">{image}{"".join(overlays)}</div>', caption)


def bar_length(width: float) -> float:
    """A round length for the scale bar of a picture, in the units of its width."""
    return max(size for size in _round_numbers(width) if size <= _LONGEST_BAR * width)


def scale_bar(pixels: int, step: float, unit: str | None) -> str:
    """For a picture that is `pixels` wide, each of `step` units."""
    length = bar_length(pixels * step)
    text = escape(f"{length:g} {unit or 'pixels'}")
    return f'<div class="bar" style="width:{100 * length / step / pixels:.3f}%">{text}</div>'


def outline(window: Window, shape: Sequence[int], label: str = "") -> str:
    (top, height), (left, width) = (
        (100 * part.start / size, 100 * (part.stop - part.start) / size)
        for part, size in zip(window, shape, strict=True)
    )
    place = f"top:{top:.2f}%;left:{left:.2f}%;height:{height:.2f}%;width:{width:.2f}%"
    return f'<div class="outline" style="{place}">{escape(label)}</div>'


def plot(
    curves: Mapping[str, Sequence[tuple[float, float]]], across: str, up: str, caption: str
) -> str:
    """Lines through finite (x, y) points. `across` and `up` name the axes."""
    lines = {name: np.asarray(points, float) for name, points in curves.items() if len(points)}
    if not lines:
        return ""
    x_ticks, y_ticks = map(_ticks, np.concatenate(list(lines.values())).T)

    def x(value: float) -> float:
        return round(float(np.interp(value, x_ticks[[0, -1]], (_LEFT, _RIGHT))), 1)

    def y(value: float) -> float:
        return round(float(np.interp(value, y_ticks[[0, -1]], (_BOTTOM, _TOP))), 1)

    parts = [f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="#555"/>']
    for tick in x_ticks:
        parts.append(f'<path d="M{x(tick)} {_BOTTOM}v5" stroke="#555"/>')
        parts.append(_label(x(tick), _BOTTOM + 19, f"{tick:g}", "middle"))
    for tick in y_ticks:
        parts.append(f'<path d="M{_LEFT} {y(tick)}H{_RIGHT}" stroke="#0002"/>')
        parts.append(_label(_LEFT - 5, y(tick) + 4, f"{tick:g}", "end"))
    parts.append(_label((_LEFT + _RIGHT) / 2, _HEIGHT - 8, across, "middle"))
    title = _label(-(_TOP + _BOTTOM) / 2, _FONT_SIZE, up, "middle")
    parts.append(f'<g transform="rotate(-90)">{title}</g>')
    in_a_row = min(len(lines), _KEYS_IN_A_ROW)
    for index, (name, points) in enumerate(lines.items()):
        colour, (row, place) = _COLOURS[index % len(_COLOURS)], divmod(index, in_a_row)
        line = " ".join(f"{x(a)},{y(b)}" for a, b in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        start = _LEFT + place * (_RIGHT - _LEFT) / in_a_row
        parts.append(_label(start, (row + 1) * (_FONT_SIZE + 2), f"— {name}", "start", colour))
    drawing = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}">{"".join(parts)}</svg>'
    return _figure(drawing, caption)


def _round_numbers(near: float) -> list[float]:
    """1, 2 and 5 times the powers of ten from a hundredth of `near` up to it."""
    power = math.floor(math.log10(near))
    return [
        digit * 10.0**exponent for exponent in range(power - 2, power + 1) for digit in (1, 2, 5)
    ]


def _ticks(values: np.ndarray) -> np.ndarray:
    """Round numbers that span the values."""
    low, high = float(values.min()), float(values.max())
    high = high if high > low else low + (abs(low) or 1)
    step = next(it for it in _round_numbers(high - low) if (high - low) / it <= _MOST_TICKS - 1)
    return step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)


def _label(x: float, y: float, text: str, anchor: str, colour: str = "#333") -> str:
    style = f'font-size="{_FONT_SIZE}" text-anchor="{anchor}" fill="{colour}"'
    return f'<text x="{x}" y="{y}" {style}>{escape(text)}</text>'


def _figure(body: str, caption: str) -> str:
    return f"<figure>{body}<figcaption>{escape(caption)}</figcaption></figure>"
