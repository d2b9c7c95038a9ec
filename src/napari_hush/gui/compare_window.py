"""The methods side by side, zooming together."""

from collections.abc import Callable
from functools import partial

import pyqtgraph as pg
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QVBoxLayout, QWidget

from napari_hush.gui.parts import Text, button, column, row
from napari_hush.gui.plots import Picture, zoom_together
from napari_hush.gui.updates import Compared


class CompareWindow(QWidget):
    def __init__(self, parent: QWidget, compared: Compared, use: Callable[[str], None]) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Methods compared")
        self._use = use
        self.captions = [Text(caption) for _, caption, _ in compared.pictures]
        self.views: list[pg.ViewBox] = []
        grid, columns = QGridLayout(), -(-len(compared.pictures) // 2)
        limits = compared.layer.contrast_limits
        for place, (method, _, pixels) in enumerate(compared.pictures):
            screen = Picture()
            screen.item.setImage(pixels, levels=limits)
            self.views.append(screen.view)
            heading: list[QWidget] = [self.captions[place]]
            if method:
                heading.append(button("Use", partial(self._choose, method)))
                heading[-1].setFixedWidth(48)
            top = row(*heading)
            top.setFixedHeight(34)
            grid.addWidget(column(top, screen), *divmod(place, columns))
            grid.setColumnStretch(place % columns, 1)
        zoom_together(self.views)
        layout = QVBoxLayout(self)
        layout.addWidget(Text(f"{compared.note} Scroll to zoom, and drag to move."))
        layout.addLayout(grid, 1)
        self.resize(min(300 * columns, 1200), 660)

    def _choose(self, method: str) -> None:
        self.close()
        self._use(method)
