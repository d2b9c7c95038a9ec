"""The table of a folder's results: a thumbnail pair and a rating for each file."""

from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QAbstractListModel, QModelIndex, QSize, Qt, Signal
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import QListView, QWidget

from napari_hush.gui.parts import MUTED, WARNING, Text, button, fill

if TYPE_CHECKING:
    from napari_hush.batch import Outcome

_SIDE = 44
"""Of one thumbnail, of which the middle is shown at full size."""
_ROWS_SHOWN = 4
_COLOURS = {"failed": WARNING, "use with care": WARNING, "skipped": MUTED}


class _Rows(QAbstractListModel):
    """Pictures are decoded only for the rows on show, since a plate has thousands."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.outcomes: list[Outcome] = []

    def rowCount(self, parent: Any = None) -> int:
        return len(self.outcomes)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        outcome = self.outcomes[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            count = len(outcome.findings) if outcome.output else 0
            findings = f", {count} finding{'s' * (count > 1)}" * bool(count)
            return f"{outcome.name}\n{outcome.rating.capitalize()}{findings}"
        if role == Qt.ItemDataRole.DecorationRole:
            return _pair(outcome.thumbnails)
        if role == Qt.ItemDataRole.ForegroundRole and outcome.rating in _COLOURS:
            return QColor(_COLOURS[outcome.rating])
        return None


def _pair(thumbnails: tuple[bytes, ...]) -> QIcon:
    pair = QPixmap(2 * _SIDE + 1, _SIDE)
    pair.fill(Qt.GlobalColor.transparent)
    painter = QPainter(pair)
    for place, png in enumerate(thumbnails):
        picture = QPixmap()
        picture.loadFromData(png)
        left, top = (max(length - _SIDE, 0) // 2 for length in (picture.width(), picture.height()))
        painter.drawPixmap(place * (_SIDE + 1), 0, picture, left, top, _SIDE, _SIDE)
    painter.end()
    icon = QIcon(pair)
    icon.addPixmap(pair, QIcon.Mode.Selected)  # Qt would tint it.
    return icon


class BatchTable(QWidget):
    wants_opening = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.list, self.details = _Rows(self), QListView(), Text()
        self.list.setModel(self.rows)
        self.list.setIconSize(QSize(2 * _SIDE + 1, _SIDE))
        self.list.setUniformItemSizes(True)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setStyleSheet("QListView { background: transparent }")
        self.open_button = button("Open in napari", self._open, "Or double-click the row.")
        fill(self, self.list, self.details, self.open_button)
        selection = self.list.selectionModel()
        assert selection is not None
        selection.currentChanged.connect(self._explain)
        self.list.activated.connect(self._open)
        self.hide()

    @property
    def chosen(self) -> "Outcome | None":
        index = self.list.currentIndex()
        return self.rows.outcomes[index.row()] if index.isValid() else None

    def choose(self, row: int) -> None:
        self.list.setCurrentIndex(self.rows.index(row))

    def show_outcomes(self, outcomes: "list[Outcome]") -> None:
        """The chosen row and the place in the list stay as they are while rows are added."""
        chosen, bar = self.chosen, self.list.verticalScrollBar()
        assert bar is not None
        place = bar.value()
        self.rows.beginResetModel()
        self.rows.outcomes = outcomes
        self.rows.endResetModel()
        if chosen in outcomes:
            self.choose(outcomes.index(chosen))
        bar.setValue(place)
        height = min(len(outcomes), _ROWS_SHOWN) * self.list.sizeHintForRow(0)
        self.list.setFixedHeight(height + 2 * self.list.frameWidth() + 2)
        self.setVisible(bool(outcomes))
        self._explain()

    def _explain(self) -> None:
        outcome = self.chosen
        if outcome is None:
            self.details.say("Raw is on the left, denoised on the right. Choose a row.", MUTED)
        else:
            findings = [f"• {finding}" for finding in outcome.findings]
            self.details.say("\n".join([outcome.verdict, *findings]), "")
        self.open_button.setVisible(bool(outcome and outcome.output))

    def _open(self) -> None:
        if self.chosen and self.chosen.output:
            self.wants_opening.emit(self.chosen)
