"""What the panel does unasked: check the chosen image, assess its result, and make offers."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QTimer

from napari_hush.gui import offers
from napari_hush.gui.data_box import DataBox
from napari_hush.gui.findings_box import FindingsBox, ReadingsOffer, RepeatsOffer
from napari_hush.gui.results import Result
from napari_hush.gui.session import Request, Session, assess, warm_up
from napari_hush.gui.sources import LayerImage
from napari_hush.gui.updates import Checked, Readings, SameScene
from napari_hush.gui.worker import Worker

_CHECK_DELAY_MS = 250
"""After the last change of a choice, so that each keystroke does not start the checks."""
_WELCOME = "Drop an image on napari, or try File > Open Sample > Hush. Then press Denoise."


class Advisor:
    """Its tasks run while the worker is idle, and give way to any button."""

    def __init__(
        self,
        worker: Worker,
        session: Session,
        data: DataBox,
        *,
        request: Callable[[], Request],
        selected: Callable[[], Result | None],
        read_as: Callable[[str, str], None],
        open_as_repeats: Callable[[list[LayerImage]], None],
    ) -> None:
        self._worker, self._session, self._data = worker, session, data
        self._request, self._selected, self._open_as_repeats = request, selected, open_as_repeats
        self.findings, self.offer = FindingsBox(), RepeatsOffer()
        self.readings = ReadingsOffer(read_as)
        self.explained: Request | None = None
        """What the findings on show, or those being sought, are about."""
        self._asked: set[str] = set()
        """What the checks could not decide about the chosen image, and the user has been shown."""
        self._timer = QTimer(worker)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._when_idle)

    @property
    def is_idle(self) -> bool:
        return not self._timer.isActive()

    def wake(self) -> None:
        self._timer.start(0)

    def follow_choice(self) -> None:
        request = self._request()
        if not self._worker.is_busy and request != self.explained:
            self._worker.abandon()
            self.explained = None
            self.offer.hide()
            self.findings.say("Checking the data…" if request.choice.layers else _WELCOME)
            self._timer.start(_CHECK_DELAY_MS)

    def forget_image(self) -> None:
        self.readings.hide()
        self._asked.clear()
        self.findings.say("")
        self.offer.hide()

    def give_way(self) -> None:
        """The user starts a task. What that cuts short must be done again afterwards."""
        if not self._worker.is_idle and self._selected() is None:
            self.explained = None
        if self.readings.isHidden():
            self._asked.clear()

    def show(self, update: Any) -> None:
        match update:
            case Checked(report):
                self.findings.show_report(report)
                self.findings.fold.unfold(not self._worker.is_busy)
                if (axis := report.offered_repeat_axis) and not self._worker.is_busy:
                    self.offer.for_axis(axis, partial(self._data.name_repeats, axis))
            case SameScene(sources):
                self.offer.for_files(len(sources), partial(self._open_as_repeats, sources))
            case Readings():
                self.readings.show_readings(update)

    def show_findings(self, picture: Result) -> None:
        if picture.trained_on and not picture.part:
            self.findings.show_report(picture.trained_on)
        elif picture.verdict:
            how = "part of this image" if picture.trained_on else "another image"
            self.findings.show_report(picture.verdict.report, f"The model was trained on {how}.")
        elif not picture.model:
            self.findings.show_messages(picture.record["finding_messages"], picture.noisy.size("C"))
        else:
            self.findings.say("")
        self.findings.fold.unfold(False)  # The verdict comes first now.

    def _when_idle(self) -> None:
        """First the verdict on the result, then the checks, then what they could not decide."""
        if not self._worker.is_idle or self._worker.is_closed:
            return
        picture, request = self._selected(), self._request()
        start = partial(self._worker.start, gives_way=True)
        if (
            picture
            and picture.is_final
            and picture.model
            and not (picture.verdict or picture.failure)
        ):
            start(partial(assess, picture))
        elif request != self.explained:
            self.explained = request
            others = self._data.other_files(), self._data.other_images()
            check = partial(self._session.look_around, request, *others)
            start(check if request.choice.layers else lambda _: warm_up())
        elif (report := self.findings.report) and set(report.undecided[:1]) - self._asked:
            self._asked.add(report.undecided[0])
            source = self._session.open(request.choice)
            start(partial(offers.readings, source, report, request.options))
