"""One channel of one image, as the networks see it."""

from collections.abc import Mapping
from functools import lru_cache

from napari_hush.data import Image
from napari_hush.predict.denoiser import Denoiser
from napari_hush.predict.recording import Recording, is_recording


class Scene:
    def __init__(self, image: Image, channel: int, denoiser: Denoiser) -> None:
        self.image, self.channel, self.denoiser = image, channel, denoiser
        self._recording = lru_cache(64)(lambda at: Recording(image, denoiser, dict(at)))

    def recording(self, region: Mapping[str, int | slice]) -> Recording | None:
        """That of the movie which `region` is a part of; None if it is no movie, or too short."""
        if not is_recording(self.image, self.denoiser.plan):
            return None
        others = [axis for axis in self.image.axes if axis not in "T" + self.image.plane_axes]
        place = {axis: at.start if isinstance(at := region[axis], slice) else at for axis in others}
        return self._recording(tuple(place.items()))
