"""The components that a chain of the infinite mixture starts from.

On a wide table a component drawn from the prior hardly ever wins a row, and two that share one
cluster hardly ever become one. So a chain starts from many clusters, each with a structure of its
own, and merges them unless that predicts held-out rows clearly worse. This is a search for a
first state, and no part of the sampler.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import entr, logsumexp

from sumprod.arrays import FloatArray, IntArray
from sumprod.bayes.chain import SWEEPS_BEFORE_LEARNING
from sumprod.bayes.mixture_planning import MixturePlan
from sumprod.bayes.settings import Settings
from sumprod.bayes.slices import NO_LABEL, Drawn, grouped
from sumprod.bayes.start import clustered, first_state, seeded, table_affinity
from sumprod.bayes.sweep import State, sample_parameters, sweep
from sumprod.bayes.tree_clusters import Clusters
from sumprod.fitting.affinity import Affinity
from sumprod.fitting.rows import Rows
from sumprod.leaves.prior import LeafPrior

_PATIENCE = 3  # merges refused in a row
_HELD_SHARE, _MOST_HELD = 0.2, 2000
_SCORED_DRAWS = 4
_MOST_COLUMNS = 300  # A structure costs their square; beyond, a chain's components start from one.
_STANDARD_ERRORS = 2.0  # A merge must lose so much on the held-out rows to be refused.
Members = frozenset[int]  # the clusters that make up a component


class _Candidate(NamedTuple):
    state: State
    size: float
    log_scores: FloatArray  # of the held-out rows


@dataclass(eq=False)
class Search:
    plan: MixturePlan
    settings: Settings
    prior: LeafPrior
    cells: FloatArray  # of the rows, in their order
    rows: Rows
    affinity: Affinity  # of all the rows
    rng: Generator
    swept: Callable[[], None]

    def _subset(self, chosen: IntArray) -> Rows:
        labels = np.full(self.rows.copies.size, NO_LABEL)
        labels[chosen] = 0
        return grouped(self.rows, labels, 1)[0]

    @cached_property
    def _shared(self) -> State:
        shape, rows = self.plan.component.shape, self.rows.first(1)
        return first_state(shape, self.settings, self.prior, self.affinity, rows, self.rng)

    def _first_state(self, rows: Rows, chosen: IntArray) -> State:
        settings, prior, rng = self.settings, self.prior, self.rng
        if len(prior.domains) <= _MOST_COLUMNS * max(settings.effort, 1) ** 0.5:
            affinity = table_affinity(prior, self.cells, rows, chosen, 1)
            return first_state(self.plan.component.shape, settings, prior, affinity, rows, rng)
        scaffold = self._shared.scaffold
        start = seeded if scaffold.has_free_scopes else clustered
        return start(
            scaffold, self._shared.placement.scopes, prior, rows, settings.concentration, rng
        )

    def _train(self, chosen: IntArray, held_out: Rows) -> _Candidate:
        """Fit one component, structure and all, to some of the rows."""
        settings, prior, rng, rows = self.settings, self.prior, self.rng, self._subset(chosen)
        state, scores = self._first_state(rows, chosen), []
        beta, n_sweeps = settings.scope_prior(state.scaffold), self.plan.candidate_sweeps
        for count in range(n_sweeps):
            moves = settings.moves(prior, count, beta, learn=count >= SWEEPS_BEFORE_LEARNING)
            # The leaves' priors belong to the whole mixture.
            state, _ = sweep(state, prior, rows, moves._replace(leaf_priors=False), rng)
            if count >= n_sweeps - _SCORED_DRAWS:
                drawn = Drawn(state.scaffold, *sample_parameters(state, prior, rng))
                scores.append(drawn.log_values(held_out.cells))
            self.swept()
        return _Candidate(state, float(rows.weights().sum()), np.logaddexp.reduce(scores))

    def components(self, clusters: Clusters) -> tuple[list[State], FloatArray]:
        """Return the components that are left after merging, and the weight of their rows."""
        weights = self.rows.weights().ravel()[: len(clusters.labels)]
        weighty = np.flatnonzero(weights)
        n_held = min(int(len(weighty) * _HELD_SHARE), _MOST_HELD)
        held, seen = np.split(weighty, [n_held])
        held_out = self._subset(held)

        def rows_of(members: Members) -> IntArray:
            return seen[np.isin(clusters.labels[seen], list(members))]

        @cache
        def quick_score(members: Members) -> float:
            """Return a tree's fit, and back what it costs to name labels that are in doubt."""
            own, doubt = rows_of(members), entr(clusters.responsibilities[list(members)].sum(0))
            naming = entr(weights[own].sum()) - doubt[seen] @ weights[seen]
            return clusters.tree_fit(own, weights[own]) - naming

        def promise(pair: tuple[Members, Members]) -> float:
            return quick_score(pair[0] | pair[1]) - quick_score(pair[0]) - quick_score(pair[1])

        singles = [frozenset([label]) for label in np.unique(clusters.labels[seen]).tolist()]
        found = {members: self._train(rows_of(members), held_out) for members in singles}
        refused: list[Members] = []
        patience, best = _PATIENCE, _mixed(found.values())[:n_held]
        while patience:
            if not (pairs := [(a, b) for a, b in combinations(found, 2) if a | b not in refused]):
                break
            a, b = max(pairs, key=promise)
            merged = {members: own for members, own in found.items() if members not in (a, b)}
            merged[a | b] = self._train(rows_of(a | b), held_out)
            gains = _mixed(merged.values())[:n_held] - best  # Small losses must not add up.
            if gains @ weights[held] >= -_STANDARD_ERRORS * np.sqrt(gains**2 @ weights[held]):
                found, patience = merged, _PATIENCE
                best += gains * (gains @ weights[held] > 0)
            else:
                refused.append(a | b)
                patience -= 1
        return [own.state for own in found.values()], np.array([own.size for own in found.values()])


def _mixed(candidates: Iterable[_Candidate]) -> FloatArray:
    return logsumexp([own.log_scores + np.log(own.size) for own in candidates], axis=0)
