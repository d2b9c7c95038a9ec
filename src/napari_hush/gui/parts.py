"""Small widgets that the panels share."""

import textwrap
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtGui import QAction, QColor, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QDockWidget,
    QFileDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMainWindow,
    QMenu,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from napari_hush.gui.updates import Device, StatusLine

# Legible on napari's dark and light backgrounds alike.
GOOD, WARNING, MUTED = "#2f9e55", "#d9701a", "#7f8791"

_SETTLING_SECONDS = 1
"""Before this, a guess at the time left would jump about."""
_LAYOUT_MS = 50
_ARROW_SIDE = 14
_PANEL_LETTERS = 45
"""The narrowest that a panel gets."""
_ANY_HEIGHT = 2**24 - 1
"""Qt's QWIDGETSIZE_MAX."""


class Text(QLabel):
    """Wrapped plain text that never widens the panel, and takes no room when empty."""

    def __init__(self, text: str = "", colour: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(True)
        self.setMinimumWidth(1)
        self.say(text, colour)

    def say(self, text: str, colour: str | None = None) -> None:
        self.setText(text)
        if colour is not None:
            self.setStyleSheet(f"color: {colour}" if colour else "")
        # Showing a widget that has no parent yet would open a window.
        if not text or self.parent():
            self.setHidden(not text)


class Combo(QComboBox):
    """As wide as the panel allows, whatever its entries; scrolling past it changes nothing."""

    def __init__(self, entries: dict[str, str] | None = None) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(4)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        for value, label in (entries or {}).items():
            self.addItem(label, value)

    def choose(self, value: str) -> None:
        self.setCurrentIndex(self.findData(value))

    def wheelEvent(self, event: object) -> None:
        event.ignore()  # type: ignore[attr-defined]


class Fold(QCollapsible):
    """A heading that opens and closes what is under it, as tight as the rest of the panel."""

    def __init__(self, title: str, *contents: QWidget) -> None:
        # superqt paints its arrows once, in a colour that one of napari's themes hides.
        super().__init__(expandedIcon=arrow("▼"), collapsedIcon=arrow("▶"))
        self.toggleButton().setStyleSheet("text-align: left; background: none; padding: 2px 0")
        self.toggleButton().setMinimumWidth(1)
        self.setText(title)
        self.setDuration(0)
        for layout in self.layout(), self.content().layout():
            assert layout is not None
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(4)
            layout.setAlignment(Qt.AlignmentFlag(0))
        # With superqt's own policy, wrapped text squeezes what is beside it.
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        body = column(*contents)
        self.addWidget(body)
        body.removeEventFilter(self)  # It would pin the height again at every resize.
        self.content().hide()
        self.toggled.connect(self._on_toggle)

    def setText(self, text: str) -> None:
        """A button would not wrap it."""
        super().setText(textwrap.fill(text, _PANEL_LETTERS - 3))

    def unfold(self, is_open: bool = True) -> None:
        self.toggleButton().setChecked(is_open)

    def _on_toggle(self, is_open: bool) -> None:
        # superqt fixes the height that the contents had when opened, but our text comes and goes.
        self.content().setVisible(is_open)
        self.content().setMaximumHeight(_ANY_HEIGHT)


def arrow(symbol: str) -> QIcon:
    pixmap = QPixmap(_ARROW_SIDE, _ARROW_SIDE)
    pixmap.fill(Qt.GlobalColor.transparent)
    painter = QPainter(pixmap)
    painter.setPen(QColor(MUTED))
    painter.drawText(pixmap.rect(), Qt.AlignmentFlag.AlignCenter, symbol)
    painter.end()
    return QIcon(pixmap)


class Menu(QPushButton):
    """A button that opens a list of actions."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._menu = QMenu(self)
        self.setMenu(self._menu)
        self.setMinimumWidth(self.fontMetrics().horizontalAdvance(f"{text}nnnn"))

    def add(self, text: str, action: Callable[[], object]) -> QAction:
        made = QAction(text, self)
        made.triggered.connect(lambda: action())
        self._menu.addAction(made)
        return made


class StatusBox(QWidget):
    """Progress, time left, errors and the device."""

    def __init__(self) -> None:
        super().__init__()
        self.bar, self.text, self.error = QProgressBar(), Text(), Text(colour=WARNING)
        self.device, self.advice = Text(colour=MUTED), Text(colour=WARNING)
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(8)
        self._stage, self._began = "", 0.0
        fill(self, self.bar, self.error, self.text, self.device, self.advice)
        self.show_status(StatusLine(""))

    def show_status(self, status: StatusLine) -> None:
        fraction, words = status.fraction, [status.text, status.detail]
        if status.text != self._stage or fraction == 0:
            self._stage, self._began = status.text, time.monotonic()
        elapsed = time.monotonic() - self._began
        if fraction and elapsed > _SETTLING_SECONDS:
            words.append(f"about {_duration(elapsed * (1 - fraction) / fraction)} left")
        self.error.say("")
        self.text.say(", ".join(filter(None, words)) + ("" if fraction is None else "…"))
        self.bar.setVisible(fraction is not None)
        self.bar.setValue(round(100 * (fraction or 0)))

    def show_error(self, message: str) -> None:
        self.show_status(StatusLine(""))
        self.error.say(message)

    def show_device(self, device: Device) -> None:
        self.device.say(f"Runs on: {device.description}")
        self.advice.say(device.advice or "")


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tip)
    made.clicked.connect(lambda: action())
    return made


def main_buttons(
    text: str, action: Callable[[], object], stop: Callable[[], object]
) -> tuple[QPushButton, QPushButton]:
    made, stopper = button(text, action), button("Stop", stop, "Keeps what has been done so far.")
    stopper.setStyleSheet("QPushButton { padding: 7px }")
    stopper.setFixedWidth(70)
    made.setStyleSheet(
        "QPushButton { font-weight: bold; padding: 7px }"
        "QPushButton:enabled { background: #1f77b4; color: white }"
        "QPushButton:enabled:hover { background: #2a8bd0 }"
    )
    return made, stopper


def fill(widget: QWidget, *contents: QWidget, across: bool = False) -> QWidget:
    layout = QHBoxLayout(widget) if across else QVBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for content in contents:
        layout.addWidget(content)
    return widget


def column(*contents: QWidget) -> QWidget:
    return fill(QWidget(), *contents)


def row(*contents: QWidget) -> QWidget:
    return fill(QWidget(), *contents, across=True)


def field(label: str, *contents: QWidget) -> QWidget:
    """A labelled row; all labels are as wide, so that fields line up."""
    name = QLabel(label)
    name.setFixedWidth(name.fontMetrics().horizontalAdvance("Strength") + 14)
    return row(name, *contents)


def form(fields: dict[str, QWidget]) -> QWidget:
    made = QWidget()
    layout = QFormLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapLongRows)
    for label, content in fields.items():
        layout.addRow(label, content)
    return made


def fill_scrolling(panel: QWidget, *contents: QWidget) -> None:
    body = column(*contents)
    layout = body.layout()
    assert isinstance(layout, QVBoxLayout)
    layout.setContentsMargins(6, 4, 6, 4)
    layout.setSpacing(6)
    layout.addStretch()
    area = QScrollArea()
    area.setWidget(body)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setMinimumWidth(panel.fontMetrics().horizontalAdvance("n" * _PANEL_LETTERS))
    fill(panel, area)
    panel.installEventFilter(_Tabber(panel))


def scroll_to(widget: QWidget) -> None:
    """Once the layout has made room for it."""
    area = widget.parent()
    while area and not isinstance(area, QScrollArea):
        area = area.parent()
    if isinstance(area, QScrollArea):
        timer = QTimer(widget)
        timer.setSingleShot(True)
        timer.timeout.connect(partial(area.ensureWidgetVisible, widget, 0, 4))
        timer.timeout.connect(timer.deleteLater)
        timer.start(_LAYOUT_MS)


class _Tabber(QObject):
    """Makes tabs of our panels. napari would stack them, and leave each a few rows."""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.ParentChange:
            timer = QTimer(self)  # The dock is not in its window yet.
            timer.setSingleShot(True)
            timer.timeout.connect(self._join_the_others)
            timer.start(0)
        return False

    def _dock(self) -> QDockWidget | None:
        panel = self.parent()
        dock = panel and panel.parent()
        return dock if isinstance(dock, QDockWidget) and not dock.isFloating() else None

    def _join_the_others(self) -> None:
        dock = self._dock()
        window = dock and dock.parent()
        if dock and isinstance(window, QMainWindow):
            area = window.dockWidgetArea(dock)
            for other in filter(None, (it._dock() for it in window.findChildren(_Tabber))):
                if other is not dock and window.dockWidgetArea(other) == area:
                    window.tabifyDockWidget(other, dock)
                    dock.show()
                    dock.raise_()
                    return


def ask_where_to_save(
    parent: QWidget, start: Path, kinds: dict[str, str]
) -> tuple[Path, bool] | None:
    """The path, and whether the user agreed to replace it. `kinds` names each suffix."""
    filters = {f"{name} (*{suffix})": suffix for suffix, name in kinds.items()}
    text, chosen = QFileDialog.getSaveFileName(parent, "Save", str(start), ";;".join(filters))
    if not text:
        return None
    first = next(iter(kinds))
    wanted = filters.get(chosen, first)
    typed = max((it for it in (*kinds, ".tiff") if text.lower().endswith(it)), key=len, default="")
    # The first kind is only a default, so a typed ending overrules it. Any other kind
    # was chosen on purpose, and overrules the ending that we suggested.
    if typed and wanted in (first, typed):
        return Path(text), True
    # The dialog asked about replacing the name as typed, not this one.
    return Path(text[: len(text) - len(typed)] + wanted), False
