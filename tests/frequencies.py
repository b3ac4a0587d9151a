"""Comparing draws with what they should be, to within Monte Carlo error."""

import numpy as np
from scipy import stats

LEVEL = 1e-6  # how often a right sampler would fail one check


def assert_counts_fit(counts, probabilities):
    """Pearson's test, with the rare outcomes pooled. An impossible one must never occur."""
    counts, probabilities = np.ravel(counts), np.ravel(probabilities)
    assert abs(probabilities.sum() - 1) < 1e-6
    assert not counts[probabilities == 0].any()
    expected = counts.sum() * probabilities
    rare = expected < 10
    pooled = stats.binomtest(int(counts[rare].sum()), int(counts.sum()), probabilities[rare].sum())
    assert pooled.pvalue > LEVEL
    distance = ((counts - expected)[~rare] ** 2 / expected[~rare]).sum()
    assert stats.chi2.sf(distance, max((~rare).sum(), 1)) > LEVEL


def assert_draws_fit(draws, cdf):
    """Compare draws with P(X ≤ x), given as a function of an array, between their own quantiles."""
    cuts = np.unique(np.quantile(draws, np.linspace(0, 1, 14)[1:-1], method="lower"))
    counts = np.bincount(np.searchsorted(cuts, draws), minlength=len(cuts) + 1)
    assert_counts_fit(counts, np.diff(np.r_[0, cdf(cuts), 1]).clip(0))


def z_scores(differences):
    """Return how many standard errors the mean of independent rows lies from 0."""
    differences = np.asarray(differences, float)
    return differences.mean(axis=0) / stats.sem(differences)
