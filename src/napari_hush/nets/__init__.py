"""The networks, their inputs and their shipped weights."""

from napari_hush.nets.activity import (
    ACTIVITY,
    RUN,
    Summary,
    normalised,
    summarise_movies,
)
from napari_hush.nets.bounds import BoundsNetwork, Guess, pretrained_bounds
from napari_hush.nets.conditioned import ConditionedNetwork
from napari_hush.nets.context import (
    BIN,
    FAR,
    REACH,
    WINDOW,
    Context,
    around,
    binned,
    far_from,
    summarise,
    without_middle,
)
from napari_hush.nets.estimating import EstimatingNetwork
from napari_hush.nets.filters import (
    CONSERVATION_SPACING,
    conserve,
    fill,
    mean3x3,
    padded,
    tents,
)
from napari_hush.nets.guided import GuidedNetwork
from napari_hush.nets.movie import MovieNetwork
from napari_hush.nets.network import (
    INTERVAL_IN_DEVIATIONS,
    Correlation,
    Estimate,
    Network,
    Variance,
)
from napari_hush.nets.weights import (
    NETWORKS,
    build,
    pretrained,
    pretrained_for,
    shipped_file,
    weights_of,
)

__all__ = [
    "ACTIVITY",
    "BIN",
    "CONSERVATION_SPACING",
    "FAR",
    "INTERVAL_IN_DEVIATIONS",
    "NETWORKS",
    "REACH",
    "RUN",
    "WINDOW",
    "BoundsNetwork",
    "ConditionedNetwork",
    "Context",
    "Correlation",
    "Estimate",
    "EstimatingNetwork",
    "Guess",
    "GuidedNetwork",
    "MovieNetwork",
    "Network",
    "Summary",
    "Variance",
    "around",
    "binned",
    "build",
    "conserve",
    "far_from",
    "fill",
    "mean3x3",
    "normalised",
    "padded",
    "pretrained",
    "pretrained_bounds",
    "pretrained_for",
    "shipped_file",
    "summarise",
    "summarise_movies",
    "tents",
    "weights_of",
    "without_middle",
]
