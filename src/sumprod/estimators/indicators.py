"""Finding the rows that a given structure rules out, whatever its parameters become."""

import numpy as np

from sumprod.arrays import BoolArray, FloatArray
from sumprod.bayes.shapes import Given
from sumprod.circuit.circuit import Circuit, new_terms
from sumprod.errors import SumprodError, warn
from sumprod.estimators.training import Training
from sumprod.fitting.pins import with_indicators
from sumprod.leaves.level_leaves import LevelLeaves
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score

NO_ROW = "The structure gives the table's rows probability 0. Check its leaves and their levels."


def indicators_alone(
    given: Given, weights: FloatArray, training: Training
) -> tuple[Circuit, FloatArray]:
    """Return a circuit whose other leaves are all 1, and the cells that its indicators read."""
    scaffold, scopes, _ = given
    layer = scaffold.leaf_layers[scopes.region]
    terms = new_terms(scaffold.layers, layer, scopes.column)
    n_leaves = np.bincount(scopes.column, scaffold.layers.width[layer]).astype(int)
    ones = [
        LevelLeaves(np.ones((n, 1 if domain.axis else len(domain.counts))), 0.0)
        for n, domain in zip(n_leaves, training.domains, strict=True)
    ]
    circuit = Circuit(scaffold.layers, weights, terms, with_indicators(ones, terms, scaffold.pins))
    is_read = np.isin(np.arange(len(ones)), scopes.column[scaffold.pins[:, 0]])
    return circuit, np.where(is_read, training.cells, np.nan)


def possible_rows(circuit: Circuit, cells: FloatArray) -> BoolArray:
    """Mark the rows that a circuit allows, and warn of the others."""
    allowed = score(circuit, Evidence(cells), Runner()) > -np.inf
    if not allowed.any():
        raise SumprodError(NO_ROW)
    if not allowed.all():
        warn(
            f"The structure gives {(~allowed).sum():,} of the {len(cells):,} rows probability 0, "
            "whatever is learned, so they are left out. Check its indicators and zero weights."
        )
    return allowed


def only_rows(training: Training, kept: BoolArray) -> Training:
    if kept.all():
        return training
    return training._replace(cells=training.cells[kept], weights=training.weights[kept])
