"""Learning each variable's leaf prior: a Metropolis step with the leaves integrated out."""

import numpy as np
from numpy.random import Generator

from sumprod.arrays import FloatArray
from sumprod.bayes.scaffold import Placement
from sumprod.leaves.prior import LeafPrior, log_mean

PRIOR_SPREAD = 2.5  # of the log of a hyperparameter, about its first value
_FURTHEST = 9.0
_STEP = 0.6


def sample_tuning(
    prior: LeafPrior,
    placement: Placement,
    tallies: FloatArray,
    log_tuning: FloatArray,
    rng: Generator,
) -> FloatArray:
    log_tuning = log_tuning.copy()
    for group, members, block in zip(
        prior.groups, placement.members, placement.blocks(tallies), strict=True
    ):
        scores = [option.log_marginal(block) for option in group.select(members, log_tuning)]
        for index, option in enumerate(group.options):
            old = log_tuning[group.variables, index]
            new = old + _STEP * rng.standard_normal(len(old))
            proposed = option.select(members, new[members]).log_marginal(block)
            gains = log_mean([*scores[:index], proposed, *scores[index + 1 :]]) - log_mean(scores)
            gain = np.bincount(members, gains.sum(axis=0)) + (old**2 - new**2) / 2 / PRIOR_SPREAD**2
            accepted = (-rng.standard_exponential(len(old)) < gain) & (abs(new) < _FURTHEST)
            log_tuning[group.variables, index] = np.where(accepted, new, old)
            scores[index] = np.where(accepted[members], proposed, scores[index])
    return log_tuning
