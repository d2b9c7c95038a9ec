import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_hush.data import Noise
from napari_hush.data.plan import WHOLE_LINE
from napari_hush.nets import ACTIVITY, around, binned, far_from, summarise_movies
from napari_hush.nets.weights import pretrained
from napari_hush.noise import Normalisation
from napari_hush.simulate.rng import Rng
from napari_hush.training.masks import random_holes

extents = st.sampled_from([1, 3, 5, 7, 11])
holes = st.one_of(
    st.tuples(extents, extents),
    st.tuples(extents, st.just(WHOLE_LINE)),
    st.tuples(st.just(WHOLE_LINE), extents),
)
sides = st.sampled_from([8, 16, 40])
striped = Normalisation(0, 1).correlation(
    Noise(((0, 1),), rows=0.2, columns=0.1), torch.device("cpu")
)
network = pretrained(torch.device("cpu"), "conditioned").told(torch.ones_like, striped)


@given(holes, sides, sides, st.integers(0, 99), st.booleans(), st.sampled_from([1e6, torch.nan]))
def test_hidden_values_change_no_prediction(hole, height, width, seed, with_context, wild):
    rng = Rng(seed)
    planes = rng.normal(3, height, width)
    image = planes[:, None]
    _, hidden = random_holes(rng, torch.ones_like(image, dtype=torch.bool), hole)
    hidden = hidden.clone()
    hidden[0, 0, [0, 0, -1, -1], [0, -1, 0, -1]] = True
    hidden[1, 0, 0, :] = hidden[2, 0, :, -1] = True
    context = around(planes, slice(None)) if with_context else None
    with torch.no_grad():
        before = network(image, hidden, context)
        after = network(torch.where(hidden, wild, image), hidden, context)
    assert all(map(torch.equal, before, after))


def test_the_movie_network_sees_no_hidden_value_through_the_frames_around():
    rng, movie = Rng(0), pretrained(torch.device("cpu"), "movie").told(torch.ones_like)
    planes, middle = rng.normal(40, 16, 16), slice(20, 21)
    mean, _, statistics = summarise_movies([planes[None, :16]])
    hidden = rng.unit(1, 1, 16, 16) < 0.2

    @torch.no_grad()
    def result(planes):
        overview = torch.cat([mean, statistics[:, :ACTIVITY], movie.describe(mean, statistics)], 1)
        context = around(planes, middle).with_movie(overview)
        context = context._replace(far=far_from(binned(planes), middle))
        return movie(planes[middle, None], hidden, context).image

    changed = planes.clone()
    changed[20][hidden[0, 0]] = 1e6
    assert torch.equal(result(changed), result(planes))
    changed[30] += 3
    assert not torch.equal(result(changed), result(planes))


@pytest.mark.parametrize("pixel", [(0, 0), (0, 9), (7, 7), (15, 15)])
def test_a_visible_value_does_change_the_prediction(pixel):
    image = Rng(0).normal(1, 1, 16, 16)
    changed = image.clone()
    changed[0, 0][pixel] += 5
    hidden = torch.zeros_like(image, dtype=torch.bool)
    with torch.no_grad():
        assert not torch.equal(network(image, hidden).image, network(changed, hidden).image)


@given(holes, st.integers(0, 99))
def test_each_scored_pixel_is_allowed_and_has_its_whole_hole_hidden(hole, seed):
    rng = Rng(seed)
    allowed = rng.unit(16, 1, 32, 32) < 0.5
    scored, hidden = random_holes(rng, allowed, hole)
    assert scored.any() and not (scored & ~allowed).any() and not hidden.all()
    up, left = (extent // 2 if extent else 32 for extent in hole)
    for index, _, y, x in scored.nonzero()[:200].tolist():
        assert hidden[index, 0, max(y - up, 0) : y + up + 1, max(x - left, 0) : x + left + 1].all()
