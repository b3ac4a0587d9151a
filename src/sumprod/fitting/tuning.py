"""Learning each variable's leaf prior, with the leaves integrated out.

Each step lays a few evenly spaced candidates around the present value, which is at a random place
among them, and draws one from the posterior. That is an exact Gibbs step, and it travels much
further than a random walk.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray, IntArray
from sumprod.leaves.prior import LeafPrior, log_mean

PRIOR_SPREAD = 2.5  # of the log of a hyperparameter, about its first value
_FURTHEST = 9.0
_N_CANDIDATES = 4
_SPACINGS = (0.2, 1.6)


def sample_tuning(
    prior: LeafPrior,
    members_by_group: Sequence[IntArray],
    blocks: Sequence[FloatArray],
    log_tuning: FloatArray,
    rng: Generator,
) -> FloatArray:
    """A group's block is the (n_leaves, n_factors, size) tallies of its members' factors."""
    log_tuning = log_tuning.copy()
    for group, members, block in zip(prior.groups, members_by_group, blocks, strict=True):
        scores: list[FloatArray] = [np.empty(0)]  # The first family's are about to be replaced.
        scores += [option.log_marginal(block) for option in group.select(members, log_tuning)[1:]]
        for index, option in enumerate(group.options):
            n_variables, places = len(group.variables), np.c_[:_N_CANDIDATES]
            steps = places - rng.integers(_N_CANDIDATES, size=n_variables)
            candidates = log_tuning[group.variables, index] + steps * rng.uniform(*_SPACINGS)
            tried = option.select(members, candidates[:, None, members]).log_marginal(block)
            by_factor = log_mean([*scores[:index], tried, *scores[index + 1 :]]).sum(axis=1)
            log_posterior = np.array([np.bincount(members, row) for row in by_factor])
            log_posterior -= np.where(
                abs(candidates) < _FURTHEST, candidates**2 / 2 / PRIOR_SPREAD**2, np.inf
            )
            chosen = (log_posterior + rng.gumbel(size=log_posterior.shape)).argmax(axis=0)
            log_tuning[group.variables, index] = np.choose(chosen, candidates)
            scores[index] = np.choose(chosen[members], tried)
    return log_tuning
