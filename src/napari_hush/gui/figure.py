"""A figure for a paper: raw beside result, as the layers show them, with a scale bar."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as Layer
from qtpy.QtCore import QBuffer, QIODevice, QRect, Qt
from qtpy.QtGui import QColor, QFont, QImage, QPainter

from napari_hush import io
from napari_hush.data import spacing, window
from napari_hush.gui import view
from napari_hush.gui.results import PLACES, Result
from napari_hush.gui.updates import StatusLine

_LEAST_SIDE, _LARGEST_SIDE = 900, 4096
"""In pixels. The least is 3 inches at 300 dpi, and is reached by repeating whole pixels."""
_LETTER = 1 / 22
"""The height of the text, as a share of a picture's longer side."""


@dataclass(frozen=True)
class Figure:
    """A copy of how a result is shown, for a worker."""

    result: Result
    region: dict[str, int | slice]
    """The plane on screen, as far as it is in view. In 3D, all slices."""
    looks: list[tuple[dict[str, int], Any, list[float], float]]
    """For each layer: its channel or repeat, colormap (None for RGB), contrast and gamma."""

    @classmethod
    def of(cls, viewer: ViewerModel, result: Result, layers: list[Layer]) -> "Figure":
        image, source = result.noisy, result.source
        position = view.position(viewer, source.layers[0], source.layer_axes)
        region: dict[str, int | slice] = {a: at for a, at in position.items() if a in image.axes}
        shown = view.shown_axes(viewer, source.layers[0], source.layer_axes)
        region |= {axis: slice(None) for axis in shown if axis in image.axes}
        for axis, screen in zip(image.plane_axes, view.screen_size(viewer), strict=True):
            step = source.layers[0].extent.step[source.layer_axes.index(axis)]
            side = min(round(screen / abs(step)), _LARGEST_SIDE) if axis in shown else _LARGEST_SIDE
            region[axis] = window(position[axis], max(side, 1), image.size(axis))
        layers = [it for it in layers if it.visible] or layers
        is_split = source.joined in set(image.axes)
        looks = [
            (
                {source.joined: PLACES[it]} if is_split else {},
                *(None if it.rgb else it.colormap, list(it.contrast_limits), it.gamma),
            )
            for it in (layers if source.joined == "C" else layers[-1:])
        ]
        return cls(result, region, looks)

    def save(self, path: Path, overwrite: bool) -> Iterator[StatusLine]:
        yield StatusLine("Drawing the figure", 0)
        io.check_output(path, overwrite, protect=self.result.noisy.sources)
        file = QBuffer()
        file.open(QIODevice.OpenModeFlag.WriteOnly)
        self._drawn().save(file, "PNG")
        io.write_bytes(path, file.data().data(), overwrite)
        yield StatusLine(f"Saved {path}")

    def _coloured(self, is_raw: bool) -> np.ndarray:
        """The channels' colours add up. Beside a merged image lies its first exposure."""
        image = self.result.source.image if is_raw else self.result.image
        total: Any = 0
        for place, colormap, (low, high), gamma in self.looks:
            region = {"R": 0, **self.region, **place}
            free = [a for a in image.axes if isinstance(region.get(a), slice)]
            deep = "".join(a for a in free if a not in image.plane_axes + "C")
            pixels = np.nan_to_num(image.read(region, deep + image.plane_axes + "C"), nan=low)
            pixels = pixels.max(tuple(range(len(deep)))).astype(np.float32)
            shades = np.clip((pixels - low) / (high - low), 0, 1) ** gamma
            colours = colormap.map(shades[..., 0].ravel()) if colormap else shades
            total = total + colours.reshape(*shades.shape[:2], -1)[..., :3]
        return (255 * np.clip(total, 0, 1)).round().astype(np.uint8)

    def _drawn(self) -> QImage:
        from napari_hush.review import bar_length

        raw, denoised = self._coloured(True), self._coloured(False)
        zoom = -(-_LEAST_SIDE // max(raw.shape[:2]))
        height, width = zoom * raw.shape[0], zoom * raw.shape[1]
        letter = round(_LETTER * max(height, width))
        gap = letter // 3
        figure = QImage(2 * width + gap, height, QImage.Format.Format_RGB32)
        figure.fill(QColor("white"))
        step, unit = spacing(self.result.noisy, self.result.noisy.plane_axes[1])
        length = bar_length(raw.shape[1] * step)
        bar = round(zoom * length / step)
        font = QFont()
        font.setPixelSize(letter)
        painter, align = QPainter(figure), Qt.AlignmentFlag
        painter.setFont(font)
        # On a bright specimen, white would not show.
        ink = QColor("black" if np.median(denoised.mean(-1)) > 160 else "white")
        painter.setPen(ink)
        for left, name, pixels in (0, "Raw", raw), (width + gap, "Denoised", denoised):
            data = pixels.repeat(zoom, 0).repeat(zoom, 1).tobytes()
            painter.drawImage(
                left, 0, QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888)
            )
            inner = QRect(left + 2 * gap, gap, width - 4 * gap, height - 4 * gap)
            painter.drawText(inner, align.AlignLeft | align.AlignTop, name)
        painter.drawText(
            inner, align.AlignRight | align.AlignBottom, f"{length:g} {unit or 'pixels'}"
        )
        painter.fillRect(inner.right() + 1 - bar, height - 3 * gap, bar, gap, ink)
        painter.end()
        return figure
