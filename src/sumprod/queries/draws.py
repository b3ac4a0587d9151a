"""Answers draw by draw, for a circuit whose root is a sum over draws laid end to end."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from sumprod.arrays import FloatArray, IntArray
from sumprod.circuit.circuit import Circuit
from sumprod.circuit.layers import ranges, starts
from sumprod.queries.evidence import Evidence
from sumprod.queries.passes import Expectations, leaf_weights
from sumprod.queries.rows import Runner

_LEAST_SHARE = 1e-300


def _draw_of_leaves(draws: Circuit) -> IntArray:
    """Return the draw that each leaf belongs to, for one column after another."""
    if "draw_of_leaves" not in draws.cache:
        layers, terms = draws.layers, draws.terms
        layer = np.repeat(np.arange(len(layers.kind)), np.diff(terms.start))
        draw = np.searchsorted(layers.right[layers.edge_start[-2] :], layer)
        first = starts(draws.leaves_per_column)[terms.column] + terms.first_leaf
        found = np.zeros(draws.n_leaves, np.int64)
        found[ranges(first, layers.width[layer])] = np.repeat(draw, layers.width[layer])
        draws.cache["draw_of_leaves"] = found
    return draws.cache["draw_of_leaves"]


def log_joint(draws: Circuit, evidence: Evidence, runner: Runner) -> FloatArray:
    """Return the (n_rows, n_draws) log p(row, draw)."""
    expect = Expectations({0: np.ones((draws.columns[0].n_leaves, 1))}, _draw_of_leaves(draws))
    found = np.empty((len(evidence.cells), expect.n_outputs))

    def task(block: slice) -> None:
        log_values, (shares,) = expect(draws, evidence.rows(block))
        found[block] = log_values[:, None] + np.log(np.maximum(shares, _LEAST_SHARE))

    runner.map(draws, len(found), task, expect.n_outputs)
    return found


def mean_intervals(
    draws: Circuit,
    evidence: Evidence,
    leaf_means: Mapping[int, FloatArray],
    level: float,
    runner: Runner,
) -> FloatArray:
    """Return the (2, n_rows, n_columns) spread over draws of these columns' means."""
    tables = {j: np.column_stack([np.ones_like(means), means]) for j, means in leaf_means.items()}
    expect = Expectations(tables, _draw_of_leaves(draws))
    ends = np.empty((2, len(evidence.cells), len(tables)))

    def task(block: slice) -> None:
        found = np.stack(expect(draws, evidence.rows(block))[1], axis=1)
        shares = np.maximum(found[..., 0::2], _LEAST_SHARE)
        ends[:, block] = central_interval(found[..., 1::2] / shares, shares, level)

    runner.map(draws, len(evidence.cells), task, expect.n_outputs)
    return ends


def mass_intervals(
    draws: Circuit, given: Evidence, column: int, values: FloatArray, level: float
) -> FloatArray:
    """Return the (2, n_values) spread over draws of a column's masses, given one row."""
    ((weights,),) = leaf_weights(draws, given, [column])
    draw = _draw_of_leaves(draws)[draws.leaves_per_column[:column].sum() :][: len(weights)]
    by_draw = csr_array((weights, (draw, np.arange(len(weights)))))
    masses = np.exp(given.leaves(draws, column).log_point(values[:, None])).T
    shares = np.maximum(by_draw.sum(axis=1), _LEAST_SHARE)
    ratios = (by_draw @ masses).T / shares
    return central_interval(ratios, np.broadcast_to(shares, ratios.shape), level)


def central_interval(values: FloatArray, shares: FloatArray, level: float) -> FloatArray:
    """Return the two ends of the interval that holds `level` of the draws, the last axis."""
    ends = [(1 - level) / 2, (1 + level) / 2]
    return np.quantile(values, ends, axis=-1, weights=shares, method="inverted_cdf")
