"""The choice of method, and the expert settings."""

from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit
from napari.components import ViewerModel
from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtWidgets import QButtonGroup, QCheckBox, QDoubleSpinBox, QRadioButton, QSpinBox, QWidget

from napari_hush.data import Preset, Purpose
from napari_hush.gui.data_box import LayerCombo
from napari_hush.gui.parts import MUTED, Combo, Text, column, field, fill, form, row
from napari_hush.gui.sources import Choice, channels_of
from napari_hush.gui.updates import Held
from napari_hush.methods import METHODS

_DEVICES = {"auto": "Automatic", "cpu": "CPU", "cuda": "NVIDIA GPU", "mps": "Apple GPU"}
_RADIO_WIDTH = 24
_IN_VIEW = "auto", "noise2noise", "blind-spot"
_READINGS = {
    "auto": "Decide from the data",
    "noise": "Noise: remove",
    "specimen": "Specimen: keep",
}


class PathEdit(QWidget):
    """magicgui's path field, with empty meaning none."""

    changed = Signal()

    def __init__(self, mode: str, placeholder: str, filter: str | None = None) -> None:
        super().__init__()
        self._edit = FileEdit(mode=FileDialogMode(mode), filter=filter)
        self._edit.choose_btn.text = "Choose…"
        self._edit.line_edit.native.setPlaceholderText(placeholder)
        self._edit.line_edit.native.textChanged.connect(lambda: self.changed.emit())
        fill(self, self._edit.native)

    @property
    def path(self) -> Path | None:
        text = self._edit.line_edit.value.strip()
        return Path(text).expanduser() if text else None

    @path.setter
    def path(self, path: Path) -> None:
        self._edit.line_edit.value = str(path)


