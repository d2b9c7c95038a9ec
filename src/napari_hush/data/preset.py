"""How a model's results are made. A model file carries this, so that one file repeats a run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, get_args

from napari_hush.errors import HushError

if TYPE_CHECKING:  # The command reads its choices here, before numpy is needed.
    from napari_hush.data.image import Image

Choice = Literal["auto", "noise", "specimen"]
Purpose = Literal["measuring", "viewing"]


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
    purpose: Purpose = "measuring"
    """For measuring, the raw pixels set the brightness of what the network finds."""
    stabilise: bool = False
    """Whether each frame of a movie is moved onto the still picture."""

    def __post_init__(self) -> None:
        if not isinstance(self.strength, Real) or not 0 <= self.strength <= 1:
            raise HushError(f"The strength must be from 0 to 1, not {self.strength!r}.")
        if self.purpose not in get_args(Purpose):
            raise HushError(f"The purpose must be measuring or viewing, not {self.purpose!r}.")

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Preset":
        """From a result's record, or a model's `settings["preset"]`."""
        preset = cls(**{it.name: record[it.name] for it in fields(cls) if it.name in record})
        before, after = preset.renamed_axes  # JSON gives a list.
        return replace(preset, renamed_axes=(before, after))

    def overruled(self, **choices: Any) -> "Preset":
        """With those of the choices that are not None."""
        return replace(self, **{name: it for name, it in choices.items() if it is not None})

    def corrected(self, image: "Image") -> "Image":
        """An image whose axes were read as the user's were gets her correction too."""
        before, after = self.renamed_axes
        if before == image.axes or ("C" not in after and before == image.axes.replace("C", "")):
            return image.with_axes(image.axes.translate(str.maketrans(before, after)))
        return image
