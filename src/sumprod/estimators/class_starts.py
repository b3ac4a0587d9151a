"""The `structure` of a classifier: each class's first network, and its prior."""

from functools import partial
from typing import Any

from numpy.random import Generator

from sumprod.errors import SumprodError
from sumprod.estimators.given_structures import graph_layers
from sumprod.estimators.learnspn import LearnSPN
from sumprod.fitting.network import require_small
from sumprod.fitting.random_start import seeded_network
from sumprod.fitting.scaffold import Scaffold, Scopes
from sumprod.fitting.smoothing import imagined_rows
from sumprod.learnspn.fit import learn
from sumprod.learnspn.settings import Settings
from sumprod.leaves.parametric import Parametric
from sumprod.queries.rows import Runner
from sumprod.semisupervised.axes import class_families
from sumprod.semisupervised.classes import Labelled
from sumprod.semisupervised.selection import Starter
from sumprod.semisupervised.supervised import Start
from sumprod.table.schema import Schema
from sumprod.toolkit.regions import Region

_DEPTHS = (0, 2, "aic")  # that are tried if no structure is given

Structures = Region | list[Settings]


def checked_structures(structure: Any, smoothing: float) -> Structures:
    """Return a region graph, or the trees to choose among, from the simplest."""
    if isinstance(structure, Region):
        return structure
    if isinstance(structure, LearnSPN):
        return [structure._settings()._replace(smoothing=smoothing)]
    if structure is None:
        return [Settings(max_depth=depth, smoothing=smoothing) for depth in _DEPTHS]
    raise SumprodError(
        f"structure must be None, a LearnSPN or a Region, not a {type(structure).__name__}."
    )


def starters(
    structures: Structures,
    schema: Schema,
    families: Parametric,
    n_sums: int,
    n_leaves: int,
    smoothing: float,
) -> list[Starter]:
    if isinstance(structures, Region):
        layers = graph_layers(structures, schema, n_sums, n_leaves)
        return [partial(_seeded, layers, smoothing, families)]
    return [partial(_grown, settings, families) for settings in structures]


def _grown(
    settings: Settings, families: Parametric, rows: Labelled, rng: Generator, runner: Runner
) -> list[Start]:
    starts, by_class = [], rows.by_class()
    runner = runner.share(1 / len(by_class))
    for own, part in zip(class_families(families, by_class, rng), by_class, strict=True):
        learned, _ = learn(own, part.cells, part.weights, settings, rng, runner)
        starts.append(Start(learned.network, learned.imagined))
    return starts


def _seeded(
    layers: tuple[Scaffold, Scopes],
    smoothing: float,
    families: Parametric,
    rows: Labelled,
    rng: Generator,
    runner: Runner,
) -> list[Start]:
    starts, by_class = [], rows.by_class()
    for own, part in zip(class_families(families, by_class, rng), by_class, strict=True):
        network = seeded_network(*layers, own, part.cells, rng)
        require_small(len(by_class) * (network.weights.size + network.parameters.size))
        starts.append(Start(network, imagined_rows(network, smoothing)))
    runner.advance(1)
    return starts
