"""Previews and results as layers that lie on their source and look like it. No Qt."""

from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image as Layer

from napari_hush.gui.previews import View
from napari_hush.gui.results import Finished, Result
from napari_hush.gui.sources import LayerImage
from napari_hush.gui.updates import Preview

# Shared by all panels, so that none takes another's output for data.
RESULTS: WeakKeyDictionary[Layer, Result] = WeakKeyDictionary()
PREVIEWS: WeakSet[Layer] = WeakSet()

_GEOMETRY = "scale", "translate", "rotate", "shear", "affine", "units", "axis_labels"
_LOOK = (
    *("rgb", "colormap", "contrast_limits", "gamma", "opacity", "blending", "projection_mode"),
    *("interpolation2d", "interpolation3d", "rendering", "attenuation", "iso_threshold"),
)


class Canvas:
    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._previews: dict[Layer, Layer] = {}

    def view(self, source: LayerImage) -> View | None:
        """None in 3D and in side views, where one plane would show next to nothing."""
        layer, dims, axes = source.layers[-1], self._viewer.dims, source.layer_axes
        shown = [dimension - dims.ndim + layer.ndim for dimension in dims.displayed]
        if set(shown) != {axes.index(axis) for axis in source.image.plane_axes}:
            return None
        camera = getattr(self._viewer, "scene", self._viewer).camera  # It moved in napari 0.9.
        point = np.array(dims.point, float)
        point[list(dims.displayed)] = camera.center[-2:]
        position = np.round(layer.world_to_data(point))
        return {
            axis: int(np.clip(at, 0, source.image.size(axis) - 1))
            for axis, at in zip(axes, position, strict=False)
        }

    def show_preview(self, preview: Preview) -> None:
        """It holds only the denoised window, so no raw pixel can pass for a denoised one."""
        source = preview.source
        self.remove_previews(keep=source)
        for place, pixels in preview.pixels.items():
            under = source.layers[place]
            corner = [preview.corner.get(axis, 0) for axis in source.layer_axes[: under.ndim]]
            translate = under.affine.inverse(under.data_to_world(corner))
            layer = self._previews.get(under)
            if layer is None:
                keywords = {**_like(under), "translate": translate}
                if place == min(preview.pixels):  # It must cover the noise beneath it.
                    keywords |= {"blending": "translucent_no_depth", "opacity": 1}
                layer = self._previews[under] = Layer(
                    pixels, name=f"{under.name} preview", **keywords
                )
                PREVIEWS.add(layer)
                self._insert(layer, source)
            elif layer in self._viewer.layers:
                layer.data = pixels
                if not np.array_equal(layer.translate, translate):
                    layer.translate = translate

    def show_result(self, finished: Finished) -> None:
        result, source = finished.result, finished.result.source
        added = []
        for under, levels, contrast in zip(
            source.layers, finished.levels, finished.contrasts, strict=False
        ):
            keywords = _like(under)
            name = result.name if len(finished.levels) == 1 else f"{under.name} {result.kind}"
            if contrast:
                keywords |= {"contrast_limits": contrast, "gamma": 1}
                if len(source.layers) == 1:
                    keywords["colormap"] = "gray" if result.kind == "removed noise" else "inferno"
            if gone := set(source.layer_axes) - set(result.image.axes):
                levels = _without_axis(source.layer_axes.index(gone.pop()), under, levels, keywords)
            layer = self._previews.get(under) if result.kind == "denoised" else None
            # Turning the preview into the result spares the pause of adding and removing layers.
            if layer is not None and layer in self._viewer.layers and len(levels) == 1:
                PREVIEWS.discard(self._previews.pop(under))
                RESULTS[layer] = result
                layer.data, layer.translate, layer.name = levels[0], under.translate, name
                layer.blending, layer.opacity = under.blending, under.opacity
            else:
                data = levels if len(levels) > 1 else levels[0]
                layer = Layer(data, name=name, multiscale=len(levels) > 1, **keywords)
                RESULTS[layer] = result
                self._insert(layer, source)
            layer.metadata["napari-hush"] = result.provenance
            if result.is_picture:
                layer.contrast_limits_range = under.contrast_limits_range
            added.append(layer)
        self.remove_previews()
        lowest = added[0]
        covers = lowest.blending not in ("additive", "minimum") and lowest.opacity == 1
        if not covers or self._viewer.dims.ndisplay == 3:
            for layer in self._family(source):
                layer.visible = layer in added

    def remove_previews(self, keep: LayerImage | None = None) -> None:
        for under in list(self._previews):
            if keep is None or under not in keep.layers:
                layer = self._previews.pop(under)
                if layer in self._viewer.layers:
                    self._viewer.layers.remove(layer)

    def _family(self, source: LayerImage) -> list[Layer]:
        """A source's layers, and all that were made from them."""
        return [
            layer
            for layer in self._viewer.layers
            if layer in source.layers
            or layer in self._previews.values()
            or (layer in RESULTS and set(RESULTS[layer].source.layers) <= set(source.layers))
        ]

    def _insert(self, layer: Layer, source: LayerImage) -> None:
        """Just above its family, so that it hides no other channel and no annotation."""
        layers = self._viewer.layers
        layers.insert(max(map(layers.index, self._family(source)), default=-1) + 1, layer)


def _like(layer: Layer) -> dict[str, Any]:
    state = layer.as_layer_data_tuple()[1]
    return {**{name: state[name] for name in (*_GEOMETRY, *_LOOK)}, "colormap": layer.colormap}


def _without_axis(
    dimension: int, under: Layer, levels: list[Any], keywords: dict[str, Any]
) -> list[Any]:
    """napari aligns layers by their last axes, so only a first one can go; others repeat."""
    if dimension > 0:
        size = under.data.shape[dimension]
        levels = [np.expand_dims(level, dimension) for level in levels]
        return [
            np.broadcast_to(it, (*it.shape[:dimension], size, *it.shape[dimension + 1 :]))
            for it in levels
        ]
    for name in "scale", "translate", "units", "axis_labels":
        keywords[name] = keywords[name][1:]
    for name in "rotate", "affine":
        keywords[name] = np.asarray(keywords[name])[1:, 1:]
    shear = np.asarray(keywords["shear"])
    keywords["shear"] = shear[1:, 1:] if shear.ndim == 2 else shear[under.ndim - 1 :]
    return levels
