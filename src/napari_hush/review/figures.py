"""Pictures for the report, as HTML that needs no other file."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from io import BytesIO

import numpy as np
from PIL import Image as Picture

_COLOURS = "#1f77b4", "#d9701a", "#2c8c3c", "#a03ca0", "#555555"
_WIDTH, _HEIGHT, _MARGIN = 300, 170, 60
_LARGEST_SIDE = 512


def picture(plane: np.ndarray, low: float, high: float, caption: str, inset: str = "") -> str:
    """The middle of a plane in grey, from `low` to `high`. `inset` is HTML to lay over it."""
    top, left = (max(length - _LARGEST_SIDE, 0) // 2 for length in plane.shape)
    plane = np.nan_to_num(plane[top : top + _LARGEST_SIDE, left : left + _LARGEST_SIDE], nan=low)
    grey = np.clip((plane - low) / (high - low or 1), 0, 1) * 255
    png = BytesIO()
    Picture.fromarray(grey.astype(np.uint8)).save(png, "png")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    image = f'<img alt="{escape(caption)}" src="{source}">'
    return _figure(f'<div class="picture">{image}{inset}</div>', caption)


def plot(curves: Mapping[str, Sequence[tuple[float, float]]], across: str, caption: str) -> str:
    curves = {name: points for name, points in curves.items() if len(points)}
    if not curves:
        return ""
    everything = np.concatenate([np.asarray(points, float) for points in curves.values()])
    low, high = everything.min(0), everything.max(0)
    size = np.array([_WIDTH - _MARGIN - 4, -(_HEIGHT - 36)])
    corner = np.array([_MARGIN, _HEIGHT - 28])
    parts = [
        f'<path d="M{_MARGIN} 4V{corner[1]}H{_WIDTH}" fill="none" stroke="#888"/>',
        _label(_MARGIN - 3, corner[1], f"{low[1]:.3g}", "end"),
        _label(_MARGIN - 3, 14, f"{high[1]:.3g}", "end"),
        _label(_MARGIN, corner[1] + 13, f"{low[0]:.4g}", "start"),
        _label(_WIDTH, corner[1] + 13, f"{high[0]:.4g}", "end"),
        _label((_WIDTH + _MARGIN) // 2, corner[1] + 13, across, "middle"),
    ]
    for index, (name, points) in enumerate(curves.items()):
        placed = corner + size * (np.asarray(points) - low) / np.where(high > low, high - low, 1)
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in placed)
        colour = _COLOURS[index % len(_COLOURS)]
        parts.append(
            f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="1.5"/>'
        )
        parts.append(_label(_WIDTH, 12 + 12 * index, name, "end", colour))
    return _figure(f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}">{"".join(parts)}</svg>', caption)


def _label(x: int, y: int, text: str, anchor: str, colour: str = "#555") -> str:
    style = f'font-size="10" text-anchor="{anchor}" fill="{colour}"'
    return f'<text x="{x}" y="{y}" {style}>{escape(text)}</text>'


def _figure(body: str, caption: str) -> str:
    return f"<figure>{body}<figcaption>{escape(caption)}</figcaption></figure>"
