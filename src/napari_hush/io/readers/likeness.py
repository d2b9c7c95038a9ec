"""Whether the pixels of two files bear out that they belong together."""

import numpy as np

from napari_hush.data import LARGEST_VALUE, Image, average, correlation, structure, window

_AVERAGED = 8
"""Frames in each picture that is compared."""
SHORTEST_PART = 3 * _AVERAGED
_SIDE = 256
"""Only the middle of a larger plane is read, which bounds the time."""
_CHANCE = 12
"""Over the root of the number of pixels: pictures of noise alone stay below this correlation."""
_SAME_SCENE = 0.5
"""Of the correlation between two pictures that follow one another within a part."""
_UNRELATED = 0.25
"""Of a plane's correlation with itself, without its noise. Adjacent slices share far more."""
_FRAMES_AROUND_A_JOINT = 100
_GRID = 8
"""Brightness is followed in this many regions each way."""
_JUMP = 1.5
"""Times the largest step between any other two frames near the joint."""


def shows_the_same_scene(before: Image, after: Image, may_be_volumes: bool) -> bool:
    """Whether a movie begins with the scene on which another one ends."""

    def picture(part: Image, start: int) -> np.ndarray:
        return structure(average(_frames(part, slice(start, start + _AVERAGED)), 0))

    last = before.shape[0] - _AVERAGED
    end = picture(before, last)
    usual = correlation(end, picture(before, last - _AVERAGED))
    others = [picture(after, 0), *[picture(before, last // 2)] * may_be_volumes]
    least = max(_SAME_SCENE * usual, _CHANCE / end.size**0.5)
    return all(correlation(end, other) > least for other in others)


def jumps(before: Image, after: Image) -> bool:
    """Whether brightness changes at the joint as it does nowhere near it, as after a pause."""
    end = _frames(before, slice(-_FRAMES_AROUND_A_JOINT, None))
    frames = np.concatenate([end, _frames(after, slice(_FRAMES_AROUND_A_JOINT))])
    regions = [
        average(region, (1, 2))
        for band in np.array_split(frames, _GRID, axis=1)
        for region in np.array_split(band, _GRID, axis=2)
    ]
    steps = np.diff(regions).astype(float)
    # Falls are judged apart from rises, because a transient rises at once and fades slowly.
    sizes = np.linalg.norm([steps.clip(min=0), steps.clip(max=0)], axis=1)
    joint = len(end) - 1
    return bool((sizes[:, joint] > _JUMP * np.delete(sizes, joint, axis=1).max(axis=1)).any())


def are_unrelated(first: Image, second: Image) -> bool:
    """Whether two planes each show something, and not the same thing."""
    # Alternate columns have the specimen in common, and little of the noise.
    planes = [_frames(image, slice(1))[0] for image in (first, second)]
    (a0, a1), (b0, b1) = ([structure(it[:, :-1:2]), structure(it[:, 1::2])] for it in planes)
    if a0.shape != b0.shape or not a0.size:
        return False
    own = correlation(a0, a1), correlation(b0, b1)
    if min(own) < _CHANCE / a0.size**0.5:
        return False
    return correlation(a0, b1) < _UNRELATED * (own[0] * own[1]) ** 0.5


def _frames(image: Image, frames: slice) -> np.ndarray:
    """(frame, row, column), from the middle of every other axis."""
    region: dict[str, int | slice] = {axis: image.size(axis) // 2 for axis in image.axes}
    region["T"] = frames
    for axis in image.plane_axes:
        region[axis] = window(image.size(axis) // 2, _SIDE, image.size(axis))
    pixels = image.read(region, "T" * ("T" not in image.plane_axes) + image.plane_axes)
    pixels = pixels.astype(np.float32).reshape(-1, *pixels.shape[-2:])
    return np.where(np.abs(pixels) <= LARGEST_VALUE, pixels, np.nan)
