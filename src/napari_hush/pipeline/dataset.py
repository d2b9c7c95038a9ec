"""The user's images, arranged for a method, and the training data sampled from them."""

from dataclasses import dataclass, replace

import numpy as np
import torch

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
from napari_hush.predict import FEWEST_FRAMES, Denoiser, Scene, runs_beside

_TRAINING_PIXELS = 2**24
"""Of a channel. They live on the device, where they take 64 MB."""
_MOVIE_PIXELS = 2**22
"""Fewer, because each part of a long movie needs the mean of hundreds of frames too, and
each part of a movie of volumes needs the planes beside it."""
_MOVIE_RUN = 96
"""Frames in a sample for the movie network. Most of them then have all their far frames."""
_LONGEST_RUN = 256
"""Frames that share one overview in training: a quarter of those that it is a mean of."""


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

    def stacks(self, channel: int, denoiser: Denoiser) -> list[Stack]:
        """A sample of the noisy images, mended for training."""
        plan = replace(denoiser.plan, repeat_axis=None) if self.targets else denoiser.plan
        is_movie = plan.uses_still and self.images[0].size("T") >= FEWEST_FRAMES
        budget = _MOVIE_PIXELS if is_movie or plan.mixes_axes else _TRAINING_PIXELS
        depth = [_MOVIE_RUN] if plan.uses_movie_network else []
        found = sample(self.images, channel, budget, plan.repeat_axis, plan.context_axis, *depth)
        return [mend(part, plan) for part in found]

    def with_surroundings(
        self, stacks: list[Stack], scenes: list[Scene]
    ) -> tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray]]:
        """The stacks' pixels, what lies beside them, and their overviews.

        Only if all are parts of long movies do they have overviews, and then they are unshaken.
        """
        denoiser = scenes[0].denoiser
        found = [scenes[it.image].recording(it.region) for it in stacks]
        recordings = [recording for recording in found if recording]
        if len(recordings) < len(stacks):
            return [it.pixels for it in stacks], self.beside(stacks, denoiser), []
        steady, overviews = [], []
        for part, recording in zip(stacks, recordings, strict=True):
            frames, runs = (
                part.span("T"),
                np.concatenate([part.pixels, *self.beside([part], denoiser)]),
            )
            for run in np.array_split(np.arange(len(frames)), len(frames) // _LONGEST_RUN + 1):
                times = slice(run[0], run[-1] + 1)
                planes = torch.from_numpy(runs[:, times]).to(denoiser.device)
                moved = [recording.steadied(it, frames[times], part.window) for it in planes]
                steady.append(torch.stack(moved).cpu().numpy())
                middle = frames[run[len(run) // 2]]
                overviews.append(recording.overview(middle, part.window).cpu().numpy())
        return [it[:1] for it in steady], [it[1:] for it in steady if len(it) > 1], overviews

    def beside(self, stacks: list[Stack], denoiser: Denoiser) -> list[np.ndarray]:
        """If Z and T both give context: for each stack, the runs after and before it, or NaN."""
        if not denoiser.plan.mixes_axes:
            return []
        beside = [np.full((2, *it.pixels.shape[1:]), np.nan, np.float32) for it in stacks]
        for part, pixels in zip(stacks, beside, strict=True):
            for step, run in runs_beside(self.images[part.image], denoiser, part.region).items():
                pixels[int(step < 0)] = run.cpu().numpy()
        return beside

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
