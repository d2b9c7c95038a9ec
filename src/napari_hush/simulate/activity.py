"""Long recordings: cells that stay in place and light up, and things that move."""

import math

import torch
from torch import Tensor

from napari_hush.simulate.fields import filtered, gaussian, random_field
from napari_hush.simulate.fine_detail import demanding_specimens
from napari_hush.simulate.rng import Rng
from napari_hush.simulate.specimens import specimens
from napari_hush.simulate.structures import splat, texture

EXCERPT = 96
"""What moves is simulated for so many frames. After them it goes back and forth."""
_CELLS = 40
_MODES = 10


def active_movies(rng: Rng, count: int, frames: int, size: int, moving: float) -> Tensor:
    """Scenes (count, frames, Y, X). In the share `moving` of them, a specimen moves too."""
    backdrop = demanding_specimens(rng, count, 1, size) * rng.log_uniform(count, 0.03, 2)
    backdrop = backdrop + rng.log_uniform(count, 0.05, 1) * rng.chance(count, 0.5)
    are_neurons = rng.chance(count, 0.6)
    kinds = zip(_neurons(rng, count, size), _regions(rng, count, size), strict=True)
    cells, footprints = (torch.where(are_neurons, *pair) for pair in kinds)
    resting = backdrop + cells
    swelling = torch.where(rng.chance(count, 0.5), backdrop, resting)
    parts = [
        (footprints, _signals(rng, count, frames) * rng.chance(count, 0.85)[..., 0]),
        _waves(rng, swelling, frames, rng.log_uniform(count, 0.005, 0.2) * rng.chance(count, 0.6)),
        *_trembling(rng, resting, frames),
    ]
    maps, traces = (torch.cat(part, 1) for part in zip(*parts, strict=True))
    scene = resting + torch.einsum("nkt,nkyx->ntyx", traces, maps)

    chosen = rng.subset(count, moving)
    strength = rng.log_uniform(len(chosen), 0.2, 50)
    scene[chosen] += _passing(rng, len(chosen), frames, size) * strength
    time = torch.linspace(-1, 1, frames, device=rng.device).view(1, -1, 1, 1)
    bleaching = time * rng.normal(count, 1, 1, 1) * 0.15 * rng.chance(count, 0.3)
    flicker = rng.normal(count, frames, 1, 1) * rng.log_uniform(count, 0.002, 0.08)
    return scene.clamp_min_(0) * (bleaching + flicker * rng.chance(count, 0.15)).exp()


def _neurons(rng: Rng, count: int, size: int) -> tuple[Tensor, Tensor]:
    """The cells at rest, and each one's footprint: a body, often with a darker nucleus, and a
    process."""
    shape = count, _CELLS, 1, 1
    typical = rng.log_uniform(count, 1.2, 14)
    radius = typical * (0.2 * rng.normal(*shape)).exp()
    centres = rng.unit(*shape[:3], 2) * size
    grid = torch.arange(size, device=rng.device)
    once = torch.zeros(count, 1, 1, 1, device=rng.device)
    y, x = (
        place - centre[..., None] + 0.12 * typical * random_field(rng, once, size, typical / 1.5)
        for place, centre in zip((grid[:, None], grid), centres.unbind(3), strict=True)
    )
    angle, stretch = math.pi * rng.unit(*shape), (rng.normal(*shape) * 0.15).exp()
    along, across = y * angle.sin() + x * angle.cos(), y * angle.cos() - x * angle.sin()
    distance = torch.hypot(along * stretch, across / stretch)
    edge = rng.log_uniform(count, 0.1, 0.6) * typical.sqrt() / 2
    nucleus = torch.sigmoid((radius * rng.uniform(count, 0.3, 0.85) - distance) / edge)
    darkness = rng.uniform(count, 0.2, 0.95) * rng.chance(count, 0.65)
    bodies = torch.sigmoid((radius - distance) / edge) * (1 - darkness * nucleus)

    heading = 2 * math.pi * rng.unit(*shape[:3]) + 0.1 * rng.normal(*shape[:2], 128).cumsum(2)
    pace = rng.uniform(count, 0.1, 0.7)
    paths = centres + (torch.stack([heading.sin(), heading.cos()], 3) * pace).cumsum(2)
    glow = pace * rng.log_uniform(count, 0.2, 2) * rng.chance(count, 0.6)
    processes = splat(paths, glow[..., 0].expand_as(heading), size)
    bodies = (
        bodies * texture(rng, once, size).sqrt() * (rng.unit(*shape) < rng.uniform(count, 0.6, 3))
    )

    crowding = rng.log_uniform(count, 0.04, 0.8) * size**2 / (math.pi * typical**2 * _CELLS)
    brightness = (rng.unit(*shape) < crowding) * (0.35 * rng.normal(*shape)).exp()
    blur = gaussian(size, rng.log_uniform(count, 0.4, 1.6))
    footprints = filtered(bodies.maximum(processes) * brightness, blur).clamp_min(0)
    return footprints.sum(1, keepdim=True), footprints


