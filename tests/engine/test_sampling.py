import numpy as np
import torch

from napari_hush.data.image import Image
from napari_hush.data.plan import Plan
from napari_hush.data.sampling import sample
from napari_hush.noise.scaling import Normalisation
from napari_hush.predict.denoiser import Denoiser
from napari_hush.simulate.rng import Rng
from napari_hush.training.patches import Part, PatchSource


class Endless:
    """Half a terabyte, with a specimen in one frame of ten. It counts the pixels that are read."""

    shape, dtype = (1000, 16384, 16384), np.dtype("u2")
    pixels_read = 0

    def __getitem__(self, index):
        frame, rows, columns = index
        y, x = np.ogrid[rows, columns]
        self.pixels_read += y.size * x.size
        return ((y // 16 + x // 16) % 2 * 100 * (frame % 10 == 0)).astype("u2")


def test_a_huge_data_set_is_sampled_widely_and_where_the_specimen_is():
    data = Endless()
    stacks = sample([Image(data, "FYX")], 0, 2**21)
    frames = [stack.region["F"] for stack in stacks]
    assert sum(stack.pixels.size for stack in stacks) <= 2**21
    assert data.pixels_read < 20 * 2**21
    assert max(frames) - min(frames) > 500
    assert np.mean([frame % 10 == 0 for frame in frames]) >= 0.5


def numbered_source(**plan):
    """Each pixel's value is its own position."""
    stack = np.arange(10 * 70 * 80, dtype="f4").reshape(1, 10, 70, 80)
    denoiser = Denoiser(None, torch.device("cpu"), Normalisation(0, 1), Plan(**plan))
    return PatchSource([stack], denoiser)


def test_held_out_pixels_are_never_trained_on():
    def scored(part):
        patches = numbered_source().draw(Rng(1), 200, part)
        return set(patches.image[patches.scored].tolist())

    held_out, training = scored(Part.HELD_OUT), scored(Part.TRAINING)
    assert len(held_out) > 4000 and not held_out & training


def test_context_patches_come_from_the_same_place_in_the_adjacent_planes():
    patches = numbered_source(context_axis="Z").draw(Rng(0), 50, Part.HELD_OUT)
    means, counts = (part[:, :2] for part in patches.context[:2])
    distances = (means - patches.image).abs()[(counts > 0).expand_as(means)]
    assert set(distances.tolist()) == {70 * 80}
    plane = patches.image[:, 0, 0, 0] // (70 * 80)
    assert torch.equal(counts.sum((1, 2, 3)) == 1, (plane == 0) | (plane == 9))
