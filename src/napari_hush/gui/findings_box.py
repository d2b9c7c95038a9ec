"""What the checks found before training, and the verdict after it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QWidget

from napari_hush.data.image import AXIS_NAMES
from napari_hush.gui.parts import GOOD, WARNING, Fold, Text, button, fill
from napari_hush.gui.plots import NoiseBox
from napari_hush.gui.updates import Checked
from napari_hush.method_names import METHODS

if TYPE_CHECKING:
    from napari_hush.review import Verdict


class FindingsBox(QWidget):
    def __init__(self, name_repeats: Callable[[str], None]) -> None:
        super().__init__()
        self.findings, self.method, self.offer_text = Text(), Text(), Text()
        self._offered = ""
        self.offer = button("Treat them as repeats", lambda: name_repeats(self._offered))
        self.noise = NoiseBox()
        self.noise_fold = Fold("The noise in this image", self.noise)
        fill(self, self.method, self.offer_text, self.offer, self.findings, self.noise_fold)
        self.say("")

    def say(self, text: str, colour: str = "") -> None:
        """Words in place of findings."""
        self.findings.say(text, colour)
        for widget in self.method, self.offer_text, self.offer, self.noise_fold:
            widget.hide()

    def show_checked(self, checked: Checked) -> None:
        report = checked.report
        self.method.say(f"{METHODS[report.method]}: {report.reason}")
        if report.findings:
            self.findings.say("\n".join(f"• {it.message}" for it in report.findings), "")
        else:
            self.findings.say("✓ No fault was found in the data.", GOOD)
        self._offered = report.offered_repeat_axis or ""
        self.offer.setVisible(bool(self._offered))
        self.offer_text.say(
            self._offered
            and f"The images along {AXIS_NAMES[self._offered]} all show one still scene. As "
            "repeats they can teach each other (Noise2Noise), and be merged into one image."
        )
        self.noise.show_report(report)
        self.noise_fold.show()


class VerdictBox(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.summary, self.evidence = Text(), Text()
        self.fold = Fold("Evidence", self.evidence)
        fill(self, self.summary, self.fold)
        self.hide()

    def show_verdict(self, verdict: "Verdict | None", trained_on: str | None) -> None:
        """`trained_on` names the data it is about, if that is not what is chosen now."""
        self.setVisible(verdict is not None)
        if verdict:
            about = f"On {trained_on}: " if trained_on else ""
            mark, colour = ("✓", GOOD) if verdict.is_trusted else ("⚠", WARNING)
            self.summary.say(f"{mark} {about}{verdict.summary}", colour)
            lines = (f"{'✓' if it.is_good else '⚠'} {it.message}" for it in verdict.evidence)
            self.evidence.say("\n".join(lines))
