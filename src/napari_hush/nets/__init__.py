"""The networks, their inputs and their shipped weights."""

from napari_hush.nets.activity import (
    MAPS,
    NEIGHBOURS,
    Summary,
    normalised,
    summarise_movie,
    surroundings,
)
from napari_hush.nets.context import REACH, WINDOW, Context, around, summarise
from napari_hush.nets.filters import (
    CONSERVATION_SPACING,
    conserve,
    fill,
    mean3x3,
    tents,
    without_checkerboard,
)
from napari_hush.nets.guided import GuidedNetwork, Variance, sharpness_gate
from napari_hush.nets.network import HALO, INTERVAL_IN_DEVIATIONS, STRIDE, Estimate, Network
from napari_hush.nets.weights import NETWORKS, build, pretrained, shipped_file, weights_of

__all__ = [
    "CONSERVATION_SPACING",
    "HALO",
    "INTERVAL_IN_DEVIATIONS",
    "MAPS",
    "NEIGHBOURS",
    "NETWORKS",
    "REACH",
    "STRIDE",
    "WINDOW",
    "Context",
    "Estimate",
    "GuidedNetwork",
    "Network",
    "Summary",
    "Variance",
    "around",
    "build",
    "conserve",
    "fill",
    "mean3x3",
    "normalised",
    "pretrained",
    "sharpness_gate",
    "shipped_file",
    "summarise",
    "summarise_movie",
    "surroundings",
    "tents",
    "weights_of",
    "without_checkerboard",
]
