"""Results as layers that lie on their source, look like it, and fill in as they are worked out."""

import time
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as Layer
from napari.utils.events import EmitterGroup
from qtpy.QtCore import QTimer

from napari_hush.gui import view
from napari_hush.gui.eyes import Eyes
from napari_hush.gui.filler import Filler, Focus
from napari_hush.gui.live import LivePixels, drawing, is_drawing, live_layer, live_levels
from napari_hush.gui.reopening import Reopened
from napari_hush.gui.results import PLACES, REMOVED, RESULTS, Result
from napari_hush.gui.sources import RECORD
from napari_hush.gui.wipe import Wipe

_GEOMETRY = "scale", "translate", "rotate", "shear", "affine", "units", "axis_labels"
_LOOK = (
    *("rgb", "colormap", "contrast_limits", "gamma", "opacity", "blending", "projection_mode"),
    *("interpolation2d", "interpolation3d", "rendering", "attenuation", "iso_threshold"),
)
_POLL_MS = 15
_REST = 4
"""After redrawing a layer that is filling in, the window is left alone this many times as long."""

_CANVASES: WeakValueDictionary[int, "Canvas"] = WeakValueDictionary()


class Canvas:
    """One for each viewer. It outlives the panels, because their results do."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.events = EmitterGroup(self, progress=None, failed=None)
        self.filler, self.wipe, self._eyes = Filler(), Wipe(viewer, self._redraw), Eyes(viewer)
        self._levels: WeakKeyDictionary[Layer, list[LivePixels]] = WeakKeyDictionary()
        self._was_final: WeakKeyDictionary[Result, bool] = WeakKeyDictionary()
        self._outdated: WeakSet[Layer] = WeakSet()
        self._is_polling, self._rested = False, 0.0
        for event in "point", "order", "ndisplay":
            getattr(viewer.dims.events, event).connect(self._follow)
        view.camera(viewer).events.center.connect(self._follow)
        viewer.layers.events.removed.connect(self._on_removed)

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Canvas":
        """The viewer keeps it alive, through the wipe's mouse callback."""
        return _CANVASES.get(id(viewer)) or _CANVASES.setdefault(id(viewer), cls(viewer))

    def layers(self, result: Result | None = None) -> list[Layer]:
        """Those of one result, or of all."""
        ours = [layer for layer in self._viewer.layers if layer in self._levels]
        return [layer for layer in ours if result in (None, RESULTS[layer])]

    def show(self, result: Result, contrasts: list[tuple[float, float]] | None = None) -> None:
        """Add a result's layers, or bring them up to date."""
        # Read once, because the worker may finish it meanwhile.
        is_final, was_final = result.is_final, self._was_final.get(result)
        self._was_final[result] = is_final
        if was_final is None:
            self._add(result, contrasts)
        for layer in self.layers(result):
            if is_final and was_final is False:
                layer.name = _name(result, self._levels[layer][0].place)
            layer.metadata[RECORD] = result.record
        self._follow()

    def hand_over(self, earlier: Result, result: Result) -> None:
        """Its layers keep their names and their look. The earlier one's maps no longer hold."""
        self._was_final[result] = True
        for layer in self.layers():
            if RESULTS[layer] is earlier:
                RESULTS[layer] = result
                for level in self._levels[layer]:
                    level.result = result
                self._draw(layer)
            elif RESULTS[layer].parent is earlier:
                self._viewer.layers.remove(layer)

    def reopen(self, reopened: Reopened) -> None:
        self.show(reopened.result)
        for layer in reopened.replaced:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
        self._viewer.layers.selection.active = self.layers(reopened.result)[-1]

    def remove(self, result: Result) -> None:
        for layer in self.layers(result):
            self._viewer.layers.remove(layer)

    def uncover(self, result: Result) -> None:
        """Hide its maps, so that what is done to it can be seen."""
        for layer in self.layers():
            if RESULTS[layer].parent is result:
                layer.visible = False

    def set_strength(self, result: Result, strength: float) -> None:
        self.uncover(result)
        result.strength = strength
        for layer in self.layers(result):
            layer.metadata[RECORD] = result.record
            self._draw(layer)

    def _add(self, result: Result, contrasts: list[tuple[float, float]] | None) -> None:
        source = result.source
        self._viewer.layers.extend(it for it in source.layers if it not in self._viewer.layers)
        self.wipe.show_denoised()
        for at, place in enumerate(places(result)):
            under = source.layers[at]
            levels, keywords = live_levels(result, place, under), _like(under)
            if len(levels[0].axes) < len(source.layer_axes):
                _drop_first_axis(under, keywords)
            if contrasts:
                keywords |= {"contrast_limits": contrasts[at], "gamma": 1}
                if len(source.layers) == 1:
                    keywords["colormap"] = "gray" if result.kind == REMOVED else "inferno"
            layer = live_layer(
                levels, name=_name(result, place), multiscale=len(levels) > 1, **keywords
            )
            if result.is_picture:
                layer.contrast_limits_range = under.contrast_limits_range
            RESULTS[layer], PLACES[layer], self._levels[layer] = result, at, levels
            layer.events.visible.connect(self._follow)
            layer.events.data.connect(self._on_data)
            self._eyes.insert(layer, [under] if place else list(source.layers))
        self._redraw()

    def _redraw(self) -> None:
        """After the wipe has changed."""
        for layer in self.layers():
            levels = self._levels[layer]
            cut = self.wipe.cut(layer) if levels[0].result.is_picture else None
            if cut != levels[0].cut:
                for level in levels:
                    level.cut = cut
                self._draw(layer)

    def _draw(self, layer: Layer) -> None:
        """A finished layer holds a plain array, which is what other plugins expect."""
        live, whole = self._levels[layer][0], RESULTS[layer].whole
        with drawing():
            if layer.multiscale:
                layer.refresh()
            elif whole is not None and live.cut is None:
                layer.data = live.part_of(whole)
            elif layer.data is not live:
                layer.data = live
            else:
                layer.refresh()

    def _on_data(self, event: Any) -> None:
        """A layer that someone gives other pixels is theirs, and we must not put ours back."""
        if not is_drawing():
            self._levels.pop(event.source, None)
            RESULTS.pop(event.source, None)

    def _on_removed(self, event: Any) -> None:
        if not self.layers():
            self.wipe.enable(False)
        self._follow()

    def _focus(self, layer: Layer) -> Focus:
        live = self._levels[layer][0]
        position = {**view.position(self._viewer, layer, live.axes), **live.place}
        shown = view.shown_axes(self._viewer, layer, live.axes) if layer.visible else ""
        return Focus(live.result, position, shown)

    def _follow(self, event: Any = None) -> None:
        unfinished = [it for it in reversed(self.layers()) if RESULTS[it].whole is None]
        self.filler.follow([self._focus(layer) for layer in unfinished])
        if unfinished and not self._is_polling:
            self._is_polling = True
            QTimer.singleShot(_POLL_MS, lambda: self._poll())

    def _poll(self) -> None:
        has_ended, filled = self.filler.is_idle, self.filler.filled
        chunks = [filled.popleft() for _ in range(len(filled))]
        for layer in self.layers() if chunks or has_ended else ():
            result, position, axes = self._focus(layer)
            keys = (key for owner, key in chunks if owner is result)
            if result.pixels and any(result.pixels.is_in_view(key, position, axes) for key in keys):
                self._outdated.add(layer)
            live = self._levels[layer][0]
            if layer.data is live and result.whole is not None and live.cut is None:
                self._outdated.add(layer)
        began = time.perf_counter()
        if self._outdated and (has_ended or began > self._rested):
            for layer in set(self._outdated) & set(self.layers()):
                self._draw(layer)
            self._outdated.clear()
            self._rested = began + (1 + _REST) * (time.perf_counter() - began)
        while self.filler.failures:
            self.events.failed(error=self.filler.failures.popleft())
        self._is_polling = not (has_ended and self.filler.is_idle)
        if self._is_polling:
            QTimer.singleShot(_POLL_MS, lambda: self._poll())
        if chunks or has_ended:
            self.events.progress()

    def is_drawn(self, layer: Layer) -> bool:
        """Whether the middle of the screen shows the result, and no longer raw pixels."""
        result, position, _ = self._focus(layer)
        if result.pixels is None or self.filler.filled or layer in self._outdated:
            return False
        key = next(result.pixels.nearest(position, "", 1))
        return any(key in cache for cache in (result.pixels, result.draft) if cache)

    @property
    def is_idle(self) -> bool:
        return not self._is_polling


def places(result: Result) -> list[dict[str, int]]:
    """For each layer that a result gets, the channel or repeat that it holds."""
    joined = result.source.joined
    if joined and joined in result.noisy.axes:
        return [{joined: at} for at in range(len(result.source.layers))]
    return [{}]


def _name(result: Result, place: dict[str, int]) -> str:
    for at in place.values():
        return f"{result.source.layers[at].name} {result.title}"
    return result.name


def _like(layer: Layer) -> dict[str, Any]:
    state = layer.as_layer_data_tuple()[1]
    return {**{name: state[name] for name in (*_GEOMETRY, *_LOOK)}, "colormap": layer.colormap}


def _drop_first_axis(under: Layer, keywords: dict[str, Any]) -> None:
    for name in "scale", "translate", "units", "axis_labels":
        keywords[name] = keywords[name][1:]
    for name in "rotate", "affine":
        keywords[name] = np.asarray(keywords[name])[1:, 1:]
    shear = np.asarray(keywords["shear"])
    keywords["shear"] = shear[1:, 1:] if shear.ndim == 2 else shear[under.ndim - 1 :]
