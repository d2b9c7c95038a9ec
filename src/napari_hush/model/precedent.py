"""The scale of some images' values, and what a model keeps of their noise."""

from collections.abc import Sequence

from napari_hush.align import mend
from napari_hush.corrections import HotPixels
from napari_hush.data import Image, Plan, sample
from napari_hush.methods import METHODS
from napari_hush.noise import Normalisation, Precedent
from napari_hush.predict import Denoiser, is_recording

_NORMALISATION_PIXELS = 2**21
"""Eight times the checks' sample, since a few places may miss how bright the rest is."""


def normalisation_of(images: Sequence[Image], channel: int, plan: Plan) -> Normalisation:
    stacks = [mend(stack, plan) for stack in sample(images, channel, _NORMALISATION_PIXELS)]
    return Normalisation.of(stacks, plan.noise_curve)


def precedent_of(denoiser: Denoiser, images: Sequence[Image]) -> Precedent:
    plan, hot = denoiser.plan, denoiser.plan.correction(HotPixels)
    is_movie = any(is_recording(image, plan) for image in images)
    return Precedent(
        denoiser.normalisation,
        plan.noise,
        plan.unmeasured,
        plan.is_white,
        plan.is_given,
        plan.kept_lines,
        hot.places if hot else (),
        hot.sensor if hot else None,
        plan.uses_movie_network if is_movie or METHODS[plan.method].inputs else None,
    )
