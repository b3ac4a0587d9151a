"""From a table's cells to the kept states of a few chains."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.engine.blocks import map_blocks
from sumprod.errors import SumprodError
from sumprod.fitting.affinity import Affinity, measure_affinity
from sumprod.fitting.rows import SUBSAMPLE_ROWS, fingerprint
from sumprod.nonparametric.chain import Chain
from sumprod.nonparametric.concentrations import prior_means
from sumprod.nonparametric.gibbs.arrays import NONE, Concentrations
from sumprod.nonparametric.guide import UNGUIDED, column_paths
from sumprod.nonparametric.planning import count_chains, plan_draws, require_room
from sumprod.nonparametric.posterior import Posterior
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.settings import Settings
from sumprod.nonparametric.start import seat_all
from sumprod.nonparametric.state import State, empty_state
from sumprod.queries.rows import Runner

MAX_CELLS = 10**7
_SCOUT_SHARE, _SEATING_SHARE = 0.1, 0.2  # of the progress bar: the first chain's, and the others'
_FEWEST_PLANS = 8  # Trees grow as they burn in, so the plan is renewed at least so often.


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
    variables = np.column_stack([v for j, x in enumerate(table.T) for v in prior.encode(j, x, rng)])
    affinity = _affinity(prior, table, settings, rng, runner)

    scout = _empty_chain(prior, variables, settings, rng)
    _seat([scout], affinity, settings, runner.share(_SCOUT_SHARE))
    n_others = count_chains(settings, scout) - 1
    others = [_empty_chain(prior, variables, settings, rng) for _ in range(n_others)]
    _seat(others, affinity, settings, runner.share(_SEATING_SHARE))

    chains, share = [scout, *others], 1 - _SCOUT_SHARE - _SEATING_SHARE * bool(others)
    draws = _draw_trees(chains, settings, runner.share(share))
    require_room(len(draws), sum(draw.bulk for draw in draws))
    traces = np.array([chain.trace for chain in chains])
    return Fit(Posterior(prior, draws), traces, fingerprint(cells, weights))


def _affinity(
    prior: TreePrior, table: FloatArray, settings: Settings, rng: Generator, runner: Runner
) -> Affinity | None:
    """Return how the columns go together, if that is to guide the first tree's splits."""
    if settings.first_scopes == "random" or table.shape[1] < 3 or settings.flat:
        return None
    sample = table[rng.permutation(len(table))[:SUBSAMPLE_ROWS]]
    ordered = [domain.axis is not None for domain in prior.domains]
    return measure_affinity(sample, np.ones(len(sample)), ordered, runner.workers)


def _empty_chain(
    prior: TreePrior, variables: FloatArray, settings: Settings, rng: Generator
) -> Chain:
    means, fixed = prior_means(len(prior.domains), settings.flat), settings.concentration
    first = Concentrations(*((mean > 0) * fixed for mean in means)) if fixed else means
    seats = np.full((len(variables), len(prior.domains)), NONE, np.int32)
    state = empty_state(prior, first)
    return Chain(prior, None if fixed else means, variables, seats, state, rng.spawn(1)[0])


def _seat(
    chains: Sequence[Chain], affinity: Affinity | None, settings: Settings, runner: Runner
) -> None:
    guides = [column_paths(affinity, chain.rng) if affinity else UNGUIDED for chain in chains]
    _run([seat_all(*pair, settings.budget) for pair in zip(chains, guides, strict=True)], runner)


def _draw_trees(chains: Sequence[Chain], settings: Settings, runner: Runner) -> list[State]:
    """Sweep the chains in step, and return the trees kept, one chain's after another's."""
    kept: list[list[State]] = []
    stops, swept, share_left = plan_draws(settings, chains), 0, 1.0
    while stops:
        n_sweeps = stops[0] - swept
        if not kept:
            n_sweeps = min(n_sweeps, max(stops[0] // _FEWEST_PLANS, 1))
        share = share_left * n_sweeps / max(stops[-1] - swept, 1)
        _run([chain.sweep(n_sweeps) for chain in chains], runner.share(share))
        swept, share_left = swept + n_sweeps, share_left - share
        if swept == stops[0]:
            kept.append([chain.state for chain in chains])
            stops = stops[1:]
        elif not kept:
            stops = plan_draws(settings, chains)
    runner.advance(share_left)
    return [state for own in zip(*kept, strict=True) for state in own]


def _run(jobs: Sequence[Iterator[float]], runner: Runner) -> None:
    """Take the jobs forward side by side, a step of each at a time."""
    n_jobs = len(jobs)
    while jobs:
        shares = map_blocks(lambda job: next(job, None), jobs, runner.workers)
        runner.advance(sum(share or 0.0 for share in shares) / n_jobs)
        jobs = [job for job, share in zip(jobs, shares, strict=True) if share is not None]
