"""The methods side by side, zooming together."""

from collections.abc import Callable

import pyqtgraph as pg
from napari.layers import Image as Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QVBoxLayout, QWidget

from napari_hush.gui.parts import Text, button, column, row
from napari_hush.gui.updates import Compared


class CompareWindow(QWidget):
    def __init__(
        self, parent: QWidget, compared: Compared, like: Layer, use: Callable[[str], None]
    ) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Methods compared")
        grid = QGridLayout()
        columns = -(-len(compared.pictures) // 2)
        self.views: list[pg.ViewBox] = []
        for place, (method, caption, pixels) in enumerate(compared.pictures):
            view = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0)
            picture = pg.ImageItem(pixels, axisOrder="row-major", levels=like.contrast_limits)
            view.addItem(picture)
            for first in self.views[:1]:
                view.setXLink(first)
                view.setYLink(first)
            self.views.append(view)
            screen = pg.GraphicsView(background="black")
            screen.setCentralItem(view)
            choose = button("Use", lambda name=method: self.close() and use(name))  # type: ignore[misc]
            choose.setFixedWidth(48)
            heading = row(Text(caption), *[choose] * bool(method))
            heading.setFixedHeight(34)
            grid.addWidget(column(heading, screen), *divmod(place, columns))
            grid.setColumnStretch(place % columns, 1)
        layout = QVBoxLayout(self)
        layout.addWidget(Text(f"{compared.note} Scroll to zoom, and drag to move."))
        layout.addLayout(grid, 1)
        self.resize(min(300 * columns, 1200), 660)