class PurposeBox(QWidget):
    """What the result is for, and whether a movie is held still."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.measuring, self.viewing = QRadioButton("Measuring"), QRadioButton("Viewing")
        self.measuring.setToolTip("Brightness and position follow the raw pixels.")
        self.viewing.setToolTip("The smoothest picture, but not one for statistics.")
        self.stabilise = QCheckBox("Stabilise the movie")
        self.stabilise.setToolTip("Moves each frame so that the specimen stands still.")
        fill(self, field("For", self.measuring, self.viewing), self.stabilise)
        for control in self.measuring, self.viewing, self.stabilise:
            control.clicked.connect(lambda: self.changed.emit())

    @property
    def purpose(self) -> Purpose:
        return "viewing" if self.viewing.isChecked() else "measuring"

    def show_preset(self, preset: Preset) -> None:
        (self.viewing if preset.purpose == "viewing" else self.measuring).setChecked(True)
        self.stabilise.setChecked(preset.stabilise)


class SettingsBox(QWidget):
    changed = Signal()

    def __init__(self, more: dict[str, QWidget]) -> None:
        super().__init__()
        self.steps, self.seed, self.device = QSpinBox(), QSpinBox(), Combo(_DEVICES)
        self.steps.setRange(0, 1_000_000)
        self.steps.setSingleStep(50)
        self.steps.setSpecialValueText("as long as it pays")
        self.seed.setRange(0, 1_000_000)
        self.context = QCheckBox("Use neighbouring slices")
        self.context.setChecked(True)
        self.source_type = QCheckBox("Save in the input's bit depth")
        self.readings = {topic: Combo(_READINGS) for topic in ("grain", "stripes")}
        readings = {topic.title(): combo for topic, combo in self.readings.items()}
        self.training = column(
            form({**readings, "Steps": self.steps, "Seed": self.seed}), self.context
        )
        """What a model that is trained already has settled."""
        fill(self, self.training, form({"Device": self.device, **more}), self.source_type)
        for signal in self.steps.valueChanged, self.seed.valueChanged, self.context.toggled:
            signal.connect(lambda: self.changed.emit())
        for combo in self.device, *self.readings.values():
            combo.currentIndexChanged.connect(lambda: self.changed.emit())

    def show_readings(self, settings: dict[str, Any]) -> None:
        for topic, combo in self.readings.items():
            with QSignalBlocker(combo):
                combo.choose(settings.get(topic, "auto"))

    def options(self) -> dict[str, Any]:
        return {
            **{topic: combo.currentData() for topic, combo in self.readings.items()},
            "steps": self.steps.value() or None,
            "seed": self.seed.value(),
            "device": self.device.currentData(),
            "context": self.context.isChecked(),
        }


class MethodBox(QWidget):
    """The usual methods, and any model that is held. `expert` has all, and what they need."""

    changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.method = Combo(
            {name: ": ".join(filter(None, (it.label, it.in_brief))) for name, it in METHODS.items()}
        )
        self.target = LayerCombo(viewer, none="None")
        self.clean = LayerCombo(viewer, none="Simulated specimens")
        self.camera = {name: QDoubleSpinBox() for name in ("Gain", "Offset", "Read noise")}
        for name, box in self.camera.items():
            box.setRange(-1e6 if name == "Offset" else 0, 1e6)
            box.setDecimals(4)
            box.valueChanged.connect(lambda: self.changed.emit())
        self.target.setToolTip("A clean image of the same scene, such as a long exposure.")
        self._pairs = form({"Clean target": self.target})
        self._synthetic = column(
            form({"Clean examples": self.clean, **self.camera}),
            Text("Leave gain and read noise at 0 to have the noise measured.", MUTED),
        )
        self.expert = column(field("Method", self.method), self._pairs, self._synthetic)
        self.buttons = {name: QRadioButton(METHODS[name].label) for name in _IN_VIEW}
        self.use_model, self._model_name, self._other = QRadioButton(), Text(), Text()
        self._held: Held | None = None
        self._group = QButtonGroup(self)
        self._group.setExclusive(False)  # None is on while a rarer method is chosen.
        for name, radio in self.buttons.items():
            radio.setToolTip(METHODS[name].in_brief.capitalize() or "Chosen from the data")
            radio.clicked.connect(lambda _=False, name=name: self.choose(name))
        for radio in *self.buttons.values(), self.use_model:
            self._group.addButton(radio)
        self.use_model.clicked.connect(self._on_use_model)
        self.use_model.setFixedWidth(_RADIO_WIDTH)
        self._model_row = row(self.use_model, self._model_name)
        fill(self, row(*self.buttons.values()), self._other, self._model_row)
        self._model_row.hide()
        self.method.currentIndexChanged.connect(lambda: self.use_model.setChecked(False))
        for combo in self.method, self.target, self.clean:
            combo.currentIndexChanged.connect(self._on_change)
        self._on_change()

    @property
    def held(self) -> Held | None:
        """The model to use, if there is to be no training."""
        return self._held if self.use_model.isChecked() else None

    def hold(self, held: Held) -> None:
        self._held = held
        self._model_name.say(f"No training: the model and settings of {held.name}")
        self._model_row.show()
        self._on_use_model()

    def options(self) -> dict[str, Any]:
        options = {"method": "pretrained" if self.held else self.method.currentData()}
        for name, combo, is_used in (
            ("target", self.target, not self._pairs.isHidden()),
            ("clean", self.clean, not self._synthetic.isHidden()),
        ):
            if is_used and (layer := combo.layer):
                options[name] = Choice((layer,), channels=channels_of(layer, combo.layers))
        gain, offset, read_noise = (box.value() for box in self.camera.values())
        if not self._synthetic.isHidden() and (gain or read_noise):
            options["noise"] = gain, offset, read_noise
        return options

    def choose(self, name: str) -> None:
        self.use_model.setChecked(False)
        self.method.choose(name)
        self._on_change()

    def _on_use_model(self) -> None:
        self.use_model.setChecked(True)
        self._on_change()

    def _on_change(self) -> None:
        name = "pretrained" if self.held else self.method.currentData()
        for own, radio in self.buttons.items():
            radio.setChecked(own == name)
        self._other.say("" if self.held or name in _IN_VIEW else self.method.currentText())
        # Automatic needs nothing, and the repeats for Noise2Noise are chosen with the image.
        inputs = () if name in ("auto", "noise2noise") else METHODS[name].inputs
        self._pairs.setVisible("target" in inputs)
        self._synthetic.setVisible("noise" in inputs)
        self.changed.emit()
