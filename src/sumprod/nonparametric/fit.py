"""From a table's cells to the kept states of a few chains."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.blocks import map_blocks
from sumprod.errors import SumprodError
from sumprod.fitting.affinity import measure_affinity
from sumprod.fitting.rows import SUBSAMPLE_ROWS, fingerprint
from sumprod.nonparametric.chain import Chain
from sumprod.nonparametric.concentrations import prior_means
from sumprod.nonparametric.gibbs.arrays import NONE, Concentrations
from sumprod.nonparametric.guide import UNGUIDED, column_paths
from sumprod.nonparametric.posterior import Posterior
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.settings import Plan, Settings, require_room
from sumprod.nonparametric.start import seat_all
from sumprod.nonparametric.state import State, empty_state
from sumprod.queries.rows import Runner

MAX_CELLS = 10**7
_STEPS_A_ROUND = 2000  # of rows between draws of the priors, which cost about a thousand
_FIRST_SHARE = 0.1  # of the progress bar, for the tree from which the rest is planned


class Fit(NamedTuple):
    posterior: Posterior  # each chain's draws in turn, as many of each
    traces: FloatArray  # (n_chains, n_sweeps) mean log-gain of a row over an empty tree
    fingerprint: int  # of the rows fitted; 0 if they had weights


def repeated_rows(cells: FloatArray, weights: FloatArray) -> FloatArray:
    """Return each row as often as its weight says: a restaurant seats no part of a row."""
    if (weights % 1).any():
        raise SumprodError(
            "An infinite model takes only whole numbers as sample_weight: each counts copies of "
            "its row. Round them, or use BayesianSPN."
        )
    n_rows, n_columns = int(weights.sum()), cells.shape[1]
    if n_rows * n_columns > MAX_CELLS:
        raise SumprodError(
            f"{n_rows:,} rows of {n_columns:,} columns are over this model's limit of "
            f"{MAX_CELLS:,} cells. Fit a sample of the rows, or use BayesianSPN."
        )
    return cells if n_rows == len(cells) else np.repeat(cells, weights.astype(np.intp), axis=0)


def fit_trees(
    prior: TreePrior,
    cells: FloatArray,
    weights: FloatArray,
    settings: Settings,
    rng: Generator,
    runner: Runner,
) -> Fit:
    table = repeated_rows(cells, weights)
    n_rows, n_columns = table.shape
    variables = np.empty((n_rows, len(prior.form)))
    for column, first in enumerate(prior.first_variable[:-1]):
        for variable, values in enumerate(prior.encode(column, table[:, column], rng), first):
            variables[:, variable] = values

    affinity = None
    if settings.first_scopes == "data" and n_columns > 2 and not settings.flat:
        sample = table[rng.permutation(n_rows)[:SUBSAMPLE_ROWS]]
        ordered = [domain.axis is not None for domain in prior.domains]
        affinity = measure_affinity(sample, np.ones(len(sample)), ordered, runner.workers)
    means, fixed = prior_means(n_columns, settings.flat), settings.concentration
    first_values = Concentrations(*((mean > 0) * fixed for mean in means)) if fixed else means

    def new_chain(own: Generator) -> tuple[Chain, Iterator[float]]:
        seats, state = np.full(table.shape, NONE, np.int32), empty_state(prior, first_values)
        chain = Chain(prior, None if fixed else means, variables, seats, state, own)
        guide = column_paths(affinity, own) if affinity else UNGUIDED
        return chain, seat_all(chain, guide, settings.budget)

    scout, seating = new_chain(rng.spawn(1)[0])
    _run([seating], runner.share(_FIRST_SHARE))
    plan = settings.plan(n_rows * scout.visits_a_row, scout.state.bulk)
    others = [new_chain(own) for own in rng.spawn(plan.n_chains - 1)]
    seating_share = (1 - _FIRST_SHARE) * 3 / (3 + plan.n_sweeps) * bool(others)
    _run([seating for _, seating in others], runner.share(seating_share))

    chains, traces = [scout, *(chain for chain, _ in others)], np.empty(plan[:2])
    kept: list[list[State]] = [[] for _ in chains]
    jobs = [_sweeps(*own, plan) for own in zip(chains, traces, kept, strict=True)]
    _run(jobs, runner.share(1 - _FIRST_SHARE - seating_share))
    draws = [draw for own in kept for draw in own]
    require_room(len(draws), sum(draw.bulk for draw in draws))
    return Fit(Posterior(prior, draws), traces, fingerprint(cells, weights))


def _sweeps(chain: Chain, trace: FloatArray, kept: list[State], plan: Plan) -> Iterator[float]:
    """Fill the trace and keep evenly spaced states, yielding the shares of the work done."""
    n_rows, swept = len(chain.seats), 0
    spacing = (plan.n_sweeps - plan.burn_in) / plan.n_draws
    for draw in range(1, plan.n_draws + 1):
        stop = plan.burn_in + int(draw * spacing + 1e-6)
        while swept < stop:
            n_sweeps = min(max(_STEPS_A_ROUND // n_rows, 1), max(swept, 1), stop - swept)
            log_gains = np.empty(n_sweeps * n_rows)
            for done in chain.seat(np.tile(chain.rng.permutation(n_rows), n_sweeps), log_gains):
                yield done / n_rows / plan.n_sweeps
            chain.resample_priors()
            trace[swept : swept + n_sweeps] = log_gains.reshape(n_sweeps, n_rows).mean(axis=1)
            swept += n_sweeps
        kept.append(chain.state)


def _run(jobs: Sequence[Iterator[float]], runner: Runner) -> None:
    """Take the jobs forward side by side, a step of each at a time."""
    n_jobs = len(jobs)
    while jobs:
        shares = map_blocks(lambda job: next(job, None), jobs, runner.workers)
        runner.advance(sum(share or 0.0 for share in shares) / n_jobs)
        jobs = [job for job, share in zip(jobs, shares, strict=True) if share is not None]