def _regions(rng: Rng, count: int, size: int) -> tuple[Tensor, Tensor]:
    """Any specimen, and overlapping parts of it. They mostly end where a bright structure does."""
    cells = specimens(rng, count, 1, size)
    fields = _fields(rng, count, _CELLS, size, rng.log_uniform(count, 2, 14))
    regions = torch.sigmoid(8 * (fields - rng.uniform(count, 0.6, 2)))
    is_active = rng.unit(count, _CELLS, 1, 1) < rng.log_uniform(count, 0.06, 0.6)
    outline = torch.sigmoid((cells - cells.mean((2, 3), keepdim=True)) * 8)
    return cells, cells * regions * is_active * torch.where(rng.chance(count, 0.6), outline, 1)


def _signals(rng: Rng, count: int, frames: int) -> Tensor:
    """(count, cells, frames), as shares of the resting brightness: events, over slow change."""
    shape = count, _CELLS, frames

    def each_cell(spread: float) -> Tensor:
        return (spread * rng.normal(count, _CELLS, 1)).exp()

    def each_movie(low: float, high: float, chance: float = 1) -> Tensor:
        return (rng.log_uniform(count, low, high) * rng.chance(count, chance))[..., 0]

    # Voltage indicators give spikes of one frame; calcium indicators rise and decay.
    decay = torch.where(rng.chance(count, 0.3)[..., 0], each_movie(0.1, 1), each_movie(1, 50))
    decay, rise = decay * each_cell(0.15), decay * each_movie(0.03, 0.5, 0.7) + 0.01
    bursts = (_smooth(rng, shape, each_movie(3, 60)) * each_movie(0.5, 2, 0.4)).exp()
    lots = rng.unit(*shape)
    lots = torch.where(rng.unit(*shape) < each_movie(0.1, 0.9, 0.2), lots[:, :1], lots)
    starts = lots < each_movie(0.0015, 0.06) * each_cell(0.7) * bursts
    heights = starts * (each_movie(0.05, 0.7) * rng.normal(*shape)).exp()
    time = torch.arange(frames, device=rng.device)
    response = torch.exp(-time / decay) * (1 - torch.exp(-(time + 1) / rise))
    response = torch.fft.rfft(response / response.amax(2, keepdim=True))
    events = torch.fft.irfft(torch.fft.rfft(heights) * response, frames)
    # Some cells switch on and off.
    events = torch.where(rng.chance(count, 0.06)[..., 0], starts.cumsum(2) % 2, events)
    slow = _smooth(rng, shape, each_movie(1, 40)) * each_movie(0.03, 0.6, 0.55)
    size = each_movie(0.04, 3) * each_cell(0.25)
    size = torch.where(rng.chance(count, 0.15)[..., 0], -size.clamp_max(0.5), size)
    return (events + slow) * size


def _waves(rng: Rng, image: Tensor, frames: int, strength: Tensor) -> tuple[Tensor, Tensor]:
    """Maps and traces that scale an image by a smooth random field, as neuropil does."""
    count, _, size, _ = image.shape
    maps = image * _fields(rng, count, _MODES, size, rng.log_uniform(count, 5, 60))
    traces = _smooth(rng, (count, _MODES, frames), rng.log_uniform(count, 0.4, 40)[..., 0])
    return maps, traces * strength[..., 0] / math.sqrt(_MODES)


def _trembling(rng: Rng, image: Tensor, frames: int) -> list[tuple[Tensor, Tensor]]:
    """Motion under a pixel, which alignment leaves. It changes an image by its gradient."""
    reach = rng.log_uniform(len(image), 0.05, 0.6) * rng.chance(len(image), 0.25)
    slopes = [(image.roll(1, axis) - image.roll(-1, axis)) / 2 for axis in (2, 3)]
    return [_waves(rng, slope, frames, reach) for slope in slopes]


def _passing(rng: Rng, count: int, frames: int, size: int) -> Tensor:
    """In half of the movies it turns up elsewhere each time, and leaves only a haze in the mean."""
    excerpt, wanders = specimens(rng, count, EXCERPT, size), rng.chance(count, 0.5)
    passes = []
    for index in range(math.ceil(frames / EXCERPT)):
        again = excerpt.flip(1) if index % 2 else excerpt
        passes.append(torch.where(wanders, again.roll((11 * index, 7 * index), (2, 3)), again))
    return torch.cat(passes, 1)[:, :frames]


def _smooth(rng: Rng, shape: tuple[int, int, int], sigma: Tensor) -> Tensor:
    """Traces of unit variance that change over `sigma` frames."""
    frequency = 2 * math.pi * torch.fft.rfftfreq(shape[2], device=rng.device)
    spectrum = torch.fft.rfft(rng.normal(*shape)) * torch.exp(-0.5 * (frequency * sigma) ** 2)
    traces = torch.fft.irfft(spectrum, shape[2])
    return traces / traces.square().mean((1, 2), keepdim=True).sqrt()


def _fields(rng: Rng, count: int, each: int, size: int, scale: Tensor) -> Tensor:
    unrelated = 10.0 * torch.arange(each, device=rng.device).expand(count, -1)[..., None, None]
    return random_field(rng, unrelated, size, scale)
