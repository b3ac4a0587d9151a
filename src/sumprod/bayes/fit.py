"""From a table's cells to a posterior."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.bayes.posterior import Posterior
from sumprod.bayes.rows import training_rows
from sumprod.bayes.scaffold import Scaffold, place
from sumprod.bayes.scopes import Scopes, sample_scopes
from sumprod.bayes.settings import Settings
from sumprod.bayes.sweep import Moves, State, sweep
from sumprod.circuit.regions import balanced_regions
from sumprod.engine.blocks import map_blocks
from sumprod.leaves.prior import MOST_FAMILIES, LeafPrior
from sumprod.queries.rows import Runner


class Chain(NamedTuple):
    """What a person may want to know of one chain."""

    shape: str
    n_draws: int  # how many of the posterior's draws, in order, are its own
    held_out: float  # mean log-score of rows that it had not seen; NaN if none were held out
    trace: FloatArray  # mean log-score of the training rows at each sweep


class Fit(NamedTuple):
    posterior: Posterior
    chains: Sequence[Chain]
    advice: str


def fit_posterior(
    prior: LeafPrior,
    cells: FloatArray,
    weights: FloatArray,
    s: Settings,
    rng: Generator,
    runner: Runner,
) -> Fit:
    rows, _ = training_rows(prior, cells, weights, rng)
    n_sweeps, n_chains = s.n_sweeps or 60, s.n_chains or 4
    scaffold = Scaffold(
        balanced_regions(s.n_sums or 5, s.n_leaves or 10, s.n_partitions or 2, s.depth or 1)
    )

    def run(rng: Generator) -> tuple[State, Chain]:
        none, zeros = np.empty(0, int), np.zeros((len(scaffold.leaf_layers), cells.shape[1]))
        scopes = sample_scopes(scaffold.graph, scaffold.tiers, Scopes(none, none), zeros, 10.0, rng)
        placement = place(scaffold, prior, scopes)
        state = State(
            scaffold,
            placement,
            np.zeros(scaffold.layers.weight_start[-1]),
            np.zeros((scaffold.n_leaves, placement.group_start[-1])),
            np.full(scaffold.sums.n_inputs.sum(), 0.1),
            np.zeros((len(prior.form), MOST_FAMILIES)),
        )
        trace = []
        for index in range(n_sweeps):
            state, log_values = sweep(state, prior, rows, Moves(10.0, index > 10), rng)
            trace.append(np.average(log_values, weights=rows.weights()))
            runner.advance(1 / n_sweeps / n_chains)
        return state, Chain("regions", 1, np.nan, np.array(trace))

    draws, chains = zip(*map_blocks(run, rng.spawn(n_chains), runner.workers), strict=True)
    return Fit(Posterior(prior, draws, np.full(n_chains, 1 / n_chains)), chains, "")
