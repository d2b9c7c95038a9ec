"""Training patches, cut from data that lives on the device."""

from collections.abc import Sequence
from enum import Enum

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_hush.errors import HushError
from napari_hush.nets import FAR, REACH, MovieNetwork, binned, summarise, without_middle
from napari_hush.predict import Denoiser, summarise_without_gaps, window_steps
from napari_hush.runtime import batch_device
from napari_hush.simulate import Rng
from napari_hush.training.batch import Batch

_PATCH = 64
_PLACES = 2**16
_SHARE_WITHOUT_CONTEXT = 0.12


class Part(Enum):
    """Every pixel draws a lot from 0 to 9, which says when it may be scored."""

    ALL = (0, 9)
    TRAINING = (1, 9)
    HELD_OUT = (0, 0)
    SEEN = (1, 1)
    """As many pixels as are held out, but trained on: the two differ by what was memorised."""


class PatchSource:
    def __init__(
        self,
        stacks: Sequence[np.ndarray],
        denoiser: Denoiser,
        partners: Sequence[np.ndarray] = (),
        size: int | None = None,
        overviews: Sequence[np.ndarray] = (),
        beside: Sequence[np.ndarray] = (),
    ) -> None:
        """Each stack is (repeats, depth, Y, X), with NaN where it must not be used."""
        self.device = batch_device(denoiser.device)
        self._plan, self._scaling = denoiser.plan, denoiser.normalisation
        largest = max(min(stack.shape[2:]) for stack in stacks)
        stride = denoiser.kind.stride
        self.size = size or min(_PATCH, largest) // stride * stride
        if largest < self.size:
            raise HushError(f"Images to learn from must be at least {self.size} pixels a side.")
        used = [i for i, stack in enumerate(stacks) if min(stack.shape[2:]) >= self.size]
        stacks = [stacks[i] for i in used]
        self._pixels = self._flat(stacks)
        self._partners = self._flat([partners[i] for i in used]) if partners else self._pixels
        self._overviews = None
        if overviews:
            flat = np.concatenate([overviews[i].reshape(len(overviews[i]), -1) for i in used], 1)
            self._overviews = torch.from_numpy(flat.T.copy()).to(self.device)
            self._overviews[:, 0] = self._scaling(self._overviews[:, 0])
        self.has_still = bool(overviews)
        self._is_long_movie = self.has_still and isinstance(denoiser.start, MovieNetwork)
        self._has_gaps = bool(self._pixels.isnan().any())
        self.pixel_count, self._steps = len(self._pixels), None
        if beside:
            sides = [beside[i][side] for side in (0, 1) for i in used]
            self._pixels = torch.cat([self._pixels, self._flat(sides)])
            self._steps = window_steps(self._plan).to(self.device)[:, None, :, None, None]

        # The lots do not depend on the seed, so every run on this data holds out the same pixels.
        random = np.random.default_rng(0)
        lots = [
            np.broadcast_to(random.integers(10, size=stack.shape[1:], dtype=np.uint8), stack.shape)
            for stack in stacks
        ]
        self._lots = torch.from_numpy(np.concatenate(lots, axis=None)).to(self.device)
        self._places = torch.from_numpy(_places(stacks, self.size, stride, random)).to(self.device)

    def _flat(self, stacks: Sequence[np.ndarray]) -> Tensor:
        flat = torch.from_numpy(np.concatenate(stacks, axis=None)).to(self.device)
        return flat.sub_(self._scaling.mean).div_(self._scaling.unit)

    def draw(self, rng: Rng, count: int, part: Part, evenly: bool = False) -> Batch:
        """Patches mirrored and turned at random; unless `evenly`, more often with structure.

        Their targets are their partners, or themselves, and missing pixels are hidden.
        """
        places = self._places[int(evenly), rng.below(_PLACES, count)]
        origin, width, plane, before, after, in_overview = places.T[..., None, None, None]
        flip_y, flip_x, turn, reverse = rng.unit(4, count, 1, 1, 1) < 0.5
        # In a long movie, the networks know that signals rise faster than they decay.
        reverse &= self._overviews is None
        steps = torch.arange(self.size, device=self.device)
        y = torch.where(flip_y, steps.flip(0)[:, None], steps[:, None])
        x = torch.where(flip_x, steps.flip(0), steps)
        index = origin + y * width + x
        if self._plan.isotropic:
            index = torch.where(turn, index.transpose(2, 3), index)

        image, partner, lots = self._pixels[index], self._partners[index], self._lots[index]
        lowest, highest = part.value
        allowed = (lots >= lowest) & (lots <= highest) & ~(image + partner).isnan()
        context = None
        if self._plan.context_axis:
            reach = FAR if self._is_long_movie else REACH
            distance = torch.arange(-reach, reach + 1, device=self.device).view(1, -1, 1, 1)
            distance = torch.where(reverse, -distance, distance)
            present = (distance >= -before) & (distance <= after)
            if part is Part.TRAINING and not self._is_long_movie:
                # So that the model still serves single images.
                present &= ~rng.chance(count, _SHARE_WITHOUT_CONTEXT)
            if self._steps is None or self._is_long_movie:
                window = self._pixels[index + distance * present * plane]
            near = slice(reach - REACH, reach + REACH + 1)
            if self._steps is None:
                context = summarise(window[:, near].unbind(1), present[:, near].flatten(1))
            else:
                along, across = torch.where(reverse, -self._steps, self._steps)
                is_inside = (along >= -before) & (along <= after) & present.any(1, keepdim=True)
                steps = along * plane + across % 3 * self.pixel_count
                mixed = self._pixels[index + steps * is_inside]
                is_there = is_inside.flatten(1) & ~mixed.isnan().flatten(2).all(2)
                context = summarise_without_gaps(mixed, is_there)
            if self._is_long_movie:
                far = torch.where(present, binned(window), torch.nan)
                context = context._replace(far=without_middle(far))
            if self._overviews is not None:
                overview = self._overviews[(index - origin + in_overview)[:, 0]].movedim(3, 1)
                # To the network, an overview of zeros is the same as none.
                context = context.with_movie(overview * present.any(1, keepdim=True))
        missing = image.isnan() if self._has_gaps else None
        return Batch(
            image.nan_to_num(), partner.nan_to_num(), allowed, missing, context, missing=missing
        )


