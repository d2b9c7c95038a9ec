"""How a model's results are made. A model file carries this, so that one file repeats a run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from napari_hush.data.image import Image


@dataclass(frozen=True)
class Preset:
    """The choices that are made when predicting. Those of training are in the model itself."""

    strength: float = 1.0
    merge: bool = False
    """Whether repeats give one image."""
    source_type: bool = False
    """Whether files get the input's type in place of float32."""
    renamed_axes: tuple[str, str] = ("", "")
    """The axes as they were read, and as the user corrected them."""

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Preset":
        """From a result's record, or a model's `settings["preset"]`."""
        preset = cls(**{it.name: record[it.name] for it in fields(cls) if it.name in record})
        before, after = preset.renamed_axes  # JSON gives a list.
        return replace(preset, renamed_axes=(before, after))

    def overruled(self, **choices: Any) -> "Preset":
        """With those of the choices that are not None."""
        return replace(self, **{name: it for name, it in choices.items() if it is not None})

    def corrected(self, image: Image) -> Image:
        """An image whose axes were read as the user's were gets her correction too."""
        before, after = self.renamed_axes
        if before == image.axes or ("C" not in after and before == image.axes.replace("C", "")):
            return image.with_axes(image.axes.translate(str.maketrans(before, after)))
        return image
