"""Weighting chains by how well their mixture predicts rows that none of them saw."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp

from sumprod.arrays import FloatArray, IntArray
from sumprod.fitting.rows import Rows

_HELD_SHARE = 0.12
_PRIOR_ROWS = 2.0  # for each chain: with few held-out rows, the shares stay near even
_STEPS = 200


class HeldOut(NamedTuple):
    rows: IntArray  # of the table
    weights: FloatArray

    def mean(self, log_scores: FloatArray) -> float:
        return float(np.average(log_scores, weights=self.weights)) if len(self.rows) else np.nan

    def score(self, log_scores: FloatArray, shares: FloatArray) -> float:
        """Return the mean log-score of a mixture, from its chains' (n_chains, n_rows) scores."""
        return self.mean(logsumexp(log_scores, axis=0, b=shares[:, None] / shares.sum()))

    def stack(self, log_scores: FloatArray) -> FloatArray:
        """Return the most probable shares, by EM (Yao, Vehtari, Simpson and Gelman 2018)."""
        likelihoods = np.exp(log_scores - log_scores.max(axis=0))
        shares = np.full(len(log_scores), 1 / len(log_scores))
        for _ in range(_STEPS):
            shares = shares * (likelihoods @ (self.weights / (shares @ likelihoods))) + _PRIOR_ROWS
            shares /= shares.sum()
        return shares


def hold_out(rows: Rows, source: IntArray, rng: Generator) -> tuple[Rows, HeldOut]:
    """Set some copies of rows aside, as if duplicates had not been merged; never all of them."""
    weighty = rows.copies * (rows.copy_weights > 0)  # A tiny weight has been rounded to 0.
    held = rng.binomial(weighty, _HELD_SHARE)
    held *= held.sum() < weighty.sum()
    where = np.flatnonzero(held)
    kept = rows._replace(copies=rows.copies - held)
    return kept, HeldOut(source[where], (held * rows.copy_weights).flat[where])
