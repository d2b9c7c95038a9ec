"""Choosing the data: a layer, how it was acquired, and what its axes are."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from napari.components import ViewerModel
from napari.layers import Image as Layer
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QCheckBox, QGridLayout, QListWidget, QListWidgetItem, QWidget

from napari_hush.data import AXIS_NAMES, Preset, described
from napari_hush.gui import view
from napari_hush.gui.parts import MUTED, WARNING, Combo, Fold, Text, field, fill
from napari_hush.gui.results import RESULTS
from napari_hush.gui.sources import AS_SET, Choice, LayerImage, channels_of, origin_of, other_files

_KINDS = {
    "single": "None: each scene was taken once",
    "axis": "Along one axis",
    "layers": "In several layers",
    "files": "In several files…",
}
_ALREADY_DENOISED = (
    "This image is already denoised. A second pass would only blur it: choose the raw image."
)
_AXES_IN_A_ROW = 2


def _about_denoised(source: LayerImage) -> list[str]:
    """A saved result stays a plain image only if its raw image was not found."""
    if source.record is None:
        return []
    if not source.image.sources or "verdict" not in source.record:
        return [_ALREADY_DENOISED]
    raw = source.record.get("source", "its raw image")
    advice = f"To compare and measure, open {raw}, and select this layer again."
    return [
        f"This image is already denoised. {source.record['verdict']}",
        advice * ("raw" in source.record),
    ]


class LayerCombo(Combo):
    """The viewer's layers of some kinds. Without `none`, it moves to each new raw image."""

    def __init__(
        self, viewer: ViewerModel, none: str = "", kinds: tuple[type, ...] = (Layer,)
    ) -> None:
        super().__init__()
        self._viewer, self._none, self._kinds = viewer, none, kinds
        self.layers: list[Any] = []
        self.setPlaceholderText("Open an image")
        for event in "inserted", "removed", "reordered":
            getattr(viewer.layers.events, event).connect(self._refresh)
        self._refresh()

    @property
    def layer(self) -> Any:
        index = self.currentIndex() - bool(self._none)
        return self.layers[index] if index >= 0 else None

    def select(self, layer: Any) -> None:
        if layer not in self.layers:  # napari selects a new layer before it announces it.
            self._refresh()
        self.setCurrentIndex(self.layers.index(layer) + bool(self._none))

    def _refresh(self, event: Any = None) -> None:
        before, known = self.layer, self.layers
        layers = self._viewer.layers
        self.layers = [it for it in layers if isinstance(it, self._kinds)]
        for layer in self.layers:  # The list has no `renamed` event before napari 0.7.
            layer.events.name.connect(self._refresh)
        wanted = [before] if before in self.layers else []
        if not self._none:
            data = [layer for layer in reversed(self.layers) if layer not in RESULTS]
            new = [layer for layer in data if layer not in known]
            active = [layer for layer in new if layer is layers.selection.active]
            wanted = [*active, *new, *wanted, *data]
        with QSignalBlocker(self):
            self.clear()
            self.addItems([self._none] * bool(self._none) + [layer.name for layer in self.layers])
            self.setCurrentIndex(0 if self._none else -1)
            if wanted:
                self.select(wanted[0])
        if self.layer is not before or self.layers != known:
            self.currentIndexChanged.emit(self.currentIndex())


