"""What the checks found in an image, and what they offer."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QWidget

from napari_hush.data import Image
from napari_hush.gui import arrays
from napari_hush.gui.parts import MUTED, Fold, Text, button, fill, row
from napari_hush.gui.plots import NoiseBox, Picture
from napari_hush.gui.updates import Readings
from napari_hush.methods import METHODS

if TYPE_CHECKING:
    from napari_hush.checks import Report

_PLANES = {"T": "frames", "Z": "slices", "F": "fields"}
_QUESTIONS = {
    "grain": "Is the fine grain part of your specimen? Unless you say, it is kept.",
    "stripes": "Are the stripes part of your specimen? Unless you say, they are kept.",
}
_PICTURE_HEIGHT = 128
_AS_REPEATS = "As repeats, they give one image that is much better than any of them."


class FindingsBox(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.note, self.findings, self.method = Text(), Text(), Text(colour=MUTED)
        self.report: Report | None = None
        self.noise = NoiseBox()
        self.noise_fold = Fold("The noise in this image", self.noise)
        self.fold = Fold("", self.findings, self.method, self.noise_fold)
        fill(self, self.note, self.fold)
        self.say("")

    def say(self, text: str, colour: str = "") -> None:
        """Words in place of findings."""
        self.report = None
        self.note.say(text, colour)
        for widget in self.fold, self.method, self.noise_fold:
            widget.hide()

    def show_messages(self, messages: Iterable[str], channels: int) -> None:
        from napari_hush.review import once_for_all_channels

        self.say("")
        lines = once_for_all_channels(messages, channels)
        self.findings.say("\n".join(f"• {line}" for line in lines))
        count = f"{len(lines)} finding{'s' * (len(lines) > 1)}" if lines else "No fault"
        self.fold.setText(f"{count} in the data")
        self.fold.show()

    def show_report(self, report: "Report", method: str = "") -> None:
        """`method` replaces the sentence on the method that the checks chose."""
        self.show_messages((it.message for it in report.findings), len(report.noise))
        self.report = report
        self.method.say(method or f"{METHODS[report.method].label}: {report.reason}")
        self.noise.show_report(report)
        self.noise_fold.show()


class RepeatsOffer(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._accept: Callable[[], None] = lambda: None
        self.text = Text()
        self.button = button("Treat them as repeats", lambda: self._accept())
        fill(self, self.text, self.button)
        self.hide()

    def for_axis(self, axis: str, accept: Callable[[], None]) -> None:
        self._offer(f"The {_PLANES[axis]} all show one still scene.", accept)

    def for_files(self, count: int, accept: Callable[[], None]) -> None:
        self._offer(f"{count} of the open files show this same scene.", accept)

    def _offer(self, finding: str, accept: Callable[[], None]) -> None:
        self._accept = accept
        self.text.say(f"{finding} {_AS_REPEATS}")
        self.show()


class ReadingsOffer(QWidget):
    """Where noise cannot be told from specimen: both pictures, and a button under each."""

    def __init__(self, choose: Callable[[str, str], None]) -> None:
        super().__init__()
        self.topic = ""
        self.text, self.kept, self.removed = Text(), Picture(), Picture()
        self.keep = button("Specimen: keep", lambda: choose(self.topic, "specimen"))
        self.remove = button("Noise: remove", lambda: choose(self.topic, "noise"))
        for picture in self.kept, self.removed:
            picture.setFixedHeight(_PICTURE_HEIGHT)
            picture.setMinimumWidth(1)
            picture.view.setMouseEnabled(False, False)
        fill(self, self.text, row(self.kept, self.removed), row(self.keep, self.remove))
        self.hide()

    def show_readings(self, readings: Readings) -> None:
        self.topic = readings.topic
        self.text.say(_QUESTIONS[readings.topic])
        limits = arrays.contrast(Image(readings.kept, "YX"))
        self.kept.item.setImage(readings.kept, levels=limits)
        self.removed.item.setImage(readings.removed, levels=limits)
        self.show()
