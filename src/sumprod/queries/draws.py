"""Answers draw by draw, for a circuit whose root is a sum over draws laid end to end."""

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.circuit.circuit import Circuit
from sumprod.queries.evidence import Evidence
from sumprod.queries.passes import Expectations
from sumprod.queries.rows import Runner


def by_draw(circuit: Circuit, column: int) -> FloatArray:
    """Return the (n_leaves, n_draws) indicator of the draw that each leaf belongs to."""
    layers, terms = circuit.layers, circuit.terms
    last_layers = layers.right[layers.edge_start[-2] :]
    own = np.flatnonzero(terms.column == column)
    draw = np.searchsorted(terms.start[last_layers + 1], own, "right")
    n_leaves = np.diff(terms.first_leaf[own], append=circuit.columns[column].n_leaves)
    return 1.0 * (np.repeat(draw, n_leaves)[:, None] == np.arange(len(last_layers)))


def expectations(
    circuit: Circuit, evidence: Evidence, column: int, table: FloatArray, runner: Runner
) -> FloatArray:
    """Return E[table of the column's leaf | row] for every row."""
    expect, found = Expectations({column: table}), np.empty((len(evidence.cells), table.shape[1]))

    def task(block: slice) -> None:
        found[block] = expect(circuit, evidence.rows(block))[1][0]

    runner.map(circuit, len(found), task, table.shape[1])
    return found


def draw_shares(circuit: Circuit, evidence: Evidence, runner: Runner) -> FloatArray:
    """Return P(draw | row): evidence reweights the draws."""
    return np.maximum(expectations(circuit, evidence, 0, by_draw(circuit, 0), runner), 1e-300)


def central_interval(values: FloatArray, shares: FloatArray, level: float) -> FloatArray:
    """Return the two ends of the interval that holds `level` of the draws, the last axis."""
    ends = [(1 - level) / 2, (1 + level) / 2]
    return np.quantile(values, ends, axis=-1, weights=shares, method="inverted_cdf")
