"""The network finds the shapes, and each plane's raw pixels set their brightness and place.

An estimate with the least error shrinks whatever is faint towards its surroundings in space and
time. That bias has little noise to hide in, so a t-test finds it. The remedy is that of refitting
after a lasso: the residual is projected onto a few shapes, and given back.
"""

from napari_hush.refit.movie import Changes, Shapes
from napari_hush.refit.planes import Planes, refitted

__all__ = ["Changes", "Planes", "Shapes", "refitted"]
