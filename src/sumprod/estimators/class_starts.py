"""The `structure` of a classifier: each class's first network, and its prior."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.errors import SumprodError
from sumprod.estimators.given_structures import graph_layers
from sumprod.estimators.learnspn import LearnSPN
from sumprod.fitting.network import Network, require_small
from sumprod.fitting.random_start import seeded_network
from sumprod.fitting.smoothing import Counts, imagined_rows
from sumprod.learnspn.fit import learn
from sumprod.learnspn.settings import Settings
from sumprod.leaves.parametric import Parametric
from sumprod.queries.rows import Runner
from sumprod.semisupervised.axes import class_families
from sumprod.table.schema import Schema
from sumprod.toolkit.regions import Region


def checked_structure(structure: Any, smoothing: float) -> Region | Settings:
    if isinstance(structure, Region):
        return structure
    if not isinstance(structure, LearnSPN | None):
        raise SumprodError(
            f"structure must be None, a LearnSPN or a Region, not a {type(structure).__name__}."
        )
    settings = structure._settings() if structure else Settings(max_depth="aic")
    return settings._replace(smoothing=smoothing)


def class_starts(
    structure: Region | Settings,
    schema: Schema,
    families: Parametric,
    by_class: Sequence[FloatArray],
    widths: Sequence[int],
    smoothing: float,
    rng: Generator,
    runner: Runner,
) -> list[tuple[Network, Counts]]:
    """`widths` are a region graph's `n_sums` and `n_leaves`."""
    pairs = zip(class_families(families, by_class, rng), by_class, strict=True)
    if isinstance(structure, Settings):
        runner = runner.share(1 / len(by_class))
        found = (learn(own, x, np.ones(len(x)), structure, rng, runner)[0] for own, x in pairs)
        return [(learned.network, learned.imagined) for learned in found]
    layers, starts = graph_layers(structure, schema, *widths), []
    for own, cells in pairs:
        network = seeded_network(*layers, own, cells, rng)
        require_small(len(by_class) * (network.weights.size + network.parameters.size))
        starts.append((network, imagined_rows(network, smoothing)))
    return starts
