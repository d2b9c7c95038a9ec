"""The expert settings, and what some methods need besides the noisy image."""

from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit
from napari.components import ViewerModel
from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QSpinBox, QWidget

from napari_hush.gui.data_box import LayerCombo
from napari_hush.gui.parts import MUTED, Combo, Text, column, field, fill, form
from napari_hush.gui.sources import Choice, channels_of
from napari_hush.methods import METHODS

_DEVICES = {"auto": "Automatic", "cpu": "CPU", "cuda": "NVIDIA GPU", "mps": "Apple GPU"}
_READINGS = {
    "auto": "Decide from the data",
    "noise": "Noise: remove",
    "specimen": "Specimen: keep",
}


class PathEdit(QWidget):
    """magicgui's path field, with empty meaning none."""

    def __init__(self, mode: str, placeholder: str, filter: str | None = None) -> None:
        super().__init__()
        self._edit = FileEdit(mode=FileDialogMode(mode), filter=filter)
        self._edit.choose_btn.text = "Choose…"
        self._edit.line_edit.native.setPlaceholderText(placeholder)
        fill(self, self._edit.native)

    @property
    def path(self) -> Path | None:
        text = self._edit.line_edit.value.strip()
        return Path(text).expanduser() if text else None

    @path.setter
    def path(self, path: Path) -> None:
        self._edit.line_edit.value = str(path)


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
        fields = {"Steps": self.steps, "Seed": self.seed, "Device": self.device, **more}
        fill(self, form(fields), self.context, self.source_type)
        for signal in self.steps.valueChanged, self.seed.valueChanged, self.context.toggled:
            signal.connect(lambda: self.changed.emit())
        self.device.currentIndexChanged.connect(lambda: self.changed.emit())

    def options(self) -> dict[str, Any]:
        return {
            "steps": self.steps.value() or None,
            "seed": self.seed.value(),
            "device": self.device.currentData(),
            "context": self.context.isChecked(),
        }


class MethodBox(QWidget):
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
        self.readings = {topic: Combo(_READINGS) for topic in ("grain", "stripes")}
        readings = (field(topic.title(), combo) for topic, combo in self.readings.items())
        fill(self, field("Method", self.method), self._pairs, self._synthetic, *readings)
        for combo in self.method, self.target, self.clean, *self.readings.values():
            combo.currentIndexChanged.connect(self._on_change)
        self._on_change()

    def options(self) -> dict[str, Any]:
        method = self.method.currentData()
        options = {topic: combo.currentData() for topic, combo in self.readings.items()}
        options["method"] = method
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

    def forget_readings(self) -> None:
        """What is noise in one image may be the specimen of the next."""
        for combo in self.readings.values():
            with QSignalBlocker(combo):
                combo.choose("auto")

    def _on_change(self) -> None:
        name = self.method.currentData()
        # Automatic needs nothing, and the repeats for Noise2Noise are chosen with the image.
        inputs = () if name in ("auto", "noise2noise") else METHODS[name].inputs
        self._pairs.setVisible("target" in inputs)
        self._synthetic.setVisible("noise" in inputs)
        self.changed.emit()
