"""The user's images, arranged for a method, and the training data sampled from them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from napari_hush import checks
from napari_hush.align import mend
from napari_hush.data import (
    Image,
    ImageLike,
    Plan,
    Stack,
    as_images,
    has_run,
    read_stack,
    require_same_shape,
    sample,
    stack,
)
from napari_hush.errors import HushError
from napari_hush.methods import METHODS
from napari_hush.predict import FEWEST_FRAMES, Denoiser, Scene, is_recording

_TRAINING_PIXELS = 2**24
"""Of a channel. They live on the device, where they take 64 MB."""
_MOVIE_PIXELS = 2**22
"""Fewer in a movie of volumes, because each part needs the planes beside it too."""
_EXCERPTS, _EXCERPT = 2, {"T": 256, "Y": 112, "X": 112}
"""A long movie is trained on in so many parts of this size. Each needs a study of its own."""


@dataclass(frozen=True)
class Dataset:
    images: list[Image]
    repeat_axis: str | None
    """An axis other than R that the user's choice of Noise2Noise makes the repeats."""
    targets: list[Image]
    """The clean counterpart of each image."""
    clean: list[Image]
    """Clean images of other specimens."""

    @classmethod
    def of(
        cls,
        source: ImageLike,
        axes: str | None,
        method: str = "auto",
        target: ImageLike = None,
        clean: ImageLike = None,
    ) -> "Dataset":
        """Open the inputs of `denoise`, and refuse those that the method cannot use."""
        images = as_images(source, axes)
        targets = [] if target is None else _targets(target, images)
        examples = [] if clean is None else as_images(clean)
        if len(counts := {image.size("C") for image in images}) > 1:
            raise HushError(
                f"The images have different numbers of channels ({sorted(counts)}). "
                "Check their axes, or denoise them separately."
            )
        if method == "supervised" and not targets:
            raise HushError(
                "Supervised training needs a clean image for each noisy one: give a target."
            )
        if targets and "target" not in METHODS[method].inputs:
            raise HushError(
                f"The method {method} uses no target. Leave it out, or choose supervised."
            )
        if examples and "clean" not in METHODS[method].inputs:
            raise HushError(f"The method {method} uses no clean images. Choose synthetic.")

        repeat_axis = None
        if method == "noise2noise" and targets:
            images, targets = [stack(pair, "R") for pair in zip(images, targets, strict=True)], []
        elif method == "noise2noise" and all(image.size("R") == 1 for image in images):
            if len(images) > 1:
                images = [stack(images, "R")]
            else:
                stacked = (axis for axis in "TZF" if axis not in images[0].plane_axes)
                repeat_axis = next((axis for axis in stacked if images[0].size(axis) > 1), None)
        return cls(images, repeat_axis, targets, examples)

    def stacks(self, channel: int, plan: Plan) -> list[Stack]:
        """A sample of the noisy images, corrected for training."""
        plan = replace(plan, repeat_axis=None) if self.targets else plan
        budget = _MOVIE_PIXELS if plan.mixes_axes else _TRAINING_PIXELS
        found = sample(self.images, channel, budget, plan.repeat_axis, plan.context_axis)
        return [mend(part, plan) for part in found]

    def steadied(
        self, channel: int, denoisers: list[Denoiser]
    ) -> tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray]]:
        """Stacks from long movies, each on its canvas; what lies beside them; their overviews."""
        movies = [it for it in self.images if is_recording(it, denoisers[channel].plan)]
        movies = movies[:: math.ceil(len(movies) / _EXCERPTS)]
        sizes = _EXCERPT | {"Z": 3} if denoisers[channel].plan.mixes_axes else _EXCERPT
        stacks, beside, overviews = [], [], []
        for movie in movies:
            for excerpt in Scene(movie, denoisers).excerpts(
                channel, _EXCERPTS // len(movies), sizes
            ):
                place, length = {"Z": excerpt.image.size("Z") // 2}, excerpt.image.size("T")
                frames, recording = max(
                    excerpt.recordings(place, range(length)), key=lambda it: len(it[0])
                )
                overviews.append(recording.study.overview[0].cpu().numpy())
                runs = [
                    it.pixels.masked_fill(it.is_odd[:, None, None], torch.nan)
                    for it in recording.runs(length)
                ]
                stacks.append(torch.cat(runs)[None].cpu().numpy())
                if "Z" in sizes:
                    runs_beside = excerpt.beside({**place, "T": slice(frames.start, frames.stop)})
                    on_canvas = {
                        step: recording.on_canvas(it, frames) for step, it in runs_beside.items()
                    }
                    beside.append(_both_sides(on_canvas, stacks[-1]))
        return stacks, beside, overviews

    def beside(self, stacks: list[Stack], denoisers: list[Denoiser]) -> list[np.ndarray]:
        """If Z and T both give context: for each stack, the runs after and before it."""
        scenes = [Scene(image, denoisers) for image in self.images]
        return [
            _both_sides(scenes[it.image].beside(it.region), it.pixels)
            for it in stacks
            if scenes[it.image].plan(it.region).mixes_axes
        ]

    def pairs(
        self, stacks: list[Stack], plan: Plan
    ) -> tuple[list[Stack], list[np.ndarray], list[checks.Finding]]:
        """The stacks that have a usable target, those targets mended, and what was mended."""
        kept, targets, failure = [], [], None
        findings: dict[str, checks.Finding] = {}
        for part in stacks:
            target = self.targets[part.image]
            clean = read_stack(target, part.image, part.region, None, plan.context_axis).pixels
            try:
                mended, found = checks.mend_pair(part.pixels[0], clean[0])
            except HushError as error:  # Empty background cannot be matched; other parts may.
                failure = error
                continue
            kept.append(part)
            targets.append(mended[None])
            findings |= {finding.code: finding for finding in found}
        if failure and len(kept) < len(stacks) / 2:
            raise failure
        return kept, targets, list(findings.values())

    def clean_stacks(self, channel: int) -> list[np.ndarray]:
        if not self.clean:
            return []
        channel = min(channel, *(image.size("C") - 1 for image in self.clean))
        return [part.pixels for part in sample(self.clean, channel, _TRAINING_PIXELS)]


def kind_of(image: Image) -> str:
    """Images of one kind can share a model, which serves each as well as its own would."""
    frames = image.size("T") if has_run(image, "T") else 1
    kind = "long movie" if frames >= FEWEST_FRAMES else "movie" if frames > 1 else "image"
    return f"{kind} of volumes" if has_run(image, "Z") else kind


def _both_sides(runs: Mapping[int, Tensor], stack: np.ndarray) -> np.ndarray:
    """The runs one step after and before a stack, with NaN where there is none."""
    missing = np.full_like(stack[0], np.nan)
    return np.stack([runs[step].cpu().numpy() if step in runs else missing for step in (1, -1)])


def _targets(target: ImageLike, images: list[Image]) -> list[Image]:
    is_stacked = len(images) == 1 and isinstance(target, list | tuple) and len(target) > 1
    targets = as_images(target, images[0].axes if is_stacked else None)
    if len(targets) != len(images):
        raise HushError(f"There are {len(images)} noisy images but {len(targets)} targets.")
    matched = []
    for image, clean in zip(images, targets, strict=True):
        # One target may serve all repeats of its scene.
        if "R" in image.axes and len(clean.shape) == len(image.shape) - 1:
            scene = [image.size(axis) for axis in image.axes if axis != "R"]
            image = image.without_axis("R", np.broadcast_to(np.uint8(0), scene))
        if len(clean.shape) == len(image.shape):
            clean = clean.with_axes(image.axes)
        require_same_shape(image, clean)
        matched.append(clean)
    return matched
