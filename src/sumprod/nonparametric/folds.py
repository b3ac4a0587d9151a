"""Scores of the fitted rows as if they had been held out.

An odd row opens a branch of its own, which flatters it. A model keeps no seats from which to take
the row out again, so each fold is scored by a shorter fit of the other rows.
"""

import numpy as np

from sumprod.arrays import FloatArray
from sumprod.leaves.domain import is_foreign
from sumprod.nonparametric.fit import fit_trees
from sumprod.nonparametric.prior import TreePrior
from sumprod.nonparametric.settings import Settings
from sumprod.queries.evidence import Evidence
from sumprod.queries.rows import Runner, score

_N_FOLDS = 5
_EFFORT_SHARE = 0.5  # of the model's own, for all the folds together


def held_out_scores(
    prior: TreePrior, cells: FloatArray, settings: Settings, runner: Runner
) -> FloatArray:
    rng, n_folds, scores = np.random.default_rng(0), min(_N_FOLDS, len(cells)), np.empty(len(cells))
    shorter = settings._replace(
        effort=settings.effort * _EFFORT_SHARE / n_folds,
        n_chains=None,
        n_sweeps=settings.n_sweeps and max(settings.n_sweeps // n_folds, 1),
        burn_in=None,
        n_draws=None,
    )
    # The sampler checks no bounds, and a table that was not really fitted may have new levels.
    foreign = [is_foreign(domain, x) for domain, x in zip(prior.domains, cells.T, strict=True)]
    known = np.where(np.transpose(foreign), np.nan, cells)
    for fold in np.array_split(rng.permutation(len(cells)), n_folds):
        rest = np.delete(known, fold, axis=0)
        fit = fit_trees(prior, rest, np.ones(len(rest)), shorter, rng, runner.share(0.9 / n_folds))
        circuit = fit.posterior.predictive()
        scores[fold] = score(circuit, Evidence(cells[fold]), runner.share(0.1 / n_folds))
    return scores
