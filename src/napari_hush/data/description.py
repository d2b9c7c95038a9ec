"""An image's size and calibration in words, for those who do not read axis letters."""

from napari_hush.data.image import Image

_COUNTED = {"F": "fields", "R": "repeats", "T": "frames", "Z": "slices", "C": "channels"}


def described(image: Image) -> str:
    """Such as "2 channels, 12 slices, 512 x 256 pixels of 0.1 µm"."""
    stacked = [axis for axis in image.axes if axis not in image.plane_axes]
    counts = [f"{image.size(axis)} {_COUNTED[axis]}" for axis in stacked if image.size(axis) > 1]
    height, width = map(image.size, image.plane_axes)
    step, unit = spacing(image, image.plane_axes[1])
    return ", ".join(
        [*counts, f"{width} x {height} pixels" + f" of {step:.3g} {unit}" * bool(unit)]
    )


def spacing(image: Image, axis: str) -> tuple[float, str | None]:
    """The step along an axis, and its unit; 1 and None if it is not calibrated."""
    at = image.axes.index(axis)
    return (image.scale[at], image.units[at]) if image.units[at] else (1.0, None)


def channel_name(image: Image, channel: int) -> str:
    names = image.channel_names
    return names[channel] if channel < len(names) and names[channel] else f"channel {channel + 1}"