def _places(
    stacks: Sequence[np.ndarray], size: int, stride: int, random: np.random.Generator
) -> np.ndarray:
    """Rows of (first pixel, row stride, plane stride, planes before, planes after, first pixel
    among one plane of each stack).

    There are two tables: one favours structure, which is where the errors are; one is even.
    """
    total = sum(stack.size for stack in stacks)
    rows, contents, start, plane_start = [], [], 0, 0
    for stack in stacks:
        _, depth, height, width = stack.shape
        limits = *stack.shape[:2], height - size + 1, width - size + 1
        at = random.integers(limits, size=(_PLACES * stack.size // total + 1, 4)).T
        _, z, y, x = at
        origin = start + np.ravel_multi_index(tuple(at), stack.shape)
        rows.append(
            np.stack(
                np.broadcast_arrays(
                    origin, width, height * width, z, depth - 1 - z, plane_start + y * width + x
                )
            )
        )
        coarse = F.avg_pool2d(torch.from_numpy(stack[0]), stride).double()
        coarse = (coarse - coarse.nanmean()).nan_to_num()
        mean, square = (F.avg_pool2d(coarse**power, size // stride, 1) for power in (1, 2))
        contents.append((square - mean**2).clamp_min(0).sqrt().numpy()[z, y // stride, x // stride])
        start, plane_start = start + stack.size, plane_start + height * width
    weights = np.concatenate(contents)
    weights += 0.3 * weights.mean() + 1e-30
    chances = weights / weights.sum(), None
    return np.concatenate(rows, 1).T[[random.choice(len(weights), _PLACES, p=p) for p in chances]]
