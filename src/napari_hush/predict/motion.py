"""Where each frame of a movie lies, and results that are moved onto the still picture."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from napari_hush.data import has_run
from napari_hush.errors import HushError
from napari_hush.predict.scene import Region, Scene


def motion_table(scene: Scene) -> dict[str, np.ndarray]:
    """A row for each frame, at each position along the image's other axes but its channels."""
    image = scene.image
    if not has_run(image, "T"):
        raise HushError(f"Motion needs a movie, but the axes are {image.axes}. Name its frames T.")
    axes = [axis for axis in image.axes if axis not in "CT" + image.plane_axes]
    places = product(*(range(image.size(axis)) for axis in axes))
    shifts = np.concatenate([_shifts(scene, dict(zip(axes, it, strict=True))) for it in places])
    positions = np.indices([image.size(axis) for axis in [*axes, "T"]]).reshape(len(axes) + 1, -1)
    return dict(zip([*axes, "T", "y", "x"], [*positions, *shifts.T], strict=True))


def _shifts(scene: Scene, place: Region) -> np.ndarray:
    timeline, image, parts = scene.timeline(place), scene.image, []
    for stretch in timeline.stretches(range(image.size("T"))):
        spans = zip(image.plane_axes, timeline.busiest_window(stretch.frames), strict=True)
        region = {**place, **{axis: slice(it.start, it.stop) for axis, it in spans}}
        channels = (
            scene.recordings({**region, "C": it}, stretch.frames) for it in range(image.size("C"))
        )
        # The channel that shows the motion best has the least of it shrunk away.
        shifts = max((next(it)[1].shifts() for it in channels), key=lambda it: it.var(0).sum())
        parts.append(timeline.origin(stretch) + shifts)
    return np.concatenate(parts)


def stabilised(
    scene: Scene, region: Region, along: str | None, run: range, results: Tensor
) -> Tensor:
    """The results of whole planes, which are a `run` of the region `along` one axis."""
    if not has_run(scene.image, "T"):
        return results
    if along != "T":
        at = region["T"]
        assert isinstance(at, int)
        places = ({**region, along or "": index} for index in run)
        pairs = zip(places, results.split(1), strict=True)
        return torch.cat(
            [stabilised(scene, place, "T", range(at, at + 1), it) for place, it in pairs]
        )
    parts = []
    for frames, recording in scene.recordings(region, run):
        with scene.lock:
            origin = scene.timeline(region).origin(recording.stretch)
        own = results[frames.start - run.start :][: len(frames)]
        parts.append(recording.stabilised(own, frames, origin))
    return torch.cat(parts)