class DataBox(QWidget):
    changed = Signal()
    wants_files = Signal()
    wants_series = Signal(object, int)

    def __init__(self, viewer: ViewerModel, open_button: QWidget) -> None:
        super().__init__()
        self._viewer = viewer
        self.image, self.kind = LayerCombo(viewer), Combo(_KINDS)
        self.repeats, self.all_channels = QListWidget(), QCheckBox("With its other channels")
        self.repeats.setFixedHeight(76)
        self.repeats.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.all_channels.setChecked(True)
        self.axes: list[Combo] = []
        self.axes_note, axes = Text(), QWidget()
        self._grid = QGridLayout(axes)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(4)
        self._corrected: WeakKeyDictionary[Layer, str] = WeakKeyDictionary()
        self._letters = ""
        self._shape: tuple[int, ...] = ()
        self._layer: Layer | None = None
        self._listed: list[Layer] = []
        self._revision = 0
        self._together: tuple[Layer, ...] = ()
        self.series, self.notes = Combo(), Text(colour=WARNING)
        self.kind.setToolTip("Repeats are exposures of one still scene. They are merged.")
        self.fold = Fold(
            "",
            *(self.axes_note, axes, field("Repeats", self.kind), self.repeats, self.all_channels),
        )
        fill(self, field("Image", self.image, open_button), self.series, self.fold, self.notes)
        self.series.activated.connect(self._on_series)
        self.image.currentIndexChanged.connect(self._on_layers)
        self.kind.currentIndexChanged.connect(self._on_kind)
        self.repeats.itemChanged.connect(self._announce)
        self.all_channels.toggled.connect(self._on_all_channels)
        self._on_layers()

    @property
    def layer(self) -> Layer | None:
        """The chosen one. Moving among the channels of one image chooses nothing new."""
        return self._layer

    def choice(self) -> Choice:
        layer = self.layer
        if layer is None:
            return Choice(())
        layers = self._ticked() if self.is_picking_repeats else [layer]
        has_channels = self.all_channels.isChecked() and not self.is_picking_repeats
        channels = channels_of(layer, self.image.layers) if has_channels else ()
        return Choice(tuple(layers), self._corrected.get(layer), channels, self._revision)

    @property
    def is_picking_repeats(self) -> bool:
        return bool(self.kind.currentData() == "layers")

    def other_files(self) -> list[Choice]:
        """The open files that are shaped like the chosen one, read as it is."""
        layer, layers = self.image.layer, self.image.layers
        if layer is None or self.is_picking_repeats or not self.all_channels.isChecked():
            return []
        axes = self._corrected.get(layer)
        return [Choice((it,), axes, channels_of(it, layers)) for it in other_files(layer, layers)]

    def other_images(self) -> list[Choice]:
        layers = self.image.layers
        others = (it for it in layers if it not in RESULTS and it is not self.layer)
        return [
            Choice((it,), self._corrected.get(it), channels)
            for it in others
            for channels in dict.fromkeys([channels_of(it, layers), ()])
        ]

    def correct_like(self, preset: Preset) -> None:
        """Rename the axes as they were for a model's own image, unless the user has done so."""
        if self._layer and self._layer not in self._corrected and preset.renamed_axes[0]:
            source = self.choice().open()
            axes = preset.corrected(source.image).axes.removeprefix(source.joined)
            if axes != source.layer_axes:
                self.show_source(source)
                self._correct(axes)

    def show_source(self, source: LayerImage) -> None:
        """The axes in words, once a worker has looked them up."""
        self._shape = source.layers[0].data.shape
        self._together = source.layers if source.joined == "C" else ()
        self._show_axes(source.layer_axes, source.axes_origin)
        self.fold.setText(described(source.image))
        self.fold.show()
        self.notes.say("\n".join([*_about_denoised(source), *source.image.notes]))

    def name_repeats(self, axis: str) -> None:
        self._correct(self._letters.replace(axis, "R"))

    def _show_axes(self, letters: str, origin: str) -> None:
        self._letters = letters
        for at in range(len(self.axes), len(letters)):
            self.axes.append(Combo(AXIS_NAMES))
            self.axes[at].currentIndexChanged.connect(partial(self._on_axis, at))
            self._grid.addWidget(self.axes[at], *divmod(at, _AXES_IN_A_ROW))
        for at, combo in enumerate(self.axes):
            combo.setVisible(at < len(letters))
        for combo, letter, size in zip(self.axes, letters, self._shape, strict=False):
            with QSignalBlocker(combo):
                for index, name in enumerate(AXIS_NAMES.values()):
                    combo.setItemText(index, f"{name} {size}")
                combo.choose(letter)
        if origin == "guessed" and self._layer and self._layer.ndim > 2:
            self.axes_note.say("The axes are a guess. Correct them if need be:", WARNING)
            self.fold.unfold()
        else:
            self.axes_note.say(origin and f"Axes ({origin}):", MUTED)
        if not self.is_picking_repeats:
            self._show_kind()

    def _on_layers(self) -> None:
        layer = self.image.layer
        is_same_image = layer in self._together and self._layer in self.image.layers
        if layer is None or not (layer is self._layer or is_same_image):
            self._layer, self._together = layer, ()
            self._show_axes("", "")
            self._list_series()
            self.notes.say("")
            self.fold.setText("Axes and repeats")
            self.fold.setVisible(layer is not None)
        for known in self.image.layers:
            if known not in RESULTS:
                for event in known.events.data, known.events.scale, known.events.units:
                    event.connect(self._on_edit)
        self._list_repeats()
        self._announce()

    def _on_all_channels(self) -> None:
        self._together = ()
        self._on_layers()

    def _list_series(self) -> None:
        origin = self._layer and origin_of(self._layer)
        others = origin.other_series if origin else []
        self.series.clear()
        self.series.setPlaceholderText(f"{len(others)} more series in this file: open one")
        self.series.addItems([f"{it.name} ({described(it)})" for it in others])
        self.series.setVisible(bool(others))

    def _on_series(self, index: int) -> None:
        assert self._layer
        self.wants_series.emit(origin_of(self._layer), index)

    def _on_edit(self, event: Any) -> None:
        layer = event.source
        if len(self._corrected.get(layer, "")) != len(layer.data.shape):
            self._corrected.pop(layer, None)
        self._revision += 1
        self._announce()

    def _on_kind(self) -> None:
        kind = self.kind.currentData()
        self._list_repeats()
        if kind == "axis" and self._layer and not self._letters:
            self.show_source(self.choice().open())  # No worker has looked them up yet.
        letters = self._letters
        if kind == "files":
            self._show_kind()
            self.wants_files.emit()
        elif kind == "axis" and "R" not in letters:
            sizes = dict(zip(letters, self._shape, strict=False))
            if spare := [axis for axis in "TZF" if sizes.get(axis, 1) > 1]:
                self.name_repeats(spare[0])
            else:
                self._show_kind()
                self.axes_note.say("This layer has no axis that could hold repeats.", WARNING)
        elif kind != "axis" and "R" in letters:
            self._correct(letters.replace("R", next((a for a in "TZF" if a not in letters), "R")))
        self._announce()

    def _on_axis(self, at: int, index: int) -> None:
        """A name that is taken changes places with this axis's."""
        old, new = self._letters[at], self.axes[at].itemData(index)
        self._correct(self._letters.translate(str.maketrans(old + new, new + old)))

    def _correct(self, letters: str) -> None:
        assert self._layer
        for layer in {self._layer, *channels_of(self._layer, self.image.layers)}:
            self._corrected[layer] = letters
        if any(self._letters.find(axis) != letters.find(axis) for axis in "YX"):
            view.turn_to_plane(self._viewer, self._layer, letters)
        self._show_axes(letters, AS_SET)
        self._announce()

    def _show_kind(self) -> None:
        with QSignalBlocker(self.kind):
            self.kind.choose("axis" if "R" in self._letters else "single")
        self._list_repeats()

    def _ticked(self) -> list[Layer]:
        items = map(self.repeats.item, range(self.repeats.count()))
        states = (item and item.checkState() == Qt.CheckState.Checked for item in items)
        return [layer for layer, ticked in zip(self._listed, states, strict=True) if ticked]

    def _list_repeats(self) -> None:
        """Layers of the chosen one's shape start ticked; the user's own ticks are kept."""
        layer, is_wanted = self._layer, self.is_picking_repeats
        before = dict.fromkeys(self._listed, False) | dict.fromkeys(self._ticked(), True)
        self._listed = [it for it in self.image.layers if is_wanted and it not in RESULTS]
        self.repeats.clear()
        for other in self._listed:
            ticked = before.get(other, layer is not None and other.data.shape == layer.data.shape)
            item = QListWidgetItem(other.name)
            item.setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
            self.repeats.addItem(item)
        self.repeats.setVisible(is_wanted)
        has_channels = layer is not None and len(channels_of(layer, self.image.layers)) > 1
        self.all_channels.setVisible(has_channels and not is_wanted)

    def _announce(self) -> None:
        self.changed.emit()
